"""How much work the steps of a fit on features are, from its numbers of rows, labels and classes.

Costs are in seconds of one core of the machine in the manual's benchmarks. They depend on no clock,
so what is left out by them is left out everywhere.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from fewlabel.data import Dataset
from fewlabel.evaluation.folds import fold_count
from fewlabel.fitting.splits import MOST_CHECKED_SCORES
from fewlabel.fitting.training_rows import pool_sample_size
from fewlabel.methods import FeatureMethod
from fewlabel.model.scorers.neighbors import INDEXED_FROM

# What a blend may cost unless its members are named: so much, and so much more for each label
# or, once it comes to the members that use the pool, for each row of that.
_ALLOWANCE, _ALLOWANCE_A_ROW = 50.0, 1e-3
_USUAL_WIDTH = 384  # of a pretrained model's features
_MICRO = 1e-6


@dataclass(frozen=True)
class Workload:
    """The size of a fit.

    Attributes
    ----------
    labels, pool : the labeled rows, and the unlabeled ones that are learned from.
    width : about how many features a row has.
    spaces : the feature spaces in which a blend fits each member.
    """

    labels: float
    pool: int
    classes: int
    width: int
    spaces: int = 1

    @classmethod
    def of(cls, dataset: Dataset, pool: int) -> "Workload":
        inputs = dataset.inputs
        width = _USUAL_WIDTH * (bool(inputs.texts) + (inputs.images is not None))
        if inputs.table is not None:
            width += inputs.table.shape[1]
        if inputs.array is not None:
            width += min(inputs.array.shape[1], 4 * _USUAL_WIDTH)  # Wider ones are mostly sparse.
        parts = bool(inputs.texts) + (inputs.images is not None) + (inputs.table is not None)
        spaces = parts + 1 if parts > 1 else 1
        return cls(len(dataset.labeled), pool, len(dataset.classes), width, spaces)

    @property
    def rows(self) -> float:
        return self.labels + self.pool

    def member(self, method: FeatureMethod) -> tuple[float, float]:
        """The cost of fitting a method on all labels, and that of all its other splits."""
        fit, score = _costs_of(method)
        folds = fold_count(int(self.labels), self.classes)
        checked = min(self.labels, MOST_CHECKED_SCORES / self.classes)
        pool_sample = min(self.pool, pool_sample_size(self.classes))

        def cost(held_out: int) -> float:
            part = replace(self, labels=self.labels * (1 - held_out / folds))
            part = replace(part, pool=int(self.rows - part.labels))
            return _MICRO * (fit(part) + score(part) * (pool_sample + checked * held_out / folds))

        shared = _MICRO * _graph(self) if method.name.startswith("label-spreading") else 0
        return shared + cost(0), folds * (cost(1) + cost(2))

    def affordable(self, methods: Mapping[str, FeatureMethod]) -> list[str]:
        """The first of the methods, and those after it that a blend's allowance covers."""
        # Whatever uses no pool is judged without it, so the baseline is what `labels-only` fits.
        alone = replace(self, pool=0)
        names: list[str] = []
        cost = alone.student()  # which a single linear model does not need
        for name, method in methods.items():
            work, rows = (self, self.pool) if method.uses_pool else (alone, self.labels)
            cost += sum(work.member(method))
            if names and cost > _ALLOWANCE + _ALLOWANCE_A_ROW * rows:
                break
            names.append(name)
        return names

    def fitting(self, methods: Sequence[FeatureMethod], threads: int) -> float:
        """The time to fit, stack and assess these methods, and to teach their student."""
        members = sum(whole + splits / threads for whole, splits in map(self.member, methods))
        checked = min(self.labels * self.classes, MOST_CHECKED_SCORES)
        pool_sample = min(self.pool, pool_sample_size(self.classes)) * self.classes
        stacking = len(methods) * (0.2 * (checked + pool_sample) + 15 * self.rows)
        rest = _MICRO * (stacking + 600 * self.classes + 40 * self.labels)
        if [method.name for method in methods] == ["linear"]:
            return self.spaces * members + rest
        # The baseline's members have yet to score all rows for the student, and the pool to assess.
        scoring = sum(
            _costs_of(method)[1](self) * (self.rows + self.pool / threads)
            for method in methods
            if not method.uses_pool
        )
        return self.spaces * (members + _MICRO * scoring) + rest + self.student()

    def student(self) -> float:
        """The cost of training the student."""
        steps = min(max(min(self.rows, 3000), self.labels, 200), 8000)
        return _MICRO * steps * (450 + 2.4 * self.width + 3.3 * self.classes)

    def labeling(self, searches: int, threads: int) -> float:
        """The time to label and write a row, with so many searches among the fit's rows."""
        predicting = 4 + 0.02 * self.width + 0.015 * self.classes + searches * _search(self)
        return _MICRO * (predicting / threads + 2 + 0.015 * (self.width + self.classes))


# The rest is in microseconds.
_Cost = Callable[[Workload], float]


def _search(work: Workload) -> float:
    """To find one row's neighbors exactly."""
    return 5 + work.rows * (0.0014 + 0.00001 * min(work.width, 128))


def _graph(work: Workload) -> float:
    return work.rows * (_search(work) if work.rows < INDEXED_FROM else 24)


def _diffusion(work: Workload) -> float:
    return work.rows * (0.6 + 0.5 * work.classes**0.7)


def _kernel(work: Workload) -> float:
    """To score one row by an SVM."""
    return min(work.labels, 1500) * (0.002 + 0.00002 * (work.width + work.classes))


def _svm(work: Workload) -> float:
    landmarks = min(work.labels, 1500)
    products = work.labels * (landmarks + 1.3 * work.classes) + landmarks * (landmarks / 2)
    return 2.8e-5 * landmarks * products + 2 * work.labels * _kernel(work)


def _trees(work: Workload) -> float:
    return 25_000 + work.labels * (40 + (10 + 0.3 * work.classes) * work.width**0.5)


def _cluster(work: Workload) -> float:
    return _svm(work) + work.rows * (6 + 0.18 * work.classes + _kernel(work)) + _diffusion(work)


def _metric(work: Workload) -> float:
    return _graph(replace(work, width=min(work.width, 64))) + _diffusion(work) + _scores(work)


def _scores(work: Workload) -> float:
    return work.rows * (1 + 0.02 * work.classes + _kernel(work))


def _cheap(work: Workload) -> float:
    return 0.05 * work.classes


# For each method, to fit it once the methods before it in `auto` are fitted, and to score a row.
_COSTS: dict[str, tuple[_Cost, _Cost]] = {
    "linear": (lambda w: 5000 + w.labels * (w.classes + 20) * (0.03 + 0.0005 * w.width), _cheap),
    "svm": (_svm, _kernel),
    "trees": (_trees, lambda w: 20),
    "ensemble": (lambda w: 0, lambda w: _kernel(w) + _search(replace(w, pool=0))),
    "cluster": (_cluster, _kernel),
    "metric-spreading": (_metric, _cheap),
    "metric-svm": (lambda w: _metric(w) + 2 * (_svm(w) + w.rows * (3 + _kernel(w))), _cheap),
    "self-training": (lambda w: _scores(w) + w.rows * w.width / 200, _cheap),
    "label-spreading": (_diffusion, _cheap),
}


def _costs_of(method: FeatureMethod) -> tuple[_Cost, _Cost]:
    return _COSTS.get(method.name, _COSTS["label-spreading"])
