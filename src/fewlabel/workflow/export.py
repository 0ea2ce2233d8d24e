"""Exports a run's model."""

from pathlib import Path

import numpy as np

from fewlabel.core.errors import FewLabelError
from fewlabel.core.wording import counted
from fewlabel.data import UNLABELED
from fewlabel.export.folder import agreement, export_model
from fewlabel.model.model import Model
from fewlabel.model.saving import load_model
from fewlabel.workflow.opened import OpenedRun

_CHECKED_ROWS = 200


def export_run(run: Path, out: Path) -> str:
    """Gives a sentence on how well the export agrees with the model."""
    model, _ = load_model(run)
    if not isinstance(model, Model):
        raise FewLabelError(f"{run} writes texts, and only classifiers can be exported.")
    export_model(model, out)
    try:
        dataset = OpenedRun.of(run).dataset
    except FewLabelError:
        return "It was not tried, since the rows of the fit are not at hand."
    rows = np.random.default_rng(0).permutation(len(dataset.labels))
    rows = rows[np.argsort(dataset.labels[rows] != UNLABELED, kind="stable")][:_CHECKED_ROWS]
    same, read = agreement(model, out, dataset.inputs.take(rows))
    return f"It agrees with `predict` on {same:,} of {counted(read, 'row')} of the fit."
