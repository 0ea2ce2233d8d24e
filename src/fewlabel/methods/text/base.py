"""What the methods on a pretrained text model share."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from fewlabel.core.errors import FewLabelError
from fewlabel.core.settings import setting
from fewlabel.data import Inputs
from fewlabel.data.side_files import RELATIONS, read_inference
from fewlabel.encoders.pretrained.cache import Weights
from fewlabel.methods.trained.supervised import Supervised
from fewlabel.networks.blueprint import Preference
from fewlabel.networks.feeds import TokenFeed
from fewlabel.training.trainer import Given, Trainer

STAGE_BATCH = 32


@dataclass
class TextMethod(Supervised):
    """It ends in cross-entropy on the labels, unless it says otherwise."""

    prefers: ClassVar[Preference] = "pretrained"

    @property
    def needs_pool(self) -> bool:
        return self.uses_pool

    def check_network(self, trainer: Trainer) -> None:
        self.feed(trainer)

    def feed(self, trainer: Trainer) -> TokenFeed:
        blueprint = trainer.material(self).blueprint
        if not isinstance(blueprint.feed, TokenFeed):
            raise FewLabelError(
                f"{self.name} fine-tunes a Hugging Face text model on texts or text pairs, but "
                f"this input is of the kind {trainer.inputs.schema.kind} and the network is "
                f"{blueprint.label}. Check --input and --network, or use another method."
            )
        return blueprint.feed

    def stage_settings(self, steps: int) -> dict[str, Any]:
        """Those of a first stage. They ignore the method's own, so that methods can share it."""
        sizes = {"steps": steps, "batch_size": STAGE_BATCH, "unlabeled_batch_size": STAGE_BATCH}
        return {**sizes, "learning_rate": 5e-5, "word_dropout": 0.0, "precision": self.precision}


@dataclass
class OnInference(TextMethod):
    inference_file: Any = setting(None, "with premise, hypothesis and label", kind=str)
    pretrain_steps: int = setting(600, "on inference pairs, first")

    def check_network(self, trainer: Trainer) -> None:
        super().check_network(trainer)
        self.real_pairs()

    def real_pairs(self) -> tuple[Inputs, np.ndarray] | None:
        return read_inference(Path(self.inference_file)) if self.inference_file else None

    def after_inference(
        self,
        trainer: Trainer,
        pairs: tuple[Inputs, np.ndarray] | None,
        name: str,
        start: Weights | None = None,
    ) -> Weights:
        """The weights after a few passes over these pairs, with a head for RELATIONS."""
        if pairs is None or self.pretrain_steps == 0:
            return start or {}
        steps = min(self.pretrain_steps, 1 + 3 * len(pairs[1]) // STAGE_BATCH)
        stage, given = Supervised(**self.stage_settings(steps)), Given(start=start or {})
        return trainer.on(*pairs, len(RELATIONS)).pretrain(stage, name, given=given)


def without_head(weights: Weights) -> Weights:
    return {name: weight for name, weight in weights.items() if name.startswith("tower.")}
