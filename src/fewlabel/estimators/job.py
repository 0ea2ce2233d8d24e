"""What a fit is given besides its rows, and what either kind of fit gives back."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from fewlabel.estimators.clock import Clock
from fewlabel.estimators.model import Model, Predictions
from fewlabel.estimators.settings import Settings
from fewlabel.evaluation.assessment import Assessment, CandidateScore
from fewlabel.evaluation.shares import Shares


@dataclass(frozen=True)
class Job:
    settings: Settings
    clock: Clock
    given: Any  # the rows as the user gave them, a Source or X, for a teacher to read its own way
    checkpoints: Path | None = None
    resume: bool = False
    has_test: bool = False


@dataclass(frozen=True)
class Outcome:
    model: Model
    predictions: Predictions
    baseline_name: str
    vectors: Callable[[np.ndarray], np.ndarray]  # the features of some rows, for the map
    shares: Shares
    assessment: Assessment
    notes: list[str]
    candidates: list[CandidateScore] = field(default_factory=list)
    curves: list[dict[str, Any]] = field(default_factory=list)
    discard_checkpoints: Callable[[], None] = lambda: None
