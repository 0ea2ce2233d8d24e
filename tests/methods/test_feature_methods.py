import numpy as np
import pytest
from samples import blobs, hide, moons
from scipy.special import softmax
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression
from sklearn.tree import ExtraTreeClassifier

from fewlabel import FewLabelClassifier, FewLabelError
from fewlabel.methods import (
    SVM,
    Auto,
    Ensemble,
    LabelSpreading,
    Linear,
    MetricSpreading,
    MetricSVM,
    Poisson,
    TrainedMethod,
    Trees,
)
from fewlabel.methods.base import Problem
from fewlabel.methods.catalog import all_methods
from fewlabel.methods.features.self_training import surest
from fewlabel.methods.geometry.discriminant import class_moments, discriminant
from fewlabel.methods.geometry.space import Space
from fewlabel.model.feature_cache import FeatureCache

METHODS = {
    name: m
    for name, m in all_methods().items()
    if m.task == "classify" and not issubclass(m, TrainedMethod)
}
LABELS_ONLY = [name for name, method in METHODS.items() if not method.uses_pool]


@pytest.fixture(params=[2, 3])
def problem(request):
    vectors, truth = blobs(120, classes=request.param, spread=6.0)
    return Problem(Space((vectors - vectors.mean(axis=0)) / 20, 0), np.arange(31), truth[:31])


def test_linear_is_balanced_logistic_regression(problem):
    peer = LogisticRegression(C=10, class_weight="balanced").fit(
        problem.rows.vectors, problem.labels
    )
    found = softmax(Linear().fit(problem).scores(problem.space.rows), axis=1)
    np.testing.assert_allclose(found, peer.predict_proba(problem.space.rows.vectors), atol=1e-3)


def test_svm_is_kernel_ridge_regression(problem):
    targets = problem.targets - 1 / len(problem.counts)
    peer = KernelRidge(alpha=0.1, kernel="rbf", gamma=0.5)
    peer.fit(problem.rows.vectors, targets, sample_weight=problem.balance)
    found = SVM().fit(problem).scores(problem.space.rows)
    np.testing.assert_allclose(found, peer.predict(problem.space.rows.vectors), atol=1e-3)


def test_stored_trees_vote_as_scikit_learns(problem):
    grower = ExtraTreeClassifier(random_state=np.random.RandomState(0))
    votes = [
        grower.fit(problem.rows.vectors, problem.labels, problem.balance).predict_proba(
            problem.space.rows.vectors
        )
        for _ in range(7)
    ]
    found = Trees(trees=7).fit(problem).shares.scores(problem.space.rows)
    np.testing.assert_allclose(found, np.mean(votes, axis=0))


def test_ensemble_is_the_mean_of_four_distributions(problem):
    members = np.array([m.scores(problem.space.rows) for m in Ensemble().members(problem)])
    mean = np.exp(Ensemble().fit(problem).scores(problem.space.rows))
    assert len(members) == 4
    np.testing.assert_allclose(members.sum(axis=2), 1, atol=1e-5)
    np.testing.assert_allclose(mean, members.mean(axis=0), atol=1e-5)
    truth = np.eye(mean.shape[1])[blobs(120, classes=mean.shape[1], spread=6.0)[1]]
    assert ((mean - truth) ** 2).mean() <= ((members - truth) ** 2).mean()


def test_discriminant_is_scikit_learns_lda():
    features, truth = blobs(90, spread=4.0)
    moments = class_moments(features, np.eye(3)[truth], features.T @ features)
    weights, bias = discriminant(*moments, shrinkage=0.3)
    peer = LinearDiscriminantAnalysis(solver="lsqr", shrinkage=0.3).fit(features, truth)
    found = softmax(features @ weights + bias, axis=1)
    np.testing.assert_allclose(found, peer.predict_proba(features), atol=1e-3)


def test_self_training_keeps_the_surest_of_each_class_and_never_a_labeled_row():
    margins = np.array([9, 8, 7, 6, 5, -0.1, -0.4, -0.3, -0.2])
    kept = surest(np.c_[margins, np.zeros(9)], 0.5, labeled=np.array([0]))
    assert sorted(kept) == [1, 2, 6, 7]


@pytest.mark.parametrize("name", METHODS)
def test_every_method_predicts_new_rows(name):
    vectors, truth = blobs(400, spread=2.0)
    model = FewLabelClassifier(name).fit(vectors[:300], hide(truth[:300], 3))
    assert model.score(vectors[300:], truth[300:]) > 0.93
    assert model.report_["method"] == name


@pytest.mark.parametrize("name", LABELS_ONLY)
def test_labels_only_methods_ignore_the_unlabeled_rows(name):
    vectors, truth = blobs(spread=5.0)
    labels = hide(truth, 4)
    given = labels >= 0
    with_pool = FewLabelClassifier(name).fit(vectors, labels)
    without = FewLabelClassifier(name).fit(vectors[given], labels[given])
    np.testing.assert_array_equal(with_pool.predict_proba(vectors), without.predict_proba(vectors))


def mean_accuracy(name, vectors, truth, per_class):
    fits = [
        FewLabelClassifier(name).fit(vectors, hide(truth, per_class, seed)) for seed in range(4)
    ]
    return np.mean([(fit.transduction_ == truth).mean() for fit in fits])


@pytest.mark.parametrize(
    ("name", "gain"),
    [("label-spreading", 0.05), ("label-propagation", 0.05), ("poisson", 0.05), ("auto", 0.03)],
)
def test_graphs_follow_shapes_that_labels_alone_miss(name, gain):
    assert mean_accuracy(name, *moons(), 2) > mean_accuracy("labels-only", *moons(), 2) + gain


@pytest.mark.parametrize("name", ["cluster", "self-training", "metric-spreading", "auto"])
def test_clusters_are_found_where_labels_alone_drown_in_noise(name):
    rng, truth = np.random.default_rng(0), np.arange(1000) % 2
    vectors = rng.normal(size=(1000, 60)) + 0.45 * truth[:, None]
    assert (
        mean_accuracy(name, vectors, truth, 3)
        > mean_accuracy("labels-only", vectors, truth, 3) + 0.04
    )


def test_learned_metrics_ignore_columns_of_noise():
    rng, truth = np.random.default_rng(0), np.arange(900) % 6
    signal = np.eye(6)[truth] + rng.normal(size=(900, 6)) / 5
    vectors = np.c_[signal, rng.normal(size=(900, 4))] / 2
    problem = Problem(Space(vectors, 0), np.arange(30), truth[:30])
    plain, *learned = (
        np.mean(method.fit(problem).scores(problem.space.rows).argmax(axis=1) == truth)
        for method in (LabelSpreading(whitening=0), MetricSpreading(), MetricSVM())
    )
    assert min(learned) > plain + 0.05


@pytest.mark.parametrize(
    ("effort", "candidates", "is_used"),
    [("full", "all", True), ("fast", "all", False), ("fast", "linear,metric-svm", True)],
)
def test_auto_adds_metric_svm_at_full_effort_or_by_name(effort, candidates, is_used):
    vectors, truth = blobs(120)
    model = FewLabelClassifier(Auto(candidates=candidates), effort=effort)
    members = model.fit(vectors, hide(truth, 3)).report_["comparison"]["candidates"]
    assert any(member["name"] == "metric-svm" for member in members) == is_used


def test_a_part_of_the_graph_without_labels_takes_the_nearest_class():
    rng = np.random.default_rng(0)
    vectors = np.repeat([[0.0, 0], [10, 0], [13, 0]], 40, axis=0) + rng.normal(size=(120, 2)) / 10
    problem = Problem(Space(vectors, 0), np.array([0, 40]), np.array([0, 1]))
    scores = Poisson().fit(problem).scores(FeatureCache(vectors))
    np.testing.assert_array_equal(scores.argmax(axis=1), np.repeat([0, 1, 1], 40))


@pytest.mark.parametrize(
    ("method", "message"),
    [
        ("poison", "no method 'poison'. Choose from auto"),
        (Poisson(neighbors=0), "neighbors of poisson must be a whole number from 1"),
        (Poisson(neighbors=2.5), "whole number"),
        (Linear(penalty=float("nan")), "penalty of linear"),
        (METHODS["auto"](candidates="linear,magic"), "no candidate 'magic'"),
    ],
)
def test_bad_settings_are_named(method, message):
    with pytest.raises(FewLabelError, match=message):
        FewLabelClassifier(method).fit(*blobs())
