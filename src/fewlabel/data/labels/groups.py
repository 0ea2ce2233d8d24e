"""Numbers the groups of rows that must share a fold."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from fewlabel.data.values.cells import as_text, map_distinct, spelling_key


def number_groups(pieces: Sequence[pd.Series]) -> np.ndarray:
    """Number the rows by their group value. A row with no value is a group of its own."""
    keys = [
        map_distinct(as_text(cells), lambda text: spelling_key(text) or None) for cells in pieces
    ]
    codes, distinct = pd.factorize(np.concatenate(keys))
    alone = codes == -1
    codes[alone] = len(distinct) + np.arange(alone.sum())
    return codes
