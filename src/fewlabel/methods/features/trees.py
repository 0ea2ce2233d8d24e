"""Extremely randomized trees (Geurts, Ernst and Wehenkel, 2006)."""

from dataclasses import dataclass

import numpy as np

from fewlabel.core.settings import setting
from fewlabel.core.stored import stored
from fewlabel.methods.base import FeatureMethod, Problem
from fewlabel.model.feature_cache import FeatureCache
from fewlabel.model.scorers.base import LogScorer


@stored("forest")
@dataclass(frozen=True, eq=False)
class Forest:
    """The nodes of all trees in plain arrays, which outlast scikit-learn's versions."""

    roots: np.ndarray
    children: np.ndarray  # left and right; a node that has no later ones is a leaf
    feature: np.ndarray
    threshold: np.ndarray
    vote: np.ndarray
    classes: int

    def scores(self, rows: FeatureCache) -> np.ndarray:
        return rows.through(self)  # once, though the ensemble asks again

    def apply(self, rows: FeatureCache) -> np.ndarray:
        """The share of trees that vote for each class."""
        vectors = rows.vectors.astype(np.float32, copy=False)
        row = np.repeat(np.arange(len(rows)), len(self.roots))
        node = np.tile(self.roots, len(rows))
        is_branch = self.children.min(axis=1) > np.arange(len(self.children))
        moving = np.flatnonzero(is_branch[node])
        while len(moving):
            at = node[moving]
            goes_right = vectors[row[moving], self.feature[at]] > self.threshold[at]
            node[moving] = self.children[at, goes_right.astype(np.intp)]
            moving = moving[is_branch[node[moving]]]
        cells = row * self.classes + self.vote[node]
        votes = np.bincount(cells, minlength=len(rows) * self.classes)
        return votes.reshape(len(rows), self.classes) / len(self.roots)


@dataclass
class Trees(FeatureMethod):
    """Extremely randomized trees, on the labels alone.

    References
    ----------
    Geurts, Ernst and Wehenkel (2006). Extremely Randomized Trees.

    Examples
    --------
    >>> from fewlabel import FewLabelClassifier
    >>> from fewlabel.methods import Trees
    >>> model = FewLabelClassifier(Trees(trees=200))
    >>> model.fit(X, y)  # doctest: +SKIP
    """

    name = "trees"
    suits = "Tables in which a few columns or thresholds decide the class."
    uses_pool = False

    trees: int = setting(100, "number of trees", low=1)

    def fit(self, problem: Problem) -> LogScorer:
        import sklearn
        from sklearn.tree import ExtraTreeClassifier

        # Grown one by one, since the checks of ExtraTreesClassifier cost more than tiny trees do.
        grower = ExtraTreeClassifier(random_state=np.random.RandomState(problem.space.seed))
        labeled = (problem.rows.vectors, problem.labels, problem.balance)

        def grown() -> tuple[np.ndarray, ...]:
            """Without its value for each node and class, which is large if classes are many."""
            tree = grower.fit(*labeled, check_input=False).tree_
            children = np.c_[tree.children_left, tree.children_right]
            return children, tree.feature.copy(), tree.threshold.copy(), tree.value[:, 0].argmax(1)

        with sklearn.config_context(skip_parameter_validation=True):
            trees = [grown() for _ in range(self.trees)]
        sizes = [len(tree[0]) for tree in trees]
        roots = np.cumsum(sizes) - sizes
        children, feature, threshold, vote = map(np.concatenate, zip(*trees, strict=True))
        forest = Forest(
            roots=roots,
            children=children + np.repeat(roots, sizes)[:, None],
            feature=feature,
            threshold=threshold,
            vote=vote,
            classes=len(problem.counts),
        )
        return LogScorer(forest, floor=0.02)
