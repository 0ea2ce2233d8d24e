"""Sources, of which some have a target text: the input of a text-to-text task."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from fewlabel.core.errors import FewLabelError
from fewlabel.core.wording import counted, listed, quoted
from fewlabel.data.dataset import UNLABELED, Column, Inputs, Schema
from fewlabel.data.from_python import dataset_from_python
from fewlabel.data.inputs import read_inputs
from fewlabel.data.io.source import Source
from fewlabel.data.labels.groups import number_groups
from fewlabel.data.labels.parsing import Labels
from fewlabel.data.schema.identifiers import has_id_name
from fewlabel.data.schema.selection import infer_schema
from fewlabel.data.schema.stated_roles import stated_roles
from fewlabel.data.values.cells import as_text, object_cells, python_values, spelling_key


@dataclass(frozen=True)
class Pairs:
    """The dataset of a text-to-text task: source texts, of which some have a target."""

    inputs: Inputs
    targets: np.ndarray  # a text for each row, "" where there is none
    groups: np.ndarray | None = None
    notes: list[str] = field(default_factory=list)

    @property
    def schema(self) -> Schema:
        return self.inputs.schema

    @property
    def labeled(self) -> np.ndarray:
        return np.flatnonzero(self.targets != "")


def pairs_from_source(
    source: Source,
    *,
    label: str = "label",
    inputs: Sequence[str] | None = None,
    group: str | None = None,
    unlabeled_value: str | None = None,
    roles: Sequence[str] | None = None,
) -> Pairs:
    """Read sources and targets from files. The options are those of `dataset_from_source`."""
    first = source.sheets[0]
    label = "target" if label == "label" and not first.find(label) else label
    name = first.require(label, "Name the column of target texts with --label.")
    targets = targets_from_source(source, name, unlabeled_value)
    reserved, groups = [name], None
    ignored: list[str] = []
    if group is not None:
        reserved.append(first.require(group, "Name one of them with --group."))
        groups = number_groups([sheet.cells_or_blanks(group) for sheet in source.sheets])
    names = [n for n in first.columns if n not in reserved and not has_id_name(n)]
    if inputs:
        names = [first.require(given, "Name one of them with --input.") for given in inputs]
    elif first.find("source") in names:
        names = [first.require("source", "")]
    elif len(names) > 1:
        codes, distinct = pd.factorize(targets)
        labels = Labels(np.where(targets == "", UNLABELED, codes), distinct, [])
        schema, ignored = infer_schema(source.sheets, labels, reserved, "Name it with --input.")
        names = [column.name for column in schema.columns if column.role == "text"]
    for column, role in stated_roles(first, roles, name, "text").items():
        if role != "text":
            raise FewLabelError(f"Sources are texts, so {quoted(column)} cannot be a {role}.")
        if column not in (name, *names):
            names.append(column)
    if not names or name in names:
        raise FewLabelError(
            f"{first.name} needs a column of source texts besides {quoted(name)}. "
            "Name it with --input."
        )
    columns = [Column(column.strip(), "text") for column in dict.fromkeys(names)]
    given = [column.strip() for column in first.columns if column != name]
    rows = read_inputs(source.sheets, Schema("text", columns, label=name.strip(), given=given))
    notes = [f"Source: {listed(names)}. Target: {quoted(name)}.", *ignored, *source.notes]
    return _checked(Pairs(rows, targets, groups, notes), f"Column {quoted(name)} of {first.name}")


def targets_from_source(source: Source, label: str, unlabeled_value: str | None) -> np.ndarray:
    """The target text of each row, or "" where there is none."""
    first = source.sheets[0]
    cells = first.frame[first.require(label, "Add it, with the target text of each row.")]
    targets = _texts(cells)
    if unlabeled_value:
        targets[[spelling_key(text) == spelling_key(unlabeled_value) for text in targets]] = ""
    return source.padded(targets, "")


def pairs_from_python(X: Any, y: Any, groups: Any = None) -> Pairs:
    """Read sources and targets from the arguments of `FewLabelGenerator.fit`."""
    if isinstance(y, str) or np.ndim(y) != 1:
        raise FewLabelError("y must hold a target text for each row, or None where there is none.")
    targets = _texts(object_cells(list(y)))
    # The sources are read as for a classifier, of two classes that no row has.
    read = dataset_from_python(X, [None] * len(targets), groups=groups, classes=["a", "b"])
    if not read.inputs.texts or read.inputs.schema.kind not in ("text", "text-pair"):
        raise FewLabelError("X must hold texts and nothing else. Give a list of them.")
    return _checked(Pairs(read.inputs, targets, read.groups), "y")


def _texts(cells: pd.Series) -> np.ndarray:
    values = python_values(cells)
    if all(isinstance(v, float) and v.is_integer() for v in values if v is not None):
        # pandas turned whole numbers into floats, to make room for the blanks.
        cells = object_cells([v if v is None else int(v) for v in values])
    return np.array([text.strip() for text in as_text(cells)], dtype=object)


def _checked(pairs: Pairs, where: str) -> Pairs:
    labeled, rows = len(pairs.labeled), len(pairs.inputs)
    if labeled == 0:
        raise FewLabelError(f"{where} has no target text. Fill in some.")
    empty = pairs.inputs.empty
    if (unusable := int(empty[pairs.labeled].sum())) == labeled:
        raise FewLabelError("No row with a target has a source text. Check --input.")
    if unusable:
        note = f"Left out {counted(unusable, 'target')} whose source text is empty."
        targets = np.where(empty, "", pairs.targets)
        pairs = replace(pairs, targets=targets, notes=[*pairs.notes, note])
        labeled -= unusable
    read = f"Read {counted(rows, 'text')}: {labeled:,} with a target, {rows - labeled:,} without."
    return replace(pairs, notes=[read, *pairs.notes])
