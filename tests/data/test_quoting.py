import csv
import io
import random

import pytest

from fewlabel.core.errors import FewLabelError

WORDS = ["card", "is late", "15", ", ", " ", '"', '"', '""']
BREAKS = ["\t", "\n", "\r\n"]


def random_table(rng, parts):
    """Each text has a word of its own, so that a lost or merged row shows."""

    def noise():
        return "".join(rng.choices(parts, k=rng.choice([0, 0, 1, 1, 2, 3])))

    header = rng.choice([["text", "label"], ["label", "text"], ["id", "text", "label"]])
    rows = [
        {"id": str(row), "text": f"{noise()}<{row}>{noise()}", "label": rng.choice(["a", "b", ""])}
        for row in range(rng.randint(1, 8))
    ]
    return [header, *([row[name] for name in header] for row in rows)]


def written(table, **options):
    csv.writer(file := io.StringIO(), **options).writerows(table)
    return file.getvalue()


def rows_or_none(source_of, content, name):
    try:
        return source_of(content, name).frame.to_numpy().tolist()
    except FewLabelError:
        return None


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
@pytest.mark.parametrize(("name", "separator"), [("a.csv", ","), ("a.tsv", "\t")])
def test_tables_from_the_csv_module_are_read_exactly_or_refused(
    source_of, name, separator, quoting
):
    rng, refused = random.Random(0), 0
    for _ in range(100):
        table = random_table(rng, WORDS + BREAKS)
        rows = rows_or_none(source_of, written(table, delimiter=separator, quoting=quoting), name)
        assert rows in (None, table[1:])
        refused += rows is None
    assert refused < 5


@pytest.mark.parametrize("parts", [WORDS, WORDS + BREAKS], ids=["quotes", "tabs and breaks"])
def test_tab_joined_lines_lose_no_row_or_are_refused(source_of, parts):
    rng, refused = random.Random(0), 0
    for _ in range(200):
        table = random_table(rng, parts)
        rows = rows_or_none(source_of, "".join("\t".join(row) + "\n" for row in table), "a.tsv")
        if rows is None:
            refused += 1
        else:
            marks = ["".join(row).count("<") for row in rows]
            assert (max(marks), sum(marks)) == (1, len(table) - 1)
    assert refused < 10 or parts != WORDS


def test_two_stray_quotes_do_not_join_the_rows_between_them(source_of):
    texts = ["first", '"On what', "a", "b", 'my screen is 15"', "last"]
    lines = "".join(f"{text}\tx\n" for text in texts)
    assert source_of(f"text\tlabel\n{lines}", "a.tsv").frame["text"].tolist() == texts
    assert len(source_of(f"Title\n\ntext\tlabel\n{lines}", "b.tsv")) == 6


def test_a_tsv_with_quoted_cells(source_of):
    texts = ["one\ntwo", 'say "hi"', "a\tb", "line\n\tindented"]
    content = written([["text", "label"], *([text, "x"] for text in texts)], delimiter="\t")
    assert source_of(content, "a.tsv").frame["text"].tolist() == texts


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.tsv", 'text\tlabel\n"a\tx\nb"\ty\n'),
        ("a.tsv", 'text\n"a\nb\nc"\n'),
        ("a.csv", 'text,label\n"a,x\n' + "b,y\n" * 5 + 'c",z\n'),
    ],
)
def test_quotes_that_read_both_ways_are_refused(source_of, name, content):
    with pytest.raises(FewLabelError, match="line 2 has a double quote that may be part of a text"):
        source_of(content, name)
