"""How far a row lies from every labeled class, judged by how far held-out labels lie."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import betaincinv, stdtrit

from fewlabel.core.matrices import one_hot
from fewlabel.core.stored import stored
from fewlabel.evaluation.folds import FOLDS
from fewlabel.methods import Cluster
from fewlabel.methods.features.on_graph import on_nodes
from fewlabel.methods.geometry.neighbors import nearest
from fewlabel.methods.geometry.rows import Rows
from fewlabel.methods.geometry.scorers import LogScorer, VoteScorer
from fewlabel.methods.geometry.space import Space

_ALPHA, _TOLERANCE, _FLOOR = 0.97, 0.003, 1e-3
_DISTANCE_WEIGHT = 0.5  # against the flow's
_MOST_LABELS, _FEWEST_LABELS = 1000, 6
_CHANCE, _NO_CHANCE = 1e-3, 1e-6  # that a row of a labeled class passes a limit
# Any pool has corners that no label has reached, so less than this is no sign of foreign rows.
_USUAL_SHARE, _EVIDENT_SHARE = 0.03, 0.05


@stored("foreignness")
@dataclass(frozen=True, eq=False)
class Foreignness:
    """A row is remote if little flows to it from the labels over the graph, and none is near.

    That depends on which rows are labeled, but not on their classes.
    """

    flow: LogScorer
    labeled: np.ndarray
    offset: float
    weight: float
    limit: float
    is_evident: bool  # that the pool holds foreign rows

    def scores(self, rows: Rows) -> np.ndarray:
        """Above 1 for a row that fits no labeled class."""
        return np.exp(np.minimum(self._remoteness(rows) - self.limit, 50))

    def _remoteness(self, rows: Rows) -> np.ndarray:
        distances = nearest(self.labeled, rows.vectors, 1)[0][:, 0]
        return self.weight * np.log(distances + self.offset) - self.flow.scores(rows)[:, 0]

    @classmethod
    def fit(
        cls, space: Space, labels: np.ndarray, folds: np.ndarray, fair: np.ndarray
    ) -> "Foreignness | None":
        """The labeled rows come first in the space. Only the `fair` ones show what is usual."""
        some = np.arange(len(labels))[:: 1 + len(labels) // _MOST_LABELS]
        held, pool = some[(folds[some] >= 0) & fair[some]], np.arange(len(labels), len(space))
        if len(held) < _FEWEST_LABELS or len(pool) == 0 or len(np.unique(folds[held])) < 2:
            return None
        by_fold, by_class = _flows(space, one_hot(folds % (FOLDS + 1), FOLDS + 1), labels)
        vote = space.graph(Cluster.neighbors, Cluster.whitening)[1]
        total = by_fold.sum(axis=1, keepdims=True)
        flow = LogScorer(VoteScorer(vote, total), _FLOOR * float(total.mean()) + 1e-30)

        # Each held-out label is measured without its own fold.
        vectors, distances, logs = space.rows.vectors, np.zeros(len(held)), np.zeros(len(held))
        reached = space.rows.through(vote)[held] @ by_fold
        for fold in np.unique(folds[held]):
            inside, others = folds[held] == fold, some[folds[some] != fold]
            distances[inside] = nearest(vectors[others], vectors[held[inside]], 1)[0][:, 0]
            rest = np.delete(reached[inside], fold, axis=1).sum(axis=1)
            logs[inside] = np.log(rest / np.mean(folds != fold) + flow.floor)
        offset = float(distances.mean()) / 2 + 1e-6
        far = np.log(distances + offset)
        weight = _DISTANCE_WEIGHT * (logs.std() + 0.05) / (far.std() + 0.01)
        unset = cls(flow, vectors[some], offset, float(weight), 0.0, False)

        weights = _weights(
            labels[held], logs, (by_class[pool] / np.bincount(labels)).argmax(axis=1)
        )
        limit, is_evident = _limit(
            weight * far - logs, weights, unset._remoteness(space.rows)[pool]
        )
        return replace(unset, limit=limit, is_evident=is_evident)


def _flows(space: Space, folds: np.ndarray, labels: np.ndarray) -> list[np.ndarray]:
    """What reaches each row from the labels of each fold, and of each class."""
    graph = space.graph(Cluster.neighbors, Cluster.whitening)[0]
    sources = np.hstack([folds, one_hot(labels, labels.max() + 1)])
    placed = on_nodes(graph, np.arange(len(labels)), sources) / graph.root_degrees
    flows = np.maximum(graph.diffuse(placed, _ALPHA, _TOLERANCE) / graph.root_degrees, 0)
    return np.hsplit(flows, [folds.shape[1]])


def _weights(labels: np.ndarray, logs: np.ndarray, guesses: np.ndarray) -> np.ndarray:
    """So that the held-out labels stand for the pool, where large classes get less flow a row.

    Both a class's guessed rows and the thinness of its flow tell its size, and both understate it.
    """
    counts = np.bincount(labels)[labels]
    guessed = np.bincount(guesses, minlength=labels.max() + 1)[labels] + 1
    thinness = counts * np.exp(-np.bincount(labels, logs)[labels] / counts)
    weights = (guessed * thinness / counts**2) ** 0.75
    return weights / weights.sum()


def _limit(held: np.ndarray, weights: np.ndarray, pool: np.ndarray) -> tuple[float, bool]:
    """The remoteness beyond which a row is foreign, and whether the pool evidently has such."""
    size = 1 / (weights @ weights)
    center, spread = max(weights @ held, held.mean()), held.std(ddof=1) * np.sqrt(1 + 1 / size)
    rare, never = center - (spread + 0.05) * stdtrit(len(held) - 1, [_CHANCE, _NO_CHANCE])
    limit = min(never, max(rare, np.quantile(pool, 1 - _USUAL_SHARE)))

    # Of a clean pool, the share beyond the k-th most remote label follows a beta distribution.
    order = np.argsort(-held)
    ranks = 1 + size * (np.cumsum(weights[order]) - weights[order])
    order, ranks = order[ranks <= size / 2 + 1], ranks[ranks <= size / 2 + 1]
    beyond = 1 - np.searchsorted(np.sort(pool), held[order], "right") / len(pool)
    most, usual = betaincinv(ranks, size + 1 - ranks, 1 - _CHANCE), ranks / (size + 1)
    if ((beyond - most) / (1 - most + 1e-9)).max() > _EVIDENT_SHARE:
        share = np.clip(np.mean((beyond - usual) / (1 - usual)), 0, 0.9)
        return float(min(limit, np.quantile(pool, 1 - share))), True
    return float(limit), bool((pool > never).mean() > _USUAL_SHARE / 3)
