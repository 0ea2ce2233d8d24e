"""What the fit of a network leaves to its task."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from fewlabel.data import Dataset
from fewlabel.encoders import FeatureStore
from fewlabel.evaluation.assessment import Assessment
from fewlabel.evaluation.label_issues import LabelIssue
from fewlabel.evaluation.label_shift import LabelShift
from fewlabel.fitting.context import FitContext
from fewlabel.fitting.training_rows import TrainingRows
from fewlabel.model.model import Model
from fewlabel.model.novelty import Novelty
from fewlabel.model.predictions import Predictions


@dataclass(frozen=True)
class OutputLayer(ABC):
    """How a network's outputs stand for the targets of `dataset`, and become a model."""

    dataset: Dataset
    context: FitContext

    @abstractmethod
    def targets(self, labeled: np.ndarray) -> tuple[np.ndarray, int]:
        """The rows' targets as the trainer takes them, and the number of outputs."""

    @abstractmethod
    def model(
        self,
        encoded: FeatureStore,
        novelty: Novelty,
        rows: TrainingRows,
        held_out: np.ndarray,
        sample: np.ndarray,
        uses_pool: bool,
    ) -> tuple[Model, LabelShift]:
        """The calibrated model of the network that `encoded` the rows, and the class shares.

        `sample` are rows that the network trained on.
        """

    @abstractmethod
    def assess(
        self,
        model: Model,
        shift: LabelShift,
        own: Predictions,
        baseline: Predictions | None,
        rows: TrainingRows,
        kept_back: np.ndarray,
    ) -> tuple[Assessment, list[LabelIssue]]:
        """The figures on the labeled rows of the mask `kept_back`, and their doubtful labels."""
