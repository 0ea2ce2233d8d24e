"""The verdict must not flatter."""

import numpy as np
import pandas as pd
import pytest
from out_of_fold import out_of_fold_probabilities
from samples import blobs, hide, moons
from sklearn.datasets import make_blobs
from tiny_models import tiny_text

from fewlabel import FewLabelClassifier
from fewlabel.data import inputs_from_python
from fewlabel.fitting.stacker import fit_stacker
from fewlabel.methods import Auto, Poisson


def test_the_baseline_is_exactly_what_labels_only_fits():
    vectors, truth = blobs(spread=7.0)
    labels = hide(truth, 5)
    alone = FewLabelClassifier("labels-only").fit(vectors, labels)
    for method in (Auto(), Poisson()):
        model = FewLabelClassifier(method).fit(vectors, labels).model_
        baseline = model.baseline.predict(inputs_from_python(vectors, model.schema)).indices
        np.testing.assert_array_equal(baseline, alone.predict(vectors))


def test_held_out_labels_reach_nothing_that_predicts_them(monkeypatch):
    vectors, truth = make_blobs([260, 60, 40, 240], cluster_std=1.5, random_state=0, n_features=4)
    order = np.argsort(truth == 3, kind="stable")  # The last class is foreign.
    vectors, labels, folds = vectors[order], truth[order][:40], np.arange(40) % 5
    reports = []

    def fit(labels):
        reports.append(FewLabelClassifier().fit(vectors, [*labels, *[-1] * 560]).report_)

    changed = np.where(folds == 0, (labels + 1) % 3, labels)
    before, after = (
        out_of_fold_probabilities(monkeypatch, fit, y, folds) for y in (labels, changed)
    )
    assert reports[0]["novel"]["rows"] > 100
    np.testing.assert_array_equal(before[folds == 0], after[folds == 0])
    assert not np.allclose(before[folds == 1], after[folds == 1])


def test_held_out_labels_do_not_decide_whether_their_fold_is_fine_tuned(monkeypatch, tmp_path):
    labels, folds, encoder = np.arange(30) % 3, np.arange(30) // 6, tiny_text(tmp_path)
    texts = [f"{word} {word} {word} {row}" for row, word in enumerate("abc" * 20)]
    tuned = []

    def fit(labels):
        model = FewLabelClassifier(Auto("linear,cluster", tune_below=0.9), encoder=encoder)
        tuned.append(len(model.fit(texts, [*labels, *[-1] * 30]).report_["encoders"]) > 1)

    changed = np.where(folds == 0, (labels + 1) % 3, labels)
    before, after = (
        out_of_fold_probabilities(monkeypatch, fit, y, folds) for y in (labels, changed)
    )
    assert tuned == [False, True]
    np.testing.assert_allclose(before[folds == 0], after[folds == 0])


def test_shuffled_labels_are_estimated_at_chance_and_get_low_confidence():
    vectors, _ = blobs(300, spread=3.0)
    fits = [
        FewLabelClassifier().fit(
            vectors, hide(np.random.default_rng(seed).integers(2, size=300), 25)
        )
        for seed in range(6)
    ]
    assert np.mean([fit.report_["accuracy"]["estimate"] for fit in fits]) < 0.56
    assert np.mean([fit.predict_proba(vectors).max(axis=1) for fit in fits]) < 0.65
    assert all(fit.report_["verdict"]["outcome"] != "helped" for fit in fits)


@pytest.mark.parametrize("jitter", [0.0, 0.01, 0.4])
def test_duplicates_and_groups_share_a_fold(jitter):
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(40), 4)
    vectors = rng.normal(size=(40, 8))[groups] + jitter * rng.normal(size=(160, 8))

    def estimate(groups):
        model = FewLabelClassifier().fit(vectors, np.repeat(np.arange(40) % 2, 4), groups=groups)
        return model.report_["accuracy"]["estimate"]

    if jitter > 0.1:  # too far apart to be taken for copies
        assert estimate(None) > 0.8
    assert estimate(groups if jitter > 0.1 else None) < 0.7


def test_one_label_a_class_trains_but_cannot_estimate():
    vectors, truth = blobs()
    model = FewLabelClassifier().fit(vectors, hide(truth, 1))
    assert (model.transduction_ == truth).mean() > 0.95
    assert model.report_["accuracy"] == {"estimate": None, "interval": None}
    verdict = model.report_["verdict"]
    assert (verdict["outcome"], verdict["basis"], verdict["gain"]) == ("inconclusive", "none", None)
    assert "cannot estimate" in str(model.report_)


def test_the_estimate_stands_for_the_pool_and_not_for_the_labels():
    # One easy class is most of the pool. Two rare ones cannot be told apart.
    rng, truth = np.random.default_rng(0), np.repeat([0, 1, 2], [1800, 100, 100])
    vectors = rng.normal(size=(2000, 3)) + 8 * (truth > 0)[:, None]
    model = FewLabelClassifier().fit(vectors, hide(truth, 20))
    actual = (model.transduction_ == truth).mean()
    assert model.report_["accuracy"]["estimate"] == pytest.approx(actual, abs=0.04)
    assert model.report_["classes"][0]["share"] == pytest.approx(0.9, abs=0.03)


def test_the_gain_is_seen_on_a_shape_that_labels_miss():
    vectors, truth = moons(1500)
    spirals = vectors + 0.3 * np.sin(3 * vectors[:, ::-1])
    fitted, alone = (
        FewLabelClassifier(m).fit(spirals, hide(truth, 10)) for m in ("auto", "labels-only")
    )
    verdict = fitted.report_["verdict"]
    assert verdict["basis"] == "cross-validation"
    right = (model.predict(spirals) == truth for model in (fitted, alone))
    gain = np.subtract(*map(np.mean, right))
    assert verdict["interval"][0] <= gain <= verdict["interval"][1]
    assert min(gain, verdict["gain"]) > 0


def test_the_mixer_recovers_true_probabilities_and_drops_a_useless_candidate():
    rng = np.random.default_rng(0)
    logits = 2 * rng.normal(size=(2000, 4))
    truth = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    scores = [50 * logits, rng.normal(size=logits.shape)]
    mixer = fit_stacker(scores, truth, np.ones(2000), scores, np.full(4, 500), trust=np.ones(2))
    exact = np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True)
    assert mixer.weights[0] > 0.95
    assert np.abs(mixer.probabilities(scores) - exact).mean() < 0.015


def test_lopsided_labels_mislead_neither_the_model_nor_the_estimate():
    rng, errors = np.random.default_rng(0), []
    for _ in range(4):
        truth = np.r_[np.repeat([0, 1], [60, 10]), rng.random(600) < 0.7]
        vectors = rng.normal(size=(670, 4)) + truth[:, None]
        model = FewLabelClassifier().fit(vectors, np.where(np.arange(670) < 70, truth, -1))
        actual = (model.transduction_ == truth)[70:].mean()
        errors.append(model.report_["accuracy"]["estimate"] - actual)
        assert actual > 0.75
        assert "far fewer labels" in str(model.report_)
    assert abs(np.mean(errors)) < 0.08


def test_a_ticket_that_is_sent_again_shares_a_fold():
    rng = np.random.default_rng(0)
    texts = [" ".join(f"w{word}" for word in rng.integers(5000, size=8)) for _ in range(40)]
    copies = [*texts, *(text.upper() + " " for text in texts)]
    frame = pd.DataFrame({"body": copies, "amount": rng.random(80)})
    model = FewLabelClassifier(encoder="tfidf").fit(frame, np.arange(80) % 2)
    assert model.report_["accuracy"]["estimate"] < 0.7


def test_one_checkable_class_is_not_enough_for_an_estimate():
    vectors, truth = blobs(classes=2)
    labels = np.where(truth == 0, hide(truth, 30), hide(truth, 1))
    assert FewLabelClassifier().fit(vectors, labels).report_["verdict"]["basis"] == "none"
