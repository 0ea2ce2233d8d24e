import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from fewlabel import FewLabelClassifier
from fewlabel.core import scratch
from fewlabel.evaluation import folds
from fewlabel.fitting import costs, splits
from fewlabel.fitting.costs import Workload
from fewlabel.methods import Auto, LabelsOnly, LabelSpreading, Linear
from fewlabel.methods.base import Problem
from fewlabel.methods.geometry.space import Space


def clusters(classes, rows, labels, spread=0.5):
    random, truth = np.random.default_rng(0), np.arange(rows) % classes
    X = random.normal(size=(classes, 12))[truth] + spread * random.normal(size=(rows, 12))
    return X, np.where(np.arange(rows) < labels, truth, -1), truth


@pytest.mark.parametrize("classes", [2, 7])
def test_linear_is_scikit_learns_logistic_regression(classes):
    X, _, truth = clusters(classes, 60, 60, spread=2)
    problem = Problem(Space(X / 6, 0), np.arange(60), truth)
    odds = np.exp(Linear().fit(problem).scores(problem.rows))
    peer = LogisticRegression(C=10, tol=1e-8).fit(X / 6, truth, sample_weight=problem.balance)
    expected = peer.predict_proba(X / 6)
    np.testing.assert_allclose(odds / odds.sum(axis=1, keepdims=True), expected, atol=5e-3)


@pytest.mark.parametrize(
    "work",
    [
        Workload(385, 20_000, 77, 1536),
        Workload(1000, 20_000, 10, 768),
        Workload(50, 10**6, 10, 384),
    ],
)
def test_ordinary_fits_afford_every_member(work):
    members = Auto().chosen(extras=False)
    assert work.affordable(members) == list(members)


def test_thousands_of_classes_afford_the_linear_model_alone():
    assert Workload(10_000, 400, 5000, 20).affordable(Auto().chosen()) == ["linear"]


def test_members_that_are_left_out_are_named_and_can_be_asked_for(monkeypatch):
    monkeypatch.setattr(costs, "_ALLOWANCE", -1.0)
    X, y, _ = clusters(5, 100, 20)

    def members(fitted):
        return [each["name"] for each in fitted.report_["comparison"]["candidates"]]

    assert members(cut := FewLabelClassifier().fit(X, y)) == ["linear"]
    assert "too slow for so many labels and classes: svm, trees" in " ".join(cut.report_["notes"])
    asked = FewLabelClassifier(LabelsOnly(candidates="linear,svm")).fit(X, y)
    assert members(asked) == ["linear", "svm"]


def test_a_sample_of_the_labels_gives_a_narrow_and_true_interval(monkeypatch):
    monkeypatch.setattr(splits, "MOST_CHECKED_SCORES", 200 * 100)
    X, y, truth = clusters(200, 2000, 1000)
    fitted = FewLabelClassifier("linear").fit(X, y)
    low, high = fitted.report_["accuracy"]["interval"]
    assert low < (fitted.transduction_ == truth)[1000:].mean() < high < low + 0.3


def test_many_labels_are_checked_in_fewer_folds(monkeypatch):
    monkeypatch.setattr(folds, "_MANY_LABELS", 400)
    sizes, fit = [], Linear.fit
    monkeypatch.setattr(Linear, "fit", lambda s, p: sizes.append(len(p.labels)) or fit(s, p))
    FewLabelClassifier("linear").fit(*clusters(3, 700, 600)[:2])
    assert sorted(sizes) == [200] * 3 + [400] * 3 + [600]


def test_probabilities_on_the_disk_give_the_same_fit(monkeypatch):
    X, y, _ = clusters(5, 300, 20, spread=1.5)
    in_memory = FewLabelClassifier("linear").fit(X, y)
    monkeypatch.setattr(scratch, "LARGE", 1000)
    monkeypatch.setattr(scratch, "_CELLS_AT_ONCE", 100)
    mapped = FewLabelClassifier("linear").fit(X, y)
    np.testing.assert_array_equal(mapped.label_distributions_, in_memory.label_distributions_)
    for key in ("classes", "examples", "map", "acceptance"):
        assert mapped.report_[key] == in_memory.report_[key]


def test_columns_of_noise_do_not_drown_the_graph():
    X, y, truth = clusters(6, 4000, 18, spread=0.8)
    noise = 0.4 * np.random.default_rng(1).normal(size=(4000, 200))

    def accuracy(vectors):
        space = Space(vectors, 0)
        scorer = LabelSpreading().fit(Problem(space, np.arange(18), y[:18]))
        return (scorer.scores(space.rows).argmax(axis=1) == truth).mean()

    assert accuracy(np.c_[X, noise]) > accuracy(X) - 0.05
