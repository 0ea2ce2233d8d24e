"""Features of the numbers, categories and dates of a table."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from fewlabel.core.stored import stored
from fewlabel.data import Inputs
from fewlabel.encoders.block import Block

_COMMON_CATEGORIES = 50
_MOST_CATEGORIES = 300
_SPELLING_FEATURES = 16
_DATE_PARTS = ("month", "weekday", "hour")


@stored("table-encoder")
@dataclass(frozen=True)
class TableEncoder:
    """skrub is used only where it learns nothing, so that the stored form is plain data."""

    categories: dict[str, list[str]]  # by column, those that get a feature of their own
    open_ended: list[str]  # columns of more categories, which are also compared by spelling
    label = "columns"

    @classmethod
    def of(cls, inputs: Inputs, labeled: np.ndarray) -> "TableEncoder":
        assert inputs.table is not None
        categories, open_ended = {}, []
        for name in (c.name for c in inputs.schema.columns if c.role == "category"):
            cells = inputs.table[name]
            common = cells.value_counts().index
            with_label = cells.iloc[labeled].value_counts().index[:_MOST_CATEGORIES]
            categories[name] = sorted({*common[:_COMMON_CATEGORIES], *with_label})
            if len(common) > _COMMON_CATEGORIES:
                open_ended.append(name)
        return cls(categories, open_ended)

    def encode(self, inputs: Inputs) -> list[Block]:
        assert inputs.table is not None
        measures, indicators = [], []
        for column in inputs.schema.columns:
            if column.name not in inputs.table:
                continue
            cells = inputs.table[column.name]
            indicators.append(cells.isna().to_numpy())
            if column.role == "number":
                measures.append(cells.to_numpy(np.float64))
            elif column.role == "date":
                measures.append(_date_parts(cells))
            else:
                known = self.categories[column.name]
                codes = pd.Index(known, dtype=object).get_indexer(cells)
                indicators.append(codes[:, None] == np.arange(len(known)))
                if column.name in self.open_ended:
                    indicators.append(_spelling(cells))
        common_scale = np.column_stack(indicators)
        values = np.column_stack([*measures, common_scale]).astype(np.float64, copy=False)
        return [Block(self.label, "columns", values, indicators=common_scale.shape[1])]


def _date_parts(cells: pd.Series) -> np.ndarray:
    from skrub import DatetimeEncoder  # slow to import, and most tables do not need it

    # Fitted on the rows themselves, it would drop the hour whenever all are at midnight.
    noon = pd.Series(pd.to_datetime(["2000-01-01 12:00"]), name="date")
    encoder = DatetimeEncoder(resolution="hour", add_weekday=True).fit(noon)
    parts = encoder.transform(cells.rename("date"))
    # skrub's own count of seconds is a float32, which is only good to two minutes.
    seconds = (cells.to_numpy() - np.datetime64(0, "s")) / np.timedelta64(1, "s")
    return np.c_[seconds, parts[[f"date_{part}" for part in _DATE_PARTS]].to_numpy(np.float64)]


def _spelling(cells: pd.Series) -> np.ndarray:
    """Bits that agree more often the more letter groups two categories share."""
    from skrub import MinHashEncoder

    hashes = MinHashEncoder(n_components=_SPELLING_FEATURES).fit_transform(cells.fillna(""))
    bits = hashes.to_numpy(np.float32).view(np.int32) & 1
    return bits / np.sqrt(_SPELLING_FEATURES / 2)
