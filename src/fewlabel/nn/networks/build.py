"""Builds the network of a spec, with fresh weights."""

import torch

from fewlabel.nn.networks.base import Network
from fewlabel.nn.networks.convnets import convnet_13, convnet_small
from fewlabel.nn.networks.efficientnet import efficientnet
from fewlabel.nn.networks.lstm import WordLSTM
from fewlabel.nn.networks.mlp import MLP
from fewlabel.nn.networks.own import OwnNetwork
from fewlabel.nn.networks.pictures import PictureNetwork
from fewlabel.nn.networks.pretrained import PretrainedPictures, PretrainedText
from fewlabel.nn.networks.prompted import Cloze, Entailing
from fewlabel.nn.networks.spec import EFFICIENTNETS, OWN, WIDE, NetworkSpec
from fewlabel.nn.networks.transforms import (
    ColumnTransform,
    ImageTransform,
    TokenTransform,
    WordTransform,
)
from fewlabel.nn.networks.wide_convnet import WideConvNet
from fewlabel.nn.networks.wide_resnet import wide_resnet


def build(spec: NetworkSpec, dropout: float = 0.0, stochastic_depth: float = 0.0) -> Network:
    """Build the torch module of a spec, with random or pretrained weights and these noise rates."""
    transform, classes = spec.feed, spec.classes
    numbers = [int(part) for part in spec.name.split("-") if part.isdecimal()]
    if isinstance(transform, TokenTransform):
        with transform.model.explained(transform.model.name):
            if (prompt := spec.prompt) is None:
                return PretrainedText(transform, classes, dropout)
            return (Cloze if prompt.kind == "cloze" else Entailing)(transform, prompt, classes)
    if isinstance(transform, WordTransform):
        dimensions, hidden = numbers or (300, 128)
        memory = transform.usual_length or transform.length
        return WordLSTM(len(transform.words), dimensions, hidden, memory, classes, dropout)
    if spec.name == OWN:
        network = OwnNetwork(spec.module, transform.shape, classes)
        if isinstance(transform, ColumnTransform):
            network.center.copy_(torch.tensor(transform.center))
            network.spread.copy_(torch.tensor(transform.spread))
        return network
    if not isinstance(transform, ImageTransform):
        depth, width = numbers or (0 if spec.name == "head" else 2, 128)
        return MLP(transform.shape[0], depth, width, classes, dropout)
    pictures = _for_pictures(spec, transform.channels, numbers, dropout, stochastic_depth)
    if spec.whitened:
        pictures.whiten(transform.channels * transform.height * transform.width, spec.zca)
    return pictures


def _for_pictures(
    spec: NetworkSpec, channels: int, numbers: list[int], dropout: float, stochastic_depth: float
) -> PictureNetwork:
    common = (channels, spec.classes, dropout)
    if model := spec.image_model:
        with model.explained(model.name):
            return PretrainedPictures(model, *common)
    if spec.family == "wrn":
        return wide_resnet(numbers[0], numbers[1], *common, stochastic_depth)
    if spec.family == "efficientnet":
        widening, deepening, _ = EFFICIENTNETS[spec.name[-2:]]
        return efficientnet(widening, deepening, *common, stochastic_depth)
    if spec.name == WIDE:
        return WideConvNet(*common)
    return convnet_13(*common) if numbers else convnet_small(*common, stochastic_depth)
