import uuid

import numpy as np
import pandas as pd
import pytest

from fewlabel.core.errors import FewLabelError
from fewlabel.data import dataset_from_python, dataset_from_source, inputs_from_source

SIZE = 200
RNG = np.random.default_rng(0)
ROWS = np.arange(SIZE)
TEXTS = [f"a few words about thing {row}" for row in ROWS]
LABELS = [("a" if row < 100 else "b") if row % 10 == 0 else None for row in ROWS]
NOISE = RNG.random(SIZE).round(4)


def used(dataset):
    return [column.name for column in dataset.inputs.schema.columns]


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("n", ROWS),
        ("n", RNG.permutation(SIZE) + 1000.0),
        ("n", np.cumsum(RNG.integers(1, 30, SIZE))),
        ("n", RNG.choice(1000, SIZE, replace=False)),
        ("n", ROWS % 100),
        ("Unnamed: 0", RNG.integers(0, 10**6, SIZE)),
        ("customerId", RNG.integers(0, 10**9, SIZE)),
        ("order no.", RNG.integers(0, 10**9, SIZE)),
        ("x", [str(uuid.UUID(bytes=RNG.bytes(16))) for _ in ROWS]),
        ("x", [f"T-{row:05}" for row in ROWS]),
        ("x", [f"user.{row}@example.com" for row in ROWS]),
        ("x", [f"https://example.com/{row}" for row in ROWS]),
        ("x", [f"scan {row}.pdf" for row in ROWS]),
        ("x", [f"{row}.png" for row in ROWS]),
        ("x", ["same"] * SIZE),
        ("x", ["checked"] + [None] * (SIZE - 1)),
        ("x", [None] * SIZE),
        ("x", [label and f"looked sure {row % 3}" for row, label in enumerate(LABELS)]),
        ("x", ["a"] * 100 + ["b"] * 100),
    ],
)
def test_columns_that_are_not_features(source_of, name, values):
    frame = pd.DataFrame({name: values, "text": TEXTS, "label": LABELS})
    in_python = dataset_from_python(frame.drop(columns="label"), LABELS)
    for dataset in (dataset_from_source(source_of(frame)), in_python):
        assert used(dataset) == ["text"]
        assert dataset.inputs.schema.kind == "text"
        assert any(note.startswith(f"Ignored {name!r}") for note in dataset.notes)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("fnlwgt", RNG.choice(500_000, SIZE, replace=False)),
        ("price", np.sort(RNG.choice(500_000, SIZE, replace=False))),
        ("depth", ROWS + 0.5),
        ("hour", ROWS % 24),
        ("store_id", RNG.integers(0, 5, SIZE)),
        ("floor number", RNG.integers(0, 30, SIZE)),
        ("flag", RNG.choice(["x", None], SIZE)),
    ],
)
def test_measurements_stay(source_of, name, values):
    frame = pd.DataFrame({name: values, "noise": NOISE, "label": LABELS})
    assert used(dataset_from_source(source_of(frame))) == [name, "noise"]


def test_stored_index_and_earlier_outputs_are_ignored(source_of):
    frame = pd.DataFrame(
        {"text": TEXTS, "label": LABELS, "prediction": ["b", "a"] * 100, "confidence": NOISE},
        index=pd.Index(RNG.integers(0, 10**9, SIZE), name="when"),
    )
    assert "confidence" in used(dataset_from_source(source_of(frame, "a.parquet")))
    frame["novel"] = NOISE > 0.9
    assert used(dataset_from_source(source_of(frame, "b.parquet"))) == ["text"]


@pytest.mark.parametrize(
    ("columns", "kind"),
    [
        ({"word": RNG.choice(["red", "blue"], SIZE)}, "text"),
        ({"ticket": [f"broken {chr(0x100 + row)}" for row in ROWS]}, "text"),
        ({"q": TEXTS, "a": TEXTS[::-1]}, "text-pair"),
        ({"q": TEXTS, "a": [f"这是一个关于{row}的句子" for row in ROWS]}, "text-pair"),
        ({"q": TEXTS, "noise": NOISE}, "table"),
        ({"q": TEXTS, "vector": list(RNG.random((SIZE, 16)))}, "array"),
        ({"q": TEXTS, "box": list(RNG.random((SIZE, 4)))}, "text"),
        ({"q": TEXTS, "meta": [{"row": int(row)} for row in ROWS]}, "text"),
    ],
)
@pytest.mark.parametrize("name", ["rows.parquet", "rows.jsonl"])
def test_kinds(source_of, columns, kind, name):
    source = source_of(pd.DataFrame({**columns, "label": LABELS}), name)
    assert dataset_from_source(source).inputs.schema.kind == kind


def test_embeddings_keep_their_precision(source_of):
    vectors = RNG.random((SIZE, 8), dtype=np.float32)
    source = source_of(pd.DataFrame({"v": list(vectors), "label": LABELS}), "rows.parquet")
    np.testing.assert_array_equal(dataset_from_source(source).inputs.array, vectors, strict=True)


def test_named_inputs_and_groups(source_of):
    authors = [f"p{row // 2}" if row < 4 else None for row in ROWS]
    source = source_of(pd.DataFrame({"id": ROWS, "text": TEXTS, "by": authors, "label": LABELS}))
    assert used(dataset_from_source(source, inputs=["ID", "text"])) == ["id", "text"]
    dataset = dataset_from_source(source, group="by")
    assert used(dataset) == ["text"]
    assert dataset.groups[:6].tolist() == [0, 0, 1, 1, 2, 3]
    with pytest.raises(FewLabelError, match=r"no column 'body'\. Its columns are 'id', 'text'"):
        dataset_from_source(source, inputs=["body"])
    with pytest.raises(FewLabelError, match="holds the labels"):
        dataset_from_source(source, inputs=["label"])


def test_nothing_to_learn_from(source_of):
    with pytest.raises(FewLabelError, match=r"ignored 'n' \(identifies rows\).*--input"):
        dataset_from_source(source_of(pd.DataFrame({"n": ROWS, "label": LABELS})))


def test_a_second_file_in_another_format_restarts_the_numbering(source_of):
    first = source_of("n;Size;why;label\n1;0,5;sure;a\n2;1,5;guess;b\n")
    pool = pd.DataFrame({"size": NOISE, "n": ROWS, "label": "a"})
    dataset = dataset_from_source(first.extend(source_of(pool, "pool.parquet")))
    assert used(dataset) == ["Size"]
    assert dataset.inputs.table["Size"].tolist() == [0.5, 1.5, *NOISE]
    assert dataset.labeled.tolist() == [0, 1]
    assert "all its rows count as unlabeled" in dataset.notes[-1]


def test_a_second_file_of_lines_or_with_another_name(source_of):
    first = source_of("review,label\ngood,a\nbad,b\n")
    dataset = dataset_from_source(first.extend(source_of("so so\n", "pool.txt")))
    assert dataset.inputs.texts == {"review": ["good", "bad", "so so"]}
    with pytest.raises(FewLabelError, match=r"pool\.csv has no column 'review'"):
        dataset_from_source(first.extend(source_of("title\nso so\n", "pool.csv")))


def test_new_rows_may_be_reordered_but_not_incomplete(source_of, table):
    inputs = dataset_from_source(source_of(table)).inputs
    new = table.iloc[:, ::-1].rename(columns=lambda name: f" {name.upper()}").assign(extra=1)
    again = inputs_from_source(source_of(new, "new.xlsx"), inputs.schema)
    pd.testing.assert_frame_equal(again.table, inputs.table)
    with pytest.raises(FewLabelError, match="no column 'age', which the model needs"):
        inputs_from_source(source_of(table.drop(columns="age"), "new.csv"), inputs.schema)


def sentences(words, seed):
    random = np.random.default_rng(seed)
    return [" ".join(f"word{n}" for n in random.integers(60, size=words)) for _ in ROWS]


BODIES = sentences(20, 0)


@pytest.mark.parametrize(
    ("name", "values", "kind"),
    [
        ("Subject", RNG.choice(["Hello", "Help please", "Urgent"], SIZE), "text"),
        ("title", [body[:60] for body in BODIES], "text"),
        ("first", sentences(8, 1), "text"),
        ("first", ["Hello" if row % 3 else BODIES[row][:40] for row in ROWS], "text"),
        ("first", [None if row % 3 else BODIES[row] for row in ROWS], "text"),
        ("claim", [body[:60] for body in BODIES], "text-pair"),
        ("other", sentences(20, 1), "text-pair"),
        ("title", RNG.choice(["Mr", "Mrs", "Dr"], SIZE), "table"),
    ],
)
def test_parts_of_one_text_are_joined_and_pairs_are_not(source_of, name, values, kind):
    frame = pd.DataFrame({name: values, "body": BODIES})
    from_file = dataset_from_source(source_of(frame.assign(label=LABELS)))
    for dataset in (from_file, dataset_from_python(frame, LABELS)):
        assert dataset.inputs.schema.kind == kind
        assert (name in dataset.inputs.texts) == (kind != "table")


def test_a_labeling_tools_columns_are_left_out(source_of):
    export = pd.DataFrame({"ID": ROWS + 7000, "id": ROWS, "took": NOISE, "by": ROWS % 3})
    first = source_of(export.assign(body=TEXTS, label=LABELS))
    for pool in (source_of("ID,body\n1,some words\n", "a.csv"), source_of("some words\n", "a.txt")):
        dataset = dataset_from_source(first.extend(pool))
        assert used(dataset) == ["body"]
        assert "Ignored 'took', 'by' (missing from the unlabeled rows)." in dataset.notes


def test_names_that_differ_in_case_are_two_columns(source_of):
    inputs = dataset_from_source(source_of("Size,size,label\n1.5,7.5,a\n2.5,8.5,b\n")).inputs
    assert inputs.table.iloc[0].tolist() == [1.5, 7.5]
    with pytest.raises(FewLabelError, match="no column 'size'"):
        inputs_from_source(source_of("Size,x\n1,2\n", "new.csv"), inputs.schema)


@pytest.mark.parametrize(
    ("name", "labels", "is_used"),
    [
        ("topic", ROWS // 100, False),
        ("label_text", LABELS, False),
        ("topic", LABELS, True),  # It is known for the unlabeled rows, and may just predict well.
        ("label_text", ROWS % 2, True),
    ],
)
def test_the_label_in_other_words_is_left_out(source_of, name, labels, is_used):
    frame = pd.DataFrame({"text": TEXTS, name: ["cards"] * 100 + ["refunds"] * 100})
    from_file = dataset_from_source(source_of(frame.assign(label=labels)))
    for dataset in (from_file, dataset_from_python(frame, labels)):
        assert (name in used(dataset)) == is_used
        assert (f"Ignored {name!r} (a copy of the label)." in dataset.notes) != is_used
