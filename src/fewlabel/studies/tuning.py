"""Gives each method the same number of trials on a validation set, by Optuna's TPE."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from fewlabel.core.extras import require
from fewlabel.core.settings import Rule, rule_of
from fewlabel.data import Dataset
from fewlabel.studies.fits import Fit, Result, Runner


@dataclass
class Search:
    """The tuning trials of one method on one draw.

    Each setting is tried around its usual value in `centers`, which is the first trial.
    """

    fit: Fit  # on the labels that validation leaves
    centers: dict[str, Any]
    trials: list[tuple[dict[str, Any], float | None, Result]] = field(default_factory=list)

    @classmethod
    def of(cls, fit: Fit, train: Dataset) -> "Search":
        settings, labeled = fit.entrant.settings, fit.draw.labeled
        method: Any = settings.method
        if settings.trains_a_network:
            from fewlabel.nn.networks.spec import default_network
            from fewlabel.nn.training.trainer import Trainer

            inputs, network = train.inputs.take(labeled), settings.network
            if network is None:
                network = default_network(inputs, settings.encoders, method.prefers)
            given = train.labels[labeled], len(train.classes), network, settings.encoders
            method = Trainer(inputs, *given).filled(method)
        values = {name: getattr(method, name) for name in _rules(method)}
        return cls(fit, {name: value for name, value in values.items() if value})

    def best(self) -> dict[str, Any]:
        """The settings of the best trial. The earliest wins a tie, and so the usual ones do."""
        return max(self.trials, key=lambda trial: trial[1] or 0)[0] if self.trials else {}

    def settings_at(self, places: dict[str, float]) -> dict[str, Any]:
        """The settings at positions from -1 to 1 in their ranges. A share moves by its odds."""
        rules, found = _rules(self.fit.entrant.settings.method), {}
        for name, place in places.items():
            rule, center = rules[name], self.centers[name]
            value = center * rule.tuned**place
            if rule.high <= 1:
                value /= value + 1 - center
            value = np.clip(value, rule.low, rule.high)
            found[name] = round(value) if rule.kind is int else float(f"{value:.4g}")
        return found


def with_settings(fit: Fit, values: dict[str, Any]) -> Fit:
    """The fit with these settings of its method changed."""
    settings = fit.entrant.settings
    settings = replace(settings, method=replace(settings.method, **values))
    return replace(fit, entrant=replace(fit.entrant, settings=settings))


def tune(searches: list[Search], trials: int, runner: Runner, advance: Callable[..., None]) -> None:
    """Run the searches in rounds of one trial each.

    A resumed study replays the rounds, and finds their fits done.
    """
    if not searches:
        return
    require("study", "Tuning", "optuna")
    import optuna

    level = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    studies = []
    for search in searches:
        seed, random_trials = search.fit.draw.seed, min(10, 1 + trials // 2)
        sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=random_trials)
        studies.append(optuna.create_study(direction="maximize", sampler=sampler))
        studies[-1].enqueue_trial(dict.fromkeys(search.centers, 0.0))
    optuna.logging.set_verbosity(level)
    for _ in range(trials):
        asked = [study.ask() for study in studies]
        values = [
            search.settings_at({name: trial.suggest_float(name, -1, 1) for name in search.centers})
            for search, trial in zip(searches, asked, strict=True)
        ]
        results = runner.run(list(map(with_settings, (s.fit for s in searches), values)), advance)
        for at, (search, result) in enumerate(zip(searches, results, strict=True)):
            truth = runner.train.labels[search.fit.draw.checked]
            score = None if result.failure else float((truth == result.checked).mean())
            studies[at].tell(asked[at], score or 0.0)
            search.trials.append((values[at], score, result))


def _rules(method: Any) -> dict[str, Rule]:
    rules = {spec.name: rule_of(spec) for spec in dataclasses.fields(method)}
    return {name: rule for name, rule in rules.items() if rule.tuned}
