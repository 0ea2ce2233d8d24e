"""What a run remembers of the rows of its fit."""

from dataclasses import dataclass, field

import numpy as np

from fewlabel.data import UNLABELED, Inputs, row_fingerprints


@dataclass(frozen=True)
class RowRecord:
    """A fingerprint and a label for each row: enough to recognize rows without holding them.

    Attributes
    ----------
    fingerprints : ndarray of shape (rows,)
        A hash of each row's inputs.
    labels : ndarray of shape (rows,)
        The code of the label that was trained on, added labels included, or UNLABELED.
    foreign : list of int
        The rows that the user said belong to no class.
    picked : list of int
        The labeled rows that a model picked, which are therefore no random sample.
    sets : ndarray of shape (codes, labels) or None
        For several labels a row, what each code stands for.
    """

    fingerprints: np.ndarray
    labels: np.ndarray
    foreign: list[int] = field(default_factory=list)
    picked: list[int] = field(default_factory=list)
    sets: np.ndarray | None = None

    def was_labeled(self, fingerprints: np.ndarray) -> np.ndarray:
        """Return a mask of the fingerprints that a labeled training row has."""
        return np.isin(fingerprints, self.fingerprints[self.labels != UNLABELED])

    def overlap_notes(self, test: Inputs) -> list[str]:
        """Return warnings on test rows that are training rows too."""
        notes, fingerprints = [], row_fingerprints(test)
        labeled = self.was_labeled(fingerprints)
        if seen := int(labeled.sum()):
            notes.append(
                f"The labeled training rows include {seen:,} of the test rows, "
                "which flatters the accuracy."
            )
        if seen := int(np.isin(fingerprints[~labeled], self.fingerprints).sum()):
            notes.append(
                f"The unlabeled training rows include {seen:,} of the test rows. The model saw no "
                "label for them, but may do a little better on them than on new rows."
            )
        return notes
