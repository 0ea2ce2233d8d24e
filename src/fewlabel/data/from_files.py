"""Datasets, new rows and test labels from files and folders."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from fewlabel.core.errors import FewLabelError
from fewlabel.core.wording import quoted
from fewlabel.data.dataset import UNLABELED, Dataset, Inputs, Schema
from fewlabel.data.inputs import read_inputs
from fewlabel.data.io.source import Source
from fewlabel.data.labels.added import merged_labels
from fewlabel.data.labels.answers import Answers, read_answers
from fewlabel.data.labels.classes import Listed
from fewlabel.data.labels.forms import label_cells
from fewlabel.data.labels.groups import number_groups
from fewlabel.data.labels.guesses import guess_columns, with_guesses
from fewlabel.data.labels.multilabel.added import merged_sets
from fewlabel.data.labels.multilabel.files import SetReader
from fewlabel.data.labels.parsing import (
    Labels,
    labels_as_spelled,
    labels_by_classes,
    labels_from_column,
)
from fewlabel.data.rows import row_fingerprints
from fewlabel.data.schema.selection import infer_schema, schema_of_named
from fewlabel.data.schema.stated_roles import stated_roles
from fewlabel.data.schema.traces import without_traces
from fewlabel.data.summary import summarize
from fewlabel.data.values.cells import as_text, cell_text


def dataset_from_source(
    source: Source,
    *,
    label: str = "label",
    inputs: Sequence[str] | None = None,
    group: str | None = None,
    unlabeled_value: str | None = None,
    classes: Listed | None = None,
    answers: Sequence[Answers | Path] = (),
    roles: Sequence[str] | None = None,
    positive: str | None = None,
    guesses: Sequence[str] | None = None,
) -> Dataset:
    """Build the dataset of a fit from the rows of files or folders.

    Parameters
    ----------
    source : Source
        The rows. Only its first sheet has labels.
    label, group : str
        The columns of labels, and of groups that must share a fold.
    inputs : sequence of str, optional
        The columns to learn from. By default they are inferred.
    unlabeled_value : str, optional
        A label that means no label, besides a blank.
    classes : dict, optional
        A description, or "", for each listed class.
    answers : sequence of Path
        Files of further labels, from `suggest`, `audit` or the labeling page.
    roles : sequence of str, optional
        Entries of the form COLUMN=ROLE.
    positive : str, optional
        The class to find. With it, labels of that class alone are enough.
    guesses : sequence of str, optional
        Columns of imperfect labels, in any sheet.
    """
    first, classes = source.sheets[0], classes or {}
    if not (answers or (classes and label == "label")):  # Those need no column of labels.
        first.require(label, "Name the column of labels with --label.")
    name = first.find(label) or label
    read_labels = partial(
        labels_from_column,
        name=name,
        unlabeled_value=unlabeled_value,
        known=classes,
        positive=positive,
        as_written=name in stated_roles(first, roles, name),
    )
    if not answers:  # first, since a fault in the labels may look like one in the other columns
        labels = read_labels(first)
    rows, ignored = understood_inputs(source, label, inputs, group, unlabeled_value, roles, guesses)
    picked, foreign, on_answers = [], [], []
    if answers:
        given = [a if isinstance(a, Answers) else read_answers(a, source, rows) for a in answers]
        merged = merged_labels(source, name, given, unlabeled_value, classes)
        labels = read_labels(merged.sheet)
        picked, foreign, on_answers = merged.picked, merged.foreign, merged.notes
    labels = replace(labels, indices=source.padded(labels.indices, UNLABELED))

    if foreign:  # Unlabeled copies of a row that fits no class fit none either.
        fingerprints = row_fingerprints(rows)
        is_copy = np.isin(fingerprints, fingerprints[foreign])
        foreign = np.flatnonzero(is_copy & (labels.indices == UNLABELED)).tolist()
    dataset = _dataset(source, rows, labels, classes, ignored + on_answers, group, unlabeled_value)
    return replace(dataset, picked=picked, foreign=foreign)


def multilabel_from_source(
    source: Source,
    reader: SetReader,
    classes: Listed | None,
    answers: Sequence[Answers],
    columns: dict[str, Any],
) -> Dataset:
    """As `dataset_from_source`, for several labels a row. `columns` are its other arguments."""
    first = source.sheets[0]
    if not (answers or reader.columns or (classes and reader.label == "label")):
        cure = "Name the column of labels with --label, or repeat that for each 0/1 column."
        first.require(reader.label, cure)
    given = reader.rows(first)
    rows, ignored = understood_inputs(source, **columns, labels=reader.parsed(given, len(first)))
    rows = replace(rows, schema=replace(rows.schema, label_separator=reader.separator))
    given, picked, on_answers = merged_sets(reader, given, answers)
    labels = reader.parsed(given, len(source)).checked(first.name, reader.known)
    notes, group = ignored + on_answers, columns["group"]
    dataset = _dataset(source, rows, labels, classes or {}, notes, group, reader.unlabeled_value)
    return replace(dataset, picked=picked)


def _dataset(
    source: Source,
    rows: Inputs,
    labels: Labels,
    classes: Listed,
    notes: list[str],
    group: str | None,
    unlabeled_value: str | None,
) -> Dataset:
    """Join the rows with their labels, groups and guesses."""
    groups, label = None, [*labels.columns, rows.schema.label][0]
    if group is not None:
        groups = number_groups([sheet.cells_or_blanks(group) for sheet in source.sheets])
    notes = [*summarize(rows, labels), *notes, *labels.notes, *source.notes]
    notes += [
        f"Ignored the {'labels' if pool.named else 'subfolders'} in {pool.name}: "
        "all its rows count as unlabeled."
        for pool in source.sheets[1:]
        if (as_text(label_cells(pool, label if pool.named else "label")) != "").any()
    ]
    dataset = labels.dataset(rows, classes, notes)
    columns = dict.fromkeys(rows.schema.guesses, source.whole)
    dataset = with_guesses(dataset, columns, labels.rest, unlabeled_value or "")
    return replace(dataset, groups=groups)


def understood_inputs(
    source: Source,
    label: str,
    inputs: Sequence[str] | None,
    group: str | None = None,
    unlabeled_value: str | None = None,
    roles: Sequence[str] | None = None,
    guesses: Sequence[str] | None = None,
    labels: Labels | None = None,
) -> tuple[Inputs, list[str]]:
    """The rows by the columns that are named or inferred, and notes on those left out.

    `labels` are those of the first sheet, if they are not one class a row in the column `label`.
    """
    first = source.sheets[0]
    label = first.find(label) or label
    labels = labels or labels_as_spelled(first, label, unlabeled_value)
    marked = [first.find(name) or name for name in labels.columns]
    reserved = [label, *marked]
    if group is not None:
        reserved.append(first.require(group, "Name one of them with --group."))
    stated = stated_roles(first, roles, label)
    stated = {name: role for name, role in stated.items() if name not in (label, *marked)}
    ignored: list[str] = []
    names = [first.require(name, "Name one of them with --input.") for name in inputs or ()]
    guessed = (
        guess_columns(source.whole, guesses, [label, *marked, *names, *stated]) if guesses else []
    )
    if inputs:
        if both := [name for name in (label, *marked) if name in names]:
            raise FewLabelError(
                f"Column {quoted(both[0])} holds the labels. Leave it out of --input."
            )
        schema = schema_of_named(source.sheets, list(dict.fromkeys([*names, *stated])), stated)
    else:
        cure = "Add one, or name a column to use as it is with --input."
        schema, ignored = infer_schema(source.sheets, labels, [*reserved, *guessed], cure, stated)
    given = [name.strip() for name in first.columns if name not in (label, *marked)]
    schema = replace(schema, label=label.strip(), given=given, guesses=guessed)
    schema = replace(schema, label_columns=[name.strip() for name in marked])
    rows = read_inputs(source.sheets, schema)
    named = [column.name for column in schema.columns] if inputs else map(str.strip, stated)
    rows, traces = without_traces(rows, source.padded(labels.indices, UNLABELED), set(named))
    return rows, ignored + traces


def inputs_from_source(source: Source, schema: Schema) -> Inputs:
    """Read new rows from files by the schema of a fit."""
    return read_inputs(source.sheets, schema)


def labels_from_source(
    source: Source, schema: Schema, classes: np.ndarray, *, unlabeled_value: str | None = None
) -> np.ndarray:
    """Read test labels: for each row an index into `classes`, UNLABELED or UNKNOWN_CLASS."""
    first = source.sheets[0]
    label = "label" if source.format == "folder" else schema.label
    name = first.require(label, "Add it, with the true class of each row.")
    return source.padded(labels_by_classes(first, name, classes, unlabeled_value), UNLABELED)


def sets_from_source(
    source: Source, schema: Schema, classes: np.ndarray, unlabeled_value: str | None
) -> tuple[np.ndarray, np.ndarray]:
    """Read a test file's labeled rows and their `SetReader.truth`, in any form."""
    first, names = source.sheets[0], [*map(cell_text, classes)]
    columns = [name for name in names if first.find(name)]
    if first.find(schema.label) and not (schema.label_columns and columns):
        columns = []
    elif not columns:
        first.require(schema.label, "Add it, with the true labels of each row.")
    reader = SetReader(schema.label, columns, schema.label_separator, unlabeled_value or "", names)
    rows = reader.rows(first)
    truth = reader.truth(rows)[0]
    if not (truth[:, :-1] == 1).any():
        raise FewLabelError(
            f"No row of {source.path} has a label of the model. "
            "Give a test file whose labels are spelled as in training."
        )
    return np.array(list(rows)), truth
