"""Finds what tells labeled rows from unlabeled ones because of how the labeling was done.

People label the oldest rows, and fill in a status or a note in those that they handle. A model
that used such a trace would score well on its labels and fail on every other row.

A column that predicts the class differs between the two groups as well, if the labels are no
random sample. But then the rows of some class have the values that the unlabeled rows have.
"""

import re
import warnings
from collections import Counter
from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import bdtr

from fewlabel.core.wording import listed, quoted
from fewlabel.data.dataset import UNLABELED, Column, Inputs
from fewlabel.data.rows import row_fingerprints
from fewlabel.data.values.dates import date_parts

_SAMPLE_ROWS, _FEWEST_UNLABELED = 2000, 20
_WIDEST_ARRAY = 256
_SIGNIFICANCE = 1e-4  # small, since every column is tested
_MOST, _NEARLY_ALL = 0.5, 0.85  # shares of the unlabeled rows
_UNIX_TIMES = (9.4e8, 2.2e9)  # seconds since 1970, of the years 2000 to 2039
_DIGITS = re.compile(r"\d+")


def without_traces(
    inputs: Inputs, labels: np.ndarray, keep: Collection[str] = ()
) -> tuple[Inputs, list[str]]:
    """The inputs without the columns and parts of dates that are traces, and notes naming them.

    `labels` has a class index or UNLABELED for each row. The columns in `keep` always stay.
    """
    labeled, unlabeled = _samples(labels)
    if len(labeled) == 0 or len(unlabeled) < _FEWEST_UNLABELED:
        return inputs, []
    rows = np.r_[labeled, unlabeled]
    sample = inputs.take(rows)
    check = _ColumnCheck(labels[labeled], _numbers(sample, np.arange(len(labeled), len(rows))))
    if sample.array is not None:
        return _without_array_traces(inputs, sample, check)

    columns, traces, notes = [], [], []
    for column in inputs.schema.columns:
        is_checked = column.role != "image" and column.name not in keep
        if is_checked and check.is_trace(_values(sample, column), column):
            traces.append(column.name)
        elif column.role == "date":
            column, note = _without_time_traces(column, _values(sample, column), check)
            notes += note
        columns.append(column)
    kept = [column for column in columns if column.name not in traces]
    if not any(column.role != "date" or column.date_parts for column in kept):
        return inputs, []  # The labeled rows differ altogether, which the assessment will say.
    if traces:
        notes.append(_note(listed(traces)))
    return inputs.with_columns(kept), notes


def without_trace_words(inputs: Inputs, labels: np.ndarray) -> tuple[Inputs, list[str]]:
    """The inputs without words, such as a reference number, that mark a text as handled.

    Such a word is in most labeled texts of every class, and in hardly any unlabeled text.
    """
    labeled, unlabeled = _samples(labels)
    classes = np.unique(labels[labeled])
    if len(classes) < 2 or len(unlabeled) < _FEWEST_UNLABELED:
        return inputs, []
    texts, notes = dict(inputs.texts), []
    for name, cells in inputs.texts.items():
        words = [_words(cells[row]) for row in labeled]
        counts = Counter(word for text in words for word in text)
        common = [word for word, count in counts.items() if count > _MOST * len(labeled)]
        pool = [_words(cells[row]) for row in unlabeled] if common else []
        traces = set()
        for word in common:
            has_word = pd.Series([word in text for text in words])
            pool_share = np.mean([word in text for text in pool])
            in_every_class = has_word.groupby(labels[labeled]).mean().min() >= _MOST
            chance = bdtr(len(labeled) - counts[word], len(labeled), 1 - pool_share)
            if in_every_class and pool_share < 0.05 and chance < _SIGNIFICANCE:
                traces.add(word)
        if traces:
            texts[name] = list(cells)
            for row in np.flatnonzero(labels != UNLABELED):
                others = (word for word in cells[row].split() if not _words(word) <= traces)
                texts[name][row] = " ".join(others) or cells[row]
            notes.append(
                f"Left {listed(sorted(traces))} out of the labeled texts (0 is any number), "
                "since nearly all of them say it and the unlabeled texts do not."
            )
    if not notes:
        return inputs, []
    cleaned = replace(inputs, texts=texts)
    cleaned.memo["fingerprints"] = row_fingerprints(inputs)  # They are still the user's rows.
    return cleaned, notes


class _ColumnCheck:
    """Compares columns whose first values are labeled with `labels`, and the others unlabeled."""

    def __init__(self, labels: np.ndarray, numbers: pd.DataFrame) -> None:
        """`numbers` are all numeric columns of the unlabeled rows."""
        is_time = [_is_unix_time(cells.to_numpy(float)) for _, cells in numbers.items()]
        self.numbers = numbers.loc[:, ~np.array(is_time, bool)]
        self.labels = np.unique(labels, return_inverse=True)[1]
        self.count = len(labels)

    def is_trace(self, values: np.ndarray, column: Column) -> bool:
        if column.role == "number" and _is_unix_time(values) and self.is_other_period(values):
            return True
        codes = pd.factorize(values, use_na_sentinel=False)[0]
        is_default = codes == np.bincount(codes[self.count :]).argmax()
        if column.role == "number" and not np.isnan(default := values[is_default][0]):
            is_default = abs(values - default) <= 0.25 * _spread(values[self.count :])
        if is_default[self.count :].all():  # It could tell the unlabeled rows nothing.
            return self._is_significant(is_default) and is_default[: self.count].mean() < 0.8
        if self.labels.max() == 0:  # Unlabeled classes could explain anything.
            return False
        if self.unexplained(is_default) > _MOST:
            return True
        if column.role == "date":  # Its parts are checked one by one.
            return False
        if column.role == "number":  # such as a running number
            is_stretch = self.unexplained(self.outside_labeled_range(values)) > _NEARLY_ALL
            return is_stretch and not (self._predicts_class(values) or self._is_measurement(values))
        # Such as a batch or a week. A labeled row counts if no other has its value.
        others = np.bincount(codes[: self.count], minlength=codes.max() + 1)[codes]
        return self.unexplained(others == (np.arange(len(codes)) < self.count)) > _NEARLY_ALL

    def is_other_period(self, times: np.ndarray) -> bool:
        """Whether most unlabeled rows lie outside the period of the labeled ones."""
        return self.unexplained(self.outside_labeled_range(times)) > _MOST

    def outside_labeled_range(self, values: np.ndarray) -> np.ndarray:
        """A mask of the values outside the range in which labeled rows are most overrepresented."""
        ranks = np.unique(np.nan_to_num(values, nan=np.inf), return_inverse=True)[1]
        labeled, unlabeled = (
            np.bincount(part, minlength=ranks.max() + 1) / len(part)
            for part in np.split(ranks, [self.count])
        )
        lead = np.r_[0, np.cumsum(labeled - unlabeled)]
        end = int((lead - np.minimum.accumulate(lead)).argmax())
        return (ranks < lead[: end + 1].argmin()) | (ranks >= end)

    def unexplained(self, region: np.ndarray) -> float:
        """The share of unlabeled rows in `region` that no mix of the classes would put there."""
        if not self._is_significant(region):
            return 0.0
        labeled = region[: self.count]
        hits = np.bincount(self.labels, labeled) + labeled.mean()  # smoothed by one average row
        by_class = hits / (np.bincount(self.labels) + 1)
        return float(region[self.count :].mean() - by_class.max())

    def _is_significant(self, region: np.ndarray) -> bool:
        """Whether fewer labeled rows lie in `region` than a random sample could have."""
        unlabeled = region[self.count :]
        share = unlabeled.sum() / (len(unlabeled) + 1)
        return bool(bdtr(region[: self.count].sum(), self.count, share) < _SIGNIFICANCE)

    def _is_measurement(self, values: np.ndarray) -> bool:
        """Whether it varies with other columns, though not in lockstep as two counters do."""
        with warnings.catch_warnings(action="ignore"):  # of constant columns
            correlations = self.numbers.corrwith(pd.Series(values[self.count :]), method="spearman")
        chance = 4 / np.sqrt(len(self.numbers))
        return bool(correlations.abs().between(max(0.2, chance), 0.999).any())

    def _predicts_class(self, values: np.ndarray) -> bool:
        from scipy.stats import kruskal

        labeled = np.nan_to_num(values[: self.count], nan=np.inf)
        if (labeled == labeled[0]).all():
            return False
        groups = (labeled[self.labels == label] for label in range(self.labels.max() + 1))
        return bool(kruskal(*groups).pvalue < 0.001)


def _without_time_traces(
    column: Column, dates: np.ndarray, check: _ColumnCheck
) -> tuple[Column, list[str]]:
    parts = date_parts(pd.Series(dates))
    traces = [name for name in column.date_parts if check.is_other_period(parts[name])]
    if not traces:
        return column, []
    note = (
        f"Ignored the {' and '.join(traces)} of {quoted(column.name)}: the labeled rows are from "
        "another period than the unlabeled ones."
    )
    return replace(column, date_parts=[n for n in column.date_parts if n not in traces]), [note]


def _without_array_traces(
    inputs: Inputs, sample: Inputs, check: _ColumnCheck
) -> tuple[Inputs, list[str]]:
    if not isinstance(sample.array, np.ndarray) or sample.array.shape[1] > _WIDEST_ARRAY:
        return inputs, []
    number = Column("", "number")
    traces = [at for at, values in enumerate(sample.array.T) if check.is_trace(values, number)]
    if not 0 < len(traces) < sample.array.shape[1]:
        return inputs, []
    schema = replace(inputs.schema, ignored_positions=traces)
    return replace(inputs, schema=schema), [_note(f"column {', '.join(map(str, traces))}")]


def _note(columns: str) -> str:
    return (
        f"Ignored {columns} (labeled and unlabeled rows have different values there, which looks "
        "like a trace of the labeling)."
    )


def _samples(labels: np.ndarray) -> list[np.ndarray]:
    """Labeled and unlabeled rows, evenly spread over the data."""
    groups = np.flatnonzero(labels != UNLABELED), np.flatnonzero(labels == UNLABELED)
    rng = np.random.default_rng(0)
    return [np.sort(rng.choice(g, min(len(g), _SAMPLE_ROWS), replace=False)) for g in groups]


def _numbers(inputs: Inputs, rows: np.ndarray) -> pd.DataFrame:
    if isinstance(inputs.array, np.ndarray):
        return pd.DataFrame(inputs.array[rows, :_WIDEST_ARRAY])
    table = pd.DataFrame() if inputs.table is None else inputs.table.iloc[rows]
    return table.select_dtypes("number").reset_index(drop=True)


def _values(inputs: Inputs, column: Column) -> np.ndarray:
    if column.role == "text":
        return np.array(inputs.texts[column.name], dtype=object)
    assert inputs.table is not None
    return inputs.table[column.name].to_numpy()


def _is_unix_time(values: np.ndarray) -> bool:
    """Whether the numbers could all be seconds, or all milliseconds, since 1970."""
    times, (low, high) = values[np.isfinite(values)], _UNIX_TIMES
    return len(times) > 0 and any(
        low * unit <= times.min() and times.max() <= high * unit for unit in (1, 1000)
    )


def _spread(values: np.ndarray) -> float:
    """The mean absolute deviation, which unlike a variance does not overflow."""
    return float(np.nanmean(abs(values - np.nanmedian(values))))


def _words(text: str) -> set[str]:
    return set(_DIGITS.sub("0", text.casefold()).split())
