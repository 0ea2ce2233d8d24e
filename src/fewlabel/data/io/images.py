"""Decoding and fingerprinting of single images, from files, bytes or arrays.

An export's script decodes with this module too, where only NumPy and Pillow may be installed.
"""

from __future__ import annotations

import hashlib
import io
import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image, ImageOps

from fewlabel.data.io.limits import MAX_PIXELS

if TYPE_CHECKING:
    from fewlabel.data.dataset import FileBytes, ImageSource

IMAGE_SUFFIXES = frozenset(
    {".avif", ".bmp", ".gif", ".jfif", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff"}
    | {".webp"}
)
# Pillow would open more, among them EPS, for which it runs Ghostscript.
_FORMATS = frozenset({"AVIF", "BMP", "GIF", "JPEG", "PNG", "PPM", "TIFF", "WEBP"})


def open_image(
    source: ImageSource, size_hint: int | tuple[int, int] | None = None
) -> Image.Image | None:
    """Decode to upright RGB, or give None for a missing or unreadable image.

    With `size_hint`, a large JPEG is decoded at a smaller scale that still covers that size.
    """
    if source is None:
        return None
    try:
        if isinstance(source, np.ndarray):
            return _to_rgb(_from_array(source))
        image = source if isinstance(source, Image.Image) else _decode(source, size_hint)
        return _to_rgb(ImageOps.exif_transpose(image))
    except Exception:  # Pillow's decoders raise many types on damaged files.
        return None


def image_fingerprint(source: ImageSource) -> bytes:
    """A 16-byte hash of the content. A file and its bytes agree, as do all missing images."""
    digest = hashlib.sha256()
    try:
        if isinstance(source, Path) and source.is_file():
            with source.open("rb") as file:
                digest = hashlib.file_digest(file, "sha256")
        elif isinstance(source, np.ndarray):
            digest.update(f"{source.dtype}{source.shape}".encode() + source.tobytes())
        elif isinstance(source, Image.Image) and (image := open_image(source)) is not None:
            return image_fingerprint(np.asarray(image))
        elif not isinstance(source, Path | Image.Image | None):  # a file's bytes
            digest.update(source)
    except OSError:
        pass
    return digest.digest()[:16]


def is_too_large(source: ImageSource) -> bool:
    """Whether an image has more pixels than the limit, judged by its header alone."""
    return (pixel_count(source) or 0) > MAX_PIXELS


def pixel_count(source: ImageSource) -> float | None:
    """The pixels that an image's header states, or None if there is no header that can be read."""
    if isinstance(source, np.ndarray):
        return math.prod(sorted(source.shape)[-2:])
    try:
        with nullcontext(source) if isinstance(source, Image.Image) else _opened(source) as image:
            return image.width * image.height
    except Image.DecompressionBombError:
        return math.inf
    except Exception:  # Pillow's decoders raise many types on damaged files.
        return None


@contextmanager
def _opened(source: Path | FileBytes) -> Iterator[Image.Image]:
    if isinstance(source, Path) and not source.is_file():  # Opening a pipe would wait forever.
        raise FileNotFoundError(source)
    with source.open("rb") if isinstance(source, Path) else io.BytesIO(source) as file:
        yield Image.open(file, formats=_formats())


@cache
def _formats() -> list[str]:
    Image.init()
    # Pillow warns of pictures from half of our limit on.
    warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)
    return sorted(_FORMATS.intersection(Image.OPEN), key=lambda name: name not in ("JPEG", "PNG"))


def _decode(source: Path | FileBytes, size_hint: int | tuple[int, int] | None) -> Image.Image:
    with _opened(source) as image:
        if size_hint is not None:
            # The longer side, because the picture may yet be turned upright.
            side = size_hint if isinstance(size_hint, int) else max(size_hint)
            image.draft("RGB", (side, side))
        image.load()
    return image


def _from_array(pixels: np.ndarray) -> Image.Image:
    if pixels.ndim == 3 and pixels.shape[2] > 4:
        pixels = np.moveaxis(pixels, 0, 2)
    if pixels.ndim == 3 and pixels.shape[2] == 1:
        pixels = pixels[:, :, 0]
    if pixels.dtype != np.uint8:
        pixels = _to_uint8(pixels, *_usual_range(*_extremes([pixels])))
    return Image.fromarray(np.ascontiguousarray(pixels))


def _extremes(arrays: list[np.ndarray]) -> tuple[float, float]:
    finite = (array[np.isfinite(array)] for array in arrays)
    ends = np.array([(values.min(), values.max()) for values in finite if values.size] or [(0, 0)])
    return float(ends.min()), float(ends.max())


def _usual_range(low: float, high: float) -> tuple[float, float]:
    usual = ((0, 1), (0, 255), (0, 65535), (-1, 1))
    return next(((start, end) for start, end in usual if start <= low and high <= end), (low, high))


def unusual_range(arrays: list[np.ndarray]) -> list[float]:
    """The range of arrays that run neither to 1 nor to about 255, and otherwise nothing.

    One such image alone does not show its scale, so the model has to remember it.
    """
    low, high = _extremes([a for a in arrays if a.dtype.kind in "iuf" and a.dtype != np.uint8])
    return [] if low >= 0 and (high <= 1 or 64 < high <= 255) else [min(low, 0.0), high]


def rescaled(pixels: np.ndarray, low: float, high: float) -> np.ndarray:
    """Map a remembered range to 0..255, unless these are evidently ordinary 8-bit pixels."""
    is_ordinary = pixels.dtype == np.uint8 and not (low == 0 and pixels.max() <= 2 * high <= 255)
    return pixels if is_ordinary else _to_uint8(pixels, low, high)


def _to_uint8(pixels: np.ndarray, low: float, high: float) -> np.ndarray:
    """Map `low` to 0 and `high` to 255."""
    scaled = (pixels.astype(np.float32) - low) * (255 / ((high - low) or 1))
    return np.nan_to_num(scaled).clip(0, 255).round().astype(np.uint8)


def _to_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I;16"):  # Pillow's own conversion clips these at 255.
        image = Image.fromarray(_to_uint8(np.asarray(image), 0, 65535))
    elif image.mode in ("I", "F"):
        image = _from_array(np.asarray(image))
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")
