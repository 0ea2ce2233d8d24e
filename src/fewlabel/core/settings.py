"""Dataclass fields that describe and check themselves, for `--set` and `fewlabel methods`."""

import inspect
import math
import os
import re
import textwrap
from dataclasses import Field, dataclass, field
from numbers import Integral, Real
from typing import Any

import numpy as np

_TRUTHS = {"true": True, "yes": True, "on": True, "1": True}
_TRUTHS |= {"false": False, "no": False, "off": False, "0": False}
_LATER_SECTION = re.compile(r"\n\n(?=(?:Notes|References|Examples)\n---)")


@dataclass(frozen=True)
class Rule:
    """What a setting means, and which values it takes. `setting` describes the attributes."""

    meaning: str
    kind: type  # `object` takes any Python object, and text from the command line
    low: float
    high: float
    choices: tuple[str, ...]
    optional: bool  # None leaves the value to be derived
    tuned: float  # the factor by which a study may raise or lower it; 0 leaves it alone

    def parsed(self, text: str) -> Any:
        """Convert the text of ``--set`` to a value. Invalid text is left for `allows` to refuse."""
        if self.optional and text.lower() in ("auto", "none"):
            return None
        if self.kind is bool:
            return _TRUTHS.get(text.lower(), text)
        try:
            return self.kind(text) if self.kind in (int, float) else text
        except ValueError:
            return text

    def allows(self, value: Any) -> bool:
        """Return whether the value has the right type and lies within the bounds."""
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
        """The allowed values in words, for an error message."""
        if self.choices:
            return f"one of {', '.join(self.choices)}"
        if self.kind not in (int, float):
            return "true or false" if self.kind is bool else "a text"
        low, high = self.low, self.high
        bounds = f"from {low:g} to {high:g}" if high < math.inf else f"of {low:g} or more"
        return f"a {'whole ' if self.kind is int else ''}number {bounds}"

    def documented(self, name: str, default: Any) -> str:
        """Return the setting's entry in a numpydoc Parameters section."""
        kind = f"{{{', '.join(map(repr, self.choices))}}}" if self.choices else self.kind.__name__
        sentence = f"{self.meaning[:1].upper()}{self.meaning[1:]}."
        meaning = textwrap.indent(textwrap.fill(sentence, break_on_hyphens=False), "    ")
        return f"{name} : {kind}, default={default!r}\n{meaning}"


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
    """Declare a method's setting, as a dataclass field that is checked and documented.

    Parameters
    ----------
    default : object
        None stands for a value that is derived when fitting.
    meaning : str
        A phrase for `fewlabel methods` and the method's docstring.
    low, high : float
        The inclusive bounds of a number.
    kind : type, optional
        The type, if not that of `default`. ``object`` allows anything.
    choices : tuple of str
        The allowed texts, if only some are.
    tuned : float
        The factor by which a study may raise or lower the value; 0 leaves it alone.
    """
    rule = Rule(meaning, kind or type(default), low, high, choices, default is None, tuned)
    return field(default=default, metadata={"rule": rule})


def rule_of(spec: Field) -> Rule:
    """Return the rule of a dataclass field that `setting` declared."""
    return spec.metadata["rule"]


class DocumentedSettings:
    """Adds the Parameters section to each subclass's docstring, from its `setting` fields.

    Keyword-only settings, which a whole family shares, go under Other Parameters.
    """

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if not cls.__doc__ or "Parameters\n" in cls.__doc__:
            return
        # This runs before @dataclass, so the class's own fields are still plain attributes.
        specs: dict[str, Field] = {}
        for base in reversed(cls.__mro__[1:]):
            specs |= getattr(base, "__dataclass_fields__", {})
        specs |= {name: value for name, value in vars(cls).items() if isinstance(value, Field)}
        sections: dict[str, list[str]] = {"Parameters": [], "Other Parameters": []}
        for name, spec in specs.items():
            if "rule" in spec.metadata:
                title = "Other Parameters" if spec.kw_only is True else "Parameters"
                sections[title].append(rule_of(spec).documented(name, spec.default))
        summary, *rest = _LATER_SECTION.split(inspect.cleandoc(cls.__doc__), maxsplit=1)
        added = [
            "\n".join([t, "-" * len(t), *entries]) for t, entries in sections.items() if entries
        ]
        cls.__doc__ = "\n\n".join([summary, *added, *rest])
