"""The options of a fit as the user gave them. A run keeps them, to find its rows and to refit."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from fewlabel.core.errors import FewLabelError
from fewlabel.data import UNLABELED, Inputs, Source, read_classes, read_source
from fewlabel.data.from_files import understood_inputs
from fewlabel.data.io.source import FRAME, read_held_out, read_test_source
from fewlabel.data.labels.answers import Answers
from fewlabel.data.labels.forms import has_several
from fewlabel.data.labels.multilabel.files import SetReader
from fewlabel.data.labels.parsing import Labels, labels_as_spelled
from fewlabel.data.labels.stated_shares import shares_from_text
from fewlabel.data.values.cells import object_cells
from fewlabel.encoders.choice import BUILT_IN
from fewlabel.fitting.config import FREE_TEXTS, FitConfig
from fewlabel.fitting.teachers.naming import NamedTeacher
from fewlabel.methods.catalog import all_methods, method_from_text
from fewlabel.nn.networks.spec import is_built_in


def label_options(labels: Sequence[str] | None) -> dict[str, Any]:
    """Return the attributes of `FitOptions` for the values of ``--label``."""
    names = list(dict.fromkeys(labels or ()))
    if len(names) > 1:
        return {"label_columns": names}
    return {"label": names[0]} if names else {}


@dataclass(frozen=True)
class FitOptions:
    """The options of ``fewlabel fit``, unchecked. `config` gives their checked form.

    The attributes are the keys of fit.json. Those below are no option of the command.

    Attributes
    ----------
    label_columns : list of str
        The 0/1 columns of a repeated ``--label``. Rows to fill in then have the column `label`.
    folder : str
        Where relative paths start.
    all_splits : bool
        Whether a folder's test split was read as training rows too, as it was in format 1.
    holds_data : bool
        Whether the rows came from a DataFrame, so that the run folder has to hold them.
    is_stored : bool
        Whether the options come from a run folder. If so, they may not name code to import.
    """

    data: str
    label: str = "label"
    inputs: list[str] | None = None
    unlabeled: list[str] | None = None
    test: str | None = None
    method: str = "auto"
    encoders: list[str] | None = None
    network: str | None = None
    changes: list[str] | None = None
    effort: str = "full"
    time_limit: float | None = None
    seed: int = 0
    add_labels: list[str] | None = None
    unlabeled_value: str | None = None
    group: str | None = None
    classes: str | dict[str, str] | None = None  # a file, or each class with its description
    shares: list[str] | None = None
    task: str = "classify"
    encoding: str | None = None
    roles: list[str] | None = None
    metric: str | None = None
    positive: str | None = None
    guesses: list[str] | None = None
    teachers: list[NamedTeacher] | None = None
    teacher_rows: int | None = None
    label_separator: str | None = None
    label_columns: list[str] | None = None
    folder: str = "."
    all_splits: bool = False
    holds_data: bool = False
    is_stored: bool = False

    def __post_init__(self) -> None:
        if self.label_columns or self.label_separator:
            if self.task == "generate":
                raise FewLabelError("Generation takes one --label, and no --label-separator.")
            if self.task == "classify":
                object.__setattr__(self, "task", "multilabel")

    def for_labels(self, source: Source, answers: Iterable[Answers] = ()) -> "FitOptions":
        """Return the options with the task that the labels call for, if any row has several."""
        columns = [source.sheets[0].cells_or_blanks(self.label)]
        columns += [object_cells(list(each.labels.values())) for each in answers]
        is_multilabel = self.task == "classify" and any(map(has_several, columns))
        return replace(self, task="multilabel") if is_multilabel else self

    @cached_property
    def config(self) -> FitConfig:
        """The checked settings."""
        method = method_from_text(
            self.method, self.changes or [], self.task, may_import=not self.is_stored
        )
        settings = method.get_params().items()
        method.set_params(**{k: self._located(v) for k, v in settings if k not in FREE_TEXTS})
        network, encoders = self._located(self.network), [*map(self._located, self.encoders or [])]
        config = FitConfig.checked(
            method, network, encoders, self.effort, self.time_limit, self.seed, self.task
        )
        teachers = [*map(self._located, self.teachers or [])]
        config = config.with_teachers(self.guesses, teachers, self.teacher_rows)
        classes = self.classes or None
        if isinstance(classes, str):
            classes = read_classes(self.path(classes), self.encoding)
        return replace(
            config,
            classes=classes,
            shares=shares_from_text(self.shares or []),
            metric=self.metric,
            positive=self.positive,
        )

    def columns(self, source: Source) -> dict[str, Any]:
        """Return the options that say what the columns of `source` mean, as keyword arguments."""
        names = ("label", "group", "unlabeled_value", "roles")
        inputs = self.inputs or source.default_inputs
        columns = {name: getattr(self, name) for name in names} | {"inputs": inputs}
        if self.guesses:  # `config` allows them only for the task that reads them.
            columns["guesses"] = self.guesses
        return columns

    def understand(self, source: Source) -> tuple[Inputs, list[str]]:
        """Read the inputs of `source` as a fit would. Return them, and notes on ignored columns."""
        return understood_inputs(source, **self.columns(source), labels=self.labels_in(source))

    def set_reader(self) -> SetReader:
        """Return what reads several labels a row."""
        form = self.label, self.label_columns or (), self.label_separator or ""
        return SetReader(*form, self.unlabeled_value, self.config.classes or ())

    def labels_in(self, source: Source) -> Labels:
        """Return the labels in the data itself, without checking that they can be learned."""
        first, reader = source.sheets[0], self.set_reader()
        if self.task == "multilabel":
            return reader.parsed(reader.rows(first), len(first))
        return labels_as_spelled(first, first.find(self.label) or self.label, self.unlabeled_value)

    def own_labels(self, source: Source) -> np.ndarray:
        """Return the rows that have a label in the data itself."""
        return np.flatnonzero(self.labels_in(source).indices != UNLABELED)

    def path(self, name: str) -> Path:
        """Return the path of a file that an option names."""
        return Path(self.folder, name)

    def files(self) -> list[Path]:
        """Return the paths of all rows, labels and classes that the fit reads."""
        names = [
            self.data,
            self.test,
            self.classes,
            *(self.unlabeled or []),
            *(self.add_labels or []),
        ]
        return [self.path(name) for name in names if name and isinstance(name, str)]

    def read_source(self) -> Source:
        """Read the data, followed by any further unlabeled rows."""
        source, *pools = (
            read_source(self.path(name), self.encoding, None if self.all_splits else "train")
            for name in (self.data, *(self.unlabeled or []))
        )
        if self.holds_data:
            source = replace(source, format=FRAME)
        for pool in pools:
            source = source.extend(pool)
        return source

    def read_test(self, label: str) -> Source | None:
        """Read the rows of ``--test``, or else the held-out split of a folder that has one."""
        if self.test:
            return read_test_source(self.path(self.test), label, self.encoding)
        if self.all_splits or self.holds_data:
            return None
        return read_held_out(self.path(self.data), label, self.encoding)

    def _located(self, value: Any) -> Any:
        """Start a value from `folder` if it names a file or a model there, and nothing built in."""
        if self.folder == "." or not (isinstance(value, str) and value):
            return value
        is_name = value in BUILT_IN or value in all_methods() or is_built_in(value)
        without_size = re.sub(r":\d+$", "", value)
        return str(self.path(value)) if not is_name and self.path(without_size).exists() else value
