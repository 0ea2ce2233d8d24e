"""What each teacher scored on the labels, and what it added to them."""

from collections.abc import Sequence

import numpy as np

from fewlabel.evaluation.assessment import Estimate, TeacherScore
from fewlabel.evaluation.intervals import wilson
from fewlabel.fitting.feature_spaces import FeatureSpace
from fewlabel.fitting.splits import NestedSplits
from fewlabel.fitting.teachers.answers import TeacherAnswers, has_answer
from fewlabel.fitting.teachers.base import FeatureTeacher
from fewlabel.fitting.training_rows import TrainingRows


def teacher_scores(
    space: FeatureSpace, answers: Sequence[TeacherAnswers], rows: TrainingRows, splits: NestedSplits
) -> list[TeacherScore]:
    """A score for each teacher of the space, and for those whose `answers` it could not use."""
    names = [teacher for teacher in space.teachers if not teacher.uses_pool]
    return [_score(teacher, space, rows, splits) for teacher in [*names, *answers]]


def _score(
    teacher: FeatureTeacher, space: FeatureSpace, rows: TrainingRows, splits: NestedSplits
) -> TeacherScore:
    if isinstance(teacher, TeacherAnswers):
        answered = int(has_answer(teacher.scores(teacher.rows)).sum())
        scores, unseen = teacher.scores(rows.labeled), ~np.isin(rows.labeled, teacher.examples)
    else:
        answered, unseen = len(space), np.ones(len(rows.labeled), bool)
        scores = space.teachers[teacher].scores(space.rows.take(np.arange(len(rows.labeled))))
    checked = has_answer(scores) & unseen & splits.at_random
    right = np.nan_to_num(scores[checked]).argmax(axis=1) == splits.labels[checked]
    accuracy = Estimate()
    if len(right):
        accuracy = Estimate(float(right.mean()), wilson(float(right.mean()), len(right)))
    if teacher not in space.teachers:
        return TeacherScore(teacher.name, answered, len(right), accuracy, [], 0.0, 0.0)

    problem, added = space.problem(splits, splits.whole)[1], 0
    for split in splits.inner(splits.whole):
        classes, fold = space.problem(splits, split)
        held_out = np.flatnonzero(split.check & splits.at_random)
        own, without = fold.with_and_without(teacher, space.rows.take(held_out))
        truth = splits.labels[held_out]
        added += int((classes[own] == truth).sum() - (classes[without] == truth).sum())
    count = int((splits.checked & splits.at_random).sum()) if splits.is_possible else 0
    own, without = problem.with_and_without(teacher, problem.sample)
    trusted = np.flatnonzero(problem.trusted[teacher]).tolist()
    gain, changed = added / count if count else None, float(np.mean(own != without))
    return TeacherScore(teacher.name, answered, len(right), accuracy, trusted, gain, changed)
