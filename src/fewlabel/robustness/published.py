"""Test sets in the layouts of ImageNet-C and -P, and of CIFAR-10-C and -P."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from fewlabel.core import progress
from fewlabel.core.errors import FewLabelError
from fewlabel.core.extras import require
from fewlabel.core.wording import counted
from fewlabel.data import Source, read_source
from fewlabel.data.io.published import source_of

_SEVERITIES = ["1", "2", "3", "4", "5"]
_LABELS = "labels.npy"


def corruptions_in(folder: Path) -> dict[str, Path]:
    """Find corruptions by name: CORRUPTION/SEVERITY/CLASS/, or CORRUPTION.npy and labels.npy."""
    if (folder / _LABELS).is_file():
        return {path.stem: path for path in sorted(folder.glob("*.npy")) if _array(path).ndim == 4}
    found = (path for path in sorted(folder.glob("*/")) if not path.name.startswith("."))
    return {p.name: p for p in found if all(any((p / s).glob("*/")) for s in _SEVERITIES)}


def severities(path: Path, classes: np.ndarray) -> Iterator[Source]:
    """Yield a corruption's five test sets. An array's labels index the sorted classes."""
    if path.is_dir():
        yield from (read_source(path / severity) for severity in _SEVERITIES)
        return
    pictures, labels = _array(path), _array(path.with_name(_LABELS))
    if len(labels) != len(pictures) or labels.max() + 1 != len(classes) or len(labels) % 5:
        raise FewLabelError(
            f"{path.with_name(_LABELS)} does not number the model's {len(classes):,} classes for "
            f"five severities of {path.name}. Give the files as they were published."
        )
    for some, numbers in zip(np.split(pictures, 5), np.split(labels, 5), strict=True):
        yield source_of(path, {"image": list(some), "label": classes[numbers].tolist()})


def check_classes(truth: np.ndarray, path: Path) -> None:
    """Refuse a test set that has none of the model's classes, and announce unknown ones."""
    if not (truth >= 0).any():
        raise FewLabelError(
            f"No folder of pictures in {path} is named for a class of the model. Rename them."
        )
    if unknown := int((truth < 0).sum()):
        progress.notice(f"Counted as wrong: {counted(unknown, 'picture')} of no known class.")


def perturbations_in(folder: Path) -> dict[str, Path]:
    """Find perturbations by name: PERTURBATION/CLASS/video.mp4, or PERTURBATION.npy."""
    arrays = {path.stem: path for path in sorted(folder.glob("*.npy")) if _array(path).ndim == 5}
    return arrays or {p.name: p for p in sorted(folder.glob("*/")) if _holds_videos(p)}


def sequences(path: Path, most: int | None) -> Iterator[list[np.ndarray]]:
    """Yield the frames of up to `most` videos. An array has its frames on the second axis."""
    every = sorted(path.rglob("*.mp4")) if path.is_dir() else _array(path)
    for number in np.sort(np.random.default_rng(0).permutation(len(every))[:most]):
        yield _video(every[number]) if path.is_dir() else list(every[number])


def _holds_videos(folder: Path) -> bool:
    """Whether its class folders hold mostly videos, and not just a stray one among pictures."""
    suffixes = Counter(path.suffix for path in folder.glob("*/**/*.*"))
    return suffixes[".mp4"] > suffixes.total() / 2


def _video(path: Path) -> list[np.ndarray]:
    require("robustness", "Reading videos", "av")
    import av

    try:
        with path.open("rb") as file, av.open(file, "r", format="mp4") as video:
            frames = [frame.to_ndarray(format="rgb24") for frame in video.decode(video=0)]
    except (av.FFmpegError, IndexError):
        frames = []
    if len(frames) < 2:
        raise FewLabelError(f"{path} is damaged or no video. Copy it again, or remove it.")
    return frames


def _array(path: Path) -> np.ndarray:
    try:
        return np.load(path, mmap_mode="r")
    except (ValueError, EOFError):
        raise FewLabelError(f"{path} is damaged or no array of numbers. Copy it again.") from None
