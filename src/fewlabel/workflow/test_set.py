"""Reads the rows on which a model is tested."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fewlabel.core import progress
from fewlabel.core.errors import FewLabelError
from fewlabel.core.wording import counted
from fewlabel.data import Inputs, Source, inputs_from_source
from fewlabel.workflow.tasks import Task


@dataclass(frozen=True)
class TestSet:
    """The labeled rows of a test file, their targets, and notes on those left out."""

    inputs: Inputs
    truth: np.ndarray
    notes: list[str]

    @classmethod
    def read(cls, task: Task, source: Source, like: Any, unlabeled_value: str | None) -> "TestSet":
        """Read the rows as they were read for `like`, which is a dataset or a model."""
        labeled, truth = task.read_test(source, like, unlabeled_value)
        progress.notice(*source.notes)
        inputs = inputs_from_source(source, like.schema).take(labeled)
        if inputs.empty.all():
            raise FewLabelError("Every labeled test text is empty. Check the column of texts.")
        blank = len(source) - len(labeled)
        notes = [f"Left out {counted(blank, 'test row')} with no label."] if blank else []
        return cls(inputs, truth, notes)
