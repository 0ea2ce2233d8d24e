"""Given labels that may be wrong. They are only listed, never changed."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from fewlabel.data import Dataset, row_fingerprints

_MOST_ODDS = 5.0


@dataclass(frozen=True)
class LabelIssue:
    """A row whose given label its out-of-fold prediction contradicts."""

    row: int
    given: int
    predicted: int
    confidence: float


def contradicted(
    rows: np.ndarray, labels: np.ndarray, probabilities: np.ndarray
) -> list[LabelIssue]:
    """From predictions that were made without these rows' labels. The most doubtful come first."""
    odds = probabilities.max(axis=1) / (probabilities[np.arange(len(rows)), labels] + 1e-30)
    # Among few classes, wrong labels flatten the calibration more, and chance offers fewer rivals.
    enough = min(_MOST_ODDS, 1 + probabilities.shape[1] / 2)
    return [
        LabelIssue(
            int(rows[i]), int(labels[i]), int(probabilities[i].argmax()), probabilities[i].max()
        )
        for i in np.argsort(-odds, kind="stable")
        if odds[i] > enough
    ]


def conflicts(dataset: Dataset) -> list[np.ndarray]:
    """Groups of labeled rows that have the same input, but not the same label."""
    rows = np.setdiff1d(dataset.labeled, np.flatnonzero(dataset.inputs.empty))
    labels, fingerprints = dataset.labels[rows], row_fingerprints(dataset.inputs)[rows]
    frame = pd.DataFrame({"row": rows, "label": labels})
    is_torn = (frame.groupby(fingerprints)["label"].transform("nunique") > 1).to_numpy()
    groups = frame[is_torn].groupby(fingerprints[is_torn], sort=False)
    copies = (group["row"].to_numpy() for _, group in groups)
    return [rows for rows in copies if len(dataset.disputed(rows))]
