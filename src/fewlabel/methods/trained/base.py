"""What the trained methods share."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

from torch import Tensor

from fewlabel.core.errors import FewLabelError
from fewlabel.core.settings import setting
from fewlabel.encoders.pretrained.cache import Weights
from fewlabel.methods.base import Method
from fewlabel.nn.networks.spec import Preference
from fewlabel.nn.networks.trained import TrainedNetwork
from fewlabel.nn.training import Objective, Step, Trainer
from fewlabel.nn.training.schedules import ramp


@dataclass
class TrainedMethod(Method, Objective):
    """The base of methods that train a network. Subclasses write `loss`.

    A loss works through `Step`, and so never asks what kind of input the network takes.
    """

    uses_pool = True
    prefers: ClassVar[Preference] = "usual"  # which network it gets if none is named

    @property
    def needs_pool(self) -> bool:
        """Whether these settings use the unlabeled rows."""
        return self.uses_pool or self.pretrain_steps > 0

    def train(self, trainer: Trainer) -> TrainedNetwork:
        """Return the final network. Override it to call the `trainer` for several stages."""
        return trainer.train(self, self.name)

    def baseline_weights(self, trainer: Trainer) -> Weights:
        """Return the weights that the supervised baseline starts from; empty for fresh ones."""
        return {}

    def precompute(self, trainer: Trainer) -> None:
        """Do cached work that fewer steps would not shorten, before a time limit is divided."""

    def trial(self, steps: int) -> Self:
        """Return a copy for a timing run of `steps` steps, each as slow as a real one."""
        return replace(self, steps=steps, pretrain_steps=steps if self.pretrain_steps else 0)

    def check_network(self, trainer: Trainer) -> None:
        """Refuse a network or input that the method cannot use, before anything is trained."""
        spec = trainer.spec(self)
        if (self.word_vectors or self.pretrain_steps) and spec.family != "lstm":
            raise FewLabelError(
                f"word_vectors and pretrain_steps are for the network lstm, not {spec.label}."
            )

    def check(self) -> None:
        super().check()
        for name in ("weak", "strong"):
            if not (getattr(self, name) is None or callable(getattr(self, name))):
                raise FewLabelError(f"The setting {name} takes a function, which needs Python.")


@dataclass
class Regularizer(TrainedMethod):
    """The base of methods that add a weighted, ramped-up loss on unlabeled rows."""

    weight: float = setting(1.0, "weight of the unlabeled loss", tuned=5)
    ramp_up: float = setting(0.3, "share of the run over which the unlabeled loss ramps up", 0, 1)

    def ramped(self, step: Step) -> Tensor | float:
        """Return the ramp-up at this step, from 0 to 1."""
        return ramp(step.progress / self.ramp_up) if self.ramp_up else 1.0

    def weighted(self, step: Step) -> Tensor | float:
        """Return the weight of the unlabeled loss at this step, ramp-up included."""
        return self.weight * self.ramped(step)


@dataclass
class Consistency(Regularizer):
    """The base of methods whose unlabeled loss is a squared difference of probabilities.

    That is averaged over the classes, so the default weight grows with their number.
    """

    weight: Any = setting(
        None, "weight of the consistency loss; by default 3 per class", kind=float, tuned=5
    )

    def derived(self, classes: int) -> dict[str, Any]:
        return {"weight": 3.0 * classes}
