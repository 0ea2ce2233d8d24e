"""Fits the members of a stack, each on all labels and on every cross-validation split."""

import math
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fewlabel.core import progress
from fewlabel.core.threads import workers
from fewlabel.data import Dataset
from fewlabel.encoders import FeatureStore
from fewlabel.fitting.context import FitContext
from fewlabel.fitting.costs import Workload
from fewlabel.fitting.feature_spaces import FeatureSpace, feature_spaces, timeless
from fewlabel.fitting.second_encoder import Dissent
from fewlabel.fitting.splits import NestedSplits, Split
from fewlabel.fitting.teachers.base import FeatureTeacher
from fewlabel.fitting.teachers.taught_problem import TAUGHT_MEMBERS
from fewlabel.fitting.training_rows import TrainingRows
from fewlabel.methods import FeatureMethod, LabelsOnly, Method
from fewlabel.methods.blends import BlendMethod
from fewlabel.model.feature_cache import FeatureCache
from fewlabel.model.scorers.base import Scorer

Plan = dict[str, tuple[FeatureMethod, list[FeatureSpace]]]


@dataclass(frozen=True, eq=False)
class Member:
    """One method, fitted in one feature space.

    Attributes
    ----------
    scorer : the fit on all labels.
    oof_scores : for each split, the scores of the rows that it checks. For the split of all
        labels, those of some training rows, which give the scores' scale.
    pool_scores : for each split, the scores of the pool's sample, where they are needed.
    skipped_in : the splits whose own labels decided against this member.
    """

    name: str
    method: FeatureMethod
    space: FeatureSpace
    scorer: Scorer
    oof_scores: dict[Split, np.ndarray]
    pool_scores: dict[Split, np.ndarray]
    skipped_in: frozenset[Split] = frozenset()

    @property
    def uses_pool(self) -> bool:
        """Whether it learns from unlabeled rows, itself or through a teacher."""
        return self.method.uses_pool or any(each.uses_pool for each in self.space.teachers)


def fit_members(
    dataset: Dataset,
    encoded: FeatureStore,
    rows: TrainingRows,
    splits: NestedSplits,
    answers: Sequence[FeatureTeacher],
    dissent: Dissent | None,
    context: FitContext,
) -> tuple[list[Member], list[Member]]:
    """The members of the method, and those of its baseline.

    There is no baseline if the method uses no pool, or if some class cannot be learned without it.
    """
    method, seed = context.config.method, context.config.seed
    is_blend = isinstance(method, BlendMethod)
    has_pool = wants_pool(method) and len(rows.pool) > (
        splits.classes if len(splits.lacking) else 0
    )
    is_table = all(block.form == "columns" for block in encoded.blocks)
    wanted = _methods(method, has_pool, extras=is_table and context.config.effort == "full")
    # Encoders that the user named may be poor, so each is tried alone too.
    by_source = not context.config.encoders

    def spaces_on(pool: np.ndarray, **settings: Any) -> list[FeatureSpace]:
        def of(store: FeatureStore) -> list[FeatureSpace]:
            some = np.r_[rows.labeled, pool[np.isin(pool, store.in_memory)]]
            return feature_spaces(
                dataset, store, some, rows.pool_sample, seed, by_source=by_source, **settings
            )

        spaces = of(encoded)
        if dissent:
            for space, other in zip(spaces, of(dissent.encoded), strict=True):
                space.by_split = dict.fromkeys(dissent.splits, other)
        return spaces

    # Even scaling learns from rows, so whatever uses no pool gets spaces of its own.
    alone = with_pool = spaces_on(rows.pool[:0])
    baseline: dict[str, FeatureMethod] = {}
    if has_pool:
        baseline = {n: m for n, m in wanted.items() if not m.uses_pool} or LabelsOnly().chosen()
        open_set = method.get_params().get("drop_foreign", False)
        with_pool = spaces_on(rows.pool, open_set=open_set, answers=answers)
        if is_blend:  # It links rows by their dates only if the labels span the pool's time.
            dates = (c.date_parts for c in dataset.inputs.schema.columns if c.role == "date")
            timed = with_pool[:1] if any("trend" in parts for parts in dates) else []
            with_pool = list(dict.fromkeys(timed + timeless(with_pool)))
    if not with_pool:
        raise dataset.lack_of_labels(
            "No teacher's answers about it can be learned from the rows."
            if answers
            else "The encoder cannot tell the classes' names apart, unless you describe each."
        )
    if not alone:
        baseline, wanted = {}, {name: each for name, each in wanted.items() if each.uses_pool}

    plan: Plan = {}
    if is_blend and any(teacher.uses_pool for teacher in with_pool[0].teachers):
        plan = {name: (each, with_pool[:1]) for name, each in TAUGHT_MEMBERS.items()}
    for name, each in (baseline | wanted).items():
        spaces = with_pool if each.uses_pool else alone
        plan[name] = each, spaces if is_blend or name in baseline else spaces[:1]
    required = [*wanted][:1] + [*baseline][:1] + [*TAUGHT_MEMBERS]
    affordable = affordable_members(method, baseline | wanted, Workload.of(dataset, len(rows.pool)))
    if costly := [name for name in plan if name not in (*required, *affordable)]:
        cure = " To fit them all the same, name them in --set candidates=." if is_blend else ""
        context.notes.append(
            f"Left out as too slow for so many labels and classes: {', '.join(costly)}.{cure}"
        )
        plan = {name: each for name, each in plan.items() if name not in costly}
    fitted = fit_in_order(plan, splits, context.budget.deadline, required)
    taught = [_where_trusted(m, splits) for name in TAUGHT_MEMBERS for m in fitted.pop(name, [])]
    if skipped := [name for name in baseline | wanted if name in plan and name not in fitted]:
        again = f" To repeat this fit, use --set candidates={','.join(fitted)}." if is_blend else ""
        context.notes.append(f"The time limit left out {', '.join(skipped)}.{again}")
    own = [member for name in wanted for member in fitted.get(name, [])] + taught
    if not any(member.uses_pool for member in own):
        return own, []
    return own, [member for name in baseline for member in fitted.get(name, [])]


def wants_pool(method: Method) -> bool:
    """Whether the method, or any member of it, learns from unlabeled rows."""
    return any(each.uses_pool for each in _methods(method, True).values())


def affordable_members(
    method: Method, members: dict[str, FeatureMethod], work: Workload
) -> dict[str, FeatureMethod]:
    """Those of the method's `members` that the user named, or that are worth their cost."""
    if isinstance(method, BlendMethod) and method.candidates != "all":
        return members
    names = [*work.affordable(members), method.name]
    return {name: each for name, each in members.items() if name in names}


def expected_members(method: Method, work: Workload, extras: bool) -> list[FeatureMethod]:
    """The methods that `fit_members` will fit, unless teachers or a time limit change that."""
    wanted = _methods(method, work.pool > 0, extras)
    if all(each.uses_pool for each in wanted.values()):
        wanted = LabelsOnly().chosen() | wanted
    return list(affordable_members(method, wanted, work).values())


def fit_in_order(
    plan: Plan, splits: NestedSplits, deadline: float, required: list[str]
) -> dict[str, list[Member]]:
    """The members of each method that is `required`, or that ends before the deadline."""
    fitted = {}
    fits = (1 + len(splits.splits)) * sum(len(spaces) for _, spaces in plan.values())
    last_method = {space: name for name, (_, spaces) in plan.items() for space in spaces}
    with workers() as executor, progress.bar("Fitting", fits) as advance:
        for name, (method, spaces) in plan.items():
            limit = math.inf if name in required else deadline
            found = [cross_fit(name, method, s, splits, limit, executor, advance) for s in spaces]
            if all(found):
                fitted[name] = [member for member in found if member]
            for space in spaces:
                if last_method[space] == name:
                    space.forget_splits()
    return fitted


def cross_fit(
    name: str,
    method: FeatureMethod,
    space: FeatureSpace,
    splits: NestedSplits,
    deadline: float,
    executor: Executor,
    advance: Callable[[int], None],
) -> Member | None:
    """Fit one method on all labels and on each split. None if the deadline passes first."""
    oof_scores, pool_scores = {}, {}

    def fit(split: Split) -> Scorer | None:
        if time.monotonic() > deadline:
            return None
        own = space.by_split.get(split, space)
        classes, problem = own.problem(splits, split)
        scorer = problem.fitted(method)
        oof_scores[split] = _padded(scorer, own.checked(split), classes, splits.classes)
        if len(split.folds) < 2 or not method.uses_pool:
            pool_scores[split] = _padded(scorer, own.pool_sample, classes, splits.classes)
        advance(1)
        return scorer

    scorer = fit(splits.whole)  # first, since it builds what the splits share
    if scorer is None or not all(list(executor.map(lambda s: bool(fit(s)), splits.splits))):
        return None
    title = f"{name} ({space.preprocessor.name})" if space.preprocessor.name else name
    return Member(title, method, space, scorer, oof_scores, pool_scores)


def _where_trusted(member: Member, splits: NestedSplits) -> Member:
    """The member, skipped in the splits whose labels reject all of the teachers' answers."""

    def is_rejected(split: Split) -> bool:
        space = member.space.by_split.get(split, member.space)
        return not any(each.uses_pool for each in space.trusted(splits, split))

    return replace(member, skipped_in=frozenset(filter(is_rejected, member.oof_scores)))


def _padded(scorer: Scorer, rows: FeatureCache, known: np.ndarray, classes: int) -> np.ndarray:
    """The scores, with a column for every class. A class that is not `known` ranks last."""
    if not rows:
        return np.empty((0, classes))
    scores = scorer.scores(rows).astype(np.float32, copy=False)
    padded = np.repeat(scores.min(axis=1)[:, None], classes, axis=1)
    padded[:, known] = scores
    return padded


def _methods(method: Method, has_pool: bool, extras: bool = True) -> dict[str, FeatureMethod]:
    if isinstance(method, FeatureMethod):
        return {method.name: method}
    assert isinstance(method, BlendMethod)
    chosen = method.chosen(extras)
    return {name: m for name, m in chosen.items() if has_pool or not m.uses_pool} or chosen
