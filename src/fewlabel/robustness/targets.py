"""A model as a differentiable function of what an attacker may change."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn

from fewlabel.core.errors import FewLabelError
from fewlabel.core.extras import require
from fewlabel.data import Inputs
from fewlabel.encoders import FeatureBlock, encode
from fewlabel.encoders.image import ImageEncoder, Pixels
from fewlabel.encoders.pretrained import ImageModel
from fewlabel.encoders.pretrained.image_engines import TorchImage
from fewlabel.encoders.scaling import CountScaler
from fewlabel.fitting.distillation import distilled
from fewlabel.model.model import Model
from fewlabel.model.stacked import ScaledFeatures, StackedModel
from fewlabel.model.student import Student
from fewlabel.nn.networks.base import Embedded, as_input
from fewlabel.nn.networks.inference import features_and_scores, mean_log_probabilities
from fewlabel.nn.networks.trained import TrainedNetwork
from fewlabel.nn.networks.transforms import ImageTransform, TokenTransform, WordTransform
from fewlabel.nn.training.devices import training_device
from fewlabel.nn.training.perturbations import Bounds, Classify

Encode = Callable[[Embedded], Sequence[Tensor]]  # from what is attacked to feature blocks


@dataclass(frozen=True)
class AttackTarget:
    """A model on some rows, as an attack sees it.

    Attributes
    ----------
    space : what is perturbed: "pixels" from 0 to 1, or "embeddings" or "features" in standard
        deviations.
    batch : for some row numbers, their unperturbed values and the function that encodes those.
    student : gives the gradients.
    predictor : gives the classes that are scored. It may be the student itself.
    terms : for a block of counts, the columns that its tensor has, and the block's full width.
    bounds : the valid range of the values.
    """

    space: str
    batch: Callable[[np.ndarray], tuple[Embedded, Encode]]
    student: Student
    predictor: Student | StackedModel
    terms: dict[int, tuple[np.ndarray, int]]
    bounds: Bounds = None

    def classifier(self, encode: Encode) -> Classify:
        """The student as a differentiable function, from perturbed values to logits."""
        return lambda view: _logits(self.student, encode(view))

    @torch.no_grad()
    def predict(self, encode: Encode, view: Embedded) -> Tensor:
        """The classes that the model itself gives these values."""
        features = encode(view)
        if isinstance(self.predictor, Student):
            return _logits(self.student, features).argmax(1)
        values: list[Any] = [each.cpu().numpy() for each in features]
        for index, (columns, width) in self.terms.items():
            values[index] = (
                sparse.csr_array(values[index]) @ sparse.eye_array(width, format="csr")[columns]
            )
        probabilities = self.predictor.probabilities(ScaledFeatures(_blocks(values)))
        classes = (probabilities * self.predictor.decision_weights).argmax(axis=1)
        return torch.from_numpy(classes).to(features[0].device)


class EndToEnd(nn.Module):
    """A model's student behind its encoder: from pictures, or a network's inputs, to logits."""

    def __init__(self, model: Model, inputs: Inputs | None = None) -> None:
        if not self.supports(model):
            raise FewLabelError(
                "ART takes a model of pictures, or a trained network on a table or on frozen "
                "features. For this one, use `fewlabel evaluate --robustness`."
            )
        super().__init__()
        self.student, self.encoder = _student(model, inputs), model.encoders[0]
        self.networks = nn.ModuleList()
        self.transform: Any
        if isinstance(self.encoder, TrainedNetwork):
            self.transform = self.encoder.blueprint.feed
            self.networks.extend(self.encoder.networks)
            return
        assert isinstance(self.encoder, ImageEncoder)
        if isinstance(frozen := self.encoder.model, Pixels):
            self.transform = ImageTransform(3, frozen.side, frozen.side)
            return
        self.engines = []
        for each in _vision_models(model):
            folder = each.checked_folder()
            self.engines.append(TorchImage(folder, each.size, each.preprocessing_in(folder)))
        side = max(engine.side for engine in self.engines)
        self.transform = ImageTransform(max(e.channels for e in self.engines), side, side)
        self.networks.extend(engine.tower for engine in self.engines)

    @staticmethod
    def supports(model: Model) -> bool:
        """Whether the model's encoder is differentiable from its inputs on."""
        first, *others = model.encoders
        if isinstance(first, TrainedNetwork):
            return not isinstance(first.blueprint.feed, TokenTransform | WordTransform)
        if others:
            return len(_vision_models(model)) == len(model.encoders)
        return isinstance(first, ImageEncoder)

    @property
    def bounds(self) -> Bounds:
        """The valid range of its inputs, if they have one."""
        return (0.0, 1.0) if isinstance(self.transform, ImageTransform) else None

    def read(self, inputs: Inputs) -> Tensor:
        """The rows as `forward` takes them."""
        if isinstance(self.encoder, ImageEncoder) and not self.networks:
            colors = torch.from_numpy(self.encoder.encode(inputs)[0].values)
            return colors.view(-1, *self.transform.shape[1:], 3).permute(0, 3, 1, 2)
        return as_input(torch.from_numpy(self.transform.read(inputs).rows))

    def encode(self, rows: Tensor) -> Sequence[Tensor]:
        """The rows' feature blocks."""
        if isinstance(self.encoder, TrainedNetwork):
            return features_and_scores(self.networks, rows)
        if not self.networks:
            return [rows.permute(0, 2, 3, 1).flatten(1)]
        pairs = zip(self.networks, self.engines, strict=True)
        return [nn.functional.normalize(net(_pixels_for(engine, rows))) for net, engine in pairs]

    def forward(self, rows: Tensor) -> Tensor:
        """The student's logits."""
        return _logits(self.student, self.encode(rows)).float()


def _vision_models(model: Model) -> list[ImageModel]:
    models = (each.model for each in model.encoders if isinstance(each, ImageEncoder))
    return [each for each in models if isinstance(each, ImageModel)]


def _pixels_for(engine: TorchImage, pictures: Tensor) -> Tensor:
    """Pictures from 0 to 1, at the size and scale that the engine's tower takes."""
    if pictures.shape[1] > engine.channels:
        pictures = pictures.mean(1, keepdim=True)
    if pictures.shape[2] > engine.side:
        pictures = nn.functional.interpolate(pictures, engine.side, mode="bicubic", antialias=True)
    return pictures * pictures.new_tensor(255 * engine.gain) - pictures.new_tensor(engine.offset)


def attack_target(model: Model, inputs: Inputs) -> AttackTarget:
    """Expose the earliest values of the rows that the model is differentiable in.

    A model that has no student teaches one on `inputs`.
    """
    if not EndToEnd.supports(model):
        is_network = isinstance(model.encoders[0], TrainedNetwork)
        return (_on_embeddings if is_network else _on_features)(model, inputs)
    module = EndToEnd(model, inputs)
    rows = module.read(inputs).to(training_device())

    def batch(some: np.ndarray) -> tuple[Embedded, Encode]:
        return Embedded(rows[some]), lambda view: module.encode(view.values)

    space = "pixels" if module.bounds else "features"
    return AttackTarget(space, batch, module.student, model.predictor, {}, module.bounds)


def art_classifier(model: Model) -> Any:
    """The model's student as a `PyTorchClassifier` of the Adversarial Robustness Toolbox."""
    require("robustness", "The Adversarial Robustness Toolbox", "art")
    from art.estimators.classification import PyTorchClassifier

    module, loss = EndToEnd(model).eval(), nn.CrossEntropyLoss()
    shape, classes = module.transform.shape, len(model.class_values)
    return PyTorchClassifier(module, loss, shape, classes, clip_values=module.bounds)


def _on_embeddings(model: Model, inputs: Inputs) -> AttackTarget:
    """All networks of an ensemble get the same perturbation of their word embeddings."""
    (trained,) = model.encoders
    assert isinstance(trained, TrainedNetwork)
    tokens = as_input(torch.from_numpy(trained.blueprint.feed.read(inputs).rows))
    tokens, networks = tokens.to(training_device()), trained.networks
    with torch.no_grad():
        words = networks[-1].embed(tokens[:200]).values
        spread = words[words.any(2)].std()

    def batch(some: np.ndarray) -> tuple[Embedded, Encode]:
        with torch.no_grad():
            views = [network.embed(tokens[some]) for network in networks]
            features, _ = features_and_scores(networks, tokens[some])

        def encoded(change: Embedded) -> list[Tensor]:
            # cuDNN's LSTM gives no gradient in evaluation mode.
            with torch.backends.cudnn.flags(enabled=False):
                pairs = zip(networks, views, strict=True)
                logits = [net.classify(view + spread * change.values) for net, view in pairs]
            return [features, mean_log_probabilities(logits)]

        return Embedded(torch.zeros_like(views[0].values), views[0].lengths), encoded

    return AttackTarget("embeddings", batch, _student(model, inputs), model.predictor, {})


def _on_features(model: Model, inputs: Inputs) -> AttackTarget:
    blocks, student = encode(model.encoders, inputs), _student(model, inputs)
    # Counts have too many columns for a dense tensor, so it gets those that either model reads.
    preprocessors = [student.preprocessor, *getattr(model.predictor, "preprocessors", [])]
    scalers = [pair for p in preprocessors for pair in zip(p.blocks, p.scalers, strict=True)]
    dense, terms = [block.values for block in blocks], {}
    for index, block in enumerate(blocks):
        if not isinstance(block.values, np.ndarray):
            used = [s.columns for i, s in scalers if i == index and isinstance(s, CountScaler)]
            columns = np.unique(np.concatenate([[0], *used]))
            dense[index] = block.values[:, columns].toarray()
            terms[index] = columns, block.values.shape[1]
    renumbered = [
        replace(s, columns=terms[i][0].searchsorted(s.columns)) if isinstance(s, CountScaler) else s
        for i, s in scalers[: len(student.preprocessor.scalers)]
    ]
    student = replace(student, preprocessor=replace(student.preprocessor, scalers=renumbered))

    spreads = [torch.from_numpy(np.ma.masked_invalid(part).std(axis=0).filled(0)) for part in dense]
    for spread, block in zip(spreads, blocks, strict=True):
        spread[len(spread) - block.indicators :] = 0  # A category is not a matter of degree.
    widths = [len(spread) for spread in spreads]

    def batch(some: np.ndarray) -> tuple[Embedded, Encode]:
        def encoded(change: Embedded) -> list[Tensor]:
            parts = zip(dense, spreads, change.values.split(widths, 1), strict=True)
            return [torch.from_numpy(rows[some]) + spread * part for rows, spread, part in parts]

        return Embedded(torch.zeros(len(some), sum(widths))), encoded

    return AttackTarget("features", batch, student, model.predictor, terms)


def _student(model: Model, inputs: Inputs | None) -> Student:
    student = distilled(model, inputs, seed=0)[0].predictor
    assert isinstance(student, Student)
    return student


def _logits(student: Student, features: Sequence[Tensor]) -> Tensor:
    """Log probabilities times decision weights, so that the highest is the predicted class.

    Novelty is left out: it changes no class, and its cap on confidence would mask gradients.
    """
    probabilities, _ = student.scores(_blocks(features))
    return (probabilities * probabilities.new_tensor(student.decision_weights) + 1e-300).log()


def _blocks(values: Sequence[Any]) -> list[FeatureBlock]:
    return [FeatureBlock("", "columns", each) for each in values]
