"""Views of table rows and frozen features, whose columns have a spread of about 1."""

from functools import partial

import torch
from torch import Tensor

from fewlabel.nn.augment.base import Augmentation

_CORRUPTED = 0.2


def vector_augmentation(width: int, strength: float, noise: float) -> Augmentation:
    """Return Gaussian noise as the weak augmentation, and feature corruption as the strong."""
    # Among a few columns, any one may be all that tells the class.
    share = _CORRUPTED * strength * min(1, (width - 1) / 15) ** 2
    strong = partial(corrupt_features, share=share)
    return Augmentation(strong=strong, noise=noise, strong_noise=noise * (1 + 2 * strength))


def corrupt_features(rows: Tensor, share: float) -> Tensor:
    """Give that share of the cells their column's value from a random row (Bahri et al., 2022)."""
    donors = torch.randint(len(rows), rows.shape, device=rows.device)
    corrupted = torch.rand(rows.shape, device=rows.device) < share
    return torch.where(corrupted, rows.gather(0, donors), rows)
