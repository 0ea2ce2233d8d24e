"""How a vision model wants its pixels: what its Hugging Face image processor does to them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from PIL import Image

from fewlabel.core.errors import FewLabelError
from fewlabel.core.stored import stored
from fewlabel.encoders.pretrained.device import loading
from fewlabel.encoders.pretrained.files import image_settings, read_settings

_FORMAT_1_DEFAULTS = {"resample": Image.Resampling.BICUBIC, "image_mean": 0.5, "image_std": 0.5}
# The processors of the fast path, which would lose seconds to importing transformers.
_CLIP_DEFAULTS = {
    "resample": Image.Resampling.BICUBIC,
    "image_mean": [0.48145466, 0.4578275, 0.40821073],
    "image_std": [0.26862954, 0.26130258, 0.27577711],
}
_PLAIN_DEFAULTS: dict[str, dict[str, Any]] = {
    "ViT": {"resample": Image.Resampling.BILINEAR, "image_mean": 0.5, "image_std": 0.5},
    "Siglip": {"resample": Image.Resampling.BICUBIC, "image_mean": 0.5, "image_std": 0.5},
    "Bit": _CLIP_DEFAULTS,
    "CLIP": _CLIP_DEFAULTS,
}
_PROBE_SIDE = 64


@stored("picture-preprocessing")
@dataclass(frozen=True)
class Preprocessing:
    """How to scale a resized picture for a model: its bytes times `gain`, less `offset`."""

    resample: int  # Pillow's filter
    gain: Sequence[float]  # for red, green and blue, or one for all
    offset: Sequence[float]
    bgr: bool = False  # The model takes the channels in reverse order, after that scaling.

    @classmethod
    def read(cls, folder: Path) -> Self:
        settings = image_settings(folder)
        kind = settings.get("image_processor_type") or settings.get("feature_extractor_type") or ""
        if not kind and read_settings(folder / "config.json").get("model_type") == "vit":
            kind = "ViT"
        family = re.sub("ImageProcessor.*|FeatureExtractor", "", kind)
        if family in _PLAIN_DEFAULTS:
            return cls._of_settings(_PLAIN_DEFAULTS[family] | settings)
        return cls._measured(folder)

    @classmethod
    def of_format_1(cls, folder: Path) -> Self:
        """Models of format 1 took the same defaults for every processor."""
        return cls._of_settings(_FORMAT_1_DEFAULTS | image_settings(folder))

    def scaling(self) -> tuple[np.ndarray, np.ndarray]:
        """The gain and the offset, shaped for pictures whose channels come first."""
        gain, offset = (np.array(each, np.float32) for each in (self.gain, self.offset))
        return gain.reshape(-1, 1, 1), offset.reshape(-1, 1, 1)

    @classmethod
    def _of_settings(cls, settings: dict[str, Any]) -> Self:
        scale = settings.get("rescale_factor", 1 / 255) if settings.get("do_rescale", True) else 1
        mean, spread = 0, 1
        if settings.get("do_normalize", True):
            mean, spread = settings["image_mean"], settings["image_std"]
        gain, offset = (np.divide(value, spread).ravel().tolist() for value in (scale, mean))
        return cls(int(settings["resample"]), gain, offset)

    @classmethod
    def _measured(cls, folder: Path) -> Self:
        """Each processor has defaults and steps of its own, so it is tried on plain colors."""
        with loading() as safely:
            from transformers import AutoImageProcessor

            processor = AutoImageProcessor.from_pretrained(folder, **safely)
            is_gray = read_settings(folder / "config.json").get("num_channels") == 1
            colors = [(0, 0, 0), (255, 255, 255), (255, 0, 0)]
            probes = [Image.new("RGB", (_PROBE_SIDE, _PROBE_SIDE), color) for color in colors]
            probes = [probe.convert("L") for probe in probes] if is_gray else probes
            pixels = np.asarray(processor(probes, return_tensors="pt")["pixel_values"], np.float64)
        if pixels.ndim != 4:
            raise FewLabelError(
                f"A model with the {type(processor).__name__} takes pictures in patches or tiles, "
                "which fewlabel does not make. Name another model."
            )
        black, white, red = pixels[:, :, pixels.shape[2] // 2, pixels.shape[3] // 2]
        bgr = bool(np.abs(red - black).argmax() == 2)
        if bgr:
            black, white = black[::-1], white[::-1]
        resample = getattr(processor, "resample", None)
        resample = Image.Resampling.BICUBIC if resample is None else resample
        return cls(int(resample), ((white - black) / 255).tolist(), (-black).tolist(), bgr)
