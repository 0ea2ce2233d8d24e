"""What the methods on a pretrained text model share."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import torch

from fewlabel.core.errors import FewLabelError
from fewlabel.core.settings import setting
from fewlabel.data import Inputs
from fewlabel.data.io.side_files import RELATIONS, read_inference
from fewlabel.encoders.pretrained.cache import Weights
from fewlabel.encoders.pretrained.files import read_settings, transformer_folder
from fewlabel.methods.trained.losses import cross_entropy
from fewlabel.methods.trained.supervised import Supervised
from fewlabel.nn.networks.spec import Preference
from fewlabel.nn.networks.transforms import TokenTransform
from fewlabel.nn.training import Step, Terms, Trainer

STAGE_BATCH = 32
_BASE_WIDTH = 768


@dataclass
class TextMethod(Supervised):
    """The base of methods that fine-tune a pretrained text model, by default on the labels."""

    prefers: ClassVar[Preference] = "pretrained"

    @property
    def needs_pool(self) -> bool:
        return self.uses_pool

    def check_network(self, trainer: Trainer) -> None:
        self.transform(trainer)

    def transform(self, trainer: Trainer) -> TokenTransform:
        """Return the network's token transform, or refuse a network that has none."""
        spec = trainer.spec(self)
        if not isinstance(spec.feed, TokenTransform):
            raise FewLabelError(
                f"{self.name} fine-tunes a Hugging Face text model on texts or text pairs, but "
                f"this input is of the kind {trainer.inputs.schema.kind} and the network is "
                f"{spec.label}. Check --input and --network, or use another method."
            )
        return spec.feed

    def stage_settings(self, steps: int) -> dict[str, Any]:
        """Return the settings of a pretraining stage, fixed so that methods share its cache."""
        sizes = {"steps": steps, "batch_size": STAGE_BATCH, "unlabeled_batch_size": STAGE_BATCH}
        return {**sizes, "learning_rate": 5e-5, "word_dropout": 0.0, "precision": self.precision}


@dataclass
class NLIMethod(TextMethod):
    """The base of text methods that can pretrain on natural language inference (NLI) pairs."""

    inference_file: Any = setting(None, "a file of premise, hypothesis and label", kind=str)
    pretrain_steps: int = setting(600, "pretraining steps on NLI pairs")

    def check_network(self, trainer: Trainer) -> None:
        super().check_network(trainer)
        self.real_pairs()

    def real_pairs(self) -> tuple[Inputs, np.ndarray] | None:
        """Read the pairs and relations in `inference_file`, if it is set."""
        return read_inference(Path(self.inference_file)) if self.inference_file else None

    def after_inference(
        self,
        trainer: Trainer,
        pairs: tuple[Inputs, np.ndarray] | None,
        name: str,
        start: Weights | None = None,
    ) -> Weights:
        """Return the weights, with a head for RELATIONS, after pretraining `start` on `pairs`."""
        if pairs is None or self.pretrain_steps == 0:
            return start or {}
        steps = min(self.pretrain_steps, 1 + 3 * len(pairs[1]) // STAGE_BATCH)
        stage = Supervised(**self.stage_settings(steps))
        # At BERT-base's rate, a narrow model is slow to start comparing the two texts.
        folder = transformer_folder(self.transform(trainer).model.checked_folder())
        width = read_settings(folder / "config.json").get("hidden_size", _BASE_WIDTH)
        stage.learning_rate *= min(_BASE_WIDTH / width, 2)
        return trainer.with_rows(*pairs, len(RELATIONS)).pretrain(stage, name, weights=start)


@dataclass
class TextStudent(TextMethod):
    """The base of text methods that train on labeled and pseudo-labeled rows together."""

    unlabeled_batch_size: Any = setting(24, "pseudo-labeled rows in a step", 2, 2**16)

    def loss(self, step: Step) -> Terms:
        if step.data.pseudo_labels is None:  # the first teacher
            return super().loss(step)
        logits = step.logits(step.labeled_view(), step.weak(step.unlabeled))
        targets = torch.cat([step.targets, step.pseudo_labels])
        return {"labeled and pseudo-labeled": cross_entropy(torch.cat(logits), targets).mean()}


def without_head(weights: Weights) -> Weights:
    """Return the weights of the pretrained body, without the output layer."""
    return {name: weight for name, weight in weights.items() if name.startswith("tower.")}
