"""Turns a student's `teacher` setting into probabilities for the training rows."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from fewlabel.core.errors import FewLabelError
from fewlabel.core.wording import listed
from fewlabel.data import Dataset, Inputs, Source, inputs_from_python, inputs_from_source
from fewlabel.fitting.context import FitContext, FitResult
from fewlabel.fitting.time_budget import TimeBudget
from fewlabel.methods import Method, Student, Supervised
from fewlabel.methods.catalog import all_methods
from fewlabel.model.saving import load_model
from fewlabel.nn.networks.trained import SCORES, TrainedNetwork
from fewlabel.nn.training.checkpoints import Checkpoints

_STAGE = "guesses"
_TEACHERS_TIME = 0.5  # of a time limit


@dataclass
class PseudoLabeler:
    """The teacher of a `Student`. For any other method, it does nothing."""

    student: Method
    context: FitContext
    fit: Callable[[Dataset, FitContext], FitResult]
    probabilities: np.ndarray | None = None

    @property
    def given(self) -> Any:
        """The student's `teacher` setting."""
        return getattr(self.student, "teacher", Supervised.name)

    @property
    def is_fitted_elsewhere(self) -> bool:
        """Whether the teacher is a run folder or a fitted model, and not a method to fit."""
        return self._method is None

    @property
    def _method(self) -> Method | None:
        if isinstance(self.given, str) and self.given in all_methods():
            return all_methods()[self.given]()
        return self.given if isinstance(self.given, Method) else None

    def prepare(
        self,
        dataset: Dataset,
        rows: np.ndarray,
        elsewhere: np.ndarray | None,
        checkpoints: Checkpoints | None,
    ) -> None:
        """Get the probabilities for `rows`, by fitting the teacher or from `elsewhere`.

        `elsewhere` is what `asked` returned. A supervised teacher is the baseline, trained later.
        """
        if elsewhere is not None:
            self.probabilities = elsewhere[rows]
            if not np.isfinite(self.probabilities).all():
                raise FewLabelError("The teacher gave NaN for some rows. Check its input.")
        elif checkpoints and checkpoints.resume and (state := checkpoints.load(_STAGE)):
            self.probabilities = state[0]["probabilities"].numpy()
        elif (method := self._method) is not None and self.given != Supervised.name:
            self.probabilities = self._fitted(method, dataset, rows)
            if checkpoints:
                checkpoints.save(_STAGE, ({"probabilities": torch.tensor(self.probabilities)}, {}))

    def _fitted(self, method: Method, dataset: Dataset, rows: np.ndarray) -> np.ndarray:
        method.check()
        if method.task != Method.task:
            raise FewLabelError(f"{method.name} writes texts. Give a classifier as the teacher.")
        if isinstance(method, Student):
            raise FewLabelError(
                f"To have {method.name} teach, fit it first and give its run folder."
            )
        settings = replace(self.context.config, method=method, network=None)
        clock = TimeBudget(max(_TEACHERS_TIME * self.context.budget.left, 1e-3))
        groups = None if dataset.groups is None else dataset.groups[rows]
        inputs = dataset.inputs.take(rows)
        part = replace(dataset, inputs=inputs, labels=dataset.labels[rows], groups=groups)
        context = FitContext(settings, clock, None, wants_verdict=False)
        return self.fit(part, context).predictions.probabilities

    def predict_proba(self, baseline: Callable[[], TrainedNetwork], inputs: Inputs) -> np.ndarray:
        """Return the probabilities for the training rows. `baseline` is called only if needed."""
        if self.probabilities is None:
            return np.exp(baseline().encode(inputs)[SCORES].values)
        return self.probabilities

    def notes(self, predicted: np.ndarray) -> list[str]:
        """Return the report's note on how often the student's predictions match the teacher's."""
        if self.probabilities is None:
            return []
        agreement = (self.probabilities.argmax(axis=1) == predicted).mean()
        return [f"The student agrees with its teacher on {agreement:.1%} of the training rows."]

    def asked(self, dataset: Dataset) -> np.ndarray:
        """Return the probabilities of a teacher that was fitted elsewhere, for all rows."""
        teacher, rows = self.given, self.context.given
        if isinstance(teacher, str | os.PathLike) and Path(teacher).is_dir():
            model, _ = load_model(Path(teacher))
            if model.task != "classify":
                raise FewLabelError(
                    f"The model in {teacher} does not give each row one class. Give one that does."
                )
            read = inputs_from_source if isinstance(rows, Source) else inputs_from_python
            probabilities = model.predict(read(rows, model.schema)).probabilities
            classes = model.classes
        elif hasattr(teacher, "predict_proba"):
            probabilities = np.asarray(teacher.predict_proba(rows), dtype=float)
            classes = getattr(teacher, "classes_", dataset.classes)
        else:
            raise FewLabelError(
                f"The teacher {teacher!r} is neither a method, nor a run folder, nor an object "
                "with predict_proba. See `fewlabel methods`."
            )
        theirs, ours = ([_spelled(name) for name in names] for names in (classes, dataset.classes))
        shape = (len(dataset.inputs), len(ours))
        if sorted(theirs) != sorted(ours) or probabilities.shape != shape:
            raise FewLabelError(
                f"The teacher's classes are {listed(theirs)}, but the labels' are {listed(ours)}. "
                "Give a teacher with one probability for each, and label a row of each."
            )
        return probabilities[:, [theirs.index(name) for name in ours]]


def _spelled(name: Any) -> str:
    """A class as text, so that "1" from a file matches 1 and 1.0 from Python."""
    return str(int(name) if isinstance(name, float) and name.is_integer() else name)
