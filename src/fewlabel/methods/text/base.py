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
from fewlabel.networks.spec import Preference
from fewlabel.networks.transforms import TokenTransform
from fewlabel.training.trainer import Trainer

STAGE_BATCH = 32


@dataclass
class TextMethod(Supervised):
    """It ends in cross-entropy on the labels, unless it says otherwise."""

    prefers: ClassVar[Preference] = "pretrained"

    @property
    def needs_pool(self) -> bool:
        return self.uses_pool

    def check_network(self, trainer: Trainer) -> None:
        self.transform(trainer)

    def transform(self, trainer: Trainer) -> TokenTransform:
        spec = trainer.spec(self)
        if not isinstance(spec.feed, TokenTransform):
            raise FewLabelError(
                f"{self.name} fine-tunes a Hugging Face text model on texts or text pairs, but "
                f"this input is of the kind {trainer.inputs.schema.kind} and the network is "
                f"{spec.label}. Check --input and --network, or use another method."
            )
        return spec.feed

    def stage_settings(self, steps: int) -> dict[str, Any]:
        """Those of a first stage. They ignore the method's own, so that methods can share it."""
        sizes = {"steps": steps, "batch_size": STAGE_BATCH, "unlabeled_batch_size": STAGE_BATCH}
        return {**sizes, "learning_rate": 5e-5, "word_dropout": 0.0, "precision": self.precision}


@dataclass
class NLIMethod(TextMethod):
    inference_file: Any = setting(
        None, "a file of NLI pairs, with premise, hypothesis and label", kind=str
    )
    pretrain_steps: int = setting(600, "pretraining steps on NLI pairs")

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
        stage = Supervised(**self.stage_settings(steps))
        return trainer.with_rows(*pairs, len(RELATIONS)).pretrain(stage, name, weights=start)


def without_head(weights: Weights) -> Weights:
    return {name: weight for name, weight in weights.items() if name.startswith("tower.")}
