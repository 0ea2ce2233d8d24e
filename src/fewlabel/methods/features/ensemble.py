"""The mean of four unlike models: nearest neighbors, a linear model, trees and an SVM."""

from dataclasses import dataclass

from fewlabel.core.settings import setting
from fewlabel.methods.base import FeatureMethod, Problem
from fewlabel.methods.features.linear import Linear
from fewlabel.methods.features.svm import SVM
from fewlabel.methods.features.trees import Trees
from fewlabel.model.scorers.base import (
    LogScorer,
    Scorer,
    SoftmaxScorer,
    SumScorer,
    VoteScorer,
)
from fewlabel.model.scorers.neighbors import NeighborVote

# An SVM's scores estimate shares, so a lead of 0.5 is a clear call: odds of about 20 to 1.
_SVM_SLOPE = 6.0


@dataclass
class Ensemble(FeatureMethod):
    """The mean probabilities of k-nearest neighbors, `Linear`, `Trees` and `SVM`.

    It uses the labels alone.

    References
    ----------
    Dietterich (2000). Ensemble Methods in Machine Learning.

    Examples
    --------
    >>> from fewlabel import FewLabelClassifier
    >>> from fewlabel.methods import Ensemble
    >>> model = FewLabelClassifier(Ensemble(neighbors=3))
    >>> model.fit(X, y)  # doctest: +SKIP
    """

    name = "ensemble"
    suits = "Any input, when it is unclear which kind of model fits."
    is_built_on = False
    uses_pool = False

    neighbors: int = setting(5, "labeled rows that vote in the kNN member", low=1, tuned=3)

    def members(self, problem: Problem) -> list[Scorer]:
        """Each gives class probabilities."""
        vote = NeighborVote(None, problem.rows.vectors, self.neighbors)
        return [
            VoteScorer(vote, problem.targets),
            SoftmaxScorer(problem.fitted(Linear())),
            SoftmaxScorer(problem.fitted(Trees())),
            SoftmaxScorer(SumScorer([problem.fitted(SVM())], [_SVM_SLOPE])),
        ]

    def fit(self, problem: Problem) -> LogScorer:
        members = self.members(problem)
        return LogScorer(SumScorer(members, [1 / len(members)] * len(members)), floor=1e-9)
