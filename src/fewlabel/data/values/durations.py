"""Durations and times of day, such as 1:41:35, which are read as a number of seconds."""

import numpy as np
import pandas as pd

from fewlabel.data.values.cells import matches

# A column's unit says what its two-part cells mean. 3:45 is hours and minutes, as in a
# spreadsheet, unless it stands beside three-part cells, as in a list of video lengths.
ONLY_LONG, ONLY_SHORT, BOTH = UNITS = "h:mm:ss", "h:mm", "[h:]mm:ss"

# The days are as Python and pandas write them.
_LONG = r"-?(?:[0-9]{1,6} days?,? )?[0-9]{1,9}:[0-5][0-9]:[0-5][0-9](?:[.,][0-9]+)?"
_SHORT = r"-?[0-9]{1,4}:[0-5][0-9]"
_PARTS = r"^(?P<sign>-?)(?:(?P<d>\d+) days?,? )?(?:(?P<h>\d+):)?(?P<m>\d+):(?P<s>[\d.]+)$"


def look_like_durations(tidied: pd.Series) -> np.ndarray:
    """A mask of the cells that are written like 3:45 or 1:41:35."""
    return matches(tidied, f"{_LONG}|{_SHORT}")


def find_unit(tidied: pd.Series) -> str:
    """One of UNITS if most of these cells are durations, and otherwise ""."""
    long, short = matches(tidied, _LONG), matches(tidied, _SHORT)
    if (long | short).sum() <= len(tidied) / 2:
        return ""
    return BOTH if long.any() and short.any() else ONLY_LONG if long.any() else ONLY_SHORT


def ambiguous(tidied: pd.Series, unit: str) -> np.ndarray:
    """The cells in a form that the column did not have in training, and that leaves doubt."""
    if unit == ONLY_SHORT:  # Its cells may have been minutes and seconds after all.
        return matches(tidied, _LONG) & ~matches(tidied, r".*:00")
    return matches(tidied, _SHORT) & (unit != BOTH)


def seconds(durations: pd.Series, unit: str) -> np.ndarray:
    """Convert durations to seconds. The column's `unit` says what two-part cells mean."""
    text = durations.str.replace(r",(\d)", r".\1", regex=True)
    if unit == ONLY_SHORT:
        text = text.mask(matches(text, _SHORT), text + ":00")
    parts = text.str.extract(_PARTS).fillna("")
    counts = parts[["d", "h", "m", "s"]].replace("", "0").to_numpy(float)
    signs = np.where(parts["sign"] == "-", -1, 1)
    # In "-1 day, 23:00:00" the sign belongs to the days alone.
    days, rest = counts[:, 0] * 86_400, counts[:, 1:] @ [3600, 60, 1]
    return np.where(days > 0, signs * days + rest, signs * rest)
