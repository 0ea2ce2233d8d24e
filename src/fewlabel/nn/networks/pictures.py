"""What all networks for pictures share."""

import torch
from torch import Tensor, nn

from fewlabel.nn.networks.base import Embedded, Network, as_input
from fewlabel.nn.networks.whitening import Whitening

_MOST_SAMPLED_VALUES = 30_000_000
# Each batch size and mode is compiled apart, and torch counts them over all trainings of a process.
_MOST_COMPILATIONS = 128


class PictureNetwork(Network):
    """A network on pictures. It is perturbed in pixels from 0 to 1, or in whitened ones."""

    bounds: tuple[float, float] | None = (0.0, 1.0)
    center: Tensor
    spread: Tensor

    def __init__(
        self, body: nn.Module, channels: int, width: int, classes: int, dropout: float
    ) -> None:
        super().__init__(width, classes, dropout)
        self.body = body.to(memory_format=torch.channels_last)
        self.whitening: nn.Module = nn.Identity()
        self.register_buffer("center", torch.zeros(channels, 1, 1))
        self.register_buffer("spread", torch.ones(channels, 1, 1))

    def whiten(self, values: int, kind: str) -> None:
        """Put a `Whitening` before the network."""
        self.whitening, self.bounds = Whitening(values, kind), None

    def compile_features(self) -> None:
        """Compile `features` as one graph. Compiling `body` would give one for each block."""
        # Torch's own random numbers keep dropout masks the same in all of VAT's passes.
        compiled = torch.compile(self.features, dynamic=False, options={"fallback_random": True})

        def features(embedded: Embedded) -> Tensor:
            with torch._dynamo.config.patch(recompile_limit=_MOST_COMPILATIONS):
                return compiled(embedded)

        self.features = features  # type: ignore[method-assign]

    @staticmethod
    def sample(rows: Tensor) -> Tensor:
        """Return enough of the training rows for statistics, as floats."""
        return as_input(rows[:: 1 + rows.numel() // _MOST_SAMPLED_VALUES])

    def adapt(self, rows: Tensor) -> None:
        if isinstance(self.whitening, Whitening):
            self.whitening.fit(rows)
        else:
            sample = self.sample(rows)
            self.center.copy_(sample.mean((0, 2, 3)).view(-1, 1, 1))
            self.spread.copy_(sample.std((0, 2, 3)).view(-1, 1, 1) + 1e-3)

    def embed(self, rows: Tensor) -> Embedded:
        return Embedded(self.whitening(rows))

    def standardized(self, embedded: Embedded) -> Tensor:
        """Return the input of `body`."""
        pixels = (embedded.values - self.center) / self.spread
        return pixels.contiguous(memory_format=torch.channels_last)

    def features(self, embedded: Embedded) -> Tensor:
        return self.body(self.standardized(embedded))


class StochasticDepth(nn.Module):
    """Drops a residual branch for a share of the rows, and scales up the others."""

    def __init__(self, share: float) -> None:
        super().__init__()
        self.share = share

    def forward(self, branch: Tensor) -> Tensor:
        if not (self.training and self.share):
            return branch
        kept = torch.rand(len(branch), 1, 1, 1, device=branch.device) >= self.share
        return branch * (kept / (1 - self.share)).to(branch.dtype)


class Residual(nn.Module):
    """Adds a branch's output to its input, with stochastic depth at the rate `dropped`."""

    def __init__(self, branch: nn.Module, dropped: float) -> None:
        super().__init__()
        self.branch = nn.Sequential(branch, StochasticDepth(dropped))

    def forward(self, values: Tensor) -> Tensor:
        return values + self.branch(values)


def convolution(
    inputs: int,
    outputs: int,
    kernel: int,
    activation: nn.Module,
    *,
    stride: int = 1,
    padding: int | None = None,
    groups: int = 1,
) -> nn.Module:
    """Build a convolution with batch normalization."""
    padding = (kernel - 1) // 2 if padding is None else padding
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, stride, padding, groups=groups, bias=False),
        nn.BatchNorm2d(outputs),
        activation,
    )


def global_average() -> nn.Module:
    """Build global average pooling, which gives one value for each channel."""
    return nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten())
