"""A multilayer perceptron. With no hidden layer, it is a head on frozen features."""

from itertools import pairwise

from torch import Tensor, nn

from fewlabel.nn.networks.base import Embedded, Network


class MLP(Network):
    """A multilayer perceptron with `depth` hidden layers of `width` units; linear at depth 0."""

    def __init__(self, inputs: int, depth: int, width: int, classes: int, dropout: float) -> None:
        widths = [inputs] + [width] * depth
        super().__init__(widths[-1], classes, dropout)
        self.body = nn.Sequential(
            *(layer for pair in pairwise(widths) for layer in (nn.Linear(*pair), nn.ReLU()))
        )

    def features(self, embedded: Embedded) -> Tensor:
        return self.body(embedded.values)
