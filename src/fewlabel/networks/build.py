"""Builds the network of a blueprint, with fresh weights."""

import torch

from fewlabel.networks.base import Network
from fewlabel.networks.blueprint import EFFICIENTNETS, OWN, Blueprint
from fewlabel.networks.convnets import convnet_13, convnet_small
from fewlabel.networks.efficientnet import efficientnet
from fewlabel.networks.feeds import ColumnFeed, PictureFeed, TokenFeed, WordFeed
from fewlabel.networks.lstm import WordLSTM
from fewlabel.networks.mlp import MLP
from fewlabel.networks.own import OwnNetwork
from fewlabel.networks.pictures import PictureNetwork
from fewlabel.networks.pretrained import PretrainedPictures, PretrainedText
from fewlabel.networks.prompted import Cloze, Entailing
from fewlabel.networks.wide_resnet import wide_resnet


def build(blueprint: Blueprint, dropout: float = 0.0, stochastic_depth: float = 0.0) -> Network:
    feed, classes = blueprint.feed, blueprint.classes
    numbers = [int(part) for part in blueprint.name.split("-") if part.isdecimal()]
    if isinstance(feed, TokenFeed):
        with feed.model.explained(feed.model.name):
            if (prompt := blueprint.prompt) is None:
                return PretrainedText(feed, classes, dropout)
            return (Cloze if prompt.kind == "cloze" else Entailing)(feed, prompt, classes)
    if isinstance(feed, WordFeed):
        dimensions, hidden = numbers or (300, 128)
        memory = feed.usual_length or feed.length
        return WordLSTM(len(feed.words), dimensions, hidden, memory, classes, dropout)
    if blueprint.name == OWN:
        network = OwnNetwork(blueprint.module, feed.shape, classes)
        if isinstance(feed, ColumnFeed):
            network.center.copy_(torch.tensor(feed.center))
            network.spread.copy_(torch.tensor(feed.spread))
        return network
    if not isinstance(feed, PictureFeed):
        depth, width = numbers or (0 if blueprint.name == "head" else 2, 128)
        return MLP(feed.shape[0], depth, width, classes, dropout)
    pictures = _for_pictures(blueprint, feed.channels, numbers, dropout, stochastic_depth)
    if blueprint.whitened:
        pictures.whiten(feed.channels * feed.height * feed.width)
    return pictures


def _for_pictures(
    blueprint: Blueprint, channels: int, numbers: list[int], dropout: float, stochastic_depth: float
) -> PictureNetwork:
    common = (channels, blueprint.classes, dropout)
    if model := blueprint.image_model:
        with model.explained(model.name):
            return PretrainedPictures(model, *common)
    if blueprint.family == "wrn":
        return wide_resnet(numbers[0], numbers[1], *common, stochastic_depth)
    if blueprint.family == "efficientnet":
        widening, deepening, _ = EFFICIENTNETS[blueprint.name[-2:]]
        return efficientnet(widening, deepening, *common, stochastic_depth)
    return convnet_13(*common) if numbers else convnet_small(*common, stochastic_depth)
