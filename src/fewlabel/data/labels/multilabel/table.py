"""Which labels each row has, lacks, or leaves unknown."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from fewlabel.core.errors import FewLabelError
from fewlabel.core.wording import counted, listed
from fewlabel.data.dataset import UNLABELED, Inputs, MultiLabelDataset
from fewlabel.data.labels.classes import Listed, wordings_of
from fewlabel.data.labels.multilabel.forms import SEPARATORS, joined_by, set_text
from fewlabel.data.labels.parsing import Labels
from fewlabel.data.values.cells import (
    cell_text,
    spelling_key,
)

MOST_LABELS = 1000


class Given(NamedTuple):
    """What is known of one row: the labels that it has, and those that it lacks."""

    has: tuple
    lacks: tuple | None = None  # None for all others


Rows = dict[int, Given]  # the labeled ones, by position


@dataclass(frozen=True)
class LabelSets(Labels):
    """Parsed labels, whose `indices` point into `sets`. See `MultiLabelDataset`."""

    sets: np.ndarray = field(kw_only=True)

    @classmethod
    def of(
        cls, rows: Rows, size: int, classes: Sequence[Any], find: Callable[[Any], int]
    ) -> "LabelSets":
        """Tabulate `rows`. `find` gives a label's index in `classes`."""
        distinct = {given: index for index, given in enumerate(dict.fromkeys(rows.values()))}
        sets = np.zeros((len(distinct), len(classes)), np.float32)
        for (has, lacks), index in distinct.items():
            if lacks is not None:
                sets[index] = np.nan
                sets[index, list(map(find, lacks))] = 0
            sets[index, list(map(find, has))] = 1
        # The same labels get the same number, whatever their form and spelling.
        _, first, same = np.unique(np.nan_to_num(sets, nan=2), True, True, axis=0)
        same = same.ravel()  # NumPy 2.0.0 gives it two dimensions.
        indices = np.full(size, UNLABELED, np.int64)
        indices[list(rows)] = same[[distinct[given] for given in rows.values()]]
        return cls(indices, np.array(classes), [], sets=sets[first])

    def dataset(self, inputs: Inputs, descriptions: Listed, notes: list[str]) -> MultiLabelDataset:
        wordings = wordings_of(self.classes, descriptions)
        return MultiLabelDataset(
            inputs, self.indices, self.classes, None, notes, wordings, sets=self.sets
        )

    def checked(self, where: str, known: Collection[Any]) -> "LabelSets":
        """Refuse labels that nothing could be learned from, and add notes on odd ones."""
        if len(self.classes) == 0:
            raise FewLabelError(
                f"{where} has no labels. Fill in some, or for texts give --classes. "
                "`fewlabel suggest` picks good rows to start with."
            )
        has, lacks = ((self.sets == mark).any(axis=0) for mark in (1, 0))
        if len(only_marked := self.classes[has & ~lacks & np.isnan(self.sets).any(axis=0)]):
            raise FewLabelError(
                f"{where}: no row says that it lacks {listed(only_marked)}, since a blank means "
                "unknown. Write 0 where a row does not have the label."
            )
        names = set(map(spelling_key, map(cell_text, known)))
        if known and (new := [c for c in self.classes if spelling_key(cell_text(c)) not in names]):
            self.notes.append(f"Labeled but not in the list of classes, and kept: {listed(new)}.")
        texts = [cell_text(name) for name in self.classes]
        joined = sorted({name for each in SEPARATORS for name in joined_by(each, texts)})
        if joined and not self.columns:
            self.notes.append(
                f"Took each of these as one label, though it looks like several: {listed(joined)}. "
                "If not, join all labels by the same separator."
            )
        if len(self.sets) and not has.all():
            self.notes.append(
                f"No labeled row has {listed(self.classes[~has])}, so only a name or a teacher "
                "can find such rows."
            )
        return self

    @property
    def summary(self) -> str:
        each = np.nansum(self.sets, axis=1)[self.indices[self.indices != UNLABELED]]
        usual = f", {each.mean():.1f} a row" if len(each) else ""
        return f"({counted(len(self.classes), 'label')}{usual})"

    @cached_property
    def keys(self) -> np.ndarray:
        """The spelling key of each set."""
        return np.array([spelling_key(set_text(self.classes[s == 1])) for s in self.sets], object)


def from_marks(marks: np.ndarray, names: Sequence[Any]) -> Rows:
    """A row in which no mark is 1 or 0 is unlabeled."""
    labels, has, lacks = np.array(names, object), marks == 1, marks == 0
    labeled = np.flatnonzero((has | lacks).any(axis=1)).tolist()
    return {row: Given(tuple(labels[has[row]]), tuple(labels[lacks[row]])) for row in labeled}


def check_count(labels: int) -> None:
    """Refuse more labels than the limit."""
    if labels > MOST_LABELS:
        raise FewLabelError(
            f"There are {labels:,} different labels, and the limit with several a row is "
            f"{MOST_LABELS:,}. Check --label-separator, or leave out the rarest."
        )
