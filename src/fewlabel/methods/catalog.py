"""Methods by name."""

from collections.abc import Sequence

from fewlabel import methods
from fewlabel.core.errors import FewLabelError
from fewlabel.methods.base import Method


def all_methods() -> dict[str, type[Method]]:
    """Blends first, then family by family. This imports torch."""
    found = (getattr(methods, name) for name in dir(methods) if name[0].isupper())
    named = sorted((m for m in found if hasattr(m, "name")), key=lambda m: m.__module__)
    return {method.name: method for method in named}


def method_named(name: str, task: str = "classify") -> Method:
    """A method with its default settings."""
    if task == "generate" and name in ("auto", "labels-only"):
        return (
            methods.NoisySelfTraining() if name == "auto" else methods.NoisySelfTraining(rounds=0)
        )
    classes = {known.lower(): known for known in dir(methods) if known[0].isupper()}
    known = classes.get(str(name).replace("-", ""))
    if known is None or getattr(getattr(methods, known), "name", None) != name:
        raise FewLabelError(f"There is no method {name!r}. Choose from {', '.join(all_methods())}.")
    return getattr(methods, known)()


def method_from_text(name: str, changes: Sequence[str], task: str = "classify") -> Method:
    """Each change is KEY=VALUE. A recipe comes first, wherever it stands."""
    method, texts = method_named(name, task), {}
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
