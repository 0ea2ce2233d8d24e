"""The optimizer and the weight average. Both read their changing rates from the device."""

import torch
from torch import Tensor, nn

from fewlabel.nn.networks.base import Network
from fewlabel.nn.training.settings import TrainSettings


def make_optimizer(
    settings: TrainSettings, network: Network, memory: nn.Module, device: torch.device
) -> torch.optim.Optimizer:
    """Build a fused optimizer, the kind that takes its learning rate as a tensor.

    Each parameter group has that tensor as "lr", and the rate's highest value as "peak_lr".
    """
    fresh = {*network.head.parameters(), *memory.parameters()}
    weights: dict[tuple[float, float], list[Tensor]] = {}
    for weight in (*network.parameters(), *memory.parameters()):
        if weight.requires_grad:
            rate = settings.learning_rate * (network.head_rate if weight in fresh else 1)
            weights.setdefault((rate, settings.weight_decay * (weight.ndim > 1)), []).append(weight)
    is_gpu = device.type == "cuda"
    dtype = torch.float32 if is_gpu else torch.float64  # as each device's kernel reads the rate
    groups = [
        {
            "params": some,
            "lr": torch.full((), rate, dtype=dtype, device=device),
            "peak_lr": rate,
            "weight_decay": decay,
        }
        for (rate, decay), some in weights.items()
    ]
    if settings.optimizer == "adamw":
        return torch.optim.AdamW(groups, fused=True, capturable=is_gpu)
    optimizer = torch.optim.SGD(groups, momentum=0.9, nesterov=True, fused=True)
    # Left to itself, the fused SGD fails on a weight that has no gradient in the first step.
    for some in weights.values():
        for weight in some:
            optimizer.state[weight]["momentum_buffer"] = torch.zeros_like(weight)
    return optimizer


class WeightAverage:
    """Keeps `average` an exponential moving average of `network`, with `buffers` or without."""

    def __init__(self, average: nn.Module, network: nn.Module, buffers: bool) -> None:
        weights = zip(average.parameters(), network.parameters(), strict=True)
        pairs = [(mean, weight) for mean, weight in weights if weight.requires_grad]
        if buffers:
            kept = zip(average.buffers(), network.buffers(), strict=True)
            pairs += [(mean, value) for mean, value in kept if value.is_floating_point()]
        self.means, self.values = map(list, zip(*pairs, strict=True))

    @torch.no_grad()
    def update(self, share: Tensor) -> None:
        """Move the average toward the current weights by `share`, which is 1 minus the decay."""
        torch._foreach_lerp_(self.means, self.values, [share] * len(self.means))
