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
    """Rows in the space where they can be perturbed and mixed."""

    values: Tensor
    lengths: Tensor | None = None  # of sequences, with their last token; zeros follow it

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: Tensor | slice) -> "Embedded":
        return Embedded(self.values[rows], None if self.lengths is None else self.lengths[rows])

    def __add__(self, change: Tensor) -> "Embedded":
        return replace(self, values=self.values + change)

    def detach(self) -> "Embedded":
        return replace(self, values=self.values.detach())

    def masked(self, change: Tensor) -> Tensor:
        """The change, but zero on each sequence's last token and padding."""
        if self.lengths is None:
            return change
        places = torch.arange(change.shape[1], device=change.device)
        return change * (places < self.lengths[:, None] - 1)[:, :, None]

    def mixed(self, partners: Tensor, shares: Tensor) -> "Embedded":
        """Each row keeps its share, and takes the rest from its partner."""
        other = self[partners]
        shares = shares.view(-1, *[1] * (self.values.ndim - 1))
        values = torch.lerp(other.values, self.values, shares.to(self.values.dtype))
        if self.lengths is None or other.lengths is None:
            return Embedded(values)
        longer = torch.maximum(self.lengths, other.lengths)
        return Embedded(values, torch.where(shares.flatten() == 1, self.lengths, longer))

    @staticmethod
    def joined(parts: Sequence["Embedded"]) -> "Embedded":
        if len(parts) == 1:
            return parts[0]
        if parts[0].lengths is None:
            return Embedded(torch.cat([part.values for part in parts]))
        longest = max(part.values.shape[1] for part in parts)
        padded = [functional.pad(p.values, (0, 0, 0, longest - p.values.shape[1])) for p in parts]
        return Embedded(torch.cat(padded), torch.cat([part.lengths for part in parts]))


class Network(nn.Module):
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
        return Embedded(rows)

    def features(self, embedded: Embedded) -> Tensor:
        """A vector of `width` for each row."""
        raise NotImplementedError

    def classify(self, embedded: Embedded) -> Tensor:
        return self.head(self.features(embedded))

    def forward(self, rows: Tensor) -> Tensor:
        return self.classify(self.embed(rows))

    def fixed(self) -> set[str]:
        """The weights that building the network gives back as they are, so that none are saved."""
        if not self.is_pretrained:
            return set()
        weights = self.named_parameters(remove_duplicate=False)
        return {name for name, weight in weights if not weight.requires_grad}

    def batch_norms(self) -> list[Any]:
        return [module for module in self.modules() if isinstance(module, _BatchNorm)]

    @contextmanager
    def frozen_batch_norm(self) -> Iterator[None]:
        """Batches are still normalized by their own statistics, but leave no trace."""
        tracking = [norm for norm in self.batch_norms() if norm.track_running_stats]
        for norm in tracking:
            norm.track_running_stats = False
        try:
            yield
        finally:
            for norm in tracking:
                norm.track_running_stats = True


def as_input(rows: Tensor) -> Tensor:
    """What a transform holds compactly, as networks and augmentations take it."""
    if rows.dtype == torch.uint8:
        return rows / 255
    return rows if rows.is_floating_point() else rows.long()
