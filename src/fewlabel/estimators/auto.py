"""Fits the candidates of a method and of its baseline, within a time limit."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fewlabel.core import progress
from fewlabel.encoders import Block
from fewlabel.estimators.bench import Bench, workers
from fewlabel.estimators.cross_validation import Candidate, CrossValidation
from fewlabel.estimators.grounds import Ground, Names, lay_out
from fewlabel.estimators.training_rows import TrainingRows
from fewlabel.estimators.tuning import Tuned
from fewlabel.evaluation.shares import Shares
from fewlabel.methods import FeatureMethod, LabelsOnly, Method
from fewlabel.methods.blends import ON_TUNED_FEATURES, BlendMethod

Plan = dict[str, tuple[FeatureMethod, list[Bench]]]


@dataclass(frozen=True)
class Lineup:
    own: list[Candidate]
    baseline: list[Candidate]  # empty if none of `own` uses the pool
    grounds: list[Ground]  # those on the pool if it was used, the view of all blocks first
    notes: list[str]
    fitted: dict[str, FeatureMethod]
    apt_names: np.ndarray | None  # a mask of the classes whose name was used, if any has one

    @property
    def labels_only(self) -> list[Candidate]:
        return self.baseline or self.own

    def uses_pool_prior(self, shares: Shares) -> bool:
        """Only a model that learns from the pool may take its class shares from there."""
        return bool(self.baseline) and not shares.from_labels

    def with_tuned(self, tuned: Tuned) -> "Lineup":
        """The strongest of the same methods join again, on the tuned features."""
        own, rivals = ({c.method.name for c in side} for side in (self.own, self.baseline))
        plan: Plan = {
            name: (method, [tuned.with_pool if method.uses_pool else tuned.alone])
            for name, method in self.fitted.items()
            if name in ON_TUNED_FEATURES
        }
        found = [candidate for (candidate,) in _fit_in_order(plan, set(plan), math.inf).values()]
        added, rivaling = ([c for c in found if c.method.name in side] for side in (own, rivals))
        bench = tuned.with_pool if self.baseline else tuned.alone
        grounds = [*self.grounds, bench.ground]
        return replace(
            self, own=self.own + added, baseline=self.baseline + rivaling, grounds=grounds
        )


def fit_candidates(
    method: Method,
    blocks: Sequence[Block],
    rows: TrainingRows,
    names: Names | None,
    validation: CrossValidation,
    deadline: float,
    seed: int,
) -> Lineup:
    def benches_on(some: np.ndarray) -> list[Bench]:
        grounds = lay_out(blocks, some, rows.probe, names, validation.lacking, seed)
        return [Bench(ground, validation) for ground in grounds]

    has_pool = len(rows.pool) > (len(validation.counts) if len(validation.lacking) else 0)
    wanted = _wanted(method, has_pool)
    rivals: dict[str, FeatureMethod] = {}
    if has_pool and any(candidate.uses_pool for candidate in wanted.values()):
        # A blend's baseline is its own labels-only part.
        rivals = {name: m for name, m in wanted.items() if not m.uses_pool} or LabelsOnly().chosen()

    # Even scaling learns from rows, so whatever uses no pool gets views of its own.
    alone = benches_on(rows.labeled)
    with_pool = benches_on(np.r_[rows.labeled, rows.pool]) if rivals else alone
    is_blend = isinstance(method, BlendMethod)
    plan: Plan = {}
    for name, candidate in (rivals | wanted).items():
        benches = with_pool if candidate.uses_pool else alone
        plan[name] = candidate, benches if is_blend or name in rivals else benches[:1]
    fitted = _fit_in_order(plan, {*list(wanted)[:1], *list(rivals)[:1]}, deadline)

    own = [candidate for name in wanted for candidate in fitted.get(name, [])]
    used_pool = bool(rivals) and any(candidate.method.uses_pool for candidate in own)
    baseline = [candidate for name in rivals for candidate in fitted.get(name, []) if used_pool]
    notes = []
    if skipped := [name for name in plan if name not in fitted]:
        repeat = (
            f" To repeat this fit, use --set candidates={','.join(fitted)}." if is_blend else ""
        )
        notes.append(f"The time limit left out {', '.join(skipped)}.{repeat}")
    benches = with_pool if used_pool else alone
    finished = {name: method for name, method in (rivals | wanted).items() if name in fitted}
    apt = getattr(benches[0].whole, "apt", None)
    return Lineup(own, baseline, [bench.ground for bench in benches], notes, finished, apt)


def _fit_in_order(plan: Plan, required: set[str], deadline: float) -> dict[str, list[Candidate]]:
    fitted = {}
    fits = sum(1 + len(bench.parts) for _, benches in plan.values() for bench in benches)
    with workers() as executor, progress.bar("Fitting", fits) as advance:
        for name, (method, benches) in plan.items():
            limit = math.inf if name in required else deadline
            results = [bench.fit(name, method, limit, executor, advance) for bench in benches]
            if all(results):
                fitted[name] = [result for result in results if result]
    return fitted


def _wanted(method: Method, has_pool: bool) -> dict[str, FeatureMethod]:
    if isinstance(method, FeatureMethod):
        return {method.name: method}
    assert isinstance(method, BlendMethod)
    chosen = method.chosen()
    return {name: m for name, m in chosen.items() if has_pool or not m.uses_pool} or chosen
