"""Turns the arguments of `fewlabel.fit` into the options that a run stores."""

import os
from collections.abc import Mapping
from typing import Any

import pandas as pd

from fewlabel.api.frames import is_path
from fewlabel.core.errors import FewLabelError
from fewlabel.data.labels.classes import classes_from_python
from fewlabel.data.values.cells import cell_text
from fewlabel.fitting.teachers.naming import checked_teachers
from fewlabel.methods import Method
from fewlabel.methods.catalog import all_methods
from fewlabel.workflow.options import FitOptions, label_options


def listed_arguments(value: Any) -> list[Any]:
    """Return an argument that takes one or several values as a list."""
    if value is None:
        return []
    return list(value) if isinstance(value, list | tuple | pd.Index) else [value]


def fit_options(given: dict[str, Any]) -> FitOptions:
    """Return the options for the arguments of `fewlabel.fit`, which are `given` by name."""
    data, pools, test = given["data"], listed_arguments(given["unlabeled"]), given["test"]
    holds_data = not all(map(is_path, [data, *pools]))
    if not (given["network"] is None or is_path(given["network"])):
        raise FewLabelError("A run takes a network by name. For a module, use FewLabelClassifier.")
    if not all(map(pd.api.types.is_scalar, listed_arguments(given["guesses"]))):
        raise FewLabelError("guesses names columns. Add the values to the data, and name theirs.")
    texts: dict[str, Any] = {
        name: None if given[name] is None else cell_text(given[name])
        for name in ("label_separator", "group", "positive", "unlabeled_value")
    }
    plain = {name: given[name] for name in ("effort", "metric", "task", "encoding")}
    options = FitOptions(
        data="" if holds_data else os.fspath(data),
        unlabeled=None if holds_data else [*map(os.fspath, pools)] or None,
        holds_data=holds_data,
        test=os.fspath(test) if is_path(test) else None,
        inputs=[*map(str, listed_arguments(given["inputs"]))] or None,
        encoders=[*map(str, listed_arguments(given["encoder"]))] or None,
        network=given["network"] and os.fspath(given["network"]),
        roles=_entries(given["roles"]),
        shares=_entries(given["shares"]),
        classes=_classes(given["classes"]),
        guesses=[*map(str, listed_arguments(given["guesses"]))] or None,
        teachers=checked_teachers(given["teacher"]) or None,
        teacher_rows=_plain_number(given["teacher_rows"]),
        seed=_plain_number(given["seed"]),
        time_limit=_plain_number(given["time_limit"]),
        **label_options([*map(cell_text, listed_arguments(given["label"]))]),
        **texts | plain | _method(given["method"]),
    )
    if isinstance(given["method"], Method) and options.config.method != given["method"]:
        raise FewLabelError("A run cannot store this method's settings. Use FewLabelClassifier.")
    return options


def _entries(value: Any) -> list[str] | None:
    """KEY=VALUE texts, as the command takes them."""
    if isinstance(value, Mapping):
        return [f"{cell_text(key)}={each}" for key, each in value.items()]
    return [*map(str, listed_arguments(value))] or None


def _classes(classes: Any) -> str | dict[str, str] | None:
    if is_path(classes):
        return os.fspath(classes)
    return {cell_text(name): text for name, text in classes_from_python(classes).items()} or None


def _plain_number(value: Any) -> Any:
    return value.item() if hasattr(value, "item") else value


def _method(method: Any) -> dict[str, Any]:
    """The method's name, and the settings in which it differs from the default."""
    if isinstance(method, str):
        return {"method": method}
    if not isinstance(method, Method) or method.name not in all_methods():
        raise FewLabelError(
            "A run takes a method of your own as 'module:Class', with its defaults."
        )
    default = type(method)().get_params()
    changes = {key: value for key, value in method.get_params().items() if value != default[key]}
    return {"method": method.name, "changes": _entries(changes)}
