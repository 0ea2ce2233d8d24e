"""The output layer of a network that gives each row one class."""

from dataclasses import replace

import numpy as np

from fewlabel.encoders import FeatureStore, Preprocessor
from fewlabel.encoders.scaling import Unscaled
from fewlabel.evaluation.assessment import Assessment
from fewlabel.evaluation.label_issues import LabelIssue, contradicted
from fewlabel.evaluation.label_shift import LabelShift, is_random_sample
from fewlabel.evaluation.objective import decision_weights
from fewlabel.evaluation.verdict import HeldOut
from fewlabel.fitting.distillation import as_student
from fewlabel.fitting.models import classifier
from fewlabel.fitting.stacker import fit_stacker
from fewlabel.fitting.trained.output_layer import OutputLayer
from fewlabel.fitting.training_rows import TrainingRows
from fewlabel.model.model import Model
from fewlabel.model.novelty import Novelty
from fewlabel.model.predictions import Predictions
from fewlabel.model.scorers.base import LinearScorer
from fewlabel.model.stacked import StackedModel
from fewlabel.nn.networks.trained import SCORES


class Softmax(OutputLayer):
    """One output for each class. Held-out labels set its temperature."""

    def targets(self, labeled: np.ndarray) -> tuple[np.ndarray, int]:
        return self.dataset.labels[labeled], len(self.dataset.classes)

    def model(
        self,
        encoded: FeatureStore,
        novelty: Novelty,
        rows: TrainingRows,
        held_out: np.ndarray,
        sample: np.ndarray,
        uses_pool: bool,
    ) -> tuple[Model, LabelShift]:
        dataset, context = self.dataset, self.context
        classes, usual = len(dataset.classes), encoded.take(sample)
        # The network has learned the class shares itself, so the stacker only sets a temperature.
        scores = encoded.take(held_out)[SCORES].values
        typical = [scores if len(held_out) else usual[SCORES].values]
        stacker = fit_stacker(
            [scores],
            dataset.labels[held_out],
            np.ones(len(held_out)),
            typical,
            np.ones(classes),
            np.ones(1),
        )
        counts = np.bincount(dataset.labels[rows.labeled])
        on_pool, on_held_out = (
            replace(stacker, tilt=1 / counts).probabilities([encoded.take(some)[SCORES].values])
            for some in (rows.pool_sample, held_out)
        )
        is_random = is_random_sample(counts, on_held_out, on_pool if len(held_out) else on_held_out)
        shift = LabelShift.estimate(counts, on_pool, is_random)
        learned = LabelShift(
            counts / counts.sum(), strength=float(is_random and shift.strength > 0)
        )
        if dataset.shares is not None:
            shift = learned = LabelShift(dataset.shares)
            stacker = replace(stacker, tilt=dataset.shares / counts)
        weights = decision_weights(
            context.config.objective(dataset), on_pool if uses_pool else on_held_out, learned
        )
        as_they_are = LinearScorer(None, np.eye(classes, dtype=np.float32), np.zeros(classes))
        unscaled = Preprocessor("", [SCORES], [Unscaled()])
        stacked = StackedModel([unscaled], [as_they_are], stacker, weights, 0.0, novelty)
        predictor = as_student(stacked) or stacked
        return classifier(dataset, list(encoded.encoders), predictor, shift, context), shift

    def assess(
        self,
        model: Model,
        shift: LabelShift,
        own: Predictions,
        baseline: Predictions | None,
        rows: TrainingRows,
        kept_back: np.ndarray,
    ) -> tuple[Assessment, list[LabelIssue]]:
        held_out, counts = rows.labeled[kept_back], self.dataset.counts(rows.labeled)
        truth, probabilities = self.dataset.labels[held_out], own.probabilities[held_out]
        assessment = HeldOut(truth, rows.units[kept_back], counts, shift).assess(
            own.indices[held_out],
            None if baseline is None else baseline.indices[held_out],
            (own.indices != (own if baseline is None else baseline).indices)[rows.unlabeled],
            model.objective,
            probabilities,
        )
        return assessment, contradicted(held_out, truth, probabilities)
