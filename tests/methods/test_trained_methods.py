"""Trained methods from end to end."""

import dataclasses

import numpy as np
import pytest
from learners import learner
from samples import blobs, hide

from fewlabel import FewLabelClassifier, FewLabelError
from fewlabel.methods import Entailment, Student, Supervised, TrainedMethod
from fewlabel.methods.catalog import all_methods
from fewlabel.methods.recipes import RECIPES

TRAINED = {name: m for name, m in all_methods().items() if issubclass(m, TrainedMethod)}
LOSSES = [name for name, method in TRAINED.items() if not issubclass(method, Student | Entailment)]


@pytest.mark.parametrize("kind", ["table", "image", "text", "pretrained"])
@pytest.mark.parametrize("name", [name for name in LOSSES if name not in ("s4l", "transfer")])
def test_every_loss_trains_on_every_kind(name, kind, tiny_text):
    where = ("text", str(tiny_text())) if kind == "pretrained" else (kind,)
    _, found = learner(TRAINED[name](steps=10), *where)
    before = [weight.clone() for weight in found.data.network.head.parameters()]
    for _ in range(2):
        found.advance()
    assert "nan" not in found.recorder.read(2)
    for old, new in zip(before, found.data.network.head.parameters(), strict=True):
        assert new.isfinite().all()
        assert (old != new).any()


@pytest.mark.parametrize("name", ["supervised", "snapshots", "adversarial"])
def test_changing_the_unlabeled_rows_changes_nothing(name):
    vectors, truth = blobs(spread=5.0)
    labels = hide(truth, 4)
    moved = np.where(labels[:, None] < 0, 3 * vectors + 5, vectors)
    first, second = (
        FewLabelClassifier(TRAINED[name](steps=20)).fit(rows, labels).predict_proba(vectors)
        for rows in (vectors, moved)
    )
    np.testing.assert_array_equal(first, second)


@pytest.mark.parametrize(("name", "recipe"), [(n, r) for n in RECIPES for r in RECIPES[n]])
def test_recipes_hold_valid_settings_and_yield_to_given_ones(name, recipe):
    method = TRAINED[name].from_recipe(recipe, steps=3)
    method.check()
    assert method.steps == 3
    assert dataclasses.replace(method, steps=None) != TRAINED[name]()


@pytest.mark.parametrize(
    ("method", "network", "message"),
    [
        ("s4l", None, "turning square pictures"),
        ("transfer", None, "starts from random weights"),
        ("vat", "convnet-small", "takes images and nothing else"),
        ("vat", "lstm", "takes texts and nothing else"),
        ("vat", "wrn-27-2", "depth must be"),
        ("vat", "mlp-big", "no network 'mlp-big'"),
        ("poisson", "mlp", "trains no network"),
        (Supervised(pretrain_steps=5, steps=1), None, "for the network lstm"),
        (Supervised(weak="flip"), None, "takes a function"),
        (Supervised(schedule="fast"), None, "one of cosine"),
        (Supervised(flip=2), None, "true or false"),
    ],
)
def test_what_cannot_work_is_refused_with_the_reason(method, network, message):
    vectors, truth = blobs(30)
    with pytest.raises(FewLabelError, match=message):
        FewLabelClassifier(method, network=network).fit(vectors, hide(truth, 2))
