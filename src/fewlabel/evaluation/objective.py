"""The decision rule that serves a model's objective."""

import numpy as np

from fewlabel.evaluation.label_shift import LabelShift
from fewlabel.model.objective import Objective

# By default, a class that would get less than this part of its share counts as given up.
_GIVEN_UP_BELOW = 0.6


def decision_weights(objective: Objective, even: np.ndarray, shift: LabelShift) -> np.ndarray:
    """A factor for each class: the prediction is the class of highest weighted probability.

    `even` has probabilities under an even prior for a sample of rows. A class that is
    predicted too seldom gets the factor at which it is predicted for its share of them.
    Precision then equals recall, which gives a higher F1 than a threshold that trusts the
    probabilities themselves.
    """
    weights = np.ones(len(shift.shares))
    if len(even) == 0 or objective.metric == "accuracy":
        return weights
    shares, probabilities = shift.expected_mix(even), even * shift.prior
    floors = np.where(shift.prior < 1 / len(shares), _GIVEN_UP_BELOW, 0.0)
    if objective.metric == "f1":
        floors[slice(None) if objective.positive is None else objective.positive] = 1.0
    best = probabilities.max(axis=1)
    for index in np.argsort(shares, kind="stable"):
        own, wanted = probabilities[:, index], max(1, round(shares[index] * len(even)))
        if (own >= best).sum() < floors[index] * wanted:
            ratios = np.sort(best / (own + 1e-30))[wanted - 1 : wanted + 1]
            weights[index] = np.exp(np.log(ratios).mean())
            best = np.maximum(best, weights[index] * own)
    return weights
