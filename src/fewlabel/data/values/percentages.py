"""Keeps 62.3% and 0.623 from being mixed up between training rows and new rows.

A column of percentages is read in points, as 62.3. A number without the sign could be in points
or a fraction, so it is accepted only where the training values rule one of the two out.
"""

import numpy as np

from fewlabel.data.dataset import Column
from fewlabel.data.io.sheet import Sheet

_MARGIN = 5  # No column is taken to outgrow its training values by this factor.


def doubtful_up_to(column: Column) -> float:
    """The size up to which a bare number, in a column of percentages, could be a fraction."""
    return _MARGIN * (column.largest or 100) / 100


def on_training_scale(
    values: np.ndarray, has_sign: np.ndarray, sheet: Sheet, name: str, column: Column
) -> np.ndarray:
    """Put percentages on the training column's scale, or refuse them if that is in doubt.

    `has_sign` marks the values that were written with a percent sign.
    """
    other = has_sign != (column.unit == "%")
    sizes = np.where(other, np.nan_to_num(np.abs(values)), 0)
    if not sizes.any():
        return values
    if column.unit == "%":
        if sizes.max() > doubtful_up_to(column):
            return values
        problem = (
            "has no percent sign, though the column holds percentages, so 0.5 could mean 50% or "
            "0.5%. Write every value with its sign, such as 50%."
        )
    else:
        if column.largest is None:  # A model of format 1, which saw a workbook's 62.3% as 0.623.
            is_fraction = sheet.name.lower().endswith(".xlsx")
        else:
            is_fraction = sizes.max() > _MARGIN * column.largest
        if is_fraction:
            return np.where(has_sign, values / 100, values)
        problem = (
            "is a percentage, but the column's other numbers have no percent sign, so 50% could be "
            "50 or 0.5. Write it without the sign, on the scale of the training rows."
        )
    raise sheet.cell_error(int((sizes > 0).argmax()), name, problem)
