"""`FewLabelMultiLabelClassifier`."""

import numpy as np
import pandas as pd
import pytest
from samples import TOPICS, quadrants, stripes, tagged_tickets
from scipy import sparse
from sklearn.base import clone
from sklearn.metrics import f1_score
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MultiLabelBinarizer, StandardScaler
from sklearn.utils import estimator_checks

import fewlabel
from fewlabel import FewLabelError, FewLabelMultiLabelClassifier
from fewlabel.fitting.multilabel.ridge import ridge


def test_an_indicator_matrix_gives_one_back_and_the_same_scores_as_lists():
    X, y, truth = quadrants()
    model = FewLabelMultiLabelClassifier().fit(X, y)
    predicted = model.predict(X)
    assert model.score(X, truth) == pytest.approx(f1_score(truth, predicted, average="micro"))
    assert model.score(X, truth) > 0.9
    assert (predicted == (model.predict_proba(X) > model.thresholds_)).all()
    assert (model.transduction_[:60] == truth[:60]).all()

    lists = [set(np.flatnonzero(row)) for row in truth[:60]] + [None] * 240
    for same in (lists, np.nan_to_num(y, nan=-1).astype(int), y.tolist()):
        other = clone(model).fit(X, same)
        np.testing.assert_array_equal(other.predict_proba(X), model.predict_proba(X))
        assert other.score(X, lists) == model.score(X, y)


def test_a_frame_names_the_labels_in_its_order(tmp_path):
    X, y, truth = quadrants()
    FewLabelMultiLabelClassifier().fit(X, pd.DataFrame(y, columns=[*"zyx"])).save(tmp_path / "m")
    model = fewlabel.load(tmp_path / "m")
    assert model.classes_.tolist() == [*"zyx"]
    assert (model.predict(X) == truth).mean() > 0.9


def test_it_works_in_pipelines_and_cross_validation():
    X, _, truth = quadrants(90)
    pipeline = make_pipeline(StandardScaler(), FewLabelMultiLabelClassifier())
    assert cross_val_score(pipeline, X, truth, cv=2, scoring="f1_macro").min() > 0.8
    assert pipeline.fit(X, sparse.csr_array(truth)).score(X, truth) > 0.9


@pytest.mark.parametrize(
    "check",
    [
        "check_no_attributes_set_in_init",
        "check_parameters_default_constructible",
        "check_estimators_unfitted",
        "check_classifiers_multilabel_representation_invariance",
        "check_classifiers_multilabel_output_format_predict",
        "check_classifiers_multilabel_output_format_predict_proba",
    ],
)
def test_scikit_learns_checks(check):
    getattr(estimator_checks, check)("FewLabelMultiLabelClassifier", FewLabelMultiLabelClassifier())


@pytest.mark.parametrize("examples", [0, 1])
def test_a_label_with_one_example_or_only_a_description_is_found(examples):
    frame, truth = tagged_tickets(300, 0)
    having = [row for row, names in enumerate(truth) if "login" in names][:examples]
    given = [row for row, names in enumerate(truth) if "login" not in names][:20] + having
    y = [names if row in given else None for row, names in enumerate(truth)]
    model = FewLabelMultiLabelClassifier(encoder="tfidf", classes=TOPICS).fit(frame["text"], y)
    binarizer = MultiLabelBinarizer(classes=list(TOPICS))
    found = binarizer.fit_transform(model.predict(frame["text"]))
    assert f1_score(binarizer.transform(truth), found, average=None)[1] > 0.8


def test_names_alone_are_enough():
    frame, truth = tagged_tickets(200, 0)
    model = FewLabelMultiLabelClassifier(encoder="tfidf", classes=TOPICS).fit(frame["text"])
    assert model.score(frame["text"], truth) > 0.8
    assert model.report_["verdict"]["basis"] == "none"


def test_pictures():
    pictures, kinds = stripes(60)
    dark = np.arange(60) % 3 == 0
    pictures[dark, :8] = 0
    truth = np.c_[kinds, dark]
    y = np.where(np.arange(60)[:, None] < 18, truth, -1)
    assert (
        FewLabelMultiLabelClassifier(encoder="pixels").fit(pictures, y).score(pictures, truth) > 0.9
    )


def test_the_baseline_is_what_labels_only_fits():
    frame, _ = tagged_tickets()
    auto, alone = (
        FewLabelMultiLabelClassifier(method, encoder="tfidf").fit(frame["text"], frame["label"])
        for method in ("auto", "labels-only")
    )
    assert auto.report_["baseline_f1"]["estimate"] == alone.report_["f1"]["estimate"]
    assert alone.report_["baseline"] is None


def test_held_out_scores_give_no_label_away_where_columns_outnumber_rows():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(30, 100)) / 10, (rng.random((30, 20)) < 0.4).astype(float)
    scores = ridge(X - X.mean(axis=0), y).oof_scores
    assert abs(np.corrcoef(scores.ravel(), (y - y.mean(axis=0)).ravel())[0, 1]) < 0.15


def test_random_labels_get_no_good_estimate():
    X, _, _ = quadrants(200)
    y = np.where(np.arange(200)[:, None] < 80, np.random.default_rng(1).random((200, 6)) < 0.2, -1)
    assert FewLabelMultiLabelClassifier().fit(X, y).report_["f1"]["estimate"] < 0.4


@pytest.mark.parametrize(
    ("y", "message"),
    [
        ([["a"], ["b"]], "inconsistent numbers"),
        ([["a", 1]] * 4, "mix texts and numbers"),
        (np.full((4, 2), 3), "indicator matrix holds 1, 0"),
        ([[["a"]]] * 4, "no list of labels"),
        ([None] * 4, "has no labels"),
    ],
)
def test_bad_targets_are_refused(y, message):
    with pytest.raises(FewLabelError, match=message):
        FewLabelMultiLabelClassifier().fit(np.eye(4), y)


@pytest.mark.parametrize("form", [";".join, str])
def test_labels_that_are_still_one_text_are_refused(form):
    y = [form(labels) for labels in (["a"], ["b"], ["a", "b"])] * 4
    with pytest.raises(FewLabelError, match="looks like several labels"):
        FewLabelMultiLabelClassifier().fit(quadrants(12, 12)[0], y)
