"""The forms in which several labels a row are given."""

import json

import numpy as np
import pandas as pd
import pytest
from samples import TOPICS, tagged_tickets

import fewlabel
from fewlabel import FewLabelError

NAMES = list(TOPICS)
FRAME, TRUTH = tagged_tickets(80, 24)


def fit(data, **options):
    return fewlabel.fit(data, encoder="tfidf", **options)


def written(form):
    return FRAME.assign(label=[None if each is None else form(each) for each in FRAME["label"]])


def marked(yes=1, no=0):
    marks = {n: written(lambda has, n=n: yes if n in has else no)["label"] for n in NAMES}
    return FRAME[["text"]].assign(**marks)


@pytest.fixture(scope="module")
def expected():
    return fit(FRAME).predictions[["prediction", "confidence"]]


@pytest.mark.parametrize(
    ("frame", "name", "options"),
    [
        (FRAME, "lists.parquet", {}),
        (FRAME, "lists.jsonl", {}),
        (FRAME, "printed.csv", {}),
        (written(np.array), "arrays.csv", {}),
        (written(lambda has: list(np.array(has))), "scalars.csv", {}),
        (written(json.dumps), "json.xlsx", {}),
        (written(lambda has: "; ".join(has) or "none"), "joined.csv", {"task": "multilabel"}),
        (written(lambda has: " ".join(has[::-1]) or "[]"), "spaced.csv", {"label_separator": " "}),
        (marked(), "columns.csv", {"label": NAMES}),
        (marked("Yes", "no"), "words.xlsx", {"label": NAMES[::-1]}),
        (marked("1.0e+00", "0.0e+00"), "savetxt.csv", {"label": NAMES}),
        (marked(True, False), "booleans.parquet", {"label": NAMES}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_lists_joined_text_and_columns_give_the_same_predictions(
    frame, name, options, expected, tmp_path
):
    path = tmp_path / name
    {
        ".parquet": lambda: frame.to_parquet(path),
        ".jsonl": lambda: frame.to_json(path, orient="records", lines=True),
        ".csv": lambda: frame.to_csv(path, index=False),
        ".xlsx": lambda: frame.to_excel(path, index=False),
    }[path.suffix]()
    run = fit(path, **options)
    pd.testing.assert_frame_equal(run.predictions[list(expected)], expected)
    assert run.report["input"]["labeled"] == 24  # Rows with none of the labels count.


def test_a_blank_in_one_column_is_unknown_for_that_label_alone():
    frame = marked()
    hidden = [row for row in range(24) if "login" in TRUTH[row]][:4]
    frame.loc[hidden, "login"] = None
    run = fit(frame, label=NAMES)
    assert [run.predictions["prediction"][row] for row in hidden] == [TRUTH[r] for r in hidden]
    assert run.predictions["confidence"][hidden].between(0.3, 0.9999).all()
    assert run.evaluate(frame[:24])["f1"]["estimate"] > 0.9


def test_lists_of_zeros_and_ones_are_indicators():
    run = fit(written(lambda has: [int(name in has) for name in NAMES]))
    assert run.model.classes_.tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    ("frame", "options", "message"),
    [
        (written(lambda has: "#".join(has) or "other"), {}, "--task multilabel"),
        (written(lambda has: " ".join(has) or "none"), {"task": "multilabel"}, "-separator ' '"),
        (written(lambda has: "|".join(has) or "n/a"), {"task": "multilabel"}, "--unlabeled-value"),
        (written(lambda has: dict.fromkeys(has, 1)), {"task": "multilabel"}, "no list of labels"),
        (marked("x", None), {"label": NAMES}, "Write 0"),
        (marked("often", 0), {"label": NAMES}, "'often' is neither 1 nor 0"),
        (marked().fillna(0), {"label": NAMES}, "--unlabeled-value=none"),
        (FRAME, {"method": "poisson"}, "exactly one class"),
        (FRAME, {"positive": "login"}, "Leave out --shares, --positive"),
    ],
)
def test_what_is_unclear_is_refused_with_its_cause(frame, options, message):
    with pytest.raises(FewLabelError, match=message):
        fit(frame, **options)


def test_empty_lists_can_be_said_to_mean_not_labeled_yet():
    frame = FRAME.assign(label=[each or [] for each in FRAME["label"]])
    labeled = fit(frame, unlabeled_value="none").report["input"]["labeled"]
    assert labeled == sum(map(bool, TRUTH[:24]))


@pytest.mark.parametrize("separator", [None, ";"])
def test_answers_may_join_known_labels_in_any_way(separator):
    run = fit(FRAME, label_separator=separator)
    a, b, c = NAMES[:3]
    rows = run.suggest(4)
    run.add_labels(rows.assign(label=[f"{a}; {b}", f"{b.title()}, {c}", f"{a}|{b},{c}", "new"]))
    run.refit()
    given = map(set, run.predictions.loc[rows.index, "prediction"])
    assert list(given) == [{a, b}, {b, c}, {a, b, c}, {"new"}]


def test_a_mix_of_separators_is_read_unless_one_is_stated():
    frame = FRAME.assign(label=["a", "b", "c", "a;b", "b, c", "none"] * 3 + [None] * 62)
    assert fit(frame, task="multilabel").model.classes_.tolist() == [*"abc"]
    run = fit(frame, label_separator=";")
    assert "b, c" in run.model.classes_
    assert "looks like several" in run.report.html()
    with pytest.raises(FewLabelError, match="--label-separator ' and '"):
        fit(frame.replace({"a;b": "a and b", "b, c": "b and c"}), task="multilabel")
