import datetime
import json
import zipfile

import openpyxl
import pyarrow.parquet as pq
import pytest

from fewlabel.core.errors import FewLabelError
from fewlabel.data import dataset_from_source, read_source, write_rows
from fewlabel.data.labels.answers import read_answers


@pytest.fixture
def workbook_of(tmp_path):
    """Save rows, in which a pair is a value with its number format, then edit the saved XML."""

    def save(rows, edits=()):
        workbook, path = openpyxl.Workbook(), tmp_path / "book.xlsx"
        for number, row in enumerate(rows, 1):
            for column, given in enumerate(row, 1):
                value, shown_as = given if isinstance(given, tuple) else (given, None)
                cell = workbook.active.cell(number, column, value)
                cell.number_format = shown_as or cell.number_format
        workbook.save(path)
        with zipfile.ZipFile(path) as archive:
            parts = {name: archive.read(name).decode() for name in archive.namelist()}
        with zipfile.ZipFile(path, "w") as archive:
            for name, content in parts.items():
                content = content.replace("<v />", "<v></v>").replace("<v/>", "<v></v>")
                for old, new in edits:
                    content = content.replace(old, new)
                archive.writestr(name, content)
        return path

    return save


FORMULAS = [["text", "label"], ["a", "x"], ["b", "=B2"], ["c", "y"]]
ZERO = ("<v></v>", "<v>0</v>")


@pytest.mark.parametrize("edits", [[], [ZERO]], ids=["blank", "placeholder"])
@pytest.mark.parametrize("rows", [FORMULAS, FORMULAS[:3]])
def test_a_formula_without_a_result_is_named(workbook_of, rows, edits):
    with pytest.raises(FewLabelError, match=r"cell B3 .*recalculate it and save"):
        read_source(workbook_of(rows, edits))


@pytest.mark.parametrize(
    ("edits", "result"),
    [
        ([('r="B3"', 'r="B3" t="str"'), ("<v></v>", "<v>x</v>")], "x"),
        ([('r="B3"', 'r="B3" t="str"')], None),
        ([ZERO, ('fullCalcOnLoad="1"', "")], 0),
    ],
)
def test_a_saved_result_is_read(workbook_of, edits, result):
    assert read_source(workbook_of(FORMULAS, edits)).frame["label"].tolist() == ["x", result, "y"]


def test_totals_need_no_result(workbook_of):
    rows = [["n", "m", "label"], *[[1, 2, "x"]] * 3, ["Total", "=SUM(B2:B4)"]]
    assert len(read_source(workbook_of(rows))) == 3


def test_escapes_are_decoded_and_written(workbook_of, source_of, tmp_path):
    path = workbook_of([["text"], ["a_x000D_\nb"], ["_xD83D__xDE00_"], ["my_x0020_name"]])
    assert read_source(path).frame["text"].tolist() == ["a\r\nb", "😀", "my_x0020_name"]
    texts = ["a\x07b\r\n", "_x000D_", "_x000D\x01"]
    source = source_of(json.dumps([{"text": text} for text in texts]), "rows.json")
    path = write_rows(source, {}, tmp_path / "out.xlsx").path
    assert read_source(path).frame["text"].tolist() == texts


@pytest.mark.parametrize(
    ("value", "number_format", "read"),
    [
        (0.623, "0.0%", "62.3%"),
        (0.07123, "0%", "7.123%"),
        (1, "0%", "100%"),
        (-1e-7, "0.00%;[Red]-0.00%", "-0.00001%"),
        (62.3, '0.0"%"', 62.3),
        (62.3, r"0.0\%", 62.3),
        (6095 / 86400, "[h]:mm:ss", "1:41:35"),
        (1 + 6095 / 86400, "[h]:mm:ss", "25:41:35"),
        (1 + 6095 / 86400, "h:mm:ss", "25:41:35"),
        (6095 / 86400, "h:mm:ss", datetime.time(1, 41, 35)),
    ],
)
def test_a_formatted_number_reads_as_shown_and_is_written_back(
    workbook_of, tmp_path, value, number_format, read
):
    source = read_source(workbook_of([["n"], [(value, number_format)]]))
    assert source.frame["n"].tolist() == [read]
    path = write_rows(source, {}, tmp_path / "out.xlsx").path
    assert read_source(path).frame["n"].tolist() == [read]
    assert openpyxl.load_workbook(path).active["A2"].data_type != "s"


@pytest.mark.parametrize("saved", ["62.3%", "0.623"])
def test_answers_may_hold_a_percentage_or_its_fraction(workbook_of, source_of, saved):
    rows = [["rate", "label"], [(0.1, "0%"), "a"], [(0.9, "0%"), "b"], [(0.623, "0%")]]
    source = read_source(workbook_of(rows))
    answers = source_of(f"row,rate,label\n2,{saved},b\n").path
    assert read_answers(answers, source, dataset_from_source(source).inputs).labels == {2: "b"}


def test_a_percentage_stays_a_fraction_in_formats_with_types(workbook_of, tmp_path):
    source = read_source(workbook_of([["rate"], [(0.623, "0.0%")]]))
    paths = [write_rows(source, {}, tmp_path / f"a.{s}").path for s in ("csv", "jsonl", "parquet")]
    assert paths[0].read_text().split() == ["rate", "62.3%"]
    assert [json.loads(paths[1].read_text())] == pq.read_table(paths[2]).to_pylist()
    assert json.loads(paths[1].read_text()) == {"rate": 0.623}
