"""Benches on a fine-tuned text encoder, whose every split has an encoder that never saw it."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fewlabel.core import progress
from fewlabel.data import Dataset
from fewlabel.encoders import Encoder, FeatureStore
from fewlabel.encoders.pretrained import TextModel
from fewlabel.encoders.text import TextEncoder
from fewlabel.fit.cross_fit import Bench
from fewlabel.fit.feature_spaces import FeatureSpace, Names, lay_out
from fewlabel.fit.splits import NestedSplits, Split
from fewlabel.fit.training_rows import TrainingRows

_FEWEST_SECONDS = 20  # With less left, even timing one split could overrun a limit.


@dataclass(frozen=True)
class Tuned:
    encoded: FeatureStore  # by the encoder that was tuned on all labels
    alone: Bench
    with_pool: Bench


def tunable_model(encoders: Sequence[Encoder]) -> TextModel | None:
    models = (encoder.model for encoder in encoders if isinstance(encoder, TextEncoder))
    return next((m for m in models if isinstance(m, TextModel) and m.is_tunable), None)


def fine_tune(
    model: TextModel,
    dataset: Dataset,
    rows: TrainingRows,
    validation: NestedSplits,
    frozen: FeatureStore,
    deadline: float,
    seed: int,
) -> Tuned | None:
    """Its block will stand after the `frozen` ones. None if time would run out."""
    if time.monotonic() + _FEWEST_SECONDS > deadline:
        return None
    from fewlabel.nn.training.tuning import tuned  # imports torch

    texts = dataset.inputs.take(rows.labeled).joined_texts()

    def encoder_from(taught: np.ndarray) -> TextEncoder:
        some = [text for text, is_taught in zip(texts, taught, strict=True) if is_taught]
        return TextEncoder(tuned(model, some, validation.labels[taught], seed))

    def grounds(encoded: FeatureStore, pool: np.ndarray) -> list[FeatureSpace]:
        names = Names.encoded(dataset.wordings, encoded.encoders)
        laid = (
            lay_out(encoded, some, rows.probe, names, validation.lacking, seed)[0]
            for some in (rows.labeled, np.r_[rows.labeled, pool])
        )
        position = [len(frozen.blocks)]
        return [replace(g, view=replace(g.view, name="tuned", blocks=position)) for g in laid]

    # The splits make do with the probe as their pool, since each must encode it anew.
    sample, small_pool = np.r_[rows.labeled, rows.probe], rows.probe[np.isin(rows.probe, rows.pool)]
    widest = [_widest(split, validation.splits) for split in validation.splits]
    by_folds: dict[frozenset[int], list[FeatureSpace]] = {}
    needed = {split.folds: split for split in widest}
    with progress.bar("Fine-tuning for cross-validation", len(needed)) as advance:
        for done, split in enumerate(needed.values(), 1):
            start = time.monotonic()
            with progress.hidden():
                encoder = encoder_from(split.train)
                between = time.monotonic()
                encoded = FeatureStore.holding([encoder], dataset.inputs, sample)
                by_folds[split.folds] = grounds(encoded, small_pool)
            now, left = time.monotonic(), len(needed) - done
            final = 2 * (between - start) + (now - between) * len(dataset.inputs) / len(sample)
            if now + left * (now - start) + final > deadline:
                return None
            advance(1)

    encoder = encoder_from(np.ones(len(texts), dtype=bool))
    encoded = FeatureStore.holding([encoder], dataset.inputs, frozen.held)
    with progress.hidden():
        whole = grounds(encoded, rows.pool)
    alone, with_pool = (
        Bench(ground, validation, [by_folds[split.folds][side] for split in widest])
        for side, ground in enumerate(whole)
    )
    return Tuned(encoded, alone, with_pool)


def _widest(split: Split, splits: list[Split]) -> Split:
    """An encoder that saw neither fold of a pair serves one of them alone too."""
    pairs = [other for other in splits if other.folds > split.folds]
    return pairs[-1] if pairs else split
