"""What users state themselves: the roles of columns, and the positive class."""

import numpy as np
import pandas as pd
import pytest

from fewlabel.core.errors import FewLabelError
from fewlabel.data import dataset_from_python, dataset_from_source

ROWS = (
    "id;zip;when;note;label\n"
    "1;10115;45322;ok;a\n2;80331;45000;bad;b\n3;10115;45100;ok;\n4;20095;45001;fine;\n"
)


def roles_of(dataset):
    return {column.name: column.role for column in dataset.inputs.schema.columns}


def test_a_stated_role_wins_over_inference(source_of):
    roles = ["ID=number", "zip=category", "when = Date", "note=text", "label=category"]
    dataset = dataset_from_source(source_of(ROWS), roles=roles)
    assert roles_of(dataset) == {"id": "number", "zip": "category", "when": "date", "note": "text"}
    assert dataset.inputs.table.iloc[0].tolist() == [1, "10115", pd.Timestamp("2024-01-31")]


def test_stated_roles_add_to_named_inputs(source_of):
    source = source_of(ROWS)
    both = dataset_from_source(source, inputs=["note"], roles=["zip=category"])
    assert roles_of(both) == {"note": "category", "zip": "category"}
    alone = dataset_from_source(source, inputs=["note"], roles=["note=category"])
    assert alone.inputs.schema.kind == "table"


@pytest.mark.parametrize(
    ("roles", "message"),
    [
        (["zip"], "COLUMN=ROLE"),
        (["zip=string"], "one of text, category, number, date"),
        (["city=text"], "no column 'city'"),
        (["zip=text", "ZIP=number"], "both text and number"),
        (["label=number"], "holds the labels"),
        (["note=number"], "row 2, column 'note': 'ok' is not a number"),
        (["note=date"], "row 2, column 'note': 'ok' is not a date"),
    ],
)
def test_roles_that_cannot_hold(source_of, roles, message):
    with pytest.raises(FewLabelError, match=message):
        dataset_from_source(source_of(ROWS), roles=roles)


def test_the_positive_class_is_matched_like_a_label(source_of):
    source = source_of(ROWS.replace(";b\n", ";Spam\n"))
    assert dataset_from_source(source).positive is None
    dataset = dataset_from_source(source, positive="spam ")
    assert dataset.classes[dataset.positive] == "Spam"
    with pytest.raises(FewLabelError, match=r"'ham' is not among the classes, which are 'Spam'"):
        dataset_from_source(source, positive="ham")


@pytest.mark.parametrize(
    ("only", "rest"),
    [
        ("spam", "other"),
        ("Other", "not Other"),
        ("Yes", "No"),
        ("1", "0"),
        (1, 0),
        (0, 1),
        (7, 0),
        (True, False),
    ],
)
def test_a_single_positive_class_gets_a_second_for_the_rest(source_of, only, rest):
    texts, y = ["one text", "another", "a third"], [only, None, only]
    source = source_of(pd.DataFrame({"text": texts, "label": np.array(y, object)}), "rows.jsonl")
    with pytest.raises(FewLabelError, match="--positive CLASS"):
        dataset_from_source(source)
    from_file = dataset_from_source(source, positive=str(only))
    for dataset in (from_file, dataset_from_python(texts, y, positive=only)):
        assert dataset.classes.tolist() == sorted([only, rest])
        assert dataset.labels.tolist() == [dataset.positive, -1, dataset.positive]
        assert dataset.wordings[1 - dataset.positive] == ""


def test_the_summary_says_how_many_classes_have_labels(source_of):
    source = source_of("text,label\none text,spam\nanother,\na third,spam\n")
    assert "2 labeled in 1 of 2 classes" in dataset_from_source(source, positive="spam").notes[0]


def test_a_unix_time_can_be_stated_to_be_a_date(source_of):
    source = source_of("opened,label\n1700000000,a\n1700086400,b\n1700000060,\n")
    assert roles_of(dataset_from_source(source)) == {"opened": "number"}
    dates = dataset_from_source(source, roles=["opened=date"]).inputs.table["opened"]
    assert dates[0] == pd.Timestamp("2023-11-14 22:13:20")
