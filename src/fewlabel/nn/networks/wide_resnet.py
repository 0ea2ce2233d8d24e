"""Wide residual networks (Zagoruyko and Komodakis, 2016), in the form that FixMatch uses."""

from torch import Tensor, nn

from fewlabel.nn.networks.pictures import PictureNetwork, StochasticDepth, global_average


class _Block(nn.Module):
    def __init__(self, inputs: int, width: int, stride: int, dropped: float, first: bool) -> None:
        super().__init__()
        self.first, self.activate = first, _activation(inputs)
        self.branch = nn.Sequential(
            _convolution(inputs, width, 3, stride),
            _activation(width),
            _convolution(width, width, 3, 1),
            StochasticDepth(dropped),
        )
        self.shortcut = nn.Identity() if inputs == width else _convolution(inputs, width, 1, stride)

    def forward(self, values: Tensor) -> Tensor:
        activated = self.activate(values)
        return self.shortcut(activated if self.first else values) + self.branch(activated)


def wide_resnet(
    depth: int, widening: int, channels: int, classes: int, dropout: float, stochastic_depth: float
) -> PictureNetwork:
    """Build a wide residual network, WRN-`depth`-`widening` (Zagoruyko and Komodakis, 2016)."""
    per_group = (depth - 4) // 6
    widths = [16] + [base * widening for base in (16, 32, 64) for _ in range(per_group)]
    blocks = [
        _Block(
            widths[index],
            widths[index + 1],
            stride=2 if index in (per_group, 2 * per_group) else 1,
            dropped=stochastic_depth * (index + 1) / (3 * per_group),
            first=index == 0,
        )
        for index in range(3 * per_group)
    ]
    stem = _convolution(channels, 16, 3, 1)
    body = nn.Sequential(stem, *blocks, _activation(widths[-1]), global_average())
    return PictureNetwork(body, channels, widths[-1], classes, dropout)


def _activation(width: int) -> nn.Module:
    return nn.Sequential(nn.BatchNorm2d(width), nn.LeakyReLU(0.1, inplace=True))


def _convolution(inputs: int, outputs: int, kernel: int, stride: int) -> nn.Module:
    layer = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)
    nn.init.kaiming_normal_(layer.weight, mode="fan_out")
    return layer
