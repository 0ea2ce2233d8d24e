"""Self-training: a model's surest guesses join the labels, and it is fitted again."""

from dataclasses import dataclass

import numpy as np

from fewlabel.core.matrices import one_hot
from fewlabel.core.settings import setting
from fewlabel.methods.base import FeatureMethod, Problem, SampledPool
from fewlabel.methods.features.svm import SVM
from fewlabel.methods.geometry.discriminant import class_moments, discriminant
from fewlabel.model.scorers.base import LinearScorer, Scorer


@dataclass
class SelfTraining(FeatureMethod, SampledPool):
    """Self-training on frozen features.

    The most confident pseudo-labels of each class, at first the SVM's, join the labels, and a
    shrinkage linear discriminant is fitted to both.

    References
    ----------
    Yarowsky (1995). Unsupervised Word Sense Disambiguation Rivaling Supervised Methods.

    Examples
    --------
    >>> from fewlabel import FewLabelClassifier
    >>> from fewlabel.methods import SelfTraining
    >>> model = FewLabelClassifier(SelfTraining(rounds=3))
    >>> model.fit(X, y)  # doctest: +SKIP
    """

    name = "self-training"
    suits = "Classes that a linear model roughly separates, even without clear clusters."
    uses_pool = True

    rounds: int = setting(2, "rounds of guessing and refitting", low=1)
    share: float = setting(
        0.6, "share of each class's guesses kept in the last round", high=1, tuned=4
    )
    label_weight: float = setting(0.5, "weight of all labels against all guesses", tuned=4)
    shrinkage: float = setting(0.5, "pull of the covariance toward a sphere", 0.001, 1, tuned=5)

    def fit(self, problem: Problem) -> Scorer:
        space, scorer = problem.space, problem.fitted(SVM())
        components = space.components(0.0)
        for round in range(1, self.rounds + 1):
            scores = scorer.scores(space.rows)
            guessed = surest(scores, self.share * round / self.rounds, problem.labeled)
            if len(guessed) == 0:
                continue
            weight = max(1, self.label_weight * len(guessed) / len(problem.labeled))
            guesses = one_hot(scores[guessed].argmax(axis=1), scores.shape[1])
            guesses *= problem.row_weights[guessed]
            memberships = np.vstack([weight * problem.targets, guesses])
            features = space.rows.through(components)[np.r_[problem.labeled, guessed]]
            weighted = features * np.sqrt(memberships.sum(axis=1, keepdims=True))
            moments = class_moments(features, memberships, weighted.T @ weighted)
            scorer = LinearScorer(components, *discriminant(*moments, self.shrinkage))
        return scorer


def surest(scores: np.ndarray, share: float, labeled: np.ndarray) -> np.ndarray:
    """The unlabeled rows of widest margin, class by class, so that easy ones cannot take over."""
    guesses = scores.argmax(axis=1)
    guesses[labeled] = -1
    second, first = np.partition(scores, -2, axis=1)[:, -2:].T
    order = np.argsort(second - first, kind="stable")
    ranked = (order[guesses[order] == guess] for guess in range(scores.shape[1]))
    return np.concatenate([rows[: int(share * len(rows))] for rows in ranked])
