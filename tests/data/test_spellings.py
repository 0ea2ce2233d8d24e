import numpy as np
import pandas as pd
import pytest

from fewlabel.core.errors import FewLabelError
from fewlabel.core.stored import flatten, rebuild
from fewlabel.data import (
    Column,
    Schema,
    dataset_from_source,
    inputs_from_python,
    inputs_from_source,
)
from fewlabel.data.labels.sameness import is_same_cell


@pytest.fixture
def fit(source_of):
    def read(cells, separator=";"):
        rows = [("value", "label"), *zip(cells, "ab" * len(cells), strict=False)]
        return dataset_from_source(source_of("\n".join(map(separator.join, rows)))).inputs

    return read


@pytest.fixture
def predict(source_of):
    def read(schema, cell, separator=";"):
        source = source_of(f"value{separator}extra\n{cell}{separator}x\n", "new.csv")
        return inputs_from_source(source, rebuild(*flatten(schema))).table["value"][0]

    return read


@pytest.mark.parametrize(
    "cells",
    [
        ["1234.5", "-0.25", "7", ""],
        ["1234,5", "-0,25", "7", "n/a"],
        ["1.234,5", "-0,25", "7,0", "?"],
        ["1,234.5", "\N{MINUS SIGN}0.25", " 7 ", "#DIV/0!"],
        ["1\xa0234,5", "-,25", "\N{FULLWIDTH DIGIT SEVEN}", "NaN"],
        ["1.2345E+03", "-2.5e-1", "+7", "NULL"],
        ["$1,234.50", "-$0.25", "$7", "-"],
        ["$1,234.50 ", "($0.25)", " $   7.00 ", ""],
        ["$ 1,234.50", "$ (0.25)", "$ 7", ""],
        ["1.234,50 €", "(0,25 €)", "7 €", ""],
        ["USD 1234.50", "USD -0.25", "USD 7", ""],
        ["CHF 1'234.50", "-CHF 0.25", "CHF 7", ""],
        ["R$ 1.234,50", "R$ 0,25-", "R$ 7", ""],
        ["1234.50", "0.25-", "7", "-"],
        ["1234.5%", "(0.25%)", "7 %", ""],
        ["1234,5 kg", "-0,25 kg", "7kg", ""],
    ],
)
def test_spellings_of_numbers(fit, cells):
    np.testing.assert_array_equal(fit(cells).table["value"], [1234.5, -0.25, 7, np.nan])


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        ([" $ -   ", "$ -", "$5.50"], [0, 0, 5.5]),
        (["- €", "5,50 €"], [0, 5.5]),
        (["5.50-", "2.25-", "1.00"], [-5.5, -2.25, 1]),
        (["1:41:35", "0:00:01.5", "-0:01:00", "26:00:00"], [6095, 1.5, -60, 93_600]),
        (["1 day, 2:00:00", "0 days 00:01:00", "-1 day, 23:00:00"], [93_600, 60, -3600]),
        (["9:30", "14:05", "n/a"], [34_200, 50_700, np.nan]),
        (["59:30", "1:02:03"], [3570, 3723]),
    ],
)
def test_accounting_formats_and_times(fit, cells, values):
    np.testing.assert_array_equal(fit(cells).table["value"], values)


@pytest.mark.parametrize("cells", [["SKU 12", "SKU 13"], ["USD 1", "EUR 2"]])
def test_codes_and_mixed_currencies_are_no_numbers(fit, cells):
    assert fit(cells).schema.columns[0].role != "number"


def test_a_time_in_another_form_is_read_alike_or_refused(fit, predict):
    short, long = fit(["9:30", "3:45"]).schema, fit(["1:41:35", "0:03:45"]).schema
    assert predict(short, "03:45:00") == predict(short, "3:45")
    for schema, cell in ((short, "0:03:45"), (long, "3:45")):
        with pytest.raises(FewLabelError, match="is ambiguous"):
            predict(schema, cell)


def test_percentages_and_fractions_are_never_mixed_up(fit, predict):
    percent, growth = fit(["62.3%", "5%"]).schema, fit(["950%", "120%"]).schema
    fractions, points = fit(["0.62", "0.05"]).schema, fit(["62.3", "5"]).schema
    assert predict(percent, "62.3%") == predict(percent, "62.3") == 62.3
    assert predict(fractions, "62.5%") == 0.625
    assert predict(percent, "0") == predict(points, "0%") == 0
    for schema, cell in ((percent, "0.62"), (growth, "9.5"), (points, "62.3%"), (fractions, "1%")):
        with pytest.raises(FewLabelError, match=f"'{cell}' .* percent sign"):
            predict(schema, cell)
    with pytest.raises(FewLabelError, match="has no percent sign"):
        inputs_from_python(pd.DataFrame({"value": [0.623, 0.05]}), percent)
    with pytest.raises(FewLabelError, match="is a percentage"):
        inputs_from_python(pd.DataFrame({"value": ["62.3%"]}), Schema("array", width=1))


def test_a_format_1_model_reads_a_workbooks_percentages_as_fractions(source_of):
    schema = Schema("table", [Column("value", "number")])
    source = source_of(pd.DataFrame({"value": ["62.5%", "1%"]}), "new.xlsx")
    assert inputs_from_source(source, schema).table["value"].tolist() == [0.625, 0.01]


@pytest.mark.parametrize(
    ("saved", "original"),
    [("-610.23", "($610.23)"), ("-5", "5.00-"), ("0.623", "62.3%"), ("00:52:00", "0:52")],
)
def test_a_cell_is_the_same_after_a_spreadsheet_saved_it(saved, original):
    assert is_same_cell(saved, original)
    assert not is_same_cell(saved, "610.23")


def test_a_mark_before_three_digits_is_settled_or_refused(fit, source_of):
    assert fit(["1.234", "5"], ",").table["value"][0] == 1.234
    assert fit(["1,234", "5"], ";").table["value"][0] == 1.234
    shown_elsewhere = source_of("n;x;label\n1.234;0,5;a\n5;2;b\n")
    assert dataset_from_source(shown_elsewhere).inputs.table["n"][0] == 1234
    for cells, separator in ((["1.234", "5"], ";"), (["1,234", "5"], "\t")):
        with pytest.raises(FewLabelError, match=r"row 2, column 'value'.*ambiguous"):
            fit(cells, separator)


def test_a_text_that_looks_like_a_number_settles_no_mark(source_of):
    lines = ["n,sizes,label", '1.234,"3,6",a', "2.345,small,b", "3.456,large,"]
    trained = dataset_from_source(source_of("\n".join(lines))).inputs
    assert trained.table["n"].tolist() == [1.234, 2.345, 3.456]
    one_row = source_of("\n".join(lines[:2]), "new.csv")
    assert inputs_from_source(one_row, trained.schema).table["n"].tolist() == [1.234]


def test_true_numbers_among_spelled_ones(source_of):
    frame = pd.DataFrame({"value": [1.234, "2,5", 3], "label": ["a", "b", None]})
    inputs = dataset_from_source(source_of(frame, "rows.xlsx")).inputs
    assert inputs.table["value"].tolist() == [1.234, 2.5, 3]


def test_a_typing_error_is_named_but_a_worded_level_is_a_category(fit):
    with pytest.raises(FewLabelError, match="row 22, column 'value': 'about 3' is not a number"):
        fit([f"{number}.5" for number in range(20)] + ["about 3"])
    with pytest.raises(FewLabelError, match="row 4, column 'value': '3,5' does not use"):
        fit(["1.5", "2.5", "3,5"])
    assert fit(["2", "3", "4"] * 9 + ["5 or more"]).schema.columns[0].role != "number"


@pytest.mark.parametrize(
    "cells",
    [
        ["2024-01-31", "2024-02-01", ""],
        ["2024/01/31", "2024/2/1", "n/a"],
        ["31/01/2024", "01/02/2024", ""],
        ["1/31/24", "2/1/24", ""],
        ["31.01.2024", "1.2.2024", ""],
        ["31 Jan 2024", "February 1, 2024", ""],
        ["31-Jan-24", "01-Feb-24", ""],
        ["2024-01-31T01:00:00+01:00", "2024-02-01T00:00:00Z", ""],
        ["1/31/2024 12:00 AM", "2/1/2024 0:00", ""],
    ],
)
def test_spellings_of_dates(fit, cells):
    expected = np.array(["2024-01-31", "2024-02-01", "NaT"], dtype="datetime64[us]")
    np.testing.assert_array_equal(fit(cells).table["value"], expected)


def test_dates_in_no_evident_order_are_refused(fit):
    with pytest.raises(FewLabelError, match=r"'01/02/2024' is ambiguous.*year-month-day"):
        fit(["01/02/2024", "03/04/2024"])


def test_one_new_row_is_read_like_the_training_file(fit, predict):
    assert predict(fit(["1.234,5", "2,5"]).schema, "1.234") == 1234
    assert predict(fit(["1.234,5", "2,5"]).schema, "1.234", ",") == 1.234
    assert predict(fit(["31/01/2024", "01/02/2024"]).schema, "03/04/2024").month == 4
    assert predict(fit(["01/31/2024", "01/02/2024"]).schema, "03/04/2024").month == 3


def test_new_rows_in_another_dialect(fit, predict):
    numbers, dates = fit(["1.5", "2"], ",").schema, fit(["2024-01-31", "2024-02-01"]).schema
    assert predict(numbers, "3,5") == predict(numbers, "$3.50") == 3.5
    assert np.isnan(predict(numbers, "NA"))
    for cell in ("31.01.2024", "1/31/2024", "45322", "1706659200000"):
        assert predict(dates, cell) == pd.Timestamp("2024-01-31")
    for schema, cell, problem in (
        (numbers, "high", "not a number"),
        (numbers, "inf", "not a finite number"),
        (fit(["1 kg", "2 kg"]).schema, "3 lb", "not a number"),
        (dates, "2024-13-01", "not a date"),
        (dates, "01/02/2024", "ambiguous"),
    ):
        with pytest.raises(FewLabelError, match=f"row 2, column 'value': '{cell}' is {problem}"):
            predict(schema, cell)


def test_day_counts_are_dates_if_the_name_says_so_and_otherwise_get_a_note(source_of):
    rows = "45322,a\n45000,b\n45100,\n"
    named = dataset_from_source(source_of(f"OrderDate,label\n{rows}"))
    assert named.inputs.table["OrderDate"][0] == pd.Timestamp("2024-01-31")
    unnamed = dataset_from_source(source_of(f"salary,label\n{rows}"))
    assert unnamed.inputs.table["salary"][0] == 45322
    assert "could be a spreadsheet's dates" in " ".join(unnamed.notes)
