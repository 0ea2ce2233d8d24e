import json

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from fewlabel.core.errors import FewLabelError
from fewlabel.data import check_writable, read_source, write_rows

ADDED = {
    "prediction": np.array([1, None], dtype=object),
    "confidence": np.array([0.5, np.nan]),
    "novel": np.array([True, False]),
}
FORMULAS = ["=1+1", "+SUM(A1)", "-2+3+cmd|' /C calc'!A0", "@SUM(1)", "'=1", "-1 + ABS(2)"]
HARMLESS = ["-5", "+1 agree", "@user hi (ok)", "'tis", "- a | b! c", "#N/A", "a=b(c)"]


def test_csv_cells_come_back_as_given(source_of, tmp_path):
    source = source_of("code,n,land\n007,1,NA\n1e3,, x \n")
    write_rows(source, ADDED, tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text().splitlines() == [
        "code,n,land,prediction,confidence,novel",
        "007,1,NA,1,0.5,true",
        "1e3,, x ,,,false",
    ]


@pytest.mark.parametrize("first", ["jsonl", "parquet", "xlsx"])
@pytest.mark.parametrize("second", ["jsonl", "parquet", "xlsx"])
def test_types_survive_between_typed_formats(source_of, tmp_path, first, second):
    source = source_of('{"code": "007", "n": 1}\n{"code": "NA", "n": null}\n', "rows.jsonl")
    source = read_source(write_rows(source, {}, tmp_path / f"a.{first}").path)
    source = read_source(write_rows(source, ADDED, tmp_path / f"b.{second}").path)
    lines = write_rows(source, {}, tmp_path / "c.jsonl").path.read_text().splitlines()
    assert lines[0] == '{"code": "007", "n": 1, "prediction": 1, "confidence": 0.5, "novel": true}'
    assert list(json.loads(lines[1]).values()) == ["NA", None, None, None, False]


def test_parquet_types_are_kept(tmp_path):
    table = pa.table(
        {
            "image": [{"bytes": b"\xff", "path": "a.png"}, None],
            "n": pa.array([None, 2], pa.int8()),
            "kind": pa.array(["x", "y"]).dictionary_encode(),
            "when": pa.array([0, 1], pa.timestamp("ms", "UTC")),
        }
    )
    pq.write_table(table, tmp_path / "rows.parquet")
    source = read_source(tmp_path / "rows.parquet")
    assert source.suffix == ".parquet"
    path = write_rows(source, ADDED, tmp_path / "out.parquet").path
    assert pq.read_table(path).select(table.column_names).equals(table)
    path = write_rows(source.extend(source), {}, path).path
    assert pq.read_table(path).to_pylist() == table.to_pylist() * 2
    written = write_rows(source, ADDED, tmp_path / "out.csv")
    assert "bytes in column 'image' are left out" in written.notes[0]
    assert written.path.read_text().splitlines()[1].startswith("a.png,,x,1970-01-01")


def test_an_existing_prediction_column_is_kept(source_of, tmp_path):
    written = write_rows(source_of("Prediction\nold\nolder\n"), ADDED, tmp_path / "out.tsv")
    assert written.columns["prediction"] == "fewlabel_prediction"
    assert "'fewlabel_prediction'" in written.notes[0]
    assert read_source(written.path).frame["Prediction"].tolist() == ["old", "older"]


def test_two_sources_are_written_as_one(source_of, tmp_path):
    first = source_of(pd.DataFrame({"n": [1], "label": [3]}), "rows.parquet")
    source = first.extend(source_of("N,note\n007,x\n"))
    path = write_rows(source, {}, tmp_path / "out.csv").path
    assert path.read_text().splitlines() == ["n,label,note", "1,3,", "007,,x"]
    table = pq.read_table(write_rows(source, {}, tmp_path / "out.parquet").path)
    assert table.to_pydict() == {"n": ["1", "007"], "label": [3, None], "note": [None, "x"]}


def test_formulas_stay_text(source_of, tmp_path):
    source = source_of(pd.DataFrame({"=name": FORMULAS + HARMLESS}), "rows.parquet")
    written = write_rows(source, {}, tmp_path / "out.csv")
    guarded = ["'" + cell for cell in ["=name", *FORMULAS]]
    assert written.path.read_text().splitlines() == guarded + HARMLESS
    assert "apostrophe before 7 cells" in written.notes[0]
    workbook = write_rows(source, {}, tmp_path / "out.xlsx").path
    assert {cell.data_type for cell in openpyxl.load_workbook(workbook).active["A"]} == {"s"}
    for path in (written.path, workbook):
        assert read_source(path).frame["=name"].tolist() == FORMULAS + HARMLESS


def test_a_failed_write_leaves_the_earlier_file(source_of, tmp_path):
    (tmp_path / "out.xlsx").write_text("earlier")
    with pytest.raises(FewLabelError, match="32,767 characters"):
        write_rows(source_of(f"text\n{'a' * 40_000}\n"), {}, tmp_path / "out.xlsx")
    assert (tmp_path / "out.xlsx").read_text() == "earlier"
    assert len(list(tmp_path.iterdir())) == 2


def test_unknown_extension():
    with pytest.raises(FewLabelError, match=r"End it in one of \.csv"):
        check_writable("out.doc")
