"""What the loop needs of a method: the settings that all share, and a loss."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

from torch import Tensor, nn

from fewlabel.nn.networks.base import Network
from fewlabel.nn.training.data import TrainData
from fewlabel.nn.training.schedules import SCHEDULES
from fewlabel.nn.training.settings import TrainSettings
from fewlabel.nn.training.step import Step

Terms = dict[str, Tensor]  # the parts of a loss by name, already weighted
Memory = dict[str, Tensor | nn.Module]


@dataclass(kw_only=True)
class Objective(TrainSettings, ABC):
    """A loss with its settings: all that the training loop needs of a method.

    Subclasses write `loss`; the other hooks are optional. The parameters are those of
    `TrainSettings`.
    """

    # The averaged network makes predictions during training, and so keeps its own batch statistics.
    has_teacher: ClassVar[bool] = False

    @abstractmethod
    def loss(self, step: Step) -> Terms:
        """Compute the loss of one step.

        Parameters
        ----------
        step : Step
            Gives the batches, their views and their logits.

        Returns
        -------
        dict of str to Tensor
            The weighted scalar terms by name. Their sum is minimized.
        """

    def derived(self, classes: int) -> dict[str, Any]:
        """Return values for the method's own settings left at None, given the number of classes."""
        return {}

    def prepare(self, network: Network) -> None:
        """Change a fresh network before its first step, such as by freezing layers."""

    def memory(self, data: TrainData) -> Memory:
        """Create what the method keeps between steps.

        Parameters
        ----------
        data : TrainData
            Gives sizes, such as `data.classes` and ``len(data.rows)``.

        Returns
        -------
        dict of str to Tensor or torch.nn.Module
            They become attributes of `step.memory`. All are checkpointed; modules are trained.
        """
        return {}

    def rate(self, index: int) -> float:
        """Return the learning rate of step `index`, as a share of the peak."""
        return SCHEDULES[self.schedule](index / self.steps)

    def snapshot_steps(self) -> list[int]:
        """Return the step counts after which the weights are kept for the model."""
        return [self.steps]
