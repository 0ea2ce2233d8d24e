"""Turns members' scores into a probability for each label, and sets the labels' thresholds."""

import numpy as np
import scipy
from scipy.special import expit, logit

# The precisions of the priors: on what all labels share, and on how one label differs from that.
_SHARED, _SHARED_BIAS, _OWN, _OWN_BIAS = 1.0, 0.3, 5.0, 1.0
_TOTAL_SLOPE = 2.5  # of the members together, before any label is seen
_MOST_ROWS = 5000


def fit_logistic(scores: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A hierarchical logistic regression of each label on its members' standard scores.

    Each label's coefficients are shrunk toward ones that all labels share. So a label with one
    example, or none, is calibrated by the others, and a member that fails on one label loses its
    say there alone.

    Parameters
    ----------
    scores : shape (rows, labels, members).
    targets : shape (rows, labels); 1, 0, or NaN for unknown.

    Returns
    -------
    slopes : shape (labels, members).
    biases : shape (labels,).
    """
    every = slice(None, None, 1 + len(scores) // _MOST_ROWS)
    x = np.concatenate([scores[every], np.ones((*scores[every].shape[:2], 1))], axis=2)
    known, y = ~np.isnan(targets[every]), np.nan_to_num(targets[every])
    labels, members = scores.shape[1:]
    usual = np.r_[[_TOTAL_SLOPE / max(members, 1)] * members, logit(min(0.3, 1 / labels))]
    precisions = np.array(
        [[_SHARED] * members + [_SHARED_BIAS]] + [[_OWN] * members + [_OWN_BIAS]] * labels
    )

    def loss(values: np.ndarray) -> tuple[float, np.ndarray]:
        offsets = values.reshape(precisions.shape)
        logits = np.einsum("rlm,lm->rl", x, usual + offsets[0] + offsets[1:])
        gradient = np.einsum("rl,rlm->lm", known * (expit(logits) - y), x)
        value = np.sum(known * (np.logaddexp(0, logits) - y * logits))
        gradient = np.vstack([gradient.sum(axis=0), gradient]) + precisions * offsets
        return value + np.sum(precisions * offsets**2) / 2, gradient.ravel()

    start = np.zeros(precisions.size)
    best = scipy.optimize.minimize(
        loss, start, jac=True, method="L-BFGS-B", options={"maxiter": 100}
    ).x
    offsets = best.reshape(precisions.shape)
    coefficients = usual + offsets[0] + offsets[1:]
    return coefficients[:, :-1], coefficients[:, -1]


def f1_thresholds(probabilities: np.ndarray) -> np.ndarray:
    """For each label, the probability from which to give it, by those of typical rows.

    The threshold that maximizes F1 is half of that F1 (Lipton et al., 2014). For macro-F1 that is
    the label's own expected F1, and for micro-F1 that of all labels. Their mean serves both, and
    keeps a label about which nothing is known from going to every row.
    """

    def best_f1(columns: np.ndarray) -> np.ndarray:
        found = np.cumsum(-np.sort(-columns, axis=0), axis=0)
        return (2 * found / (np.arange(1, len(found) + 1)[:, None] + found[-1])).max(axis=0)

    return np.maximum((best_f1(probabilities) + best_f1(probabilities.reshape(-1, 1))) / 4, 0.01)
