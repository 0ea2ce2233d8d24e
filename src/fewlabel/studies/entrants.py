"""The methods of a study, with their baselines, on one network and one set of encoders."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from fewlabel.core.errors import FewLabelError
from fewlabel.data import Inputs
from fewlabel.encoders import pretrained
from fewlabel.fitting.config import FitConfig, trains_a_network
from fewlabel.methods import LabelsOnly, Linear, Method
from fewlabel.methods.catalog import method_named
from fewlabel.methods.recipes import RECIPES
from fewlabel.nn.networks.spec import default_network, is_built_in
from fewlabel.report.wording import joined

_DECISIVE = ("steps", "batch_size", "learning_rate", "optimizer", "whiten", "zca")


@dataclass(frozen=True)
class Entrant:
    """A method in a study, with its settings and the name of its baseline."""

    name: str
    settings: FitConfig
    baseline: str | None = None  # what its gain is measured against

    @property
    def needs_pool(self) -> bool:
        return getattr(self.settings.method, "needs_pool", self.settings.method.uses_pool)


@dataclass(frozen=True)
class StudySetup:
    """The network, encoders and changed settings that all methods of a study share."""

    inputs: Inputs
    network: Any
    transfer_network: Any
    encoder: Any
    effort: str
    changes: Sequence[str]

    def entrants(self, given: Sequence[str | Method], with_transfer: bool) -> list[Entrant]:
        """The given methods with their baselines, which are added where missing.

        Methods on features and trained methods each take their first one that uses no pool as the
        baseline. `with_transfer` adds the further baselines of the study `compare`.
        """
        found = (m if isinstance(m, Method) else method_named(m, may_import=True) for m in given)
        methods = [self._changed(method) for method in found]
        if any(not trains_a_network(method) for method in methods):
            if with_transfer or all(trains_a_network(m) or m.uses_pool for m in methods):
                self._add(methods, LabelsOnly())
            if with_transfer:
                self._add(methods, Linear())
        trained: list[Any] = [method for method in methods if trains_a_network(method)]
        if trained:
            from fewlabel.methods import Supervised, Transfer

            self._add(methods, Supervised.baseline_of(trained[0]))
            has_model = self.inputs.schema.kind in ("text", "text-pair", "image")
            if with_transfer and has_model and is_built_in(self._network()):
                self._add(methods, Transfer())
        elif self.network is not None:
            raise FewLabelError("None of the methods trains a network. Leave --network out.")
        for change in self.changes:
            if not any(_key_for(method, change) for method in methods):
                raise FewLabelError(f"No method of the study has the setting {change!r}.")

        kinds = [method.name for method in methods]
        names = [
            f"{kind} {kinds[: at + 1].count(kind)}" if kinds.count(kind) > 1 else kind
            for at, kind in enumerate(kinds)
        ]
        baselines: dict[bool, str] = {}
        for name, method in zip(names, methods, strict=True):
            if method.name == "supervised" or not (trains_a_network(method) or method.uses_pool):
                baselines.setdefault(trains_a_network(method), name)
        entrants = []
        for name, method in zip(names, methods, strict=True):
            baseline, config = baselines[trains_a_network(method)], self._settings(method)
            entrants.append(Entrant(name, config, None if baseline == name else baseline))
        return entrants

    def ceilings(self, entrants: list[Entrant]) -> list[Entrant]:
        """For each family, its plain supervised method, to be given every label."""
        found = [e for e in entrants if e.settings.method.name in ("linear", "supervised")]
        firsts = {each.settings.method.name: each for each in reversed(found)}
        return [Entrant(f"{name}, all labels", each.settings) for name, each in firsts.items()]

    def _add(self, methods: list[Method], wanted: Method) -> None:
        if all(method.name != wanted.name for method in methods):
            methods.append(self._changed(wanted))

    def _changed(self, method: Method) -> Method:
        texts = {
            key: change.partition("=")[2].strip()
            for change in sorted(self.changes, key=lambda change: "." in change.partition("=")[0])
            if (key := _key_for(method, change))
        }
        method = method.from_recipe(texts.pop("recipe")) if "recipe" in texts else replace(method)
        for key, text in texts.items():
            method.set_from_text(key, text)
        return method

    def _network(self) -> Any:
        if self.network is not None:
            return self.network
        return default_network(self.inputs, self._encoders(), "usual")

    def _encoders(self) -> list[str]:
        return FitConfig.checked("linear", None, self.encoder, self.effort, None, 0).encoders

    def _settings(self, method: Method) -> FitConfig:
        network, encoders = self._network() if trains_a_network(method) else None, self._encoders()
        if getattr(method, "prefers", "usual") not in ("usual", "small") and is_built_in(network):
            network = self.transfer_network  # It cannot start from random weights.
        is_text = self.inputs.schema.kind != "image" and self.inputs.texts
        if is_text and not encoders and not (trains_a_network(method) and network is None):
            texts = [text for column in self.inputs.texts.values() for text in column]
            encoders = [pretrained.default_text_model(texts)]  # the same for every draw
        return FitConfig.checked(method, network, encoders, self.effort, None, 0)


def unlike_baselines(entrants: list[Entrant]) -> list[str]:
    """Notes on trained methods whose gain may come from other settings than their own."""
    methods, notes = {each.name: each.settings.method for each in entrants}, []
    for each in entrants:
        own: Any = each.settings.method
        if each.baseline and each.needs_pool and trains_a_network(own):
            theirs = methods[each.baseline].get_params()
            if unlike := [key for key in _DECISIVE if getattr(own, key) != theirs[key]]:
                notes.append(f"{each.name} and its baseline differ in {joined(unlike)}.")
    return notes


def _key_for(method: Method, change: str) -> str | None:
    """The setting that KEY=VALUE or METHOD.KEY=VALUE changes, if it is one of this method's."""
    target, equals, value = change.partition("=")
    if not equals:
        raise FewLabelError(f"--set takes KEY=VALUE or METHOD.KEY=VALUE, not {change!r}.")
    owner, _, key = target.strip().rpartition(".")
    key, own = key.replace("-", "_"), [spec.name for spec in dataclasses.fields(method)]
    has_it = value.strip() in RECIPES.get(method.name, {}) if key == "recipe" else key in own
    # A rate for training from scratch would ruin pretrained weights, and so flatter the others.
    is_apart = (method.name, key) == ("transfer", "learning_rate")
    return key if has_it and (owner == method.name or not (owner or is_apart)) else None
