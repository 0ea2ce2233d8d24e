"""Turns a fit's stacks into the model that is saved, and its baseline."""

from dataclasses import replace

import numpy as np

from fewlabel.data import Dataset, row_fingerprints
from fewlabel.encoders import Encoder, FeatureStore
from fewlabel.evaluation.label_shift import LabelShift
from fewlabel.fitting.context import FitContext
from fewlabel.fitting.distillation import as_student, distill
from fewlabel.fitting.feature_spaces import FeatureSpace
from fewlabel.fitting.stacking import Stack
from fewlabel.fitting.training_rows import TrainingRows
from fewlabel.methods import Auto
from fewlabel.model.model import Model
from fewlabel.model.novelty import Novelty
from fewlabel.model.open_set import OpenSetDetector
from fewlabel.model.outliers import OutlierDetector
from fewlabel.model.stacked import ScaledFeatures, StackedModel
from fewlabel.model.student import Student


def stacked_model(
    stack: Stack, space: FeatureSpace, unseen: float, open_set: OpenSetDetector | None
) -> StackedModel:
    """The stack as a predictor, whose novelty is measured in `space`."""
    members, outliers = stack.members, OutlierDetector.fit(space.rows.vectors, space.seed)
    return StackedModel(
        [member.space.preprocessor for member in members],
        [member.scorer for member in members],
        stack.stacker,
        stack.decision_weights,
        unseen,
        Novelty(space.preprocessor, outliers, any(m.uses_pool for m in members)),
        open_set,
    )


def served_form(
    teacher: StackedModel,
    stack: Stack,
    encoded: FeatureStore,
    rows: TrainingRows,
    labels: np.ndarray,
    context: FitContext,
) -> Student | StackedModel:
    """For `auto`, the student. A named method stays exact, and carries its student for export."""
    config = context.config
    is_auto = isinstance(config.method, Auto)
    if not (is_auto or (context.labels_all and len(rows.training))):  # Names alone give no rows.
        return teacher
    features = ScaledFeatures(encoded.take(rows.training))
    for space in (m.space for m in stack.members if len(m.space) == len(rows.training)):
        features[space.preprocessor] = space.rows  # Their neighbors are known already.
    student, agreement = distill(teacher, features, labels, config.seed, context.budget.deadline)
    if is_auto or as_student(teacher):
        return student
    return replace(teacher, student=student, agreement=agreement)


def classifier(
    dataset: Dataset,
    encoders: list[Encoder],
    predictor: Student | StackedModel,
    shift: LabelShift,
    context: FitContext,
) -> Model:
    """The model of `dataset` around a predictor."""
    return Model(
        dataset.inputs.schema,
        dataset.classes.tolist(),
        dataset.classes.dtype.str,
        encoders,
        predictor,
        np.unique(row_fingerprints(dataset.inputs)[dataset.labeled]),
        objective=context.config.objective(dataset).for_pool(shift.shares),
    )
