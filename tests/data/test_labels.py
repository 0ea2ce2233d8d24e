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
