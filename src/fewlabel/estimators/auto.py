"""Fits the candidates of a method and of its baseline, within a time limit."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fewlabel.core import progress
from fewlabel.encoders import Block, fit_views
from fewlabel.estimators.bench import Bench, workers
from fewlabel.estimators.cross_validation import Candidate, CrossValidation
from fewlabel.estimators.model import Viewed
from fewlabel.estimators.training_rows import TrainingRows
from fewlabel.evaluation.shares import Shares
from fewlabel.methods import FeatureMethod, LabelsOnly, Method
from fewlabel.methods.blends import BlendMethod
from fewlabel.methods.geometry.space import Space


@dataclass(frozen=True)
class Lineup:
    own: list[Candidate]
    baseline: list[Candidate]  # empty if none of `own` uses the pool
    benches: list[Bench]  # those on the pool if it was used, the view of all blocks first
    notes: list[str]

    def uses_pool_prior(self, shares: Shares) -> bool:
        """Only a model that learns from the pool may take its class shares from there."""
        return bool(self.baseline) and not shares.from_labels


def fit_candidates(
    method: Method,
    blocks: Sequence[Block],
    rows: TrainingRows,
    validation: CrossValidation,
    deadline: float,
    seed: int,
) -> Lineup:
    wanted = _wanted(method, has_pool=len(rows.pool) > 0)
    rivals: dict[str, FeatureMethod] = {}
    if len(rows.pool) and any(candidate.uses_pool for candidate in wanted.values()):
        # A blend's baseline is its own labels-only part.
        rivals = {name: m for name, m in wanted.items() if not m.uses_pool} or LabelsOnly().chosen()

    # Even scaling learns from rows, so whatever uses no pool gets views of its own.
    alone = _benches(blocks, rows.labeled, rows.probe, validation, seed)
    both = np.r_[rows.labeled, rows.pool]
    with_pool = _benches(blocks, both, rows.probe, validation, seed) if rivals else alone
    is_blend = isinstance(method, BlendMethod)
    plan = {}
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
    return Lineup(own, baseline, with_pool if used_pool else alone, notes)


def _fit_in_order(
    plan: dict[str, tuple[FeatureMethod, list[Bench]]], required: set[str], deadline: float
) -> dict[str, list[Candidate]]:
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


def _benches(
    blocks: Sequence[Block],
    rows: np.ndarray,
    probe: np.ndarray,
    validation: CrossValidation,
    seed: int,
) -> list[Bench]:
    part, probed = [block.take(rows) for block in blocks], Viewed(blocks, probe)
    return [
        Bench(view, Space(view.vectors(part), seed), probed[view], validation)
        for view in fit_views(part, seed)
    ]
