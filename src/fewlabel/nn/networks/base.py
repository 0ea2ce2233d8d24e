"""What a network is: `embed` makes rows continuous, and `classify` does the rest."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.modules.batchnorm import _BatchNorm


@dataclass(frozen=True)
class Embedded:
    """A batch of rows in the continuous space where they can be perturbed and mixed.

    Parameters
    ----------
    values : Tensor
        Features, pixels, or token embeddings of shape (rows, length, width).
    lengths : Tensor, optional
        For sequences, the number of tokens, the end token included.
    """

    values: Tensor
    lengths: Tensor | None = None  # of sequences, with their last token; zeros follow it

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: Tensor | slice) -> "Embedded":
        return Embedded(self.values[rows], None if self.lengths is None else self.lengths[rows])

    def __add__(self, change: Tensor) -> "Embedded":
        return replace(self, values=self.values + change)

    def detach(self) -> "Embedded":
        """Return the same rows, cut off from the gradient."""
        return replace(self, values=self.values.detach())

    def masked(self, change: Tensor) -> Tensor:
        """Return the perturbation `change` with zeros on each sequence's end token and padding."""
        if self.lengths is None:
            return change
        places = torch.arange(change.shape[1], device=change.device)
        return change * (places < self.lengths[:, None] - 1)[:, :, None]

    def mixed(self, partners: Tensor, shares: Tensor) -> "Embedded":
        """Apply mixup: each row keeps its share, and takes the rest from its row in `partners`."""
        other = self[partners]
        shares = shares.view(-1, *[1] * (self.values.ndim - 1))
        values = torch.lerp(other.values, self.values, shares.to(self.values.dtype))
        if self.lengths is None or other.lengths is None:
            return Embedded(values)
        longer = torch.maximum(self.lengths, other.lengths)
        return Embedded(values, torch.where(shares.flatten() == 1, self.lengths, longer))

    @staticmethod
    def joined(parts: Sequence["Embedded"]) -> "Embedded":
        """Concatenate batches, padding sequences to the longest."""
        if len(parts) == 1:
            return parts[0]
        if parts[0].lengths is None:
            return Embedded(torch.cat([part.values for part in parts]))
        longest = max(part.values.shape[1] for part in parts)
        padded = [functional.pad(p.values, (0, 0, 0, longest - p.values.shape[1])) for p in parts]
        return Embedded(torch.cat(padded), torch.cat([part.lengths for part in parts]))


class Network(nn.Module):
    """The base of all networks, which run `embed`, `features` and `head` in turn.

    Perturbations and mixup happen between the first two.

    Parameters
    ----------
    width : int
        The number of features.
    classes : int
        The number of logits.
    dropout : float
        The dropout rate before the output layer.
    """

    bounds: tuple[float, float] | None = None  # of valid embedded values
    is_pretrained = False
    head_rate = 1.0  # the learning rate of the output layer, as a multiple of the others'

    def __init__(self, width: int, classes: int, dropout: float) -> None:
        super().__init__()
        self.width = width
        self.head: nn.Module = nn.Sequential(nn.Dropout(dropout), nn.Linear(width, classes))

    def adapt(self, rows: Tensor) -> None:
        """Take what statistics are needed from the training rows, before the first step."""

    def embed(self, rows: Tensor) -> Embedded:
        """Make raw rows continuous. Only tokens need more than wrapping."""
        return Embedded(rows)

    def features(self, embedded: Embedded) -> Tensor:
        """Return the input of the output layer, of shape (rows, width)."""
        raise NotImplementedError

    def classify(self, embedded: Embedded) -> Tensor:
        """Return the logits of embedded rows, of shape (rows, classes)."""
        return self.head(self.features(embedded))

    def forward(self, rows: Tensor) -> Tensor:
        return self.classify(self.embed(rows))

    def fixed(self) -> set[str]:
        """Return the names of the frozen pretrained weights, which need not be saved."""
        if not self.is_pretrained:
            return set()
        weights = self.named_parameters(remove_duplicate=False)
        return {name for name, weight in weights if not weight.requires_grad}

    def batch_norms(self) -> list[Any]:
        """Return the batch normalization layers."""
        return [module for module in self.modules() if isinstance(module, _BatchNorm)]

    @contextmanager
    def frozen_batch_norm(self) -> Iterator[None]:
        """Normalize batches by their own statistics, without updating the running ones."""
        tracking = [norm for norm in self.batch_norms() if norm.track_running_stats]
        for norm in tracking:
            norm.track_running_stats = False
        try:
            yield
        finally:
            for norm in tracking:
                norm.track_running_stats = True


def as_input(rows: Tensor) -> Tensor:
    """Convert a transform's compact rows to floats from 0 to 1 (pictures) or int64 (tokens)."""
    if rows.dtype == torch.uint8:
        return rows / 255
    return rows if rows.is_floating_point() else rows.long()
