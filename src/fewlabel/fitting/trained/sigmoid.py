"""The output layer of a network that gives each row any number of labels."""

import numpy as np
from scipy.special import expit

from fewlabel.encoders import FeatureStore, Preprocessor
from fewlabel.encoders.scaling import Unscaled
from fewlabel.evaluation.assessment import Assessment
from fewlabel.evaluation.label_issues import LabelIssue
from fewlabel.evaluation.label_sets import assess_sets
from fewlabel.evaluation.label_shift import LabelShift
from fewlabel.fitting.multilabel.pipeline import multilabel_model
from fewlabel.fitting.multilabel.stacker import f1_thresholds
from fewlabel.fitting.trained.output_layer import OutputLayer
from fewlabel.fitting.training_rows import TrainingRows
from fewlabel.model.model import Model
from fewlabel.model.multilabel import MultiLabelStudent
from fewlabel.model.novelty import Novelty
from fewlabel.model.predictions import Predictions
from fewlabel.nn.networks.trained import SCORES
from fewlabel.nn.training.data import UNKNOWN


class Sigmoid(OutputLayer):
    """One output for each label, and a last one that stands for "no": see `Step.logits`."""

    def targets(self, labeled: np.ndarray) -> tuple[np.ndarray, int]:
        targets = np.nan_to_num(self.dataset.targets(labeled), nan=UNKNOWN).astype(np.int64)
        return targets, len(self.dataset.classes) + 1

    def model(
        self,
        encoded: FeatureStore,
        novelty: Novelty,
        rows: TrainingRows,
        held_out: np.ndarray,
        sample: np.ndarray,
        uses_pool: bool,
    ) -> tuple[Model, LabelShift]:
        typical = (
            rows.pool_sample if uses_pool and len(rows.pool_sample) else sample
        )  # They set the thresholds.
        labels = len(self.dataset.classes)
        weights, bias = np.vstack([np.eye(labels), -np.ones(labels)]), np.zeros(labels)
        probabilities = expit(encoded.take(typical)[SCORES].values @ weights)
        layer = [weights.astype(np.float32)], [bias.astype(np.float32)]
        unscaled, thresholds = (
            Preprocessor("", [SCORES], [Unscaled()]),
            f1_thresholds(probabilities),
        )
        student = MultiLabelStudent(unscaled, *layer, 1 / thresholds, 0.0, novelty)
        model = multilabel_model(self.dataset, list(encoded.encoders), student)
        return model, LabelShift(probabilities.mean(axis=0))

    def assess(
        self,
        model: Model,
        shift: LabelShift,
        own: Predictions,
        baseline: Predictions | None,
        rows: TrainingRows,
        kept_back: np.ndarray,
    ) -> tuple[Assessment, list[LabelIssue]]:
        held_out, units = rows.labeled[kept_back], rows.units[kept_back]
        other = None if baseline is None else baseline.take(held_out).chosen
        truth, chosen = self.dataset.targets(held_out), own.take(held_out).chosen
        return assess_sets("cross-validation", truth, chosen, other, units), []
