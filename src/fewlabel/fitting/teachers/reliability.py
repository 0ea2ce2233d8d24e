"""How far a teacher can be trusted on each class, judged by labeled rows that it has not seen."""

from collections.abc import Sequence

import numpy as np
import scipy
from scipy.special import log_softmax

_MOST_LABELS = 1000
_ODD_ONE_OUT = 0.05  # the chance that a teacher knows nothing of a class, if it knows the others
_CLASS_VARIANCE = 0.15  # of the mean standard score of a class's rows, around what is expected


def is_reliable(
    scores: np.ndarray, labels: np.ndarray, covered: np.ndarray, odds: float
) -> np.ndarray:
    """Whether a teacher knows each class, by its standard scores for the labeled rows.

    If it does, a row's own class scores about as high as the best of so many chance scores. If it
    knows nothing, that class scores 0, and if it mixes the classes up a little less.
    `covered` is a mask of the classes that it has scores for, and `odds` the prior odds that it
    knows them.
    """
    classes = scores.shape[1]
    counts = np.bincount(labels, minlength=classes)
    labeled, high = (counts > 0) & covered, np.sqrt(np.log(classes))
    own = np.bincount(labels, scores[np.arange(len(labels)), labels], classes)
    means, variances = own[labeled] / counts[labeled], _CLASS_VARIANCE + 1 / counts[labeled]
    apt, meaningless, shuffled = (
        -((means - expected) ** 2) / (2 * variances) for expected in (high, 0, high / (1 - classes))
    )
    good, bad = apt + np.log(1 - _ODD_ONE_OUT), meaningless + np.log(_ODD_ONE_OUT)
    otherwise = np.logaddexp(meaningless.sum(), shuffled.sum()) - np.log(2 * odds)
    verdicts = covered.copy()  # A class without a label has only its teachers.
    verdicts[labeled] = (good > bad) & (np.logaddexp(good, bad).sum() > otherwise)
    return verdicts


def relative_weights(scores: Sequence[np.ndarray], labels: np.ndarray) -> np.ndarray:
    """Each teacher's weight in a sum of standard scores that best explains the labels.

    It is a logistic regression with a log-normal prior, so few labels leave the weights alike.
    """
    if len(scores) < 2 or len(labels) == 0:
        return np.ones(len(scores))
    every = slice(None, None, 1 + len(labels) // _MOST_LABELS)
    stacked, labels = np.array([each[every] for each in scores]), labels[every]
    rows = np.arange(len(labels))

    def loss(logs: np.ndarray) -> tuple[float, np.ndarray]:
        weights = np.exp(logs)
        log_probabilities = log_softmax(np.tensordot(weights, stacked, 1), axis=1)
        errors = np.exp(log_probabilities)
        errors[rows, labels] -= 1
        value = logs @ logs / 2 - log_probabilities[rows, labels].sum()
        return value, logs + weights * np.tensordot(stacked, errors)

    bounds = [(-5, 3)] * len(scores)
    return np.exp(scipy.optimize.minimize(loss, np.zeros(len(scores)), jac=True, bounds=bounds).x)
