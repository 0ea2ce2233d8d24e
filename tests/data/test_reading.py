import gzip

import openpyxl
import pandas as pd
import pytest

from fewlabel.core.errors import FewLabelError
from fewlabel.data import dataset_from_python, dataset_from_source, read_in_pieces, read_source

CLEAN = 'text,label\n"good, cheap",pos\n"bad\nslow",neg\nso so,\nCafé,\n'


@pytest.mark.parametrize("suffix", ["csv", "tsv", "jsonl", "xlsx", "parquet"])
def test_every_format_gives_the_inputs_of_the_dataframe(source_of, table, suffix):
    expected = dataset_from_python(table.drop(columns="label"), table["label"])
    dataset = dataset_from_source(source_of(table, f"rows.{suffix}"))
    roles = [column.role for column in dataset.inputs.schema.columns]
    assert roles == ["number", "number", "category", "date", "number", "text"]
    assert dataset.inputs.schema == expected.inputs.schema
    assert dataset.inputs.texts == expected.inputs.texts == {"comment": list(table["comment"])}
    pd.testing.assert_frame_equal(dataset.inputs.table, expected.inputs.table)
    assert [dtype.kind for dtype in dataset.inputs.table.dtypes] == list("ffOMf")
    assert dataset.inputs.table["country"].notna().all()
    assert dataset.labels.tolist() == [1, 0] * 4 + [-1] * 32


@pytest.mark.parametrize(
    "content",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("é", "e\u0301"),
        CLEAN.replace("text,label", "Text , LABEL"),
        CLEAN.replace("so so", "\n  \n,\nso\xa0so") + ",\n\n",
        "Reviews\n\n" + CLEAN,
        "Reviews,\n,\n" + CLEAN,
        "Exported,2024-01-31\nBy,Ann\n\n" + CLEAN,
        'text;label\ngood, cheap;pos\n"bad\nslow";neg\nso so;\nCafé;\n',
        'sep=|\ntext|label\ngood, cheap|pos\n"bad\nslow"|neg\nso so|\nCafé|\n',
        'label, text\npos, "good, cheap"\nneg, "bad\nslow"\n, so so\n, Café',
        ',text,label,\n0,"good, cheap",pos,\n1,"bad\nslow",neg,\n2,so so,,\n3,Café,,\n',
    ],
)
def test_a_file_as_people_save_it_reads_like_the_clean_one(source_of, content):
    dataset = dataset_from_source(source_of(content))
    assert list(dataset.inputs.texts.values()) == [["good, cheap", "bad\nslow", "so so", "Café"]]
    assert dataset.labels.tolist() == [1, 0, -1, -1]


def test_units_and_totals_are_not_rows(source_of):
    source = source_of("part,mass,cost,label\n,kg,$,\na,2,4,x\nb,3,1,y\nc,1,1,\nTotal,6,,\n")
    assert source.frame["part"].tolist() == ["a", "b", "c"]
    assert "units in row 2" in source.notes[0]
    assert "totals in row 6" in source.notes[1]


def test_a_last_text_that_says_total_is_a_row(source_of):
    assert len(source_of("text,label\na,x\nb,y\nc,\ntotal,\n")) == 4


def test_tsv_without_quoting(source_of):
    source = source_of('text\tlabel\n"so" bad\tneg\n"open\tpos\n', "rows.tsv")
    assert source.frame["text"].tolist() == ['"so" bad', '"open']


def test_txt_holds_one_text_on_each_line(source_of):
    assert source_of("one, two\n\nthree\n", "a.txt").frame["text"].tolist() == ["one, two", "three"]
    assert source_of("text\tlabel\none\tx\n", "b.txt").frame["label"].tolist() == ["x"]


@pytest.mark.parametrize("header", ["text,label", '\ufeff"Text","Label"'])
def test_the_header_of_a_joined_export_is_skipped(source_of, header):
    source = source_of(f"text,label\na,x\n{header}\ntext,y\n{header}\n")
    assert source.frame.to_dict("list") == {"text": ["a", "text"], "label": ["x", "y"]}
    assert len(source.notes) == 1
    assert "2 repeats of the header" in source.notes[0]


def test_a_row_of_numbers_may_equal_the_header(source_of):
    assert len(source_of("0,1\n0,1\n1,0\n")) == 2


def test_fasttext_lines(source_of):
    content = "no label, yet\n__label__a one\ttwo\n__label__b\tthree\nfour __label__a\n"
    assert source_of(content, "a.txt").frame.to_dict("list") == {
        "text": ["no label, yet", "one\ttwo", "three", "four"],
        "label": ["", "a", "b", "a"],
    }
    several = source_of("__label__a __label__b one\n__label__a two\nthree\n", "b.txt")
    assert several.frame["label"].tolist() == [["a", "b"], ["a"], None]


@pytest.mark.parametrize("encoding", [None, "cp1252", "utf-16"])
@pytest.mark.parametrize("packing", ["", ".gz"])
@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "text,label\nCafé,x\n"),
        ("a.tsv", "text\tlabel\nCafé\tx\n"),
        ("a.txt", "Café\n"),
        ("a.jsonl", '{"text": "Café"}\n'),
        ("a.json", '[{"text": "Café"}]'),
    ],
)
def test_text_formats_in_any_encoding_and_gzipped(tmp_path, name, content, packing, encoding):
    path, saved = tmp_path / (name + packing), content.encode(encoding or "utf-8-sig")
    path.write_bytes(gzip.compress(saved) if packing else saved)
    for source in (read_source(path, encoding), *read_in_pieces(path, encoding)):
        assert source.frame["text"].tolist() == ["Café"]


@pytest.mark.parametrize(
    ("encoding", "message"),
    [
        ("klingon", "no text encoding 'klingon'"),
        ("hex", "no text encoding"),
        ("ascii", "not ascii"),
    ],
)
def test_a_wrong_encoding_is_named(source_of, encoding, message):
    with pytest.raises(FewLabelError, match=message):
        read_source(source_of(CLEAN).path, encoding)


def test_workbook_with_notes_first_and_an_offset_table(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.append(["Read me"])
    worksheet = workbook.create_sheet("data")
    for row in (["Title"], [], [None, "note", "kind"], [None, "a", 1], [None, "b"]):
        worksheet.append(row)
    workbook.save(tmp_path / "book.xlsx")
    source = read_source(tmp_path / "book.xlsx")
    assert source.frame.to_dict("list") == {"note": ["a", "b"], "kind": [1, None]}
    assert "sheet 'data'" in source.notes[-1]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "", "is empty"),
        ("a.csv", "\n,\n", "is empty"),
        ("a.csv", "text,label\n", "no rows"),
        ("a.csv", "text,label\nCafé,x\n".encode("cp1252"), "not UTF-8.*--encoding"),
        ("a.csv", "text,label\na,x\n".encode("utf-16"), "UTF-8"),
        ("a.csv", "text,Text ,label\na,b,c\n", "more than one column named 'Text'"),
        ("a.csv", "text,label\na,x\nb,c,y\n", "row 3 has 3 cells, but the header has 2"),
        ("a.csv", "body,kind\na,x\nb,c,y\nd,\n", "row 3 has 3 cells"),
        ("a.csv", "text,n,label\na,1,x\nb\n", "row 3 has 1 cell"),
        ("a.csv", 'text,label\n"a,x\nb,y\n', "row 2 has a double quote"),
        ("a.jsonl", '{"text": "a"}\n{"text": \n', "line 2 is not valid JSON"),
        ("a.jsonl", '"a"\n', "line 1 is not a JSON object"),
        ("a.csv", "text,label\na,x\nlabel,text\ny,b\n", "row 3 repeats the header.*another order"),
        ("a.csv.gz", "text,label\n", "not gzipped"),
        ("a.csv.gz", gzip.compress(CLEAN.encode(), mtime=0)[:-12], "cut short"),
        ("a.parquet.gz", "text", "not in a format"),
        ("a.parquet", "text", "not a Parquet file"),
        ("a.xlsx", "text", "not an Excel workbook"),
        ("a.xls", "text", r"save the rows as one of \.csv"),
    ],
)
def test_bad_files_get_a_clear_error(source_of, name, content, message):
    with pytest.raises(FewLabelError, match=message):
        source_of(content, name)


def test_missing_file(tmp_path):
    with pytest.raises(FewLabelError, match="no file or folder"):
        read_source(tmp_path / "absent.csv")


def test_limits(source_of):
    with pytest.raises(FewLabelError, match="20,001 columns"):
        source_of(",".join(f"c{number}" for number in range(20_001)))
    assert len(source_of(f"text\n{'a' * 200_000}\n").frame["text"][0]) == 200_000
    with pytest.raises(FewLabelError, match="row 2 has a cell of more than 10,000,000"):
        source_of(f"text\n{'a' * 10_000_001}\n")


def test_one_column_beside_a_stored_index_keeps_its_header_and_first_row(tmp_path):
    pd.DataFrame({"review": ["good", "bad", "fine"]}).to_csv(tmp_path / "rows.csv")
    assert read_source(tmp_path / "rows.csv").frame["review"].tolist() == ["good", "bad", "fine"]
