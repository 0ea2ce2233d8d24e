"""Features of a table's dates."""

from dataclasses import dataclass

import numpy as np

from fewlabel.core.stored import stored
from fewlabel.data import Inputs
from fewlabel.data.values.dates import date_parts
from fewlabel.encoders.block import FeatureBlock


@stored("date-encoder")
@dataclass(frozen=True)
class DateEncoder:
    """The parts of dates, in a block of their own: new rows are newer, but not novel for that."""

    parts: dict[str, list[str]]  # by column
    label = "dates"

    @classmethod
    def of(cls, inputs: Inputs) -> "DateEncoder":
        columns = (column for column in inputs.schema.columns if column.role == "date")
        return cls({column.name: column.date_parts for column in columns if column.date_parts})

    def encode(self, inputs: Inputs) -> list[FeatureBlock]:
        assert inputs.table is not None
        measures, gaps = [], []
        for name, used in self.parts.items():
            parts = date_parts(inputs.table[name])
            measures += [parts[part] for part in used]
            gaps.append(inputs.table[name].isna().to_numpy())
        values = np.column_stack([*measures, *gaps]).astype(np.float64, copy=False)
        return [FeatureBlock(self.label, "columns", values, indicators=len(gaps), is_time=True)]
