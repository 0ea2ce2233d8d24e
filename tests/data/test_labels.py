import numpy as np
import pandas as pd
import pytest

from fewlabel.core.errors import FewLabelError
from fewlabel.data import (
    UNKNOWN_CLASS,
    UNLABELED,
    Schema,
    dataset_from_python,
    dataset_from_source,
    labels_from_source,
)


@pytest.fixture
def labeled(source_of):
    def save(labels, name="rows.csv"):
        texts = [f"some text {row}" for row in range(len(labels))]
        return source_of(pd.DataFrame({"text": texts, "label": labels}), name)

    return save


def from_python(y):
    return dataset_from_python([f"some text {row}" for row in range(len(y))], y)


def test_spellings_merge_in_files_only(labeled):
    labels = ["Spam", "spam", "spam ", "a", "A", "1", "1.0", "1.10", "1.1", " "]
    dataset = dataset_from_source(labeled(labels))
    assert dataset.classes.tolist() == ["1", "1.1", "1.10", "A", "a", "spam"]
    assert dataset.labels.tolist() == [5, 5, 5, 4, 3, 0, 0, 2, 1, -1]
    assert "Took the labels 'Spam', 'spam', 'spam ' as one class, 'spam'." in dataset.notes
    assert from_python(["Spam", "spam"]).classes.tolist() == ["Spam", "spam"]


@pytest.mark.parametrize("name", ["rows.parquet", "rows.jsonl", "rows.xlsx"])
def test_typed_columns_keep_their_type(labeled, name):
    numbers = dataset_from_source(labeled([10, 2, np.nan], name)).classes
    np.testing.assert_array_equal(numbers, np.array([2, 10]), strict=True)
    flags = dataset_from_source(labeled([True, False, None], name)).classes
    np.testing.assert_array_equal(flags, np.array([False, True]), strict=True)


@pytest.mark.parametrize("marker", ["-1", "?", "NA"])
def test_a_marker_without_blanks_is_ambiguous(labeled, marker):
    source = labeled(["x", "y", marker])
    with pytest.raises(FewLabelError, match="--unlabeled-value"):
        dataset_from_source(source)
    assert dataset_from_source(source, unlabeled_value=marker).labels.tolist() == [0, 1, -1]
    assert marker in dataset_from_source(source, unlabeled_value="").classes
    assert marker in dataset_from_source(labeled(["x", marker, None])).classes


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ([None, None], "no labels"),
        (["x", "x", None], "only one class"),
        (list(np.arange(30) / 7), "Unknown label type: continuous"),
        (list(range(5001)), "5,001 classes"),
    ],
)
def test_labels_that_cannot_be_learned(labeled, labels, message):
    with pytest.raises(FewLabelError, match=message):
        dataset_from_source(labeled(labels))
    with pytest.raises(FewLabelError, match=message):
        from_python(labels)


def test_missing_label_column(labeled):
    with pytest.raises(FewLabelError, match=r"columns are 'text', 'label'.*--label"):
        dataset_from_source(labeled(["x", "y"]), label="topic")


@pytest.mark.parametrize(
    ("y", "classes", "indices"),
    [
        ([1, None, 2], np.array([1, 2]), [0, -1, 1]),
        (["b", np.nan, "a", "", pd.NA], np.array(["a", "b"]), [1, -1, 0, -1, -1]),
        (np.array([0, -1, 3]), np.array([0, 3]), [0, -1, 1]),
        (np.array([0, -1, 3, np.nan]), np.array([0.0, 3.0]), [0, -1, 1, -1]),
        (np.array([1, -1, 1]), np.array([-1, 1]), [1, 0, 1]),
        (np.array(["a", -1, "b"], dtype=object), np.array(["a", "b"]), [0, -1, 1]),
        (pd.Series([5, None, 4], dtype="Int64"), np.array([4, 5]), [1, -1, 0]),
        (pd.Series(["a", None, "b"], dtype="category"), np.array(["a", "b"]), [0, -1, 1]),
        ([True, None, False], np.array([False, True]), [1, -1, 0]),
    ],
)
def test_python_labels(y, classes, indices):
    dataset = from_python(y)
    np.testing.assert_array_equal(dataset.classes, classes, strict=True)
    assert dataset.labels.tolist() == indices


def test_test_labels_match_by_spelling(labeled):
    schema = Schema("text")
    indices = labels_from_source(labeled(["1.0", "2", None, "7"]), schema, np.array([1, 2]))
    assert indices.tolist() == [0, 1, UNLABELED, UNKNOWN_CLASS]
    source, classes = labeled(["HAM ", "Spam", "spam", "?"]), np.array(["Spam", "ham", "spam"])
    indices = labels_from_source(source, schema, classes, unlabeled_value="?")
    assert indices.tolist() == [1, 0, 2, UNLABELED]


@pytest.mark.parametrize(
    ("labels", "indices"),
    [
        (["Y", "y", "N", "n", "yes", "No"], [1, 1, 0, 0, 1, 0]),
        (["T", "t", "F", "false", "U"], [1, 1, 0, 0, 2]),
        (["a", "A", "b", "B"], [2, 0, 3, 1]),
        (["y", "Y", "n", "N", "c", "C"], [5, 2, 4, 1, 3, 0]),
    ],
)
def test_initials_merge_only_in_two_way_answers(labeled, labels, indices):
    assert dataset_from_source(labeled(labels)).labels.tolist() == indices


def test_test_labels_and_answers_match_two_way_classes(labeled, tmp_path):
    indices = labels_from_source(labeled(["y", "No", "x"]), Schema("text"), np.array(["N", "Y"]))
    assert indices.tolist() == [1, 0, UNKNOWN_CLASS]
    answers = tmp_path / "answers.csv"
    answers.write_text("row,text,label\n0,some text 0,yes\n2,some text 2,n\n")
    dataset = dataset_from_source(labeled(["Y", "N", None]), answers=[answers])
    assert (dataset.classes.tolist(), dataset.labels.tolist()) == (["N", "Y"], [1, 0, 0])


@pytest.mark.parametrize("name", ["rows.jsonl", "rows.parquet", "rows.csv"])
def test_a_list_of_one_is_a_single_label(labeled, name):
    labels = [["b"], ["a"], [], None]
    source = labeled(labels, name)
    for dataset in (
        dataset_from_source(source),
        from_python(labels),
        from_python(pd.Series(labels)),
    ):
        assert (dataset.classes.tolist(), dataset.labels.tolist()) == (["a", "b"], [1, 0, -1, -1])
    assert labels_from_source(source, Schema("text"), dataset.classes).tolist() == [1, 0, -1, -1]
    with pytest.raises(FewLabelError, match="--task multilabel"):
        dataset_from_source(labeled([["a"], ["a", "b"]], name))


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        *((["a", "b", f"a{mark}b"], "several classes joined") for mark in ("#", ";", ", ", "|")),
        (["a;b", "b;a", "c"], "several classes joined"),
        (np.random.default_rng(0).normal(55, 15, 80).astype(int).tolist(), "measurements"),
        (np.random.default_rng(0).normal(55, 9, 900).astype(int).tolist(), "measurements"),
        ([f"${price}.50" for price in range(15)], "measurements"),
    ],
)
def test_labels_that_look_like_no_classes_must_be_stated(labeled, labels, message):
    source = labeled(labels)
    with pytest.raises(FewLabelError, match=f"{message}.*--role label=category"):
        dataset_from_source(source)
    with pytest.raises(FewLabelError, match=f"{message}.*`classes`"):
        from_python(labels)
    stated = dataset_from_source(source, roles=["label=category"])
    listed = dataset_from_python(["some text"] * len(labels), labels, classes=set(labels))
    assert len(stated.classes) == len(listed.classes) == len(set(labels))


@pytest.mark.parametrize(
    "labels",
    [
        ["Food, drink", "Food", "C#", "C", "F#", "[18, 30]"],
        ["billing|refund", "billing|invoice", "shop|refund", "billing"],
        np.random.default_rng(0).integers(77, size=100).tolist(),
        list(range(1, 31)),
        [code * 37 for code in range(100, 130)] * 2,
        [200, 301, 404, 500],
    ],
)
def test_unusual_classes_are_classes(labeled, labels):
    for dataset in (dataset_from_source(labeled(labels)), from_python(labels)):
        assert len(dataset.classes) == len(set(labels))
