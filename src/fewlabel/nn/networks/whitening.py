"""Whitening of whole pictures, as the papers on CIFAR-10 do it, and of small patches."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from fewlabel.nn.networks.base import as_input

_MOST_PICTURES, _PICTURES_AT_ONCE = 50_000, 2000
_MOST_PATCHES = 1_000_000


class Whitening(nn.Module):
    """ZCA whitening of pictures that have `values` values.

    Parameters
    ----------
    values : int
        Channels times height times width.
    kind : str
        "damped" normalizes each picture's contrast and adds 0.1 to all variances, as Oliver et al.
        (2018) do. "full" takes the pixels as they are and adds 1e-5, as Laine and Aila (2017) do.
        On CIFAR-10, the first leaves about half the standard deviation of the second.
    """

    center: Tensor
    matrix: Tensor

    def __init__(self, values: int, kind: str) -> None:
        super().__init__()
        self.is_damped = kind == "damped"
        self.register_buffer("center", torch.zeros(values))
        self.register_buffer("matrix", torch.eye(values))

    def fit(self, rows: Tensor) -> None:
        """Estimate the whitening from the training rows."""
        sample = rows[:: 1 + (len(rows) - 1) // _MOST_PICTURES]
        mean = torch.zeros(len(self.center), dtype=torch.float64)
        moments = torch.zeros(self.matrix.shape, dtype=torch.float64)
        for some in sample.split(_PICTURES_AT_ONCE):
            flat = self._flat(as_input(some)).double()
            mean += flat.sum(0) / len(sample)
            moments.addmm_(flat.T, flat, alpha=1 / len(sample))
        variances, directions = torch.linalg.eigh(moments - mean.outer(mean))
        variances += 0.1 if self.is_damped else 1e-5
        self.center.copy_(mean)
        self.matrix.copy_(directions * variances.rsqrt() @ directions.T)

    def forward(self, images: Tensor) -> Tensor:
        return ((self._flat(images) - self.center) @ self.matrix).view(images.shape)

    def _flat(self, images: Tensor) -> Tensor:
        rows = images.flatten(1)
        if not self.is_damped:
            return rows
        return (rows - rows.mean(1, keepdim=True)) / (rows.std(1, keepdim=True) + 1e-6)


class PatchWhitening(nn.Module):
    """A fixed 2-by-2 convolution onto the whitened principal components of patches.

    Each component comes with both signs, so that the activation after it loses nothing.
    """

    filters: Tensor

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.outputs = 2 * 4 * channels
        self.register_buffer("filters", torch.zeros(self.outputs, channels, 2, 2))

    def fit(self, images: Tensor) -> None:
        """Estimate the components from pictures as `forward` will get them."""
        some = images[:: 1 + images[:, 0].numel() // _MOST_PATCHES]
        patches = functional.unfold(some, 2).transpose(1, 2).flatten(0, 1).double()
        variances, directions = torch.linalg.eigh(patches.T @ patches / len(patches))
        filters = (directions * (variances + 5e-4).rsqrt()).T
        self.filters.copy_(torch.cat([filters, -filters]).reshape(self.filters.shape))

    def forward(self, images: Tensor) -> Tensor:
        return functional.conv2d(images, self.filters)
