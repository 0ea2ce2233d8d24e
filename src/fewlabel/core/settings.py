"""Dataclass fields that describe and check themselves, for `--set` and `fewlabel methods`."""

import math
import os
from dataclasses import Field, dataclass, field
from numbers import Integral, Real
from typing import Any

import numpy as np

_TRUTHS = {"true": True, "yes": True, "on": True, "1": True}
_TRUTHS |= {"false": False, "no": False, "off": False, "0": False}


@dataclass(frozen=True)
class Rule:
    meaning: str
    kind: type  # `object` takes any Python object, and text from the command line
    low: float
    high: float
    choices: tuple[str, ...]
    optional: bool  # None leaves the value to be derived
    tuned: float  # the factor by which a study may raise or lower it; 0 leaves it alone

    def parsed(self, text: str) -> Any:
        """Text that does not parse comes back as it is, for `allows` to refuse."""
        if self.optional and text.lower() in ("auto", "none"):
            return None
        if self.kind is bool:
            return _TRUTHS.get(text.lower(), text)
        try:
            return self.kind(text) if self.kind in (int, float) else text
        except ValueError:
            return text

    def allows(self, value: Any) -> bool:
        if value is None:
            return self.optional
        if self.choices:
            return isinstance(value, str) and value in self.choices
        if self.kind in (int, float):
            is_number = isinstance(value, Integral if self.kind is int else Real)
            return is_number and self.low <= value <= self.high and math.isfinite(value)
        if self.kind is bool:
            return isinstance(value, bool | np.bool_)
        return self.kind is object or isinstance(value, str | os.PathLike)

    @property
    def expected(self) -> str:
        if self.choices:
            return f"one of {', '.join(self.choices)}"
        if self.kind not in (int, float):
            return "true or false" if self.kind is bool else "a text"
        low, high = self.low, self.high
        bounds = f"from {low:g} to {high:g}" if high < math.inf else f"of {low:g} or more"
        return f"a {'whole ' if self.kind is int else ''}number {bounds}"


def setting(
    default: Any,
    meaning: str,
    low: float = 0,
    high: float = math.inf,
    *,
    kind: type | None = None,
    choices: tuple[str, ...] = (),
    tuned: float = 0,
) -> Any:
    """Its type is `kind`, or that of the default. Numbers must lie within the bounds."""
    rule = Rule(meaning, kind or type(default), low, high, choices, default is None, tuned)
    return field(default=default, metadata={"rule": rule})


def rule_of(spec: Field) -> Rule:
    return spec.metadata["rule"]
