"""Extremely randomized trees (Geurts, Ernst and Wehenkel, 2006)."""

from dataclasses import dataclass

import numpy as np

from fewlabel.core.settings import setting
from fewlabel.methods.base import FeatureMethod, Problem
from fewlabel.model.scorers.base import LogScorer
from fewlabel.model.scorers.forest import Forest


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
