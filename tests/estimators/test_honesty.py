"""The verdict must not flatter."""

import numpy as np
import pandas as pd
import pytest
from samples import blobs, hide, moons
from sklearn.datasets import make_blobs

from fewlabel import FewLabelClassifier
from fewlabel.data import dataset_from_python, inputs_from_python
from fewlabel.encoders import Block, Encoded
from fewlabel.estimators.auto import fit_candidates
from fewlabel.estimators.clock import Budget
from fewlabel.estimators.cross_validation import CrossValidation, Guide
from fewlabel.estimators.grounds import lay_out
from fewlabel.estimators.mixer import Mixer
from fewlabel.estimators.screening import screen_pool
from fewlabel.estimators.training_rows import TrainingRows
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
    vectors, truth = make_blobs([170, 20, 10], cluster_std=3.0, random_state=0)
    folds, mix, seen = np.arange(40) % 5, Mixer.probabilities, []
    monkeypatch.setattr(Mixer, "probabilities", lambda *args: seen.append(mix(*args)) or seen[-1])
    for labels in (truth[:40], np.where(folds == 0, (truth[:40] + 1) % 3, truth[:40])):
        dataset = dataset_from_python(vectors, [*labels, *[-1] * 160])
        rows = TrainingRows.of(dataset, 160, 0)
        validation = CrossValidation(labels, folds, len(set(labels)))
        blocks = Encoded([], dataset.inputs, np.arange(200), [Block("x", "columns", vectors)])
        alone = lay_out(blocks, rows.labeled, rows.probe, None, validation.lacking, 0)
        with_pool = screen_pool(blocks, rows, None, validation, True, 0).grounds
        lineup = fit_candidates(Auto(), alone, with_pool, validation, Budget())
        validation.predictions(lineup.own, Guide(lineup.baseline, True, True))
    before, after = np.split(np.array([p for p in seen if len(p) == 8]), 2)
    np.testing.assert_array_equal(before[0], after[0])
    assert not np.allclose(before[1], after[1])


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


@pytest.mark.parametrize("jitter", [0.0, 0.01])
def test_duplicates_and_groups_share_a_fold(jitter):
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(40), 4)
    vectors = rng.normal(size=(40, 8))[groups] + jitter * rng.normal(size=(160, 8))

    def estimate(groups):
        model = FewLabelClassifier().fit(vectors, np.repeat(np.arange(40) % 2, 4), groups=groups)
        return model.report_["accuracy"]["estimate"]

    if jitter:
        assert estimate(None) > 0.95
    assert estimate(groups if jitter else None) < 0.7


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
    verdict = FewLabelClassifier().fit(spirals, hide(truth, 10)).report_["verdict"]
    assert verdict["basis"] == "cross-validation"
    assert verdict["interval"][0] <= verdict["gain"] <= verdict["interval"][1]
    assert verdict["gain"] > 0


def test_the_mixer_recovers_true_probabilities_and_drops_a_useless_candidate():
    rng = np.random.default_rng(0)
    logits = 2 * rng.normal(size=(2000, 4))
    truth = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    scores = [50 * logits, rng.normal(size=logits.shape)]
    mixer = Mixer.fit(scores, truth, scores, np.full(4, 500), trust=np.ones(2))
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
