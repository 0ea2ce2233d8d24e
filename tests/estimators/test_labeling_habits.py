"""Rows as people really label them: the oldest, the handled, near-copies, or one class only."""

import numpy as np
import pandas as pd
import pytest
from samples import TOPICS, blobs, hide, tickets
from sklearn.datasets import load_digits
from sklearn.metrics import f1_score

from fewlabel import FewLabelClassifier, load

ROWS, LABELS = 500, 60
FIRST = np.arange(ROWS) < LABELS
DATES = pd.date_range("2024-01-01", periods=2 * ROWS, freq="17h")


def table(seed=0):
    vectors, truth = blobs(2 * ROWS, spread=7.0, seed=seed)
    frame = pd.DataFrame(vectors, columns=list("abcdef"))
    return frame[:ROWS], truth[:ROWS], frame[ROWS:], truth[ROWS:]


def fitted(rows, truth, labeled=FIRST, **options):
    return FewLabelClassifier(**options).fit(rows, np.where(labeled, truth, -1))


def notes(model):
    return " ".join(model.report_["input"]["notes"] + model.report_["notes"])


@pytest.fixture(scope="module")
def plain():
    rows, truth, new, _ = table()
    return fitted(rows, truth).predict(new)


@pytest.mark.parametrize("labeled", [FIRST, np.arange(ROWS) % 8 == 0])
def test_time_moving_on_makes_no_row_novel(labeled):
    rows, truth, new, new_truth = table()
    model = fitted(rows.assign(opened=DATES[:ROWS]), truth, labeled)
    later = new.assign(opened=DATES[ROWS:] + pd.Timedelta(days=2000))
    assert np.mean(model.novelty(later) > 1) < 0.05
    assert model.score(later, new_truth) > fitted(rows, truth, labeled).score(new, new_truth) - 0.03
    assert ("Ignored the trend" in notes(model)) == (labeled is FIRST)


def test_a_weekday_that_decides_the_class_is_used_though_the_labels_are_old():
    rows, _, new, _ = table()
    weekend = np.asarray(DATES.day_of_week >= 5).astype(int)
    model = fitted(rows.assign(opened=DATES[:ROWS]), weekend[:ROWS])
    assert model.score(new.assign(opened=DATES[ROWS:]), weekend[ROWS:]) > 0.95


TRACES = {
    "status": lambda truth: np.where(FIRST, np.array(["sales", "legal", "tech"])[truth], "open"),
    "hours": lambda truth: np.where(FIRST, 10.0 * truth + np.arange(ROWS) % 3, 0),
    "partly handled": lambda truth: np.where(np.arange(ROWS) < 3 * LABELS, 1.0 + truth, 0),
    "timestamp": lambda truth: 1.7e9 + 3600.5 * np.arange(ROWS),
    "week": lambda truth: [f"week {row // 20}" for row in range(ROWS)],
}


@pytest.mark.parametrize("trace", TRACES)
def test_a_trace_of_the_labeling_is_named_and_changes_nothing(trace, plain):
    rows, truth, new, _ = table()
    model = fitted(rows.assign(extra=TRACES[trace](truth)), truth)
    assert "Ignored 'extra'" in notes(model)
    np.testing.assert_array_equal(model.predict(new), plain)


def test_a_trace_in_an_array_is_ignored_too(tmp_path):
    rows, truth, new, _ = table()
    fitted(np.c_[rows, TRACES["hours"](truth)], truth).save(tmp_path / "model")
    predicted = load(tmp_path / "model").predict(np.c_[new, np.full(ROWS, 20)])
    np.testing.assert_array_equal(predicted, fitted(rows.to_numpy(), truth).predict(new.to_numpy()))


@pytest.mark.parametrize("labels", ["oldest", "quota", "extremes"])
def test_a_column_that_predicts_the_class_in_all_rows_is_used(labels):
    rng = np.random.default_rng(0)
    truth = np.maximum(rng.integers(-20, 4, ROWS), 0)  # nearly all of one class
    rows = pd.DataFrame({"noise": rng.random(ROWS), "sign": truth})
    labeled = FIRST | (hide(truth, 1) >= 0) if labels == "oldest" else hide(truth, 5) >= 0
    if labels == "extremes":
        rows["sign"] = np.sort(rng.normal(size=ROWS))
        truth, labeled = (rows["sign"] > 0).astype(int), abs(np.arange(ROWS) - 249.5) > 235
    model = fitted(rows, truth, labeled)
    assert "Ignored" not in notes(model)
    assert np.mean(model.transduction_ == truth) > 0.85


def test_near_copies_count_once(plain):
    rows, truth, new, _ = table()
    noise = np.random.default_rng(0).normal(0, 0.05, (3 * LABELS, 6))
    copies = pd.concat([rows[:LABELS]] * 3) + noise
    labels = np.r_[np.where(FIRST, truth, -1), np.tile(truth[:LABELS], 3)]
    model = FewLabelClassifier().fit(pd.concat([rows, copies]), labels)
    assert model.report_["verdict"]["checked"] == LABELS
    np.testing.assert_array_equal(model.predict(new), plain)


def test_a_mark_in_the_handled_texts_is_left_out():
    frame, _ = tickets()
    marked = frame["text"] + np.where(frame["label"].notna(), " [case 17 closed]", "")
    clean, model = (
        FewLabelClassifier(encoder="tfidf").fit(list(texts), frame["label"])
        for texts in (frame["text"], marked)
    )
    assert "closed]" in notes(model)
    texts = list(TOPICS.values())
    np.testing.assert_allclose(model.predict_proba(texts), clean.predict_proba(texts))


@pytest.mark.parametrize("seed", range(3))
def test_labels_from_one_end_of_a_sorted_table_do_not_flatter(seed):
    rng = np.random.default_rng(seed)
    size = np.sort(rng.uniform(0, 10, ROWS))
    rows = pd.DataFrame({"x": size + rng.normal(size=ROWS), "y": rng.normal(size=ROWS), "z": size})
    truth = ((rows["y"] > 0) ^ (size > 4)).astype(int)  # The rule turns around further on.
    model = fitted(rows, truth)
    interval = model.report_["accuracy"]["interval"] or [0, 1]
    assert interval[0] <= np.mean((model.transduction_ == truth)[~FIRST]) < 0.7
    assert "unlike any labeled row" in str(model.report_)


def test_digits_by_other_writers_are_not_thrown_away():
    vectors, truth = load_digits(return_X_y=True)
    model = fitted(vectors, truth, np.arange(len(truth)) < 50)
    assert np.mean(model.transduction_[50:] == truth[50:]) > 0.87


def rare(size, seed):
    rng = np.random.default_rng(seed)
    truth = (rng.random(size) < 0.05).astype(int)
    return rng.normal(size=(size, 4)) + 0.8 * truth[:, None], truth


@pytest.mark.parametrize("method", ["auto", "labels-only"])
def test_a_rare_class_is_found_unless_only_accuracy_counts(method):
    (vectors, truth), (new, new_truth) = rare(1500, 0), rare(3000, 1)
    default, accurate = (
        fitted(vectors, truth, np.arange(1500) < 300, method=method, metric=metric)
        for metric in (None, "accuracy")
    )
    assert default.report_["classes"][1]["share"] == pytest.approx(0.05, abs=0.02)
    assert f1_score(new_truth, default.predict(new)) > 0.25
    assert accurate.predict(new).sum() < 0.7 * default.predict(new).sum()
    np.testing.assert_array_equal(accurate.predict(new), accurate.predict_proba(new).argmax(axis=1))


def test_labels_of_the_positive_class_alone_train():
    rng = np.random.default_rng(0)
    truth = rng.random(1200) < 0.2
    vectors = rng.normal(size=(1200, 5)) + 2 * truth[:, None]
    labels = np.where(truth & (np.cumsum(truth) <= 30), "fraud", None)
    model = FewLabelClassifier(positive="fraud").fit(vectors, labels)
    assert list(model.classes_) == ["fraud", "other"]
    assert f1_score(truth, model.predict(vectors) == "fraud") > 0.85
    assert model.report_["accuracy"]["estimate"] is None


def test_rows_far_from_the_fit_are_novel_and_unsure():
    vectors, truth = blobs(ROWS)
    model = fitted(vectors, truth)
    far = vectors[:50] + 4 * np.random.default_rng(0).normal(size=(50, 6))
    assert np.mean(model.novelty(far) > 1) > 0.9
    assert np.median(model.predict_proba(far).max(axis=1)) < 0.55
    assert np.median(model.predict_proba(vectors).max(axis=1)) > 0.95


@pytest.mark.parametrize("width", [1, 2])
def test_rows_that_are_close_by_chance_are_no_copies(width):
    vectors = np.random.default_rng(0).normal(size=(ROWS, width))
    model = fitted(vectors, (vectors[:, 0] > 0).astype(int), np.arange(ROWS) < 100, method="linear")
    assert model.report_["verdict"]["checked"] >= 95


def test_f1_is_about_the_class_that_is_rare_in_the_pool_though_it_was_hunted():
    vectors, truth = rare(1000, 0)
    labeled = np.where(truth == 1, np.cumsum(truth) <= 30, np.cumsum(1 - truth) <= 20)
    model = fitted(vectors + 2 * truth[:, None], truth, labeled, metric="f1")
    assert model.report_["positive"] == "1"
