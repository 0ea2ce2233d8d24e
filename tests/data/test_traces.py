"""Columns of times that tell labeled rows from unlabeled ones."""

import numpy as np
import pandas as pd
import pytest

from fewlabel.data import dataset_from_source

ROWS = 600


@pytest.fixture
def kept(source_of):
    """The columns that are learned from, when the rows of a mask are labeled."""

    def columns(labeled, **added):
        x = np.random.default_rng(1).normal(size=ROWS).round(3)
        label = np.where(labeled, np.where(x > 0, "up", "down"), "")
        dataset = dataset_from_source(source_of(pd.DataFrame({"x": x, "label": label, **added})))
        return [column.name for column in dataset.inputs.schema.columns]

    return columns


def seconds():
    return 1_700_000_000 + np.random.default_rng(0).integers(100, 60_000, ROWS).cumsum()


@pytest.mark.parametrize("unit", [1, 1000])
def test_timestamps_that_move_together_are_no_measurements(kept, unit):
    rng = np.random.default_rng(2)
    opened, due = seconds(), seconds() + rng.integers(1, 30, ROWS) * 86_400
    counter = rng.integers(1, 400, ROWS).cumsum()
    assert kept(np.arange(ROWS) < 60, opened=opened * unit, due=due * unit, seq=counter) == ["x"]


def test_a_timestamp_goes_if_the_labels_are_a_sample_of_an_early_period(kept):
    rows = np.arange(ROWS)
    assert kept((rows < 200) & (rows % 5 == 0), opened=seconds()) == ["x"]


def test_a_timestamp_stays_if_the_labels_span_the_time(kept):
    assert kept(np.arange(ROWS) % 10 == 0, opened=seconds()) == ["x", "opened"]


@pytest.mark.parametrize("placeholder", ["1900-01-01", "1970-01-01"])
def test_a_date_that_is_a_placeholder_until_a_row_is_handled_goes(kept, placeholder):
    labeled, dates = np.arange(ROWS) < 60, pd.date_range("2024-01-01", periods=ROWS).astype(str)
    assert kept(labeled, closed=np.where(labeled, dates, placeholder)) == ["x"]
