"""Datasets, new rows and test labels from files and folders."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fewlabel.core.errors import FewLabelError
from fewlabel.data.cells import as_text
from fewlabel.data.classes import Listed, wordings_of
from fewlabel.data.dataset import UNLABELED, Dataset, Inputs, Schema
from fewlabel.data.groups import number_groups
from fewlabel.data.inputs import read_inputs
from fewlabel.data.labels import labels_by_classes, labels_from_column
from fewlabel.data.selection import infer_schema, schema_of_named
from fewlabel.data.source import Source
from fewlabel.data.summary import summarize
from fewlabel.data.wording import quoted


def dataset_from_source(
    source: Source,
    *,
    label: str = "label",
    inputs: Sequence[str] | None = None,
    group: str | None = None,
    unlabeled_value: str | None = None,
    classes: Listed | None = None,
) -> Dataset:
    first, *pools = source.sheets
    classes, label_name = classes or {}, label
    if first.find(label) or not classes or label != "label":  # Listed classes need no labels.
        label_name = first.require(label, "Name the column of labels with --label.")
    labels = labels_from_column(first, label_name, unlabeled_value, classes)
    pool_labels = np.full(len(source) - len(first), UNLABELED)
    labels = replace(labels, indices=np.concatenate([labels.indices, pool_labels]))

    reserved, groups = [label_name], None
    if group is not None:
        reserved.append(first.require(group, "Name one of them with --group."))
        groups = number_groups([sheet.cells_or_blanks(group) for sheet in source.sheets])
    ignored: list[str] = []
    if inputs:
        names = [first.require(name, "Name one of them with --input.") for name in inputs]
        if label_name in names:
            raise FewLabelError(
                f"Column {quoted(label_name)} holds the labels. Leave it out of --input."
            )
        schema = schema_of_named(source.sheets, list(dict.fromkeys(names)))
    else:
        cure = "Add one, or name a column to use as it is with --input."
        schema, ignored = infer_schema(source.sheets, labels, reserved, cure)
    given = [name.strip() for name in first.columns if name != label_name]
    rows = read_inputs(source.sheets, replace(schema, label=label_name.strip(), given=given))

    notes = [*summarize(rows, labels), *ignored, *labels.notes, *source.notes]
    notes += [
        f"Ignored the {'labels' if pool.named else 'subfolders'} in {pool.name}: "
        "all its rows count as unlabeled."
        for pool in pools
        if (as_text(pool.cells_or_blanks(label if pool.named else "label")) != "").any()
    ]
    wordings = wordings_of(labels.classes, classes)
    return Dataset(rows, labels.indices, labels.classes, groups, notes, wordings)


def inputs_from_source(source: Source, schema: Schema) -> Inputs:
    return read_inputs(source.sheets, schema)


def labels_from_source(
    source: Source, schema: Schema, classes: np.ndarray, *, unlabeled_value: str | None = None
) -> np.ndarray:
    """For each row an index into `classes`, UNLABELED or UNKNOWN_CLASS."""
    first = source.sheets[0]
    label = "label" if source.format == "folder" else schema.label
    name = first.require(label, "Add it, with the true class of each row.")
    indices = labels_by_classes(first, name, classes, unlabeled_value)
    return np.concatenate([indices, np.full(len(source) - len(first), UNLABELED)])
