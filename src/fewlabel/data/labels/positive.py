"""A name for the rest of the rows, where only the positive class is labeled."""

from typing import Any

from fewlabel.data.values.cells import spelling_key

_OPPOSITES = {"0": "1", "false": "true", "f": "t", "no": "yes", "n": "y", "negative": "positive"}
_OPPOSITES |= {second: first for first, second in _OPPOSITES.items()}


def rest_class(only: Any) -> Any:
    """A second class, of the same type, for all that is not the `only` one."""
    if not isinstance(only, str):
        return type(only)(not only)
    key = spelling_key(only).casefold()
    if opposite := _OPPOSITES.get(key):
        if only.isupper():
            return opposite.upper()
        return opposite.title() if only.istitle() else opposite
    return f"not {only}" if key == "other" else "other"
