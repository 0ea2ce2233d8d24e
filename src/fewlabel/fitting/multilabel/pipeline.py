"""From rows with several labels each to a model and its assessment."""

from dataclasses import replace

import numpy as np

from fewlabel.core import progress
from fewlabel.core.stored import flatten, rebuild
from fewlabel.data import Dataset, row_fingerprints
from fewlabel.encoders import Encoder, FeatureStore
from fewlabel.encoders.preprocessor import timeless_vectors
from fewlabel.evaluation.assessment import Assessment
from fewlabel.evaluation.coverage import covering_the_rest, domain_scores, uncovered_share
from fewlabel.evaluation.folds import NEVER_HELD_OUT
from fewlabel.evaluation.label_sets import assess_held_out
from fewlabel.evaluation.label_shift import LabelShift
from fewlabel.fitting.context import FitContext, FitResult
from fewlabel.fitting.duplicates import without_near_duplicates
from fewlabel.fitting.multilabel.learner import Learner
from fewlabel.fitting.multilabel.teachers import teacher_scores
from fewlabel.fitting.teachers.answers import TeacherAnswers, folds_without_examples
from fewlabel.fitting.teachers.base import Teacher
from fewlabel.fitting.teachers.class_names import ClassNames
from fewlabel.fitting.training_rows import TrainingRows
from fewlabel.methods import LabelsOnly
from fewlabel.model.multilabel import MultiLabelModel, MultiLabelStudent
from fewlabel.model.objective import Objective
from fewlabel.model.predictions import Predictions

FEWEST_CHECKED = 10
# A name counts by how it differs from the mean name. With these in the mean, even two labels do
# not become opposites.
_BLAND_NAMES = ["something", "other things", "a question", "information", "a topic", "a message"]


def fit_label_sets(
    dataset: Dataset,
    rows: TrainingRows,
    encoded: FeatureStore,
    context: FitContext,
    chosen: list[Teacher],
) -> FitResult:
    """Fit on frozen features, with the pool and without, and assess both out of fold."""
    rows, seed = without_near_duplicates(dataset, rows, encoded, context), context.config.seed
    targets, everything = dataset.targets(rows.labeled), np.arange(len(rows.labeled))
    if len(rows.training) == 0:
        raise dataset.lack_of_labels("Names alone need unlabeled rows, and the method auto.")
    names = None
    if any(dataset.wordings):
        with progress.hidden():
            names = ClassNames.encoded([*dataset.wordings, *_BLAND_NAMES], encoded.encoders)
    learners = [Learner(encoded, rows.labeled, rows.pool, targets, names, seed)]
    if len(rows.pool) and len(rows.labeled):
        learners.append(Learner(encoded, rows.labeled, rows.pool[:0], targets, names, seed))
    answers = [TeacherAnswers(teacher, dataset, rows, encoded, seed) for teacher in chosen]
    for each in answers:
        learners[0].imitate(each, rows.unlabeled)
    folds = folds_without_examples(dataset, rows, answers, seed)
    if not (len(rows.labeled) or learners[0].teachers):
        raise dataset.lack_of_labels("Neither a name nor a teacher says anything of the rows.")

    with progress.bar("Fitting", len(learners)) as advance:
        heads, out_of_fold = [], []
        for learner in learners:
            heads.append(learner.fit(everything))
            out_of_fold.append(learner.out_of_fold(folds))
            advance(1)
    students = map(Learner.student, learners, heads)
    model, *others = (multilabel_model(dataset, list(encoded.encoders), s) for s in students)
    # Rebuilt, so that it gives the same digits before saving as after.
    model = rebuild(*flatten(replace(model, baseline=others[0] if others else None)))
    predictions = model.predict_encoded(encoded, encoded.in_memory)

    # Suggested rows are picked for being hard, so they would put the figures far too low.
    checked = rows.at_random & (folds != NEVER_HELD_OUT)
    assessment = _assessed(targets, out_of_fold, checked, rows, encoded)
    shift = label_shares(predictions, rows)
    teachers = teacher_scores(learners[0], heads[0], answers, rows, folds, checked, assessment.f1)
    facts = LabelsOnly.name, shift, assessment, context.notes
    return FitResult(model, predictions, *facts, teachers=teachers)


def multilabel_model(
    dataset: Dataset, encoders: list[Encoder], student: MultiLabelStudent
) -> MultiLabelModel:
    """The model of `dataset` around a student."""
    taught = np.unique(row_fingerprints(dataset.inputs)[dataset.labeled])
    classes = dataset.classes.tolist(), dataset.classes.dtype.str
    return MultiLabelModel(
        dataset.schema, *classes, encoders, student, taught, objective=Objective("f1")
    )


def label_shares(predictions: Predictions, rows: TrainingRows) -> LabelShift:
    """The expected share of the rows that has each label."""
    sample = rows.pool_sample if len(rows.pool_sample) else rows.labeled
    return LabelShift(np.nan_to_num(predictions.take(sample).probabilities).mean(axis=0))


def _assessed(
    targets: np.ndarray,
    out_of_fold: list[np.ndarray],
    checked: np.ndarray,
    rows: TrainingRows,
    encoded: FeatureStore,
) -> Assessment:
    """From the out-of-fold labels of the model, and of any baseline."""
    if checked.sum() < FEWEST_CHECKED:
        note = f"It takes {FEWEST_CHECKED} labeled rows to check the model. Duplicates count once."
        if not rows.at_random.all():
            note = "Suggested rows are no fair sample, so they cannot say how good the model is."
        return Assessment("none", notes=[note], metric="f1")
    own, *others = (each[checked] for each in out_of_fold)
    baseline = others[0] if others else None
    assessment = assess_held_out(targets[checked], own, baseline, rows.units[checked])
    if len(rows.pool_sample) < 2:
        return assessment
    vectors = timeless_vectors(encoded.take(np.r_[rows.labeled[checked], rows.pool_sample]), seed=0)
    labeled, pool = domain_scores(vectors, np.zeros(len(vectors), int), len(own))
    uncovered = uncovered_share(labeled, np.full(len(own), 1 / len(own)), pool)
    return replace(covering_the_rest(assessment, uncovered), metric="f1")
