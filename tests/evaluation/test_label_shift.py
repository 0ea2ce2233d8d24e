import numpy as np
import pytest
from scipy.special import softmax

from fewlabel.evaluation.label_shift import LabelShift, is_random_sample
from fewlabel.evaluation.objective import decision_weights
from fewlabel.model.objective import Objective


def predictions_for(truth, distance=3.0):
    """The exact posterior for two normal classes, from a model that takes them as even."""
    values = np.random.default_rng(0).normal(size=len(truth)) + distance * truth
    return softmax(np.c_[-(values**2), -((values - distance) ** 2)] / 2, axis=1)


def pool_of(share):
    return np.arange(4000) < share * 4000


def shift_of(share, counts, distance=3.0):
    counts, truth = np.array(counts), np.repeat([0, 1], counts)
    pool, held_out = (predictions_for(rows, distance) for rows in (pool_of(share), truth))
    return LabelShift.estimate(counts, pool, is_random_sample(counts, held_out, pool))


@pytest.mark.parametrize(("share", "counts"), [(0.1, [5, 5]), (0.1, [45, 55]), (0.5, [40, 5])])
def test_labels_that_are_no_random_sample_do_not_hide_the_pools_shares(share, counts):
    assert shift_of(share, counts).shares[1] == pytest.approx(share, abs=0.06)


def test_shares_are_less_certain_when_classes_overlap():
    overlapping, apart = (shift_of(0.2, [5, 5], distance).alternatives for distance in (1.0, 4.0))
    assert np.ptp(overlapping, axis=0)[1] > 1.5 * np.ptp(apart, axis=0)[1]


@pytest.mark.parametrize(("counts", "distance"), [([106, 94], 3.0), ([192, 8], 0.7)])
def test_a_random_sample_gives_its_own_shares_however_weak_the_model(counts, distance):
    shift = shift_of(counts[1] / 200, counts, distance)
    np.testing.assert_allclose(shift.shares, np.array(counts) / 200, atol=0.01)


def test_the_prior_ignores_unevenness_that_chance_explains():
    def prior(*counts):
        return LabelShift.estimate(np.array(counts), np.empty((0, len(counts))), True).prior

    np.testing.assert_allclose(prior(11, 9, 10), 1 / 3)
    np.testing.assert_allclose(prior(900, 100), [0.9, 0.1], atol=0.002)


def test_single_labels_hint_at_unseen_classes_only_in_a_random_sample():
    counts, none = np.array([1, 1, 3, 5]), np.empty((0, 4))
    assert LabelShift.estimate(counts, none, is_random=True).unseen == 0.2
    assert LabelShift.estimate(counts, none, is_random=False).unseen == 0
    assert not is_random_sample(np.array([1, 5, 5, 5]), none, none)


@pytest.mark.parametrize(("metric", "flagged"), [(None, 0.04), ("f1", 0.04), ("accuracy", 0)])
def test_a_rare_class_is_given_up_only_for_accuracy(metric, flagged):
    even, shift = predictions_for(pool_of(0.04), 0.7), LabelShift(np.array([0.96, 0.04]))
    weights = decision_weights(Objective(metric, 1), even, shift)
    predicted = (even * shift.prior * weights).argmax(axis=1)
    assert predicted.mean() == pytest.approx(flagged, abs=0.001)
