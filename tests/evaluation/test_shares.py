import numpy as np
import pytest
from scipy.special import softmax

from fewlabel.evaluation.shares import Shares, label_prior, unseen_share


def predictions_for(share, distance=3.0, rows=4000):
    """The exact posterior for two normal classes, from a model that takes them as even."""
    rng = np.random.default_rng(0)
    values = rng.normal(size=rows) + distance * (rng.random(rows) < share)
    return softmax(np.c_[-(values**2), -((values - distance) ** 2)] / 2, axis=1)


def test_a_quota_of_labels_does_not_hide_a_skewed_pool():
    shares = Shares.of_pool(predictions_for(0.1), np.array([5, 5]))
    assert shares.estimate[1] == pytest.approx(0.1, abs=0.02)


def test_shares_are_less_certain_when_classes_overlap():
    def doubt(distance):
        return np.ptp(
            [
                v[1]
                for v in Shares.of_pool(predictions_for(0.1, distance), np.array([5, 5])).variants
            ]
        )

    assert doubt(1.0) > 3 * doubt(4.0)


def test_labels_that_fit_the_pool_count_as_a_random_sample():
    shares = Shares.of_pool(predictions_for(0.5), np.array([53, 47]))
    np.testing.assert_allclose(shares.estimate, [0.53, 0.47])


def test_labels_that_contradict_the_pool_do_not():
    assert Shares.of_pool(predictions_for(0.1), np.array([45, 55])).estimate[1] < 0.15


def test_the_prior_ignores_unevenness_that_chance_explains():
    np.testing.assert_allclose(label_prior(np.array([11, 9, 10])), 1 / 3)
    np.testing.assert_allclose(label_prior(np.array([900, 100])), [0.9, 0.1], atol=0.001)


def test_single_labels_hint_at_unseen_classes_unless_there_was_a_quota():
    assert unseen_share(np.array([1, 1, 3, 5])) == 0.2
    assert unseen_share(np.array([1, 5, 5, 5])) == 0
