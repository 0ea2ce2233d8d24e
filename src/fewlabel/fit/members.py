"""Fits the candidates of a method and of its baseline, within a time limit."""

import math
from dataclasses import dataclass, replace

import numpy as np

from fewlabel.core import progress
from fewlabel.core.threads import workers
from fewlabel.fit.cross_fit import Bench
from fewlabel.fit.feature_spaces import FeatureSpace, timeless
from fewlabel.fit.fine_tuning import Tuned
from fewlabel.fit.splits import Member, NestedSplits
from fewlabel.fit.time_budget import Deadline
from fewlabel.methods import FeatureMethod, LabelsOnly, Method
from fewlabel.methods.blends import ON_TUNED_FEATURES, BlendMethod

Plan = dict[str, tuple[FeatureMethod, list[Bench]]]


@dataclass(frozen=True)
class Lineup:
    own: list[Member]
    baseline: list[Member]  # empty if none of `own` uses the pool
    grounds: list[FeatureSpace]  # those on the pool if it was used, the view of all blocks first
    notes: list[str]
    fitted: dict[str, FeatureMethod]
    apt_names: np.ndarray | None  # a mask of the classes whose name was used, if any has one
    budget: Deadline  # what is left of it

    @property
    def labels_only(self) -> list[Member]:
        return self.baseline or self.own

    def with_tuned(self, tuned: Tuned, skipped_in: frozenset[int | None]) -> "Lineup":
        """The strongest of the same methods join again, on the tuned features."""
        own, rivals = ({c.method.name for c in side} for side in (self.own, self.baseline))
        plan: Plan = {
            name: (method, [tuned.with_pool if method.uses_pool else tuned.alone])
            for name, method in self.fitted.items()
            if name in ON_TUNED_FEATURES
        }
        found = [
            replace(each, skipped_in=skipped_in)
            for (each,) in _fit_in_order(plan, set(plan), Deadline())[0].values()
        ]
        added, rivaling = ([c for c in found if c.method.name in side] for side in (own, rivals))
        bench = tuned.with_pool if self.baseline else tuned.alone
        grounds = [*self.grounds, bench.ground]
        return replace(
            self, own=self.own + added, baseline=self.baseline + rivaling, grounds=grounds
        )


def fit_candidates(
    method: Method,
    alone_grounds: list[FeatureSpace],
    pool_grounds: list[FeatureSpace],
    validation: NestedSplits,
    budget: Deadline,
    spans_time: bool,
) -> Lineup:
    """`pool_grounds` is empty if there is no pool, or if `method` has no use for one.

    A blend links rows by their dates only if the labels span the pool's time.
    """
    has_pool = bool(pool_grounds)
    wanted = _wanted(method, has_pool)
    rivals: dict[str, FeatureMethod] = {}
    if has_pool:
        # A blend's baseline is its own labels-only part.
        rivals = {name: m for name, m in wanted.items() if not m.uses_pool} or LabelsOnly().chosen()

    alone = [Bench(ground, validation) for ground in alone_grounds]
    is_blend = isinstance(method, BlendMethod)
    used = timeless(pool_grounds) if is_blend else pool_grounds
    if spans_time and pool_grounds and used[0] is not pool_grounds[0]:
        used = [pool_grounds[0], *used]
    with_pool = [Bench(ground, validation) for ground in used] or alone
    plan: Plan = {}
    for name, candidate in (rivals | wanted).items():
        benches = with_pool if candidate.uses_pool else alone
        plan[name] = candidate, benches if is_blend or name in rivals else benches[:1]
    fitted, left = _fit_in_order(plan, {*list(wanted)[:1], *list(rivals)[:1]}, budget)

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
    return Lineup(own, baseline, [bench.ground for bench in benches], notes, finished, apt, left)


def wants_pool(method: Method) -> bool:
    return any(candidate.uses_pool for candidate in _wanted(method, True).values())


def _fit_in_order(
    plan: Plan, required: set[str], budget: Deadline
) -> tuple[dict[str, list[Member]], Deadline]:
    fitted = {}
    fits = sum(1 + len(bench.parts) for _, benches in plan.values() for bench in benches)
    with workers() as executor, progress.bar("Fitting", fits) as advance:
        for name, (method, benches) in plan.items():
            limit = math.inf if name in required else budget.deadline
            results = [bench.fit(name, method, limit, executor, advance) for bench in benches]
            found = [result for result in results if result]
            # Once one is too slow, so are all later ones, which may build on its work.
            budget = budget.after(sum(candidate.seconds_a_row for candidate in found))
            if all(results) and (name in required or not budget.is_spent):
                fitted[name] = found
    return fitted, budget


def _wanted(method: Method, has_pool: bool) -> dict[str, FeatureMethod]:
    if isinstance(method, FeatureMethod):
        return {method.name: method}
    assert isinstance(method, BlendMethod)
    chosen = method.chosen()
    return {name: m for name, m in chosen.items() if has_pool or not m.uses_pool} or chosen
