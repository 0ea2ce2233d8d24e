"""Splits a network's passes among processes.

Each runs the network on its share of a batch, and gets back the features of the whole batch. So all
compute the same loss, and whatever a method keeps between steps stays the same in all of them.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, distributed

from fewlabel.core import processes
from fewlabel.nn.networks.base import Embedded, Network

_FEWEST_ROWS = 2  # for each process, which batch normalization needs


def split_passes(network: Network) -> None:
    """Make each process run the network on its share of every batch."""
    whole, rank, count = network.features, processes.rank(), processes.count()

    def features(embedded: Embedded) -> Tensor:
        if len(embedded) < _FEWEST_ROWS * count:
            return whole(embedded)
        lengths = None if embedded.lengths is None else embedded.lengths[rank::count]
        own = Embedded(_Share.apply(embedded.values), lengths)
        # Dropout gets numbers of its own, so that all processes go on to draw the same views.
        seed = int(torch.randint(2**62, ())) + rank
        with torch.random.fork_rng(devices=[own.values.device] if own.values.is_cuda else []):
            torch.manual_seed(seed)
            return _Gather.apply(whole(own), len(embedded))

    network.features = features  # type: ignore[method-assign]


def unsplit(network: Network) -> None:
    """Undo `split_passes`."""
    network.__dict__.pop("features", None)


@torch.no_grad()
def average(tensors: Sequence[Tensor]) -> None:
    """Replace each tensor, in place, by its mean over the processes."""
    flat = torch.cat([tensor.reshape(-1).float() for tensor in tensors])
    distributed.all_reduce(flat)
    flat /= processes.count()
    for tensor, mean in zip(tensors, flat.split([t.numel() for t in tensors]), strict=True):
        tensor.copy_(mean.view(tensor.shape))


def _joined(own: Tensor, rows: int) -> Tensor:
    count = distributed.get_world_size()  # A GPU's backward pass has a thread of its own.
    padded = own.new_zeros(-(-rows // count), *own.shape[1:], dtype=torch.float32)
    padded[: len(own)] = own
    parts = [torch.empty_like(padded) for _ in range(count)]
    distributed.all_gather(parts, padded)
    return torch.stack(parts, dim=1).flatten(0, 1)[:rows].to(own.dtype)


class _Share(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, values: Tensor) -> Tensor:
        context.rows = len(values)
        return values[processes.rank() :: processes.count()].clone()

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:
        return _joined(gradient, context.rows) / distributed.get_world_size()


class _Gather(torch.autograd.Function):
    """Gradients are averaged later, so a share's counts for all processes."""

    @staticmethod
    def forward(context: Any, own: Tensor, rows: int) -> Tensor:
        return _joined(own, rows)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        count = distributed.get_world_size()
        return gradient[distributed.get_rank() :: count] * count, None
