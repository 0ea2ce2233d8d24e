import subprocess
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import LogisticRegression
from sklearn.utils.estimator_checks import check_estimator
from sklearn.utils.validation import check_is_fitted

from fewlabel.core.errors import FewLabelError
from fewlabel.data import (
    dataset_from_python,
    dataset_from_source,
    describe_row,
    inputs_from_python,
    inputs_from_source,
    row_fingerprints,
)

Y = ["a", "b", None]
TEXTS = ["12", None, "third"]
ARRAY = np.array([[0.5, 0], [np.nan, 2], [0, 0]], dtype=np.float32)


@pytest.mark.parametrize("wrap", [list, tuple, np.array, pd.Series, pa.array])
def test_containers_of_texts(wrap):
    assert dataset_from_python(wrap(TEXTS), Y).inputs.texts == {"text": ["12", "", "third"]}


def test_pairs():
    inputs = dataset_from_python([("a", "b"), ("c", "d"), ("e", None)], Y).inputs
    assert inputs.schema.kind == "text-pair"
    assert inputs_from_python([("x", "y")], inputs.schema).texts["text_pair"] == ["y"]


def test_arrays_are_not_copied_and_stay_sparse():
    assert dataset_from_python(ARRAY, Y).inputs.array is ARRAY
    assert isinstance(
        dataset_from_python(sparse.coo_matrix(ARRAY), Y).inputs.array, sparse.csr_array
    )
    for rows in (list(ARRAY), [[0.5, 0], [None, 2], [0, 0]], pd.DataFrame(ARRAY)):
        np.testing.assert_array_equal(dataset_from_python(rows, Y).inputs.array, ARRAY)


def test_mixed_object_array_is_a_table_of_its_own_width():
    rows = np.array([[1.5, "x", "k"], [None, "y", "k"], [3, "x", "k"]], dtype=object)
    inputs = dataset_from_python(rows, Y).inputs
    assert [column.role for column in inputs.schema.columns] == ["number", "category"]
    pd.testing.assert_frame_equal(inputs_from_python(rows, inputs.schema).table, inputs.table)


@pytest.mark.parametrize(
    ("X", "message"),
    [
        ("abc", "single text"),
        ({"a", "b", "c"}, "cannot be a set"),
        ([object()] * 3, "as a row"),
        ([1, 2, 3], "Reshape your data"),
        ([[1, 2], [3], [4, 5]], "differ in length"),
        (np.full((3, 2), np.inf), "infinity"),
        (np.zeros((3, 9, 9, 9)), "is not an image"),
        ([None] * 3, "missing"),
        (["a", "b"], "inconsistent numbers of samples"),
        (["a.png", "b.png", "c.png"], "None of the images"),
    ],
)
def test_input_that_cannot_be_used(X, message):
    with pytest.raises(FewLabelError, match=message):
        dataset_from_python(X, Y)


def test_text_models_read_files_and_python_alike(source_of):
    from_list = dataset_from_python(TEXTS, Y).inputs.schema
    for content in ("id,body\n1,hi\n", "body,city\nhi,\n", "text,title\nhi,a b c d e f g h\n"):
        assert inputs_from_source(source_of(content), from_list).texts == {"text": ["hi"]}
    from_file = dataset_from_source(source_of("id,body,label\n1,x,a\n2,y,b\n")).inputs.schema
    for rows in (["hi"], pd.DataFrame({"Body": ["hi"], "n": [1]}), [{"body": "hi"}]):
        assert inputs_from_python(rows, from_file).texts == {"body": ["hi"]}
    with pytest.raises(FewLabelError, match="fitted on text input"):
        inputs_from_python(ARRAY, from_file)
    with pytest.raises(FewLabelError, match="X holds images"):
        inputs_from_python(np.zeros((2, 8, 8)), from_file)


def test_table_and_array_models_read_files_and_python_alike(source_of):
    source = source_of("id,u,v,label\n1,0.5,0,a\n2,,2,b\n3,0,0,\n")
    table = dataset_from_source(source).inputs.schema
    np.testing.assert_array_equal(inputs_from_python(ARRAY, table).table, ARRAY)
    array = dataset_from_python(ARRAY, Y).inputs.schema
    np.testing.assert_array_equal(inputs_from_source(source, array).array, ARRAY)
    with pytest.raises(
        FewLabelError, match="X has 5 features, but FewLabelClassifier is expecting 2"
    ):
        inputs_from_python(np.zeros((1, 5)), table)
    with pytest.raises(FewLabelError, match="1 number in a row, but the model takes 2"):
        inputs_from_source(source_of("id,u\n1,0.5\n"), array)
    with pytest.raises(FewLabelError, match="Add a row of column names"):
        inputs_from_source(source_of("0.5,0.7\n0.1,0.2\n"), array)


def test_fingerprints_find_duplicates_across_inputs(table):
    inputs = dataset_from_python(table.drop(columns="label"), table["label"]).inputs
    fingerprints = row_fingerprints(inputs)
    assert len(set(fingerprints)) == len(table)
    again = row_fingerprints(inputs_from_python(table.iloc[[3, 0]], inputs.schema))
    assert again.tolist() == fingerprints[[3, 0]].tolist()
    rows = np.array([[1, 2], [2, 1], [0, -0.0], [0, 0], [1, 2]])
    dense, thin = (
        dataset_from_python(X, [*Y, *Y[:2]]).inputs for X in (rows, sparse.csr_array(rows))
    )
    assert pd.factorize(row_fingerprints(dense))[0].tolist() == [0, 1, 2, 2, 0]
    assert row_fingerprints(thin).tolist() == row_fingerprints(dense).tolist()


def test_row_descriptions():
    frame = pd.DataFrame({"size": [1.0, 2.5, None], "kind": ["x", "y", "x"]})
    assert describe_row(dataset_from_python(frame, Y).inputs, 0) == "size: 1, kind: x"
    assert describe_row(dataset_from_python(sparse.csr_array(ARRAY), Y).inputs, 0) == "[0: 0.5]"
    assert len(describe_row(dataset_from_python(["long\n" * 999, "b", "c"], Y).inputs, 0)) <= 300


class FewLabelClassifier(ClassifierMixin, BaseEstimator):
    """The least classifier on top of this layer, so that only input handling can fail a check."""

    def fit(self, X, y):
        dataset = dataset_from_python(X, y)
        self.schema_, self.classes_ = dataset.inputs.schema, dataset.classes
        self.n_features_in_ = self.schema_.width
        rows = self._dense(dataset.inputs.take(dataset.labeled))
        self.model_ = LogisticRegression().fit(rows, dataset.labels[dataset.labeled])
        return self

    def predict(self, X):
        check_is_fitted(self)
        return self.classes_[self.model_.predict(self._dense(inputs_from_python(X, self.schema_)))]

    def _dense(self, inputs):
        return np.nan_to_num(sparse.csr_array(inputs.array).toarray())

    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_input_handling_passes_the_estimator_checks():
    check_estimator(FewLabelClassifier(), on_skip=None)


def test_import_is_light():
    code = "import sys, fewlabel.data; assert not {'torch', 'sklearn', 'skrub'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
