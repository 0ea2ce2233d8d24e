"""The stored form of fitted objects: JSON for structure, plain arrays for numbers.

Only dataclasses marked with `@stored` can be rebuilt, so reading runs no code from the file.
The tag and the field names of such a class are part of the model format.
"""

import dataclasses
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

T = TypeVar("T")
Adapt = Callable[[Any], Any]

_CLASSES: dict[str, type] = {}
_TAGS: dict[type, str] = {}


def stored(tag: str) -> Callable[[type[T]], type[T]]:
    """Let a dataclass be saved in a model under `tag`. Its `init` fields are what is saved."""

    def register(cls: type[T]) -> type[T]:
        _CLASSES[tag], _TAGS[cls] = cls, tag
        return cls

    return register


def flatten(root: Any, adapt: Adapt = lambda value: value) -> tuple[Any, dict[str, np.ndarray]]:
    """Split an object into a JSON tree and the arrays that the tree names.

    An object or array that is used in several places is stored once, and stays shared.
    `adapt` may put another object of its class in the place of each.
    """
    objects: list[dict[str, Any]] = []
    arrays: dict[str, np.ndarray] = {}
    seen: dict[int, dict[str, Any]] = {}

    def visit(value: Any) -> Any:
        if id(value) in seen:
            return seen[id(value)]
        if isinstance(value, np.ndarray):
            name = str(len(arrays))
            arrays[name] = np.asarray(value, order="C")
            return seen.setdefault(id(value), {"array": name})
        if type(value) in _TAGS:
            names = [field.name for field in dataclasses.fields(value) if field.init]
            adapted = adapt(value)
            fields = {name: visit(getattr(adapted, name)) for name in names}
            objects.append({"type": _TAGS[type(value)], "fields": fields})
            return seen.setdefault(id(value), {"object": len(objects) - 1})
        if isinstance(value, np.generic):
            return value.item()
        if isinstance(value, list | tuple):
            return [visit(item) for item in value]
        if isinstance(value, dict):
            return {"dict": {key: visit(item) for key, item in value.items()}}
        if value is None or isinstance(value, str | int | float):
            return value
        raise TypeError(f"{type(value).__name__} has no stored form")

    return {"root": visit(root), "objects": objects}, arrays


def rebuild(tree: Any, arrays: dict[str, np.ndarray], adapt: Adapt = lambda value: value) -> Any:
    """Undo `flatten`. Tuples come back as lists."""
    objects: list[Any] = []

    def visit(node: Any) -> Any:
        match node:
            case list():
                return [visit(item) for item in node]
            case {"array": name}:
                return arrays[name]
            case {"object": index}:
                return objects[index]
            case {"dict": items}:
                return {key: visit(item) for key, item in items.items()}
        return node

    for entry in tree["objects"]:
        fields = {name: visit(node) for name, node in entry["fields"].items()}
        objects.append(adapt(_CLASSES[entry["type"]](**fields)))
    return visit(tree["root"])
