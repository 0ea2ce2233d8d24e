"""Finds a column that gives the label away by repeating it, as it is or in other words."""

import numpy as np
import pandas as pd

from fewlabel.data.dataset import UNLABELED
from fewlabel.data.labels.parsing import Labels
from fewlabel.data.schema.identifiers import name_words
from fewlabel.data.values.cells import as_text, cells_at, map_distinct, spelling_key, spread

_FEWEST_ROWS = 20  # With fewer, an honest column can match the labels by chance.


def copies_label(cells: pd.Series, labels: Labels, is_number: bool, has_pool: bool) -> bool:
    """Whether a column leaks the label, by repeating it or by matching it one to one.

    `cells` are of the labels' file. `has_pool` says that unlabeled rows have the column too.
    """
    labeled = np.flatnonzero(labels.indices[: len(cells)] != UNLABELED)
    is_named_alike = _are_related(str(cells.name), labels.name)
    # On a few labeled rows, a measurement can equal a class number by chance.
    if len(labeled) == 0 or (is_number and has_pool and not is_named_alike):
        return False
    rows = spread(pd.Series(labeled)).to_numpy()
    keys = map_distinct(as_text(cells_at(cells, rows)), spelling_key)
    classes = labels.indices[rows]
    if (keys == labels.keys[classes]).all():
        return True
    pairs = set(zip(keys, classes, strict=True))
    if "" in keys or not 1 < len(pairs) == len(set(keys)) == len(set(classes)) < len(rows):
        return False
    # A column that is known for unlabeled rows may just be a very good predictor.
    is_evident = not has_pool and len(rows) >= max(_FEWEST_ROWS, 2 * len(pairs))
    is_measured = is_number and not all(key.removesuffix(".0").isdigit() for key in set(keys))
    return (is_evident and not is_measured) or is_named_alike


def _are_related(name: str, label: str) -> bool:
    """As are `label_text` and `label`, or `topic_id` and `topic_name`."""
    return not set(name_words(name).split()).isdisjoint(["label", *name_words(label).split()])
