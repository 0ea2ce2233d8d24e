"""A wide and shallow network for GPUs, after cifar10-airbench (Jordan, 2024)."""

from itertools import pairwise

from torch import Tensor, nn

from fewlabel.nn.networks.pictures import PictureNetwork
from fewlabel.nn.networks.whitening import PatchWhitening

_WIDTHS = (64, 256, 256)
_FEATURE_SCALE = 0.25  # Maxima are large, and would make the output layer unstable under SGD.


class WideConvNet(PictureNetwork):
    """Whitened patches, three pairs of convolutions, and global max pooling.

    A GPU runs a few wide layers much faster than many narrow ones, and pooling before each first
    batch normalization keeps those off the large feature maps.
    """

    def __init__(self, channels: int, classes: int, dropout: float) -> None:
        patches = PatchWhitening(channels)
        layers = [patches, nn.GELU()]
        for inputs, width in pairwise((patches.outputs, *_WIDTHS)):
            layers += [_convolution(inputs, width), nn.MaxPool2d(2), *_activation(width)]
            layers += [_convolution(width, width), *_activation(width)]
        body = nn.Sequential(*layers, _GlobalMaximum())
        super().__init__(body, channels, _WIDTHS[-1], classes, dropout)

    def adapt(self, rows: Tensor) -> None:
        super().adapt(rows)
        self.body[0].fit(self.standardized(self.embed(self.sample(rows))))


class _GlobalMaximum(nn.Module):
    def forward(self, values: Tensor) -> Tensor:
        return _FEATURE_SCALE * values.amax((2, 3))


def _activation(width: int) -> list[nn.Module]:
    return [nn.BatchNorm2d(width), nn.GELU()]


def _convolution(inputs: int, outputs: int) -> nn.Module:
    """Its first filters start by passing their input on, which stands in for a residual path."""
    layer = nn.Conv2d(inputs, outputs, 3, padding=1, bias=False)
    nn.init.dirac_(layer.weight[:inputs])
    return layer
