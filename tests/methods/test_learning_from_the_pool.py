"""Each semi-supervised method, on a small problem where the same method fails without the pool."""

import numpy as np
import pytest
from samples import hide

from fewlabel import FewLabelClassifier
from fewlabel.methods import S4L, TrainedMethod
from fewlabel.methods.catalog import all_methods

ON_VECTORS = {
    name: method
    for name, method in all_methods().items()
    if issubclass(method, TrainedMethod) and method.uses_pool and method is not S4L
}


def gain(method, rows, truth, labels, network=None):
    given = labels >= 0
    with_pool, alone = (
        FewLabelClassifier(method, network=network).fit(rows[some], labels[some]).score(rows, truth)
        for some in (slice(None), given)
    )
    print(method.name, with_pool, alone)
    assert alone < 0.9
    return with_pool - alone


@pytest.mark.parametrize("name", ON_VECTORS)
def test_two_clusters_are_found_where_a_few_labels_drown_in_noise(name):
    rng, truth = np.random.default_rng(0), np.arange(400) % 2
    vectors = rng.normal(size=(400, 80)) + 0.55 * truth[:, None]
    method = ON_VECTORS[name](steps=200, batch_size=8, unlabeled_batch_size=64, noise=0.7)
    if name == "ict":  # Mixing alone is a weak signal here.
        method.set_params(weight=60.0, alpha=0.2)
    assert gain(method, vectors, truth, hide(truth, 2), "mlp-1-32") > 0.05


def test_s4l_learns_to_see_faint_stripes_from_their_turns():
    rng, truth = np.random.default_rng(0), np.arange(400) % 2
    down, across = np.mgrid[:12, :12]
    waves = np.sin(1.5 * (down + truth[:, None, None] * across) + rng.uniform(0, 7, (400, 1, 1)))
    images = (128 + 28 * waves + 30 * rng.normal(size=waves.shape)).clip(0, 255).astype(np.uint8)
    method = S4L(steps=120, batch_size=4, unlabeled_batch_size=32, precision="float32")
    assert gain(method, images, truth, hide(truth, 2)) > 0.1
