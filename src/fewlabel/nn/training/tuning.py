"""A short fine-tune of a text encoder's upper layers, which draws each class together."""

from dataclasses import dataclass

import numpy as np
from torch.nn import functional

from fewlabel.core.matrices import one_hot, unit_rows
from fewlabel.data import Inputs
from fewlabel.encoders.pretrained import TextModel, TunedTextModel, WholeText
from fewlabel.encoders.pretrained.bert import layer_prefixes
from fewlabel.encoders.pretrained.long_texts import passages
from fewlabel.encoders.pretrained.weights import Weights
from fewlabel.nn.networks.base import Network
from fewlabel.nn.training.objective import Objective, Terms
from fewlabel.nn.training.step import Step
from fewlabel.nn.training.trainer import Trainer

_PASSAGE_WORDS = 64
_EPOCHS, _FEWEST_STEPS, _USUAL_STEPS, _MOST_STEPS = 10, 16, 60, 200
_SMALL_BATCH, _LARGE_BATCH = 16, 32
_RATE_A_LABEL, _RATES = 4e-6, (1e-4, 3e-4)  # A high rate lets a dozen texts undo the pretraining.
_TEMPERATURE = 0.15


@dataclass(kw_only=True)
class TowardCenters(Objective):
    """An objective that pulls each text toward its class's center among the frozen vectors.

    Fixed centers need no new layer to be learned first, so a few steps are enough.
    """

    middle: np.ndarray
    centers: np.ndarray  # directions from the middle

    def prepare(self, network: Network) -> None:
        layers = layer_prefixes(network.tower.config.to_dict())
        upper = tuple(f"tower.{prefix}" for prefix in layers[len(layers) // 2 :])
        for name, weight in network.named_parameters():
            weight.requires_grad_(name.startswith(upper))

    def loss(self, step: Step) -> Terms:
        with step.autocast():
            features = step.network.features(step.labeled_view())
        vectors = functional.normalize(features.float())
        middle, centers = (vectors.new_tensor(values) for values in (self.middle, self.centers))
        cosines = functional.normalize(vectors - middle) @ centers.T
        return {
            "pull": 1 - (cosines * step.targets).sum(1).mean(),
            "labeled": functional.cross_entropy(cosines / _TEMPERATURE, step.labels),
        }


def tuned(model: TextModel, texts: list[str], labels: np.ndarray, seed: int) -> TunedTextModel:
    """Return a text encoder with its upper layers fine-tuned on these texts and labels."""
    classes, labels = np.unique(labels, return_inverse=True)
    vectors, targets = unit_rows(model.encode(texts)), one_hot(labels, len(classes))
    means = targets.T @ vectors / targets.sum(axis=0)[:, None]
    middle = means.mean(axis=0)
    batch = _SMALL_BATCH if len(texts) < 8 * _SMALL_BATCH else _LARGE_BATCH
    most = np.clip(2 * len(texts) // batch, _USUAL_STEPS, _MOST_STEPS)
    objective = TowardCenters(
        middle=middle,
        centers=unit_rows(means - middle),
        steps=int(np.clip(_EPOCHS * len(texts) // batch, _FEWEST_STEPS, most)),
        batch_size=min(batch, len(texts)),
        learning_rate=float(np.clip(_RATE_A_LABEL * len(texts), *_RATES)),
        ema=0.0,
    )
    # A step takes passages, each with its text's label, so it costs the same for any text.
    parts = [passages(text, _PASSAGE_WORDS) for text in (model.whole or WholeText()).read(texts)]
    inputs = Inputs.of_texts([passage for part in parts for passage in part])
    labels = np.repeat(labels, [len(part) for part in parts])
    trainer = Trainer(inputs, labels, len(classes), model, seed=seed)
    (trained,) = trainer.train(objective, "encoder").snapshots
    original = Weights(model.checked_folder())
    weights = {name.removeprefix("tower."): weight for name, weight in trained.items()}
    # Changes are small, so half precision loses nothing of them that matters.
    changes = {k: (v - original[k]).astype(np.float16) for k, v in weights.items() if k in original}
    return TunedTextModel(model, changes)
