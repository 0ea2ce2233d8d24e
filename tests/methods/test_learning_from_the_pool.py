"""Each semi-supervised method, on a small problem where the same method fails without the pool."""

import numpy as np
import pytest
from samples import hide

from fewlabel import FewLabelClassifier
from fewlabel.methods import ICT, S4L, TrainedMethod
from fewlabel.methods.catalog import all_methods
from fewlabel.methods.text.base import TextMethod

ON_VECTORS = {
    name: method
    for name, method in all_methods().items()
    if issubclass(method, TrainedMethod)
    and method.uses_pool
    and method not in (ICT, S4L)
    and not issubclass(method, TextMethod)
}


def gain(method, rows, truth, labels, network=None):
    given = labels >= 0
    with_pool, alone = (
        FewLabelClassifier(method, network=network).fit(rows[some], labels[some]).score(rows, truth)
        for some in (slice(None), given)
    )
    return with_pool - alone


@pytest.mark.parametrize("name", ON_VECTORS)
def test_two_clusters_are_found_where_a_few_labels_drown_in_noise(name):
    rng, truth = np.random.default_rng(0), np.arange(400) % 2
    vectors = rng.normal(size=(400, 60)) + 0.7 * truth[:, None]
    method = ON_VECTORS[name](steps=200, batch_size=8, unlabeled_batch_size=64, noise=0.7)
    assert gain(method, vectors, truth, hide(truth, 2), "mlp-1-32") > 0.05


def test_ict_finds_the_gap_between_two_slanted_bars():
    rng, truth = np.random.default_rng(0), np.arange(400) % 2
    bars = (rng.normal(size=(400, 2)) * [0.15, 1] + np.c_[truth, 0 * truth]) @ [[1, 1], [-1, 1]]
    method = ICT(steps=300, batch_size=8, noise=0.1, learning_rate=0.01)
    gains = [gain(method, bars, truth, hide(truth, 1, seed), "mlp-2-32") for seed in range(3)]
    assert np.mean(gains) > 0.05


def test_s4l_learns_a_faint_pattern_from_its_turns():
    rng, truth = np.random.default_rng(0), np.arange(400) % 2
    pattern = rng.choice([-10, 10], (4, 4)).repeat(4, 0).repeat(4, 1)
    images = 128 + pattern * (2 * truth - 1)[:, None, None] + 40 * rng.normal(size=(400, 16, 16))
    method = S4L(steps=120, batch_size=4, unlabeled_batch_size=32, shift=0.0)
    assert gain(method, images.clip(0, 255).astype(np.uint8), truth, hide(truth, 1)) > 0.1
