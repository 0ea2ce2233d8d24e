import numpy as np
import pytest
from sklearn.metrics import precision_recall_fscore_support

from fewlabel.evaluation.label_shift import LabelShift, class_weights
from fewlabel.evaluation.objective import Objective
from fewlabel.evaluation.verdict import HeldOut, assess_on_test


def test_figures_equal_scikit_learns_with_rows_weighted_to_the_pool():
    rng, truth, shares = np.random.default_rng(0), np.arange(90) % 3, np.array([0.8, 0.15, 0.05])
    predicted = np.where(rng.random(90) < 0.7, truth, rng.integers(3, size=90))
    held_out = HeldOut(truth, np.arange(90), np.bincount(truth), LabelShift(shares))
    for found, weights in [
        (assess_on_test(truth, predicted, None, 3, []), None),
        (held_out.assess(predicted, None, np.zeros(9, bool)), class_weights(shares, truth)),
    ]:
        expected = precision_recall_fscore_support(truth, predicted, sample_weight=weights)
        figures = found.precision, found.recall, found.class_f1
        assert np.allclose([[each.estimate for each in row] for row in figures], expected[:3])
        assert found.f1.estimate == pytest.approx(expected[2].mean())
    assert (found.majority.index, found.majority.accuracy) == (0, pytest.approx(0.8))


def test_intervals_hold_with_ten_positives_in_250():
    rng, held = np.random.default_rng(0), []
    recall, false_alarms = 0.6, 1 / 60  # so that precision and F1 are 0.6 too
    for _ in range(100):
        truth = (rng.random(250) < 0.04).astype(int)
        predicted = (rng.random(250) < np.where(truth, recall, false_alarms)).astype(int)
        found = assess_on_test(truth, predicted, None, 2, [], Objective("f1", 1))
        figures = found.precision[1], found.recall[1], found.f1
        held.append([each.interval[0] <= 0.6 <= each.interval[1] for each in figures])
    assert np.mean(held, axis=0) == pytest.approx(0.95, abs=0.045)


def test_no_false_alarm_in_a_few_rows_does_not_promise_precision_on_a_rare_class():
    truth = np.repeat([0, 1], 10)
    held_out = HeldOut(truth, np.arange(20), np.array([10, 10]), LabelShift(np.array([0.96, 0.04])))
    assert held_out.assess(truth, None, np.zeros(9, bool)).precision[1].interval[0] < 0.2
