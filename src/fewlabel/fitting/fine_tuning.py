"""Adds members on a fine-tuned text encoder. No split's encoder sees its held-out labels."""

import math
import time
from dataclasses import replace

import numpy as np

from fewlabel.core import progress
from fewlabel.core.wording import duration
from fewlabel.data import Dataset
from fewlabel.encoders import FeatureStore
from fewlabel.encoders.pretrained import TextModel
from fewlabel.encoders.text import TextEncoder
from fewlabel.fitting.context import FitContext
from fewlabel.fitting.feature_spaces import FeatureSpace, feature_spaces
from fewlabel.fitting.members import Member, Plan, fit_in_order
from fewlabel.fitting.splits import NestedSplits, Split
from fewlabel.fitting.stacking import Stacking
from fewlabel.fitting.training_rows import TrainingRows
from fewlabel.methods.blends import ON_TUNED_FEATURES, BlendMethod

_FEWEST_SECONDS = 20  # With less left, even timing one split could overrun a limit.


def with_fine_tuned(
    own: list[Member],
    baseline: list[Member],
    dataset: Dataset,
    encoded: FeatureStore,
    rows: TrainingRows,
    stacking: Stacking,
    context: FitContext,
) -> tuple[list[Member], list[Member], FeatureStore]:
    """The members and the features, with fine-tuned ones where the frozen features are weak.

    That is judged without the pool, so that auto's baseline is just what labels-only fits, and
    for each fold by its own training labels.
    """
    method, splits, unchanged = context.config.method, stacking.splits, (own, baseline, encoded)
    models = (each.model for each in encoded.encoders if isinstance(each, TextEncoder))
    model = next((m for m in models if isinstance(m, TextModel) and m.is_tunable), None)
    may = context.config.effort == "full" and isinstance(method, BlendMethod) and method.tune_below
    has_use = any(member.method.name in ON_TUNED_FEATURES for member in baseline or own)
    if not (may and has_use and model and splits.is_possible):
        return unchanged

    def is_strong(split: Split) -> bool:
        probabilities, checked = stacking.even_out_of_fold(baseline or own, split)
        right = probabilities.argmax(axis=1) == splits.labels[checked]
        return bool(right.sum() >= method.get_params()["tune_below"] * len(right))

    deciding = [splits.whole, *splits.inner(splits.whole)]
    if len(skipped_in := frozenset(filter(is_strong, deciding))) == len(deciding):
        return unchanged
    if not (found := _tuned_spaces(model, dataset, encoded, rows, splits, context)):
        context.notes.append("The time limit left out fine-tuning.")
        return unchanged
    tuned, alone, with_pool = found
    methods = {
        m.method.name: m.method for m in baseline + own if m.name.split()[0] in ON_TUNED_FEATURES
    }
    plan: Plan = {n: (m, [with_pool if m.uses_pool else alone]) for n, m in methods.items()}
    added = fit_in_order(plan, splits, math.inf, []).values()
    members = [replace(member, skipped_in=skipped_in) for (member,) in added]
    own, baseline = (
        side + [new for new in members if any(new.method is old.method for old in side)]
        for side in (own, baseline)
    )
    return own, baseline, encoded if splits.whole in skipped_in else encoded.joined(tuned)


def _tuned_spaces(
    model: TextModel,
    dataset: Dataset,
    frozen: FeatureStore,
    rows: TrainingRows,
    splits: NestedSplits,
    context: FitContext,
) -> tuple[FeatureStore, FeatureSpace, FeatureSpace] | None:
    """The tuned features, and their spaces without and with the pool. None if time runs out."""
    deadline, seed = context.budget.deadline, context.config.seed
    if time.monotonic() + _FEWEST_SECONDS > deadline:
        return None
    from fewlabel.nn.training.tuning import tuned  # imports torch

    texts = np.array(dataset.inputs.take(rows.labeled).joined_texts(), dtype=object)

    def encoder_of(split: Split) -> TextEncoder:
        return TextEncoder(tuned(model, list(texts[split.train]), splits.labels[split.train], seed))

    def spaces(encoded: FeatureStore, pool: np.ndarray) -> list[FeatureSpace]:
        sides = rows.labeled, np.r_[rows.labeled, pool]
        found = [
            feature_spaces(dataset, encoded, some, rows.pool_sample, seed)[0] for some in sides
        ]
        for space in found:  # Its block will stand after the frozen ones.
            position = [len(frozen.blocks)]
            space.preprocessor = replace(space.preprocessor, name="tuned", blocks=position)
        return found

    # An encoder that saw neither fold of a pair serves one of them alone too.
    widest = {split: [split, *splits.inner(split)][-1] for split in splits.splits}
    # The splits make do with a sample of the pool, since each must encode it anew.
    sample, small_pool = (
        np.r_[rows.labeled, rows.pool_sample],
        rows.pool_sample[np.isin(rows.pool_sample, rows.pool)],
    )
    by_split, needed = {}, dict.fromkeys(widest.values())
    with progress.bar("Fine-tuning for cross-validation", len(needed)) as advance:
        for done, split in enumerate(needed, 1):
            start = time.monotonic()
            with progress.hidden():
                encoder = encoder_of(split)
                between = time.monotonic()
                encoded = FeatureStore.with_rows([encoder], dataset.inputs, sample)
                by_split[split] = spaces(encoded, small_pool)
            now, left = time.monotonic(), len(needed) - done
            final = 2 * (between - start) + (now - between) * len(dataset.inputs) / len(sample)
            if now + (rest := left * (now - start) + final) > deadline:
                return None
            if done == 1 and rest >= progress.WORTH_SAYING:
                progress.notice(f"Fine-tuning adds about {duration(rest)}.")
            advance(1)

    encoded = FeatureStore.with_rows([encoder_of(splits.whole)], dataset.inputs, frozen.in_memory)
    alone, with_pool = spaces(encoded, rows.pool)
    for split, wide in widest.items():
        alone.by_split[split], with_pool.by_split[split] = by_split[wide]
    return encoded, alone, with_pool
