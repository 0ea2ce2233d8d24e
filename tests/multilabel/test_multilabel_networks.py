"""Trained methods with several labels a row."""

import numpy as np
import pandas as pd
import pytest
from samples import quadrants, tagged_tickets

import fewlabel
from fewlabel import FewLabelError, FewLabelMultiLabelClassifier
from fewlabel.methods import FixMatch, MeanTeacher, Supervised, Transfer


@pytest.mark.parametrize("method", [Supervised, MeanTeacher, FixMatch])
def test_a_network_learns_each_label_and_ignores_unknown_ones(method):
    X, y, truth = quadrants(400, 150)
    y[:150:2, 0] = np.where(truth[:150:2, 0], np.nan, 0)  # As zeros, these would hide the label.
    model = FewLabelMultiLabelClassifier(method(steps=150, holdout=True), network="mlp-1-32")
    assert (model.fit(X, y).predict(X) == truth).mean(axis=0).min() > 0.82
    assert model.report_["macro_f1"]["estimate"] > 0.75
    assert (model.report_["verdict"]["gain"] is not None) == method.uses_pool


def test_a_network_is_saved(tmp_path):
    X, y, _ = quadrants(60, 30)
    model = FewLabelMultiLabelClassifier(Supervised(steps=20), network="mlp-1-8").fit(X, y)
    model.save(tmp_path / "model")
    np.testing.assert_array_equal(fewlabel.load(tmp_path / "model").predict(X), model.predict(X))


def test_a_pretrained_network_is_fine_tuned(tiny_text):
    frame = pd.DataFrame({"text": ["a a", "b b", "a b", "c c"] * 4})
    frame["label"] = [["A"], ["B"], ["A", "B"], []] * 4
    method = Transfer(steps=80, learning_rate=0.01)
    run = fewlabel.fit(frame, method=method, network=tiny_text())
    assert run.predict(frame[:4])["prediction"].tolist() == frame["label"][:4].tolist()


@pytest.mark.parametrize("method", ["mixmatch", FixMatch(align=True)])
def test_other_methods_are_refused_with_the_reason(method):
    frame, _ = tagged_tickets(20, 10)
    with pytest.raises(FewLabelError, match="one class"):
        FewLabelMultiLabelClassifier(method).fit(frame["text"], frame["label"])
