"""The rows of a study: those that may be trained on, and the test rows."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fewlabel.core import progress
from fewlabel.core.errors import FewLabelError
from fewlabel.core.wording import counted
from fewlabel.data import (
    UNKNOWN_CLASS,
    UNLABELED,
    Dataset,
    Inputs,
    content_fingerprints,
    dataset_from_python,
    dataset_from_source,
    inputs_from_python,
    inputs_from_source,
    labels_from_source,
    row_fingerprints,
)
from fewlabel.data.io.published import read_splits
from fewlabel.data.labels.parsing import class_finder
from fewlabel.data.values.cells import cell_text
from fewlabel.evaluation.folds import tie_together
from fewlabel.report.privacy import short_name

_TEST_SHARE, _MOST_TEST_ROWS = 0.2, 10_000


@dataclass(frozen=True)
class Corpus:
    """A study's training rows, and its test rows with their true classes."""

    name: str
    train: Dataset
    test: Inputs
    truth: np.ndarray  # No fit is ever given these.
    notes: list[str]

    @classmethod
    def of(
        cls,
        data: Any,
        y: Any,
        test: Any,
        unlabeled: Any,
        label: str,
        inputs: Sequence[str] | None,
        group: Any,
        roles: Sequence[str] | None = None,
        encoding: str | None = None,
    ) -> "Corpus":
        """Read the data of `study`, and set test rows aside if it has none."""
        if not _is_path(data):
            is_pair = isinstance(test, tuple | list) and len(test) == 2
            has_file_options = unlabeled is not None or inputs or roles or encoding
            if has_file_options or not (test is None or is_pair):
                raise FewLabelError(
                    "With X and y, give test as (X, y), "
                    "and no unlabeled, inputs, roles or encoding."
                )
            name, train = "", dataset_from_python(data, y, groups=group)
            scored = None if test is None else _from_python(train, *test)
        else:
            source, held_out = read_splits(name := os.fspath(data), label, encoding)
            if test is not None:
                if not _is_path(test):
                    raise FewLabelError("With a path as data, give a path as test too.")
                whole, held_out = read_splits(os.fspath(test), label, encoding)
                held_out = whole if held_out is None else held_out
            for pool in [unlabeled] if _is_path(unlabeled) else unlabeled or []:
                source = source.extend(read_splits(os.fspath(pool), label, encoding)[0])
            inputs = inputs or source.default_inputs
            train = dataset_from_source(
                source, label=label, inputs=inputs, group=group, roles=roles
            )
            schema, scored = train.inputs.schema, None
            if held_out is not None:
                progress.notice(*held_out.notes)
                rows = inputs_from_source(held_out, schema)
                scored = rows, labels_from_source(held_out, schema, train.classes)
        if scored is None:
            return cls(short_name(name), *_split(train))
        rows, truth = scored
        if not (truth >= 0).any():
            raise FewLabelError("No test row has a class of the training rows. Check its labels.")
        notes = []
        if seen := np.isin(row_fingerprints(rows), row_fingerprints(train.inputs)).sum():
            notes.append(f"The training rows include {seen:,} of the test rows.")
        return cls(short_name(name), train, rows, truth, notes)

    def scored(self, known: np.ndarray | None) -> np.ndarray:
        """A mask of the test rows that count: those with a label, of any or of `known` classes."""
        return self.truth != UNLABELED if known is None else np.isin(self.truth, known)


def _is_path(value: Any) -> bool:
    return isinstance(value, str | os.PathLike)


def _from_python(train: Dataset, X: Any, y: Any) -> tuple[Inputs, np.ndarray]:
    find, rows = class_finder(train.classes), inputs_from_python(X, train.inputs.schema)
    if len(texts := [cell_text(label) for label in y]) != len(rows):
        raise FewLabelError(f"The test has {len(rows):,} rows but {len(texts):,} labels.")
    gaps = ("", "-1") if find("-1") == UNKNOWN_CLASS else ("",)
    return rows, np.array([UNLABELED if text in gaps else find(text) for text in texts])


def _split(whole: Dataset) -> tuple[Dataset, Inputs, np.ndarray, list[str]]:
    """At random, whatever the classes are. Duplicates and groups stay on one side."""
    keys = [content_fingerprints(whole.inputs), *([] if whole.groups is None else [whole.groups])]
    units = tie_together(*keys)
    order = np.random.default_rng(0).permutation(np.unique(units[whole.labeled]))
    wanted = min(_TEST_SHARE * len(whole.labeled), _MOST_TEST_ROWS)
    is_test = np.isin(units, order[np.bincount(units[whole.labeled])[order].cumsum() <= wanted])
    test, rest = np.intersect1d(np.flatnonzero(is_test), whole.labeled), np.flatnonzero(~is_test)
    if len(test) == 0:
        raise FewLabelError("Too few labeled rows are left to test on. Give more, or a --test.")
    groups = None if whole.groups is None else whole.groups[rest]
    train = replace(whole, inputs=whole.inputs.take(rest), labels=whole.labels[rest], groups=groups)
    note = f"Set {counted(len(test), 'row')} aside at random, as the test."
    return train, whole.inputs.take(test), whole.labels[test], [note]
