"""An SVM and label spreading in a metric that is learned twice."""

from dataclasses import dataclass

from fewlabel.core.settings import setting
from fewlabel.methods.base import FeatureMethod, Problem, SampledPool
from fewlabel.methods.features.metric_spreading import MetricSpreading
from fewlabel.methods.features.svm import SVM
from fewlabel.methods.geometry.space import Space
from fewlabel.model.scorers.base import LogScorer, Scorer, SumScorer, VoteScorer

_SVM = SVM(gamma=1.5, penalty=0.15)  # Smoothed rows lie closer together than the rows themselves.


@dataclass
class MetricSVM(FeatureMethod, SampledPool):
    """An SVM and label spreading in a metric that is learned twice.

    Spreading gives a cluster without labels the class at the end of whichever few edges leave it.
    An SVM on rows that are smoothed over the graph judges it by its center instead. The SVM is
    added to `MetricSpreading`, and both are fitted again in the metric of their pseudo-labels.

    References
    ----------
    Li et al. (2019). Label Efficient Semi-Supervised Learning via Graph Filtering.

    Examples
    --------
    >>> from fewlabel import FewLabelClassifier
    >>> from fewlabel.methods import MetricSVM
    >>> model = FewLabelClassifier(MetricSVM(smoothing=8))
    >>> model.fit(X, y)  # doctest: +SKIP
    """

    name = "metric-svm"
    suits = "Tables whose classes fall into more clusters than they have labels."
    is_built_on = False
    uses_pool = True
    trust = 4.0

    smoothing: int = setting(16, "times that the SVM's rows are averaged with their neighbors")
    svm_weight: float = setting(4.0, "weight of the SVM, where spreading has 1", tuned=3)

    def fit(self, problem: Problem) -> Scorer:
        first = self._with_svm(problem, problem.fitted(MetricSpreading()))
        return self._with_svm(problem, MetricSpreading().fit_after(problem, first))

    def _with_svm(self, problem: Problem, spreading: Scorer) -> Scorer:
        """Add an SVM on the rows as the graph of `spreading` smooths them."""
        assert isinstance(spreading, LogScorer)
        assert isinstance(spreading.shares, VoteScorer)
        vote = spreading.shares.vote
        points, averaging = vote.points, problem.space.rows.through(vote)
        for _ in range(self.smoothing):
            points = averaging @ points
        smoothed = Space(points, problem.space.seed)
        svm = _SVM.fit(Problem(smoothed, problem.labeled, problem.labels))
        scores = svm.scores(smoothed.rows)
        return SumScorer([spreading, VoteScorer(vote, scores)], [1.0, self.svm_weight])
