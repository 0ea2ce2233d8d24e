"""The one form in which rows reach the rest of fewlabel, whatever they were read from."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import ClassVar, Literal, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
from PIL import Image
from scipy import sparse

from fewlabel.core import scratch
from fewlabel.core.errors import FewLabelError
from fewlabel.core.matrices import one_hot
from fewlabel.core.stored import stored
from fewlabel.core.wording import listed

UNLABELED = -1
UNKNOWN_CLASS = -2  # in a test file, a class that the model never saw
DATE_PARTS = ("trend", "month", "weekday", "hour")

Kind = Literal["text", "text-pair", "image", "table", "array"]
Role = Literal["text", "image", "number", "category", "date", "vector"]
FileBytes: TypeAlias = bytes | pa.Buffer  # A buffer is mapped from a file on the disk.
ImageSource: TypeAlias = Path | FileBytes | np.ndarray | Image.Image | None


@stored("column")
@dataclass(frozen=True)
class Column:
    """An input column: its name, its role, and how the training file spelled its values."""

    name: str
    role: Role
    # How the training file spelled this column. It settles what new rows alone leave open.
    unit: str = field(default="", compare=False)
    spelling: str = field(default="", compare=False)  # a decimal mark, or an order of dates
    largest: float | None = field(default=None, compare=False)  # number, by absolute value
    date_parts: list[str] = field(default_factory=lambda: list(DATE_PARTS), compare=False)  # used


@stored("schema")
@dataclass(frozen=True)
class Schema:
    """What was understood of the input. New rows are read by it, not inferred afresh."""

    kind: Kind
    columns: list[Column] = field(default_factory=list)
    width: int = 0  # of an array
    label: str = "label"
    named: bool = True  # False if the input had no column names, as in a list of texts
    # Every column but the label, ignored ones too, for new rows that come without names.
    given: list[str] = field(default_factory=list, compare=False)
    separator: str = field(default="", compare=False)  # of the training file
    pixel_range: list[float] = field(default_factory=list)  # of image arrays on an unusual scale
    ignored_positions: list[int] = field(default_factory=list)  # of an array's columns
    guesses: list[str] = field(default_factory=list, compare=False)  # columns, never inputs
    # For several labels a row: any 0/1 columns in place of `label`, and any stated separator.
    label_columns: list[str] = field(default_factory=list, compare=False)
    label_separator: str = field(default="", compare=False)


@dataclass(frozen=True)
class Inputs:
    """Rows as encoders take them. Parts that the input does not have are empty or None."""

    schema: Schema
    size: int
    texts: dict[str, list[str]] = field(default_factory=dict)  # by column; "" for a gap
    images: list[ImageSource] | None = None  # not yet decoded
    table: pd.DataFrame | None = None  # float64, str objects and datetime64; gaps are missing
    array: np.ndarray | sparse.csr_array | None = None  # 2-D floats; NaN for a gap
    memo: dict[str, np.ndarray] = field(default_factory=dict, init=False, repr=False, compare=False)

    def __len__(self) -> int:
        return self.size

    @classmethod
    def of_texts(cls, *columns: list[str]) -> "Inputs":
        """Single texts from one column, or pairs from two."""
        texts = dict(zip(("text", "text_pair"), columns, strict=False))
        kind: Kind = "text" if len(texts) == 1 else "text-pair"
        schema = Schema(kind, [Column(name, "text") for name in texts], named=False)
        return cls(schema, len(columns[0]), texts)

    @classmethod
    def stacked(cls, parts: list["Inputs"]) -> "Inputs":
        """The rows of several parts with one schema. Their arrays must be dense."""
        first = parts[0]
        if len(parts) == 1:
            return first
        tables = [part.table for part in parts if part.table is not None]
        arrays = [part.array for part in parts if part.array is not None]
        return cls(
            first.schema,
            sum(map(len, parts)),
            {name: [text for part in parts for text in part.texts[name]] for name in first.texts},
            [image for part in parts for image in part.images or ()] or None,
            pd.concat(tables, ignore_index=True) if tables else None,
            np.vstack(arrays) if arrays else None,
        )

    @property
    def empty(self) -> np.ndarray:
        """A mask of the rows whose texts are all empty, and that have no other input."""
        empty = np.full(self.size, bool(self.texts) and self.images is None)
        for texts in self.texts.values():
            empty &= np.fromiter((not text for text in texts), bool, self.size)
        if self.table is not None and empty.any():
            empty[empty] = self.table[empty].isna().all(axis=1)
        return empty

    def with_columns(self, columns: list[Column]) -> "Inputs":
        """The same rows with only these of their columns."""
        names, kind = {column.name for column in columns}, self.schema.kind
        texts = {name: cells for name, cells in self.texts.items() if name in names}
        table = None
        if self.table is not None and (kept := [name for name in self.table if name in names]):
            table = self.table if len(kept) == self.table.shape[1] else self.table[kept]
        if table is None and self.images is None and len(columns) < len(self.schema.columns):
            kind = "text"
        schema = replace(self.schema, kind=kind, columns=columns)
        return replace(self, schema=schema, texts=texts, table=table)

    def used_array(self) -> np.ndarray:
        """The array as models see it: dense, and with zeros at the schema's ignored positions."""
        assert self.array is not None
        values = self.array if isinstance(self.array, np.ndarray) else self.array.toarray()
        if ignored := self.schema.ignored_positions:
            return np.where(np.isin(np.arange(values.shape[1]), ignored), 0, values)
        return values

    def joined_texts(self) -> list[str]:
        """Each row's texts as one, with a line break between columns."""
        return ["\n".join(filter(None, cells)) for cells in zip(*self.texts.values(), strict=True)]

    def take(self, rows: np.ndarray) -> "Inputs":
        """The rows at these positions."""
        return replace(
            self,
            size=len(rows),
            texts={name: [texts[row] for row in rows] for name, texts in self.texts.items()},
            images=None if self.images is None else [self.images[row] for row in rows],
            table=None if self.table is None else _table_rows(self.table, rows),
            array=None if self.array is None else scratch.taken(self.array, rows),
        )


def _table_rows(table: pd.DataFrame, rows: np.ndarray) -> pd.DataFrame:
    """Long columns of numbers are mapped from the disk, so they are read one at a time."""
    if 8 * table.size <= scratch.LARGE:
        return table.iloc[rows].reset_index(drop=True)
    columns = {}
    for name, cells in table.items():
        columns[name] = pd.Series(cells.to_numpy()[rows], dtype=cells.dtype, copy=False)
        scratch.release()
    return pd.DataFrame(columns, copy=False)


@dataclass(frozen=True)
class Dataset:
    """Rows with their labels and classes: all that a fit is given."""

    inputs: Inputs
    labels: np.ndarray  # an index into `classes` for each row, or UNLABELED
    classes: np.ndarray  # sorted, in the type that the user gave
    groups: np.ndarray | None = None  # equal integers for rows with the same group value
    notes: list[str] = field(default_factory=list)  # sentences on what was understood
    wordings: list[str] = field(default_factory=list)  # each class in words, or "" if it has none
    picked: list[int] = field(default_factory=list)  # labeled rows that a model may have chosen
    foreign: list[int] = field(default_factory=list)  # rows that the user put in no class
    shares: np.ndarray | None = None  # of the classes, if the user stated them
    positive: int | None = None  # an index into `classes`, if the user named the class to find
    guesses: dict[str, np.ndarray] = field(default_factory=dict)  # by column, coded like `labels`

    is_multilabel: ClassVar[bool] = False

    @property
    def schema(self) -> Schema:
        return self.inputs.schema

    @property
    def labeled(self) -> np.ndarray:
        """The positions of the rows that have a label."""
        return np.flatnonzero(self.labels != UNLABELED)

    @property
    def lacking(self) -> np.ndarray:
        """The classes that were listed but have no label."""
        return np.setdiff1d(np.arange(len(self.classes)), self.labels)

    @property
    def strata(self) -> np.ndarray:
        """A number for each row, by which folds and samples of the labels are balanced."""
        return self.labels

    def targets(self, rows: np.ndarray) -> np.ndarray:
        """For labeled rows, 1 for each class that they have and else 0, shape (rows, classes)."""
        return one_hot(self.labels[rows], len(self.classes))

    def counts(self, rows: np.ndarray) -> np.ndarray:
        """How many of these labeled rows have each class."""
        return np.bincount(self.labels[rows], minlength=len(self.classes))

    def disputed(self, rows: np.ndarray) -> np.ndarray:
        """The classes on which these copies of one row disagree: here, that of each."""
        return self.labels[rows]

    def lack_of_labels(self, reason: str) -> FewLabelError:
        """The error for classes without labels, with the `reason` why they need some."""
        lacking = listed(self.classes[self.lacking])
        return FewLabelError(f"There is no label for {lacking}. {reason} Label a few rows of each.")


@dataclass(frozen=True)
class MultiLabelDataset(Dataset):
    """Rows that have any number of the `classes`. Here `labels` index the distinct `sets`.

    Attributes
    ----------
    sets : ndarray of shape (sets, classes)
        1 where a set has the class, 0 where it does not, and NaN where that is unknown.
    guesses : dict of ndarray of shape (rows, classes)
        Like `sets`, but for each row.
    """

    sets: np.ndarray = field(kw_only=True)

    is_multilabel: ClassVar[bool] = True

    @property
    def lacking(self) -> np.ndarray:
        """All classes if no row is labeled. A labeled row tells of those that it lacks, too."""
        return np.arange(0 if len(self.sets) else len(self.classes))

    @property
    def strata(self) -> np.ndarray:
        """Equal for all rows, since most sets of labels occur only once."""
        return np.zeros_like(self.labels)

    def targets(self, rows: np.ndarray) -> np.ndarray:
        return self.sets[self.labels[rows]]

    def counts(self, rows: np.ndarray) -> np.ndarray:
        return (self.targets(rows) == 1).sum(axis=0)

    def disputed(self, rows: np.ndarray) -> np.ndarray:
        targets = self.targets(rows)
        return np.flatnonzero((targets == 1).any(axis=0) & (targets == 0).any(axis=0))
