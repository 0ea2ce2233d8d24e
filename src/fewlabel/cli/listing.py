"""The text of `fewlabel methods`."""

import dataclasses
from collections.abc import Iterable

import typer

from fewlabel.core.settings import rule_of
from fewlabel.methods.blends import BlendMethod
from fewlabel.methods.catalog import all_methods
from fewlabel.methods.recipes import RECIPES
from fewlabel.nn.networks.spec import NAMES
from fewlabel.nn.training.objective import Objective

_WIDTH = 30


def method_list() -> str:
    """Return every method with what it suits and its settings, as text for the terminal."""
    shared, lines = dataclasses.fields(Objective), []
    for name, method in all_methods().items():
        uses = "learns from unlabeled rows" if method.uses_pool else "labels only"
        trained = ", trains a network" if issubclass(method, Objective) else ""
        lines += [f"{typer.style(name, bold=True)} ({uses}{trained})", f"  {method.suits}"]
        lines += _settings(spec for spec in dataclasses.fields(method) if spec not in shared)
        if issubclass(method, BlendMethod):
            lines.append(_entry("all candidates", ", ".join(method.offered)))
        if name in RECIPES:
            lines.append(_entry("recipe", f"sets of settings: {', '.join(RECIPES[name])}"))
        lines.append("")
    lines += [typer.style("Settings of every method that trains a network", bold=True)]
    lines += ["  auto is derived from the network and the data.", *_settings(shared), ""]
    lines.append(f"Networks: {NAMES}, or a Hugging Face model.")
    lines.append("Choose with `fewlabel fit --method NAME --network NAME --set KEY=VALUE`.")
    return "\n".join(lines)


def _settings(specs: Iterable[dataclasses.Field]) -> list[str]:
    lines = []
    for spec in specs:
        rule, default = rule_of(spec), "auto" if spec.default is None else spec.default
        if isinstance(default, bool):
            default = str(default).lower()
        choices = f" ({', '.join(rule.choices)})" if rule.choices else ""
        lines.append(_entry(f"{spec.name}={default}", rule.meaning + choices))
    return lines


def _entry(name: str, meaning: str) -> str:
    return f"    {name:<{_WIDTH}}  {meaning}"
