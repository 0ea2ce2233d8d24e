"""What the loop needs of a method: the settings that all share, and a loss."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

from torch import Tensor, nn

from fewlabel.networks.base import Network
from fewlabel.training.data import TrainData
from fewlabel.training.schedules import SCHEDULES
from fewlabel.training.settings import TrainSettings
from fewlabel.training.step import Step

Terms = dict[str, Tensor]  # the parts of a loss by name, already weighted
Memory = dict[str, Tensor | nn.Module]


@dataclass(kw_only=True)
class Objective(TrainSettings, ABC):
    """Settings left at None are derived from the network and the data, in `defaults.py`."""

    # The averaged network makes predictions during training, and so keeps its own batch statistics.
    has_teacher: ClassVar[bool] = False

    @abstractmethod
    def loss(self, step: Step) -> Terms: ...

    def derived(self, classes: int) -> dict[str, Any]:
        """Values for the method's own settings that were left at None."""
        return {}

    def prepare(self, network: Network) -> None:
        """Change a fresh network before its first step."""

    def memory(self, data: TrainData) -> Memory:
        """What the method keeps between steps, as `step.memory`. It is checkpointed and trained."""
        return {}

    def rate(self, index: int) -> float:
        """The learning rate of a step, as a share of the peak."""
        return SCHEDULES[self.schedule](index / self.steps)

    def snapshot_steps(self) -> list[int]:
        """After how many steps the weights are kept for the model."""
        return [self.steps]
