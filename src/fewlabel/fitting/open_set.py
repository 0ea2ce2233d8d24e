"""Fits the open-set detector, by how remote the labels are while they are held out."""

from dataclasses import replace

import numpy as np
import scipy
from scipy.special import stdtrit

from fewlabel.core.matrices import one_hot
from fewlabel.evaluation.coverage import uncovered_share
from fewlabel.evaluation.folds import FOLDS
from fewlabel.evaluation.label_shift import class_weights
from fewlabel.fitting.splits import NestedSplits
from fewlabel.methods.geometry.flows import label_flows
from fewlabel.methods.geometry.space import Space
from fewlabel.model.open_set import OpenSetDetector
from fewlabel.model.scorers.base import LogScorer, VoteScorer

_FLOOR = 1e-3
_DISTANCE_WEIGHT = 0.5  # against the flow's
_MOST_LABELS, _FEWEST_LABELS = 1000, 6
_CHANCE, _NO_CHANCE = 1e-3, 1e-6  # that a row of a labeled class passes a limit
_USUAL_SHARE = 0.03  # of a pool, in corners that no label has reached
_FOREIGN_QUANTILE = 0.2


def fit_open_set(
    space: Space, splits: NestedSplits, shares: np.ndarray
) -> tuple[OpenSetDetector | None, float]:
    """The detector, and the share of the pool that is more remote than the labels explain.

    Only randomly sampled labels set the threshold: actively picked ones lie unusually far out.
    """
    labels, folds, at_random = splits.labels, splits.folds, splits.at_random
    if len(splits.lacking) or not splits.is_possible:  # Nothing says where some class lies.
        return None, 0.0
    some = np.arange(len(labels))[:: 1 + len(labels) // _MOST_LABELS]
    held_out, pool = some[(folds[some] >= 0) & at_random[some]], np.arange(len(labels), len(space))
    if len(held_out) < _FEWEST_LABELS or len(pool) == 0 or len(np.unique(folds[held_out])) < 2:
        return None, 0.0
    folds = folds % (FOLDS + 1)
    sources = np.hstack([one_hot(folds, FOLDS + 1), one_hot(labels, labels.max() + 1)])
    flows, vote = label_flows(space, np.arange(len(labels)), sources)
    by_fold, by_class = np.hsplit(flows, [FOLDS + 1])
    total = by_fold.sum(axis=1, keepdims=True)
    flow = LogScorer(VoteScorer(vote, total), _FLOOR * float(total.mean()) + 1e-30)
    vectors = space.rows.vectors

    def without_own(groups: np.ndarray, by_group: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each held-out label, the distance and log flow from those of other groups."""
        reached = space.rows.through(vote)[held_out] @ by_group
        reached[np.arange(len(held_out)), groups[held_out]] = 0
        share = 1 - np.bincount(groups)[groups[held_out]] / len(groups)
        distances = scipy.spatial.distance.cdist(vectors[held_out], vectors[some])
        distances[groups[held_out, None] == groups[some]] = distances.max()
        return distances.min(axis=1), np.log(reached.sum(axis=1) / share + flow.floor)

    distances, logs = without_own(folds, by_fold)
    offset = float(distances.mean()) / 2 + 1e-6
    far = np.log(distances + offset)
    weight = float(_DISTANCE_WEIGHT * (logs.std() + 0.05) / (far.std() + 0.01))
    detector = OpenSetDetector(flow, vectors[some], offset, weight, 0.0, False)
    known, unlabeled = weight * far - logs, detector.remoteness(space.rows)[pool]
    guesses = (by_class[pool] / np.maximum(np.bincount(labels), 1)).argmax(axis=1)
    weights = _weights(labels[held_out], logs, guesses)
    # A large class is remote from its few labels too. So rows count as uncovered only as far as
    # both estimates of the class shares fail to explain them.
    by_shares = class_weights(shares, labels[held_out])
    uncovered = min(uncovered_share(known, each, unlabeled) for each in (weights, by_shares))
    limit = _limit(known, weights, unlabeled)
    if uncovered:
        # Unlabeled parts of known classes are remote too. A row is foreign only if it is as
        # remote as the labeled rows would be without their own class.
        distances, logs = without_own(labels, by_class)
        foreign = np.quantile(weight * np.log(distances + offset) - logs, _FOREIGN_QUANTILE)
        if foreign > np.median(known):  # Otherwise remoteness does not tell classes apart.
            limit = min(limit, max(foreign, np.quantile(unlabeled, 1 - uncovered)))
    if (beyond := float(np.mean(unlabeled > limit))) > 1.1 * _USUAL_SHARE:
        uncovered = max(uncovered, beyond)
    return replace(detector, limit=float(limit), is_evident=uncovered > 0), uncovered


def _weights(labels: np.ndarray, logs: np.ndarray, guesses: np.ndarray) -> np.ndarray:
    """Importance weights that give the held-out labels the pool's mix of classes.

    A class's size is judged by the rows that are guessed to be of it, and by how little flow
    each of its rows gets. Either alone understates a large class.
    """
    counts = np.bincount(labels)[labels]
    guessed = np.bincount(guesses, minlength=labels.max() + 1)[labels] + 1
    thinness = counts * np.exp(-np.bincount(labels, logs)[labels] / counts)
    weights = (guessed * thinness / counts**2) ** 0.75
    return weights / weights.sum()


def _limit(known: np.ndarray, weights: np.ndarray, pool: np.ndarray) -> float:
    """The remoteness that a row of a labeled class hardly ever has: a prediction bound."""
    center = max(weights @ known, known.mean())
    spread = known.std(ddof=1) * np.sqrt(1 + weights @ weights)
    rare, never = center - (spread + 0.05) * stdtrit(len(known) - 1, [_CHANCE, _NO_CHANCE])
    return float(min(never, max(rare, np.quantile(pool, 1 - _USUAL_SHARE))))
