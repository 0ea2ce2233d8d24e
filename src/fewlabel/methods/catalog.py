"""Finds methods by name, and imports a user's own."""

import importlib
import sys
from collections.abc import Sequence

from fewlabel import methods
from fewlabel.core.errors import FewLabelError
from fewlabel.methods.base import Method


def all_methods() -> dict[str, type[Method]]:
    """Return the built-in method classes by name, blends first. This imports torch."""
    found = (getattr(methods, name) for name in dir(methods) if name[0].isupper())
    named = sorted((m for m in found if hasattr(m, "name")), key=lambda m: m.__module__)
    return {method.name: method for method in named}


def method_named(name: str, task: str = "classify", *, may_import: bool = False) -> Method:
    """Return a method with its default settings.

    Parameters
    ----------
    name : str
        A built-in method's name, or ``MODULE:CLASS`` for a user's own.
    task : {"classify", "generate"}
        Decides what ``auto`` and ``labels-only`` stand for.
    may_import : bool
        Whether ``MODULE:CLASS`` is imported, which runs the module's code. Set it only for a
        name that the user typed, never for one that was read from a model or a run.
    """
    if ":" in str(name):
        if not may_import:
            raise FewLabelError(
                f"The method {name} is your own code, which is imported only when you name it "
                "to a command. Run `fewlabel fit` with --method, or in Python pass an instance."
            )
        return _imported(name)
    if task == "generate" and name in ("auto", "labels-only"):
        return methods.NoisySelfTraining(rounds=1 if name == "auto" else 0)
    classes = {known.lower(): known for known in dir(methods) if known[0].isupper()}
    known = classes.get(str(name).replace("-", ""))
    if known is None or getattr(getattr(methods, known), "name", None) != name:
        raise FewLabelError(f"There is no method {name!r}. Choose from {', '.join(all_methods())}.")
    return getattr(methods, known)()


def method_from_text(
    name: str, changes: Sequence[str], task: str = "classify", *, may_import: bool = False
) -> Method:
    """Return `method_named` with the ``KEY=VALUE`` texts of ``--set`` applied, any recipe first."""
    method, texts = method_named(name, task, may_import=may_import), {}
    for change in changes:
        key, equals, text = change.partition("=")
        if not equals:
            raise FewLabelError(f"--set takes KEY=VALUE, not {change!r}. See `fewlabel methods`.")
        texts[key.strip()] = text if key.strip() == "prefix" else text.strip()
    if "recipe" in texts:
        method = method.from_recipe(texts.pop("recipe"))
    for key, text in texts.items():
        method.set_from_text(key, text)
    return method


def _imported(reference: str) -> Method:
    module, _, name = reference.partition(":")
    if "" not in sys.path:  # The installed command does not search the current folder.
        sys.path.append("")
    try:
        found = getattr(importlib.import_module(module), name)
    except (ImportError, AttributeError, SyntaxError, TypeError, ValueError) as error:
        raise FewLabelError(
            f"Cannot import the method {reference}: {error}. For the class MyMethod in my_file.py "
            "in the current folder, write my_file:MyMethod."
        ) from None
    if not (isinstance(found, type) and issubclass(found, Method)):
        raise FewLabelError(f"{reference} is no subclass of fewlabel.methods.Method.")
    missing = sorted(getattr(found, "__abstractmethods__", ()))
    if missing := missing + [key for key in ("name", "uses_pool") if not hasattr(found, key)]:
        raise FewLabelError(f"The method {reference} must define {' and '.join(missing)}.")
    return found()
