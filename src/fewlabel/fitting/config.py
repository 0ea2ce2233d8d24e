"""The checked settings of one fit."""

import os
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import numpy as np

from fewlabel.core.errors import FewLabelError
from fewlabel.data import Dataset
from fewlabel.data.values.cells import cell_text
from fewlabel.fitting.teachers.naming import (
    NamedTeacher,
    Remembered,
    checked_teachers,
    stored_teachers,
    teacher_name,
)
from fewlabel.methods.base import FeatureMethod, Method
from fewlabel.methods.blends import BlendMethod
from fewlabel.methods.catalog import method_named
from fewlabel.model.objective import METRICS, Objective

TASKS = {
    "classify": "FewLabelClassifier",
    "multilabel": "FewLabelMultiLabelClassifier",
    "generate": "FewLabelGenerator",
}
MULTILABEL_METHODS = ("auto", "labels-only", "supervised", "transfer", "mean-teacher", "fixmatch")
EFFORTS = ("fast", "full")
_SEEDS = 2**32
_QUICK_POOL = 1000
FREE_TEXTS = ("prefix", "template")  # never paths, even if a file has that name


class Unknown(Method):
    """What a saved model says of a method that fewlabel does not have."""

    def __init__(self, name: str = "", settings: dict[str, Any] | None = None) -> None:
        vars(self).update(name=name, settings=settings or {})

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return vars(self)["settings"]

    def check(self) -> None:
        raise FewLabelError(f"To fit again, set the method to your own {self.name}.")


@dataclass(frozen=True)
class FitConfig:
    """What the user asked a fit to do. Make one with `checked`."""

    method: Method
    encoders: list[str]
    effort: str
    time_limit: float | None
    seed: int
    network: Any = None  # a name, a folder or a torch module
    classes: dict[Any, str] | None = None  # as the user listed them, with a description or ""
    shares: dict[Any, float] | None = None  # as the user stated them
    metric: str | None = None
    positive: Any = None  # a class, as the user named it
    guesses: list[str] = field(default_factory=list)  # columns
    teachers: list[NamedTeacher] = field(default_factory=list)
    teacher_rows: int | None = None  # the most that a costly teacher is asked about
    task: str = "classify"
    keeps_names: bool = False  # A quickened fit of pictures goes on reading the listed classes.

    def __post_init__(self) -> None:
        if self.metric not in (None, *METRICS):
            raise FewLabelError(f"The metric must be accuracy or f1, not {self.metric!r}.")

    def with_teachers(self, guesses: Any, teachers: Any, rows: Any) -> "FitConfig":
        """Check and add columns of guesses and teachers, each given as one or as a list."""
        columns = [guesses] if isinstance(guesses, str) else [] if guesses is None else guesses
        if not isinstance(columns, list | tuple) or not all(isinstance(c, str) for c in columns):
            raise FewLabelError("guesses must be the name of a column, or a list of names.")
        if rows is not None and not (isinstance(rows, Integral) and int(rows) > 0):
            raise FewLabelError(f"A teacher's rows must be a number from 1 up, not {rows!r}.")
        teachers = checked_teachers(teachers)
        if columns or teachers:
            self.check_takes_teachers()
        rows = None if rows is None else int(rows)
        return replace(self, guesses=list(columns), teachers=teachers, teacher_rows=rows)

    def check_takes_teachers(self) -> None:
        """Refuse a task or a method that would ignore guesses and teachers."""
        if self.task == "generate":
            raise FewLabelError(
                "Guesses and teachers name classes, so the task generate cannot use "
                "them. Leave out --guesses and --teacher."
            )
        if not isinstance(self.method, BlendMethod):
            raise FewLabelError(
                f"The method {self.method.name} cannot use guesses or teachers: only auto weighs "
                "them against the labels. Leave out the method, or --guesses and --teacher."
            )

    def wordings(self, dataset: Dataset) -> list[str]:
        """The classes in words, if the method learns from them."""
        uses_names = isinstance(self.method, BlendMethod) and self.method.names
        return dataset.wordings if uses_names and not self.objective(dataset).one_vs_rest else []

    def objective(self, dataset: Dataset) -> Objective:
        return Objective.of(self.metric, dataset.positive, dataset.counts(dataset.labeled))

    def quickened(self) -> "FitConfig":
        """Return the settings for a fit of seconds: small encoders, and a small pool.

        Costly teachers give only the answers that are in the cache.
        """
        method, settings = copy(self.method), self.method.get_params()
        if "pool_rows" in settings and not self.trains_a_network:
            method.set_params(pool_rows=min(settings["pool_rows"] or _QUICK_POOL, _QUICK_POOL))
        teachers: list[NamedTeacher] = [
            Remembered(each) if isinstance(each, str) else each for each in self.teachers
        ]
        keeps_names = self.effort == "full" and bool(self.classes)
        return replace(
            self, method=method, effort="fast", teachers=teachers, keeps_names=keeps_names
        )

    @property
    def trains_a_network(self) -> bool:
        return trains_a_network(self.method)

    @classmethod
    def checked(
        cls,
        method: Any,
        network: Any,
        encoder: Any,
        effort: Any,
        time_limit: Any,
        seed: Any,
        task: str = "classify",
    ) -> "FitConfig":
        if task not in TASKS:
            raise FewLabelError(f"The task must be classify, multilabel or generate, not {task!r}.")
        method = method if isinstance(method, Method) else method_named(method, task)
        if task == "multilabel":
            _check_multilabel(method)
        elif method.task != task:
            raise FewLabelError(
                f"The method {method.name} is for --task {method.task} ({TASKS[method.task]} in "
                "Python). Change the task, or leave the method out."
            )
        if task == "generate" and (encoder or hasattr(network, "state_dict")):
            raise FewLabelError("For generation, name a Hugging Face model with --network alone.")
        method.check()
        names = [encoder] if isinstance(encoder, str | os.PathLike) else encoder or []
        if not isinstance(names, Sequence) or not all(
            isinstance(n, str | os.PathLike) for n in names
        ):
            raise FewLabelError("An encoder must be a name or a folder, or a list of them.")
        if effort not in EFFORTS:
            raise FewLabelError(f"The effort must be fast or full, not {effort!r}.")
        if time_limit is not None and not (isinstance(time_limit, Real) and float(time_limit) > 0):
            raise FewLabelError(f"The time limit must be seconds above 0, not {time_limit!r}.")
        if seed is None or isinstance(seed, np.random.RandomState):
            from sklearn.utils import check_random_state

            seed = check_random_state(seed).randint(2**31)
        if not (isinstance(seed, Integral) and 0 <= int(seed) < _SEEDS):
            raise FewLabelError(
                f"The seed must be a whole number from 0 to {_SEEDS - 1}, not {seed!r}."
            )
        limit = None if time_limit in (None, np.inf) else float(time_limit)
        settings = cls(
            method,
            [os.fspath(name) for name in names],
            effort,
            limit,
            int(seed),
            network,
            task=task,
        )
        if network is not None and not settings.trains_a_network:
            raise FewLabelError(
                f"The method {method.name} trains no network. Leave the network out, or name a "
                "trained method, such as fixmatch or vat."
            )
        is_module = hasattr(network, "state_dict") and not isinstance(network, type)
        if not (is_module or isinstance(network, str | os.PathLike | None)):
            raise FewLabelError(
                "A network must be a name, a folder or an instance of torch.nn.Module."
            )
        return settings

    def plain(self) -> dict[str, Any]:
        """As JSON can hold them: without paths, and without functions or other objects."""
        settings = self.method.get_params().items()
        return {
            "method": self.method.name,
            "method_settings": {k: v if k in FREE_TEXTS else _plain(v) for k, v in settings},
            "network": _plain(self.network),
            "encoders": [_plain(name) for name in self.encoders],
            "effort": self.effort,
            "time_limit": self.time_limit,
            "seed": self.seed,
            "classes": [[_plain_class(k), v] for k, v in (self.classes or {}).items()],
            "shares": [[_plain_class(k), float(v)] for k, v in (self.shares or {}).items()],
            "metric": self.metric,
            "positive": None if self.positive is None else _plain_class(self.positive),
            "guesses": self.guesses,
            "teachers": [_plain(teacher_name(teacher)) for teacher in self.teachers],
            "teacher_rows": self.teacher_rows,
        }

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> "FitConfig":
        try:
            method = method_named(plain["method"]).set_params(**plain["method_settings"])
        except FewLabelError:  # It was the user's own, whose code the model does not need.
            method = Unknown(plain["method"], plain["method_settings"])
        names = ("encoders", "effort", "time_limit", "seed", "network")
        classes, shares = (dict(plain.get(name, [])) or None for name in ("classes", "shares"))
        return replace(
            cls(method, *(plain[n] for n in names)),
            classes=classes,
            shares=shares,
            metric=plain.get("metric"),
            positive=plain.get("positive"),
            guesses=plain.get("guesses", []),
            teachers=stored_teachers(plain.get("teachers")),
            teacher_rows=plain.get("teacher_rows"),
        )


def trains_a_network(method: Method) -> bool:
    """Whether the method needs the training loop, and so torch."""
    return not isinstance(method, FeatureMethod | BlendMethod)


def _check_multilabel(method: Method) -> None:
    if method.name not in MULTILABEL_METHODS:
        raise FewLabelError(
            f"The method {method.name} is built for exactly one class or target a row, so it "
            f"cannot learn several labels. Use one of {', '.join(MULTILABEL_METHODS)}."
        )
    for name, usual in {"candidates": "all", "align": False, "tune_below": 0}.items():
        if (method.get_params().get(name) or usual) != usual:
            raise FewLabelError(f"The setting {name} is for one class a row. Leave it out.")


def _plain_class(name: Any) -> Any:
    name = name.item() if isinstance(name, np.generic) else name
    return name if isinstance(name, str | int | float) else cell_text(name)


def _plain(value: Any) -> Any:
    if isinstance(value, str | os.PathLike):
        return Path(value).name if os.path.exists(value) else os.fspath(value)  # noqa: PTH110
    return np.asarray(value).item() if isinstance(value, Real | np.bool_) else None
