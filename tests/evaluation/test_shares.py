import numpy as np
import pytest
from scipy.special import softmax

from fewlabel.evaluation.shares import Shares, Skew, label_prior, unseen_share


def predictions_for(truth, distance=3.0):
    """The exact posterior for two normal classes, from a model that takes them as even."""
    values = np.random.default_rng(0).normal(size=len(truth)) + distance * truth
    return softmax(np.c_[-(values**2), -((values - distance) ** 2)] / 2, axis=1)


def pool_of(share):
    return np.arange(4000) < share * 4000


def shares_of(share, counts, distance=3.0):
    truth = np.repeat([0, 1], counts)
    pool, held_out = (predictions_for(rows, distance) for rows in (pool_of(share), truth))
    return Shares.of_pool(pool, held_out, truth, np.array(counts))


@pytest.mark.parametrize(("share", "counts"), [(0.1, [5, 5]), (0.1, [45, 55]), (0.5, [40, 5])])
def test_labels_that_are_no_random_sample_do_not_hide_the_pools_shares(share, counts):
    shares = shares_of(share, counts)
    assert not shares.from_labels
    assert shares.estimate[1] == pytest.approx(share, abs=0.02)


def test_shares_are_less_certain_when_classes_overlap():
    overlapping, apart = (shares_of(0.1, [5, 5], distance).variants for distance in (1.0, 4.0))
    assert np.ptp(overlapping, axis=0)[1] > 3 * np.ptp(apart, axis=0)[1]


@pytest.mark.parametrize(("counts", "distance"), [([53, 47], 3.0), ([90, 10], 0.7)])
def test_labels_that_fit_the_pool_count_as_a_random_sample(counts, distance):
    shares = shares_of(counts[1] / 100, counts, distance)
    assert shares.from_labels
    np.testing.assert_allclose(shares.estimate, np.array(counts) / 100)


def test_the_labels_prior_ignores_unevenness_that_chance_explains():
    np.testing.assert_allclose(label_prior(np.array([11, 9, 10])), 1 / 3)
    np.testing.assert_allclose(label_prior(np.array([900, 100])), [0.9, 0.1], atol=0.001)


def test_a_model_that_splits_a_large_class_is_tilted_back_only_under_a_clear_skew():
    assert Skew.of(predictions_for(pool_of(0.4)), np.ones(2)).evidence == 0
    fair = predictions_for(pool_of(0.03))
    split = fair * [1, 200] / (fair @ [1, 200])[:, None]
    tilted = split * Skew.of(fair, np.ones(2)).tilt(split)
    assert 0.03 < tilted.argmax(1).mean() < fair.argmax(1).mean() < 0.2 < split.argmax(1).mean()


def test_single_labels_hint_at_unseen_classes_unless_there_was_a_quota():
    assert unseen_share(np.array([1, 1, 3, 5])) == 0.2
    assert unseen_share(np.array([1, 5, 5, 5])) == 0
