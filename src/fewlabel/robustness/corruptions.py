"""The corruptions and perturbations of Hendrycks and Dietterich (2019), and their indices."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from fewlabel.robustness import distortions as change

LARGEST_SMALL, LARGE_SIDE = 64, 224  # pixels
FRAMES = 16

# Five severities: for small pictures as in CIFAR-10-C, and for large ones as in ImageNet-C.
SEVERITIES: dict[str, tuple[list[Any], list[Any]]] = {
    "gaussian_noise": ([0.04, 0.06, 0.08, 0.09, 0.1], [0.08, 0.12, 0.18, 0.26, 0.38]),
    "shot_noise": ([500, 250, 100, 75, 50], [60, 25, 12, 5, 3]),
    "impulse_noise": ([0.01, 0.02, 0.03, 0.05, 0.07], [0.03, 0.06, 0.09, 0.17, 0.27]),
    "defocus_blur": (
        [(0.3, 0.4), (0.4, 0.5), (0.5, 0.6), (1, 0.2), (1.5, 0.1)],
        [(3, 0.1), (4, 0.5), (6, 0.5), (8, 0.5), (10, 0.5)],
    ),
    "glass_blur": (
        [(0.05, 1, 1), (0.25, 1, 1), (0.4, 1, 1), (0.25, 1, 2), (0.4, 1, 2)],
        [(0.7, 1, 2), (0.9, 2, 1), (1, 2, 3), (1.1, 3, 2), (1.5, 4, 2)],
    ),
    "motion_blur": (
        [(6, 1), (6, 1.5), (6, 2), (8, 2), (9, 2.5)],
        [(10, 3), (15, 5), (15, 8), (15, 12), (20, 15)],
    ),
    "zoom_blur": (
        [(most, 0.01) for most in (1.06, 1.11, 1.16, 1.21, 1.26)],
        [(1.11, 0.01), (1.16, 0.01), (1.21, 0.02), (1.26, 0.02), (1.31, 0.03)],
    ),
    "snow": (
        [
            (0.1, 0.2, 1, 0.6, (8, 3), 0.95),
            (0.1, 0.2, 1, 0.5, (10, 4), 0.9),
            (0.15, 0.3, 1.75, 0.55, (10, 4), 0.9),
            (0.25, 0.3, 2.25, 0.6, (12, 6), 0.85),
            (0.3, 0.3, 1.25, 0.65, (14, 12), 0.8),
        ],
        [
            (0.1, 0.3, 3, 0.5, (10, 4), 0.8),
            (0.2, 0.3, 2, 0.5, (12, 4), 0.7),
            (0.55, 0.3, 4, 0.9, (12, 8), 0.7),
            (0.55, 0.3, 4.5, 0.85, (12, 8), 0.65),
            (0.55, 0.3, 2.5, 0.85, (12, 12), 0.55),
        ],
    ),
    "frost": (
        [(1, 0.2), (1, 0.3), (0.9, 0.4), (0.85, 0.4), (0.75, 0.45)],
        [(1, 0.4), (0.8, 0.6), (0.7, 0.7), (0.65, 0.7), (0.6, 0.75)],
    ),
    "fog": (
        [(0.2, 3), (0.5, 3), (0.75, 2.5), (1, 2), (1.5, 1.75)],
        [(1.5, 2), (2, 2), (2.5, 1.7), (2.5, 1.5), (3, 1.4)],
    ),
    "brightness": ([0.05, 0.1, 0.15, 0.2, 0.3], [0.1, 0.2, 0.3, 0.4, 0.5]),
    "contrast": ([0.75, 0.5, 0.4, 0.3, 0.15], [0.4, 0.3, 0.2, 0.1, 0.05]),
    "elastic_transform": (
        [(0, 0, 0.08), (0.05, 0.2, 0.07), (0.08, 0.06, 0.06), (0.1, 0.04, 0.05), (0.1, 0.03, 0.03)],
        [(2, 0.7, 0.1), (2, 0.08, 0.2), (0.05, 0.01, 0.02), (0.07, 0.01, 0.02), (0.12, 0.01, 0.02)],
    ),
    "pixelate": ([0.95, 0.9, 0.85, 0.75, 0.65], [0.6, 0.5, 0.4, 0.3, 0.25]),
    "jpeg_compression": ([80, 65, 58, 50, 40], [25, 18, 15, 10, 7]),
}
_ALEXNET = "886 894 923 820 826 786 798 867 827 819 565 853 646 718 607"
ALEXNET_ERRORS = {n: int(e) / 1000 for n, e in zip(SEVERITIES, _ALEXNET.split(), strict=True)}

# A frame, from the pictures and how far along it is from 0 to 1.
PERTURBATIONS: dict[str, Callable[[Tensor, float], Tensor]] = {
    "gaussian_noise": lambda x, along: change.gaussian_noise(x, 0.02) if along else x,
    "shot_noise": lambda x, along: change.shot_noise(x, 700) if along else x,
    "motion_blur": lambda x, along: change.motion_blur(x, 9, 0.1 + along * x.shape[2] / 24),
    "zoom_blur": lambda x, along: change.zoom_blur(x, 1.001 + 0.15 * along, 0.01),
    "snow": lambda x, along: x.lerp(change.snow(x, *SEVERITIES["snow"][0][2]), along),
    "brightness": lambda x, along: change.brightness(x, 0.3 * along),
    "translate": lambda x, along: change.translate(x, (along - 0.5) * x.shape[3] / 4),
    "rotate": lambda x, along: change.rotate(x, 30 * along - 15),
    "tilt": lambda x, along: change.tilt(x, 40 * along - 20),
    "scale": lambda x, along: change.scale(x, 1 + 0.3 * along),
}


def corrupted(x: Tensor, name: str) -> Iterator[list[np.ndarray]]:
    """Yield the batch of pictures under this corruption, at each severity."""
    for number, amount in enumerate(SEVERITIES[name][max(x.shape[2:]) > LARGEST_SMALL]):
        amounts = amount if isinstance(amount, tuple) else (amount,)
        yield _seeded(number, getattr(change, name), x, *amounts)


def frames(x: Tensor, name: str) -> Iterator[list[np.ndarray]]:
    """Yield the frames of a gradual perturbation.

    Noise is drawn afresh for each frame. Other kinds keep one seed, and so change smoothly.
    """
    for number, along in enumerate(np.linspace(0, 1, FRAMES).tolist()):
        yield _seeded(number * is_noise(name), PERTURBATIONS[name], x, along)


def is_noise(name: str) -> bool:
    """Whether a perturbation's frames are independent draws, and no sequence."""
    return "noise" in name


def flip_rate(classes: np.ndarray, name: str) -> float:
    """How often the class changes between frames. Noisy frames are compared with the first.

    `classes` has a row for each frame.
    """
    return float((classes[1:] != (classes[:1] if is_noise(name) else classes[:-1])).mean())


def relative_index(
    rates: Mapping[str, Sequence[float]], reference: Mapping[str, float]
) -> list[float]:
    """mCE or mFR for each model: its mean ratio to the reference's nonzero rates, times 100."""
    ratios = [np.divide(rates[name], usual) for name, usual in reference.items() if usual > 0]
    return (100 * np.mean(ratios, axis=0)).tolist() if ratios else []


def _seeded(seed: int, apply: Callable[..., Tensor], *arguments: Any) -> list[np.ndarray]:
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        return change.as_pictures(apply(*arguments))
