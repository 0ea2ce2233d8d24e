import itertools
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import blobs, hide, orders, stripes, tickets
from scipy import sparse
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from fewlabel import FewLabelClassifier, FewLabelError
from fewlabel.fitting import time_budget as clock
from fewlabel.fitting import training_rows
from fewlabel.methods import Auto, LabelSpreading


@pytest.fixture(scope="module")
def data():
    vectors, truth = blobs(spread=5.0)
    return vectors, hide(truth, 5)


@pytest.fixture(scope="module")
def fitted(data):
    return FewLabelClassifier().fit(*data)


@parametrize_with_checks([FewLabelClassifier()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_pipeline_clone_and_nested_settings():
    pipeline = make_pipeline(StandardScaler(), FewLabelClassifier(LabelSpreading(alpha=0.5)))
    grid = {"fewlabelclassifier__method__neighbors": [4, 8]}
    search = GridSearchCV(clone(pipeline), grid, cv=2).fit(*blobs(60))
    assert search.best_score_ > 0.9
    assert search.best_estimator_[-1].method == LabelSpreading(neighbors=4, alpha=0.5)
    assert pipeline[-1].method == LabelSpreading(alpha=0.5)


def test_score_skips_rows_without_a_label(data, fitted):
    vectors, labels = data
    right = (fitted.predict(vectors) == labels)[labels >= 0]
    assert fitted.score(vectors, labels) == right.mean() > 0.8


def test_slow_encoding_is_announced_against_the_time_limit(monkeypatch, capsys):
    ticks = itertools.count()
    monkeypatch.setattr(clock, "time", SimpleNamespace(monotonic=lambda: next(ticks)))
    vectors, truth = blobs(1000)
    FewLabelClassifier("linear", time_limit=5, verbose=True).fit(vectors, hide(truth, 2))
    assert "time limit cannot be kept: reading, encoding and labeling" in capsys.readouterr().err


def test_the_same_seed_gives_the_same_result(data, fitted):
    again, other = (FewLabelClassifier(random_state=seed).fit(*data) for seed in (0, 1))
    np.testing.assert_array_equal(again.predict_proba(data[0]), fitted.predict_proba(data[0]))
    assert again.report_.facts == fitted.report_.facts
    assert not np.array_equal(other.predict_proba(data[0]), fitted.predict_proba(data[0]))


def test_strings_equal_integers(data, fitted):
    vectors, labels = data
    named = FewLabelClassifier().fit(vectors, [None if n < 0 else "abc"[n] for n in labels])
    np.testing.assert_array_equal(named.predict_proba(vectors), fitted.predict_proba(vectors))
    assert list(named.transduction_) == ["abc"[n] for n in fitted.transduction_]


def test_without_unlabeled_rows_auto_is_a_student_of_labels_only():
    vectors, truth = blobs(40, spread=5.0)
    auto, alone = (FewLabelClassifier(m).fit(vectors, truth) for m in ("auto", "labels-only"))
    new = blobs(2000, spread=5.0)[0]
    assert np.mean(auto.predict(new) == alone.predict(new)) > 0.93
    assert auto.report_["accuracy"] == alone.report_["accuracy"]
    assert auto.report_["verdict"]["gain"] is None


def test_transduction_keeps_given_labels_and_agrees_with_predict():
    vectors, truth = blobs()
    labels = hide(truth, 10)
    wrong = np.flatnonzero(labels == 0)[0]
    labels[wrong] = 1
    model = FewLabelClassifier().fit(vectors, labels)
    given = labels >= 0
    np.testing.assert_array_equal(model.transduction_[given], labels[given])
    expected = model.predict_proba(vectors[~given])
    np.testing.assert_allclose(model.label_distributions_[~given], expected, atol=1e-3)


def test_rows_beyond_the_pool_limit_are_labeled_too(monkeypatch):
    monkeypatch.setattr(training_rows, "MOST_POOL_ROWS", 50)
    vectors, truth = blobs()
    np.testing.assert_array_equal(
        FewLabelClassifier().fit(vectors, hide(truth, 3)).transduction_, truth
    )


def test_no_result_depends_on_a_columns_units(data, fitted):
    vectors, labels = data
    converted = vectors * [1e-9, 1, 1e3, 1e200, 2.54, 1] + [0, 273.15, 0, 0, 0, 1e6]
    found = FewLabelClassifier().fit(converted, labels).predict_proba(converted)
    # The student's training magnifies differences in the last digits.
    np.testing.assert_allclose(found, fitted.predict_proba(vectors), atol=0.03)


def test_sparse_equals_dense(data, fitted):
    model = FewLabelClassifier().fit(sparse.csr_matrix(data[0]), data[1])
    np.testing.assert_array_equal(model.predict_proba(data[0]), fitted.predict_proba(data[0]))


def test_wide_sparse_input_with_an_empty_row():
    from sklearn.feature_extraction.text import HashingVectorizer

    frame, truth = tickets()
    counts = HashingVectorizer().transform([*frame["text"], ""])
    model = FewLabelClassifier().fit(counts, [*frame["label"], None])
    assert (model.transduction_[:-1] == truth).mean() > 0.95
    np.testing.assert_allclose(model.label_distributions_.sum(axis=1), 1)


def test_text_pairs_are_told_apart_by_how_they_relate():
    first, topics = tickets(300)
    second, others = (
        part[np.random.default_rng(0).permutation(300)]
        for part in (first["text"].to_numpy(), topics)
    )
    truth = (topics == others).astype(int)
    model = FewLabelClassifier(encoder="tfidf").fit(
        list(zip(first["text"], second, strict=True)), hide(truth, 20)
    )
    assert (model.transduction_ == truth).mean() > 0.85


def test_a_table_with_categories_dates_and_gaps():
    frame, truth = orders()
    model = FewLabelClassifier().fit(frame, hide(truth, 5))
    new, new_truth = orders(seed=1)
    new.loc[0, "channel"] = "phone"
    assert model.score(new[new.columns[::-1]], new_truth) > 0.9
    np.testing.assert_allclose(model.predict_proba(new[:1]), model.predict_proba(new)[:1])


def test_columns_that_say_nothing_do_not_drown_the_text():
    frame, truth = tickets()
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(len(frame), 3)), columns=list("abc"))
    model = FewLabelClassifier(encoder="tfidf").fit(
        noise.assign(text=frame["text"]), frame["label"]
    )
    assert (model.transduction_ == truth).mean() > 0.97


def test_an_unreadable_picture_gets_no_prediction_and_the_rest_go_on():
    images, truth = stripes()
    rows, labels = [*images, b"not a picture"], [*hide(truth, 2), -1]
    with pytest.warns(UserWarning, match="could not be read: 'image 60'"):
        model = FewLabelClassifier(encoder="pixels").fit(rows, labels)
    assert list(model.transduction_) == [*truth, None]


def test_rows_unlike_any_in_the_fit_are_novel(data, fitted):
    assert (fitted.novelty(data[0]) > 1).mean() < 0.03
    assert (fitted.novelty(data[0][:20] + 100) > 1).all()


def test_a_time_limit_drops_candidates_and_says_how_to_repeat_the_fit(data):
    hurried = FewLabelClassifier(time_limit=1e-9).fit(*data)
    assert [c["name"] for c in hurried.report_["comparison"]["candidates"]] == ["linear"]
    assert "--set candidates=linear." in hurried.report_["notes"][-1]
    repeated = FewLabelClassifier(Auto(candidates="linear")).fit(*data)
    np.testing.assert_array_equal(repeated.predict_proba(data[0]), hurried.predict_proba(data[0]))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"effort": "max"}, "fast or full"),
        ({"time_limit": -1}, "time limit"),
        ({"random_state": -1}, "seed"),
        ({"encoder": "tfidf"}, "is for texts"),
        ({"encoder": 3}, "name or a folder"),
    ],
)
def test_bad_arguments_are_named(data, changes, message):
    with pytest.raises(FewLabelError, match=message):
        FewLabelClassifier(**changes).fit(*data)


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(
    labels=st.lists(st.sampled_from([None, None, "a", "b", "c"]), max_size=25),
    width=st.integers(1, 4),
    values=st.sampled_from([[0.0], [0.0, 1.0], [np.nan, 1.0, 2.0], list(range(100))]),
)
def test_any_tiny_input_gives_valid_probabilities(labels, width, values):
    labels = ["a", "b", *labels]
    vectors = np.random.default_rng(0).choice(values, (len(labels), width))
    model = FewLabelClassifier().fit(vectors, labels)
    for probabilities in (model.predict_proba(vectors), model.label_distributions_):
        assert (probabilities >= 0).all()
        np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    assert "verdict" in model.report_.html().lower()


@pytest.mark.hub
def test_texts_with_the_default_encoder():
    frame, _ = tickets(60)
    model = FewLabelClassifier().fit(frame["text"].tolist(), frame["label"].tolist())
    new = ["I was billed twice this month", "My order has not come in the mail yet"]
    assert list(model.predict(new)) == ["billing", "shipping"]


@pytest.mark.hub
def test_images_with_the_default_encoder():
    images, truth = stripes(30)
    fitted = FewLabelClassifier(effort="fast").fit(images[:20], hide(truth[:20], 2))
    assert fitted.score(images[20:], truth[20:]) == 1
