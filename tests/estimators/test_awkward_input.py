from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from hypothesis import event, given, settings
from hypothesis import strategies as st
from samples import blobs, hide, tickets
from scipy import sparse

from fewlabel import FewLabelClassifier, FewLabelError
from fewlabel.data import inputs_from_python
from fewlabel.methods import FixMatch, MixMatch

pytestmark = pytest.mark.filterwarnings("ignore:No prediction")

BRIEF = {"steps": 3, "batch_size": 4, "unlabeled_batch_size": 4}


def assert_valid(model, rows):
    empty = inputs_from_python(rows, model.model_.schema).empty
    for probabilities in (model.predict_proba(rows), model.label_distributions_):
        assert (probabilities[~empty] >= 0).all()
        np.testing.assert_allclose(probabilities.sum(axis=1), np.where(empty, np.nan, 1))
    assert set(model.transduction_[~empty]) <= set(model.classes_)
    assert "</html>" in model.report_.html()


@pytest.mark.parametrize(
    "method", ["auto", FixMatch(steps=400, batch_size=16)], ids=lambda m: getattr(m, "name", m)
)
def test_fifty_classes_of_signals_which_no_batch_holds(method):
    random, truth = np.random.default_rng(0), np.arange(600) % 50
    signals = np.sin(np.outer(1 + truth, np.linspace(0, 6, 128))) + random.normal(
        0, 0.3, (600, 128)
    )
    labels = hide(truth, 2)
    labels[np.flatnonzero(labels == 7)[0]] = -1
    model = FewLabelClassifier(method).fit(signals, labels)
    assert_valid(model, signals)
    assert model.score(signals, truth) > 0.9
    assert (model.transduction_[truth == 7] == 7).mean() > 0.5


@pytest.mark.parametrize(
    "method", ["auto", "poisson", MixMatch(steps=60)], ids=lambda m: getattr(m, "name", m)
)
def test_every_row_labeled(method):
    vectors, truth = blobs(60)
    model = FewLabelClassifier(method).fit(vectors, truth)
    assert model.score(vectors, truth) == 1
    assert "Every row has a label" in model.report_.html()


@pytest.mark.parametrize("kind", ["tfidf", "bert", "lstm"])
def test_empty_duplicate_and_very_long_texts(kind, tiny_text):
    frame, _ = tickets(30)
    texts = [*frame["text"], "", "", None, " ", *["refund"] * 20, "parcel " * 200_000, "x" * 10**6]
    labels = [*frame["label"], "login", *[None] * 25]
    options = {"encoder": "tfidf" if kind == "tfidf" else tiny_text(), "effort": "fast"}
    if kind == "lstm":
        options = {"method": FixMatch(**BRIEF), "network": "lstm-4-4"}
    assert_valid(FewLabelClassifier(**options).fit(texts, labels), texts)


CELLS = [
    [0.0],
    [np.nan],
    [0, 1],
    [True, False, None],
    [-1e300, 1e-300, 3.0, np.nan],
    ["a", "b", "", None],
    ["1,5", "2,25", "n/a"],
    ["the cat sat on the mat today", "", "ein ganz anderer Satz steht hier auch", "\ud83d"],
    list(pd.date_range("1900-01-01", periods=9, freq="9000D")),
    [1, "a", 2.5, None, [1, 2]],
]
LABELS = [["a", "b", "c"], [0, 1], [True, False], [-1, 1], [1.0, 2.0, 7.0], ["a", 1]]
METHODS = [
    "auto",
    "labels-only",
    "label-propagation",
    "cluster",
    "self-training",
    FixMatch(**BRIEF),
]


@st.composite
def problems(draw):
    size, random = (
        draw(st.sampled_from([30, 12, 7, 40, 3, 2, 1, 0])),
        np.random.default_rng(draw(st.integers(0, 99))),
    )

    def cells(values):
        return [values[at] for at in random.integers(len(values), size=size)]

    shape = (size, *draw(st.sampled_from([(1,), (3,), (50,), (0,), (1, 1), (5, 9), (4, 4, 3)])))
    dtype = draw(st.sampled_from([bool, np.int8, np.uint8, np.float16, np.float64]))
    array = (random.integers(3, size=shape) * random.random(shape) * 100).astype(dtype)
    columns = [
        cells(each) for each in draw(st.lists(st.sampled_from(CELLS), min_size=1, max_size=4))
    ]
    rows, encoder = draw(
        st.sampled_from(
            [
                (array, "pixels" if len(shape) > 2 else None),
                (sparse.random(size, 2000, 0.001, rng=random), None),
                (pd.DataFrame(dict(zip("wxyz", columns, strict=False)), dtype=object), None),
                (cells(CELLS[7]), "tfidf"),
            ]
        )
    )
    return (
        rows,
        cells(draw(st.sampled_from(LABELS)) + [None] * draw(st.sampled_from([2, 0, 6]))),
        encoder,
    )


@settings(max_examples=120, deadline=None, derandomize=True, database=None)
@given(problem=problems(), method=st.sampled_from(METHODS))
def test_any_input_ends_in_a_valid_result_or_our_own_error(problem, method, tiny_text):
    rows, labels, encoder = problem
    with suppress(FewLabelError), pytest.MonkeyPatch.context() as patch:
        patch.setattr("fewlabel.encoders.pretrained.default_text_model", lambda _: str(tiny_text()))
        model = FewLabelClassifier(method, encoder=encoder, effort="fast").fit(rows, labels)
        event("fitted")
        assert_valid(model, rows)
