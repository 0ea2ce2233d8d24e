import numpy as np
import pytest

from fewlabel.evaluation.intervals import wilson
from fewlabel.evaluation.label_shift import LabelShift
from fewlabel.evaluation.verdict import HeldOut, assess_on_test

TRUTH = np.repeat([0, 1], 50)


def held_out(shares=(0.5, 0.5), variants=(), units=None):
    units = np.arange(100) if units is None else units
    return HeldOut(
        TRUTH, units, np.array([50, 50]), LabelShift(np.array(shares), tuple(np.array(variants)))
    )


def wrong_on(rows):
    return np.where(np.isin(np.arange(100), rows), 1 - TRUTH, TRUTH)


def width(estimate):
    return estimate.interval[1] - estimate.interval[0]


def test_recalls_are_weighted_by_the_pools_shares():
    accuracy = held_out(shares=(0.9, 0.1)).accuracy(wrong_on(range(20)))
    assert accuracy.estimate == pytest.approx(0.9 * 0.6 + 0.1 * 1.0)


def test_doubt_about_the_shares_widens_the_interval():
    predicted = wrong_on(range(30))
    doubtful = held_out(variants=[(0.9, 0.1)]).accuracy(predicted)
    assert doubtful.interval[0] < 0.9 * 0.4 + 0.1 < held_out().accuracy(predicted).interval[0]


def test_the_interval_is_wider_than_wilsons_but_not_by_half():
    low, high = wilson(0.8, 100)
    assert 1 < width(held_out().accuracy(wrong_on(range(40, 60)))) / (high - low) < 1.5


def test_rows_that_err_as_a_group_count_for_less():
    predicted = wrong_on(range(40, 60))
    grouped = held_out(units=np.arange(100) // 10).accuracy(predicted)
    assert width(grouped) > 2 * width(held_out().accuracy(predicted))


@pytest.mark.parametrize(
    ("own", "other", "outcome"),
    [([], range(20), "helped"), (range(20), [], "hurt"), (range(5), range(5, 12), "inconclusive")],
)
def test_outcomes(own, other, outcome):
    validated = held_out().assess(wrong_on(own), wrong_on(other), np.arange(1000) < 300)
    tested = assess_on_test(TRUTH, wrong_on(own), wrong_on(other), 2, [])
    for assessment in (validated, tested):
        assert assessment.outcome == outcome
        assert assessment.gain.estimate == pytest.approx((len(other) - len(own)) / 100)


def test_the_gain_cannot_exceed_the_disagreement():
    assessment = held_out().assess(wrong_on([]), wrong_on(range(20)), np.arange(1000) < 20)
    assert assessment.gain.estimate == 0.02
    assert assessment.gain.interval[1] == wilson(0.02, 1000)[1]
    assert assessment.outcome == "inconclusive"


def test_an_unknown_class_is_an_error_on_a_test():
    assessment = assess_on_test(np.array([0, 1, -2, 1]), np.array([0, 1, 0, 0]), None, 2, [])
    assert assessment.accuracy.estimate == 0.5
    assert assessment.confusions.tolist() == [[1, 0], [1, 1]]
    assert assessment.gain.estimate is None
