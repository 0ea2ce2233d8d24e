"""The stored form of fitted objects: JSON for structure, plain arrays for numbers.

Only dataclasses marked with `@stored` can be rebuilt, so reading runs no code from the file.
The tag and the field names of such a class are part of the model format.
"""

import dataclasses
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

T = TypeVar("T")

_CLASSES: dict[str, type] = {}
_TAGS: dict[type, str] = {}


def stored(tag: str) -> Callable[[type[T]], type[T]]:
    """Let a dataclass be saved in a model under `tag`. Its `init` fields are what is saved."""

    def register(cls: type[T]) -> type[T]:
        _CLASSES[tag], _TAGS[cls] = cls, tag
        return cls

    return register


def flatten(root: Any) -> tuple[Any, dict[str, np.ndarray]]:
    """Split an object into a JSON tree and the arrays that the tree names."""
    arrays: dict[str, np.ndarray] = {}
    names: dict[int, str] = {}

    def visit(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            # Several methods share one large array of pool vectors.
            name = names.setdefault(id(value), str(len(names)))
            arrays[name] = value
            return {"array": name}
        if isinstance(value, np.generic):
            return value.item()
        if isinstance(value, list | tuple):
            return [visit(item) for item in value]
        if isinstance(value, dict):
            return {"dict": {key: visit(item) for key, item in value.items()}}
        if type(value) in _TAGS:
            fields = [field.name for field in dataclasses.fields(value) if field.init]
            return {
                "type": _TAGS[type(value)],
                "fields": {name: visit(getattr(value, name)) for name in fields},
            }
        if value is None or isinstance(value, str | int | float):
            return value
        raise TypeError(f"{type(value).__name__} has no stored form")

    tree = visit(root)
    return tree, {name: np.ascontiguousarray(array) for name, array in arrays.items()}


def rebuild(tree: Any, arrays: dict[str, np.ndarray]) -> Any:
    """Undo `flatten`. Tuples come back as lists."""
    if isinstance(tree, list):
        return [rebuild(item, arrays) for item in tree]
    if not isinstance(tree, dict):
        return tree
    if "array" in tree:
        return arrays[tree["array"]]
    if "dict" in tree:
        return {key: rebuild(item, arrays) for key, item in tree["dict"].items()}
    fields = {name: rebuild(item, arrays) for name, item in tree["fields"].items()}
    return _CLASSES[tree["type"]](**fields)
