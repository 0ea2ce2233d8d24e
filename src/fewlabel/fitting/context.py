"""What a fit is given besides its rows, and what either kind of fit gives back."""

import hashlib
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import numpy as np

from fewlabel.core import processes
from fewlabel.core.errors import FewLabelError
from fewlabel.core.version import __version__
from fewlabel.encoders import FeatureStore
from fewlabel.evaluation.assessment import MemberScore, TeacherScore
from fewlabel.evaluation.label_issues import LabelIssue
from fewlabel.evaluation.label_shift import LabelShift
from fewlabel.fitting.config import FitConfig
from fewlabel.fitting.time_budget import TimeBudget

if TYPE_CHECKING:
    from fewlabel.nn.training.checkpoints import Checkpoints

M = TypeVar("M")
P = TypeVar("P")
A = TypeVar("A")


@dataclass(frozen=True)
class FitContext:
    """The settings of a fit, its time budget, and what its caller needs of it."""

    config: FitConfig
    budget: TimeBudget
    given: Any  # the rows as the user gave them, a Source or X, for a teacher to read its own way
    checkpoints: Path | None = None
    resume: bool = False
    test_rows: int = 0  # that the model and its baseline will predict afterward
    wants_verdict: bool = True
    labels_all: bool = True  # Otherwise only the model is wanted.
    notes: list[str] = field(default_factory=list, init=False)  # for the report

    @classmethod
    def from_python(cls, config: FitConfig, X: Any, checkpoints: Any, resume: bool) -> "FitContext":
        if resume and checkpoints is None:
            raise FewLabelError("resume needs the folder of the stopped fit, as checkpoints.")
        folder = None if checkpoints is None else Path(checkpoints)
        return cls(config, TimeBudget(config.time_limit), X, folder, resume)

    def digest(self, *data: np.ndarray | str) -> str:
        """A hash of the version, the settings and the data, which identifies a fit."""
        values = self.config.method.get_params().values()
        functions = [getattr(value, "__qualname__", "") for value in values]
        about = (__version__, self.config.plain(), str(self.config.network), functions)
        digest = hashlib.sha256(repr(about).encode())
        for part in data:
            digest.update(part.encode() if isinstance(part, str) else part.tobytes())
        for path in (Path(v) for v in values if isinstance(v, str | Path) and os.path.isfile(v)):  # noqa: PTH113
            with path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
        return digest.hexdigest()[:16]

    def checkpoints_for(self, *data: np.ndarray | str) -> "Checkpoints | None":
        from fewlabel.nn.training.checkpoints import Checkpoints  # imports torch

        if self.checkpoints is None:
            return None
        if self.checkpoints.exists() and not self.checkpoints.is_dir():
            raise FewLabelError(f"{self.checkpoints} is a file. Name a folder for the checkpoints.")
        checkpoints = Checkpoints(self.checkpoints, self.digest(*data), self.resume)
        processes.on_first(checkpoints.announce)
        return checkpoints


@dataclass(frozen=True)
class FitResult(Generic[M, P, A]):
    """What the fit of any task gives. A classifier's has a Model, Predictions and an Assessment."""

    model: M
    predictions: P
    baseline_name: str
    shift: LabelShift | None  # None for a task without classes
    assessment: A
    notes: list[str]
    candidates: list[MemberScore] = field(default_factory=list)
    doubts: list[LabelIssue] = field(default_factory=list)
    conflicts: list[np.ndarray] = field(default_factory=list)
    teachers: list[TeacherScore] = field(default_factory=list)
    curves: list[dict[str, Any]] = field(default_factory=list)
    checkpoints: "Checkpoints | None" = None
    encoded: FeatureStore | None = None  # what is at hand of the rows' features
