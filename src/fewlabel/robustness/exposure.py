"""A model as a differentiable function of what an attacker may change."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from fewlabel.core.errors import FewLabelError
from fewlabel.core.extras import require
from fewlabel.data import Inputs
from fewlabel.encoders import FeatureBlock, encode
from fewlabel.encoders.image import ImageEncoder, Pixels
from fewlabel.encoders.pretrained.image_engines import TorchImage
from fewlabel.encoders.scaling import CountScaler
from fewlabel.export.scoring import Scoring, unit
from fewlabel.model.model import Model
from fewlabel.nn.networks.base import Embedded, as_input
from fewlabel.nn.networks.inference import features_and_scores, mean_log_probabilities
from fewlabel.nn.networks.trained import TrainedNetwork
from fewlabel.nn.networks.transforms import ImageTransform, TokenTransform, WordTransform
from fewlabel.nn.training.devices import training_device
from fewlabel.nn.training.perturbations import Bounds, Classify


@dataclass(frozen=True)
class Exposure:
    space: str  # pixels from 0 to 1; or embeddings or features, in standard deviations
    batch: Callable[[np.ndarray], tuple[Embedded, Classify]]  # for some of the rows
    bounds: Bounds = None


class Whole(nn.Module):
    """From pictures, or from a network's standard scores, to the model's log probabilities."""

    def __init__(self, model: Model) -> None:
        super().__init__()
        self.blend, self.encoder, self.parts = model.blend, model.encoders[0], nn.ModuleList()
        self.feed: Any
        if isinstance(self.encoder, TrainedNetwork):
            self.feed = self.encoder.blueprint.feed
            self.parts.extend(self.encoder.networks)
            return
        assert isinstance(self.encoder, ImageEncoder)
        if isinstance(frozen := self.encoder.model, Pixels):
            self.feed = ImageTransform(3, frozen.side, frozen.side)
        else:
            folder = frozen.checked_folder()
            self.engine = TorchImage(folder, frozen.size, frozen.preprocessing_in(folder))
            self.feed = ImageTransform(self.engine.channels, frozen.size, frozen.size)
            self.parts.append(self.engine.tower)

    @staticmethod
    def takes(model: Model) -> bool:
        first, *others = model.encoders
        if isinstance(first, TrainedNetwork):
            return not isinstance(first.blueprint.feed, TokenTransform | WordTransform)
        return isinstance(first, ImageEncoder) and not others

    def read(self, inputs: Inputs) -> Tensor:
        if isinstance(self.encoder, ImageEncoder) and not self.parts:
            colors = torch.from_numpy(self.encoder.encode(inputs)[0].values)
            return colors.view(-1, self.feed.height, self.feed.width, 3).permute(0, 3, 1, 2)
        return as_input(torch.from_numpy(self.feed.read(inputs).rows))

    def forward(self, rows: Tensor) -> Tensor:
        if isinstance(self.encoder, TrainedNetwork):
            blocks = list(features_and_scores(self.parts, rows))
        elif self.parts:
            gain, offset = map(rows.new_tensor, (255 * self.engine.gain, self.engine.offset))
            blocks = [unit(self.parts[0](rows * gain - offset))]
        else:
            blocks = [rows.permute(0, 2, 3, 1).flatten(1)]
        return Scoring(blocks).probabilities(self.blend).log().float()


def exposure(model: Model, inputs: Inputs) -> Exposure:
    if not Whole.takes(model):
        is_network = isinstance(model.encoders[0], TrainedNetwork)
        return (_of_embeddings if is_network else _of_features)(model, inputs)
    whole = Whole(model)
    rows = whole.read(inputs).to(training_device())

    def batch(some: np.ndarray) -> tuple[Embedded, Classify]:
        return Embedded(rows[some]), lambda view: whole(view.values)

    is_picture = isinstance(whole.feed, ImageTransform)
    return Exposure("pixels", batch, (0.0, 1.0)) if is_picture else Exposure("features", batch)


def _of_embeddings(model: Model, inputs: Inputs) -> Exposure:
    (trained,) = model.encoders
    assert isinstance(trained, TrainedNetwork)
    tokens = as_input(torch.from_numpy(trained.blueprint.feed.read(inputs).rows))
    tokens, networks = tokens.to(training_device()), trained.networks
    with torch.no_grad():
        words = networks[-1].embed(tokens[:200]).values
        spread = words[words.any(2)].std()

    def batch(some: np.ndarray) -> tuple[Embedded, Classify]:
        with torch.no_grad():
            views = [network.embed(tokens[some]) for network in networks]

        def classify(change: Embedded) -> Tensor:
            # cuDNN's LSTM gives no gradient in evaluation mode.
            with torch.backends.cudnn.flags(enabled=False):
                pairs = zip(networks, views, strict=True)
                logits = [net.classify(view + spread * change.values) for net, view in pairs]
            blocks = [None, mean_log_probabilities(logits)]
            return Scoring(blocks).probabilities(model.blend).log()

        return Embedded(torch.zeros_like(views[0].values), views[0].lengths), classify

    return Exposure("embeddings", batch)


def _of_features(model: Model, inputs: Inputs) -> Exposure:
    blocks, kept = encode(model.encoders, inputs), _terms_used(model)
    dense = [_dense(block, kept.get(index)) for index, block in enumerate(blocks)]
    spreads = [torch.from_numpy(np.ma.masked_invalid(part).std(axis=0).filled(0)) for part in dense]
    for spread, block in zip(spreads, blocks, strict=True):
        spread[len(spread) - block.indicators :] = 0  # A category is not a matter of degree.

    def batch(some: np.ndarray) -> tuple[Embedded, Classify]:
        def classify(change: Embedded) -> Tensor:
            parts = zip(
                dense, spreads, change.values.split(list(map(len, spreads)), 1), strict=True
            )
            changed = [torch.from_numpy(rows[some]) + spread * part for rows, spread, part in parts]
            return Scoring(changed, kept).probabilities(model.blend).log()

        return Embedded(torch.zeros(len(some), sum(map(len, spreads)))), classify

    return Exposure("features", batch)


def _terms_used(model: Model) -> dict[int, np.ndarray]:
    used: dict[int, np.ndarray] = {}
    for view in model.blend.views:
        for index, scaler in zip(view.blocks, view.scalers, strict=True):
            if isinstance(scaler, CountScaler):
                used[index] = np.union1d(used.get(index, scaler.columns), scaler.columns)
    return used


def _dense(block: FeatureBlock, columns: np.ndarray | None) -> np.ndarray:
    if isinstance(block.values, np.ndarray):
        return block.values
    return block.values[:, [0] if columns is None else columns].toarray()


def for_art(model: Model) -> Any:
    require("robustness", "The Adversarial Robustness Toolbox", "art")
    from art.estimators.classification import PyTorchClassifier

    whole = whole_of(model)
    return PyTorchClassifier(
        whole.eval(),
        nn.CrossEntropyLoss(),
        whole.feed.shape,
        len(model.class_values),
        clip_values=(0.0, 1.0) if isinstance(whole.feed, ImageTransform) else None,
    )


def whole_of(model: Model) -> Whole:
    if not Whole.takes(model):
        raise FewLabelError(
            "ART takes a model of pictures, or a trained network on a table or on frozen "
            "features. For this one, use `fewlabel evaluate --robustness`."
        )
    return Whole(model)
