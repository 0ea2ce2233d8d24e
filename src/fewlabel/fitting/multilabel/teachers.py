"""What each teacher scored on rows with several labels, and what it added."""

from collections.abc import Sequence

import numpy as np

from fewlabel.evaluation.assessment import Estimate, TeacherScore
from fewlabel.evaluation.label_sets import assess_sets
from fewlabel.fitting.multilabel.learner import Head, Learner
from fewlabel.fitting.teachers.answers import TeacherAnswers, has_answer
from fewlabel.fitting.training_rows import TrainingRows


def teacher_scores(
    learner: Learner,
    head: Head,
    answers: Sequence[TeacherAnswers],
    rows: TrainingRows,
    folds: np.ndarray,
    checked: np.ndarray,
    f1: Estimate,
) -> list[TeacherScore]:
    """Accuracy and gain are in micro-F1 on the `checked` rows, where the model has `f1`."""
    asked, scored = {each.name: each for each in answers}, []
    for name in dict.fromkeys([*learner.teachers, *asked]):
        answered, own, accuracy = len(learner.vectors), np.zeros(len(checked), bool), Estimate()
        if teacher := asked.get(name):
            answered = int(has_answer(teacher.scores(teacher.rows)).sum())
            scores = teacher.scores(rows.labeled)
            if (own := checked & has_answer(scores)).any():
                accuracy = assess_sets("test", learner.targets[own], scores[own] > 0.5, None).f1
        without, gain = learner.fit(np.arange(len(folds)), name), None
        if f1.estimate is not None:
            predicted = learner.out_of_fold(folds, name)[checked]
            other = assess_sets("test", learner.targets[checked], predicted, None).f1
            gain = f1.estimate - (other.estimate or 0)
        differs = (head.predict(learner.vectors) != without.predict(learner.vectors)).any(axis=1)
        count = 0 if accuracy.estimate is None else int(own.sum())
        trusted = head.trusted.get(name, [])
        scored.append(
            TeacherScore(name, answered, count, accuracy, trusted, gain, float(differs.mean()))
        )
    return scored
