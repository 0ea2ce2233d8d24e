"""A small convolutional network for CPUs, and the papers' one of 13 layers."""

from torch import nn

from fewlabel.nn.networks.pictures import PictureNetwork, Residual, convolution, global_average


def convnet_small(
    channels: int, classes: int, dropout: float, stochastic_depth: float
) -> PictureNetwork:
    """Build a network of four convolutions, small enough for a CPU."""
    relu = nn.ReLU(inplace=True)
    body = nn.Sequential(
        # A CPU spends most of its time on large feature maps, so they shrink early.
        convolution(channels, 32, 4, relu, stride=2),
        nn.MaxPool2d(2),
        convolution(32, 64, 3, relu),
        nn.MaxPool2d(2),
        convolution(64, 64, 3, relu),
        Residual(convolution(64, 64, 3, relu), stochastic_depth),
        global_average(),
    )
    return PictureNetwork(body, channels, 64, classes, dropout)


def convnet_13(channels: int, classes: int, dropout: float) -> PictureNetwork:
    """Build the 13-layer network of Laine and Aila (2017), with plain batch normalization."""
    leaky, layers = nn.LeakyReLU(0.1, inplace=True), []
    for inputs, width in ((channels, 128), (128, 256)):
        layers += [convolution(first, width, 3, leaky) for first in (inputs, width, width)]
        layers += [nn.MaxPool2d(2), nn.Dropout(dropout)]
    body = nn.Sequential(
        *layers,
        convolution(256, 512, 3, leaky, padding=0),
        convolution(512, 256, 1, leaky),
        convolution(256, 128, 1, leaky),
        global_average(),
    )
    return PictureNetwork(body, channels, 128, classes, dropout=0.0)
