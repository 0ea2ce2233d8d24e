"""EfficientNet (Tan and Le, 2019), at any width and depth."""

import math

from torch import Tensor, nn

from fewlabel.nn.networks.pictures import PictureNetwork, Residual, convolution, global_average

# Expansion, kernel, stride, width and blocks of each stage of B0.
_STAGES = (
    (1, 3, 1, 16, 1),
    (6, 3, 2, 24, 2),
    (6, 5, 2, 40, 2),
    (6, 3, 2, 80, 3),
    (6, 5, 1, 112, 3),
    (6, 5, 2, 192, 4),
    (6, 3, 1, 320, 1),
)


class _SqueezeExcite(nn.Module):
    def __init__(self, width: int, squeezed: int) -> None:
        super().__init__()
        self.gate = nn.Sequential(
            nn.AdaptiveAvgPool2d(1),
            nn.Conv2d(width, squeezed, 1),
            nn.SiLU(),
            nn.Conv2d(squeezed, width, 1),
            nn.Sigmoid(),
        )

    def forward(self, values: Tensor) -> Tensor:
        return values * self.gate(values)


def efficientnet(
    widening: float,
    deepening: float,
    channels: int,
    classes: int,
    dropout: float,
    stochastic_depth: float,
) -> PictureNetwork:
    """Build an EfficientNet (Tan and Le, 2019): B0, with its width and depth scaled."""
    blocks = [
        (expansion, kernel, 1 if index else stride, _scaled(width, widening))
        for expansion, kernel, stride, width, count in _STAGES
        for index in range(math.ceil(count * deepening))
    ]
    inputs = _scaled(32, widening)
    layers = [convolution(channels, inputs, 3, nn.SiLU(), stride=2)]
    for index, (expansion, kernel, stride, width) in enumerate(blocks, start=1):
        inner = inputs * expansion
        block = nn.Sequential(
            convolution(inputs, inner, 1, nn.SiLU()) if expansion > 1 else nn.Identity(),
            convolution(inner, inner, kernel, nn.SiLU(), stride=stride, groups=inner),
            _SqueezeExcite(inner, max(1, inputs // 4)),
            convolution(inner, width, 1, nn.Identity()),
        )
        keeps_shape = stride == 1 and inputs == width
        dropped = stochastic_depth * index / len(blocks)
        layers.append(Residual(block, dropped) if keeps_shape else block)
        inputs = width
    top = _scaled(1280, widening)
    body = nn.Sequential(*layers, convolution(inputs, top, 1, nn.SiLU()), global_average())
    return PictureNetwork(body, channels, top, classes, dropout)


def _scaled(width: int, factor: float) -> int:
    """The nearest multiple of 8, but never more than a tenth below."""
    rounded = max(8, int(width * factor + 4) // 8 * 8)
    return rounded + 8 if rounded < 0.9 * width * factor else rounded
