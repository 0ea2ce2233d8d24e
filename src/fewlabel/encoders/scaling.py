"""Scalers: all that features learn from a set of rows. Their output has a length of about 1."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from fewlabel.core.arrays import Array, namespace
from fewlabel.core.matrices import typical_length, unit_rows
from fewlabel.core.stored import stored
from fewlabel.encoders.block import FeatureBlock

CLIP = 3.0  # standard deviations
FEW_ROWS = 5  # A saved model holds no value that fewer rows have.
SMALL_CORPUS, SMALL_TERMS = 100, 2048  # With fewer texts, terms are hashed into so many columns.
_MOST_TERMS = 30_000
_MOST_TOPICS = 256


@stored("embedding-scaler")
@dataclass(frozen=True, eq=False)
class EmbeddingScaler:
    """Centers embeddings, and scales each to length 1."""

    center: np.ndarray

    def scale(self, values: Array) -> Array:
        xp = namespace(values)
        return xp.unit_rows(values - xp.constant(self.center, values))


@stored("column-scaler")
@dataclass(frozen=True, eq=False)
class ColumnScaler:
    """Standard scores, clipped softly so that no outlier or rare value rules a distance."""

    columns: np.ndarray  # those that vary
    center: np.ndarray
    spread: np.ndarray
    length: float = 1.0

    @classmethod
    def fit(cls, values: np.ndarray, indicators: int, min_rows: int = 1) -> "ColumnScaler":
        varies = np.fmax.reduce(values, axis=0) > np.fmin.reduce(values, axis=0)
        if min_rows > 1:  # The mean of a column would give away the few values that stand out.
            ordered, filled = np.sort(values, axis=0), (~np.isnan(values)).sum(axis=0)
            median = ordered[np.maximum(filled - 1, 0) // 2, np.arange(values.shape[1])]
            varies &= filled - (values == median).sum(axis=0) >= min_rows
        columns = np.flatnonzero(varies)
        kept = values[:, columns].astype(np.float64)
        size = np.nanmax(np.abs(kept), axis=0)  # taken out, so that no square overflows
        center, spread = (
            size * average(kept / size, axis=0) for average in (np.nanmean, np.nanstd)
        )
        is_indicator = columns >= values.shape[1] - indicators
        spread[is_indicator] = 1.0
        # Where a few rows make most of the variance, exact moments would give their values away.
        squares = np.nan_to_num((kept / spread - center / spread) ** 2)
        largest = np.sort(squares, axis=0)[1 - FEW_ROWS :].sum(axis=0)
        coarse = (largest > squares.sum(axis=0) / 2) & ~is_indicator
        spread[coarse] = 2 ** (np.floor(2 * np.log2(spread[coarse])) / 2)
        center[coarse] = (np.round(center / spread * 4) / 4 * spread)[coarse]
        scaler = cls(columns, center, spread)
        return replace(scaler, length=typical_length(scaler.scale(values)))

    def scale(self, values: Array) -> Array:
        xp = namespace(values)
        if len(self.columns) == 0:
            return xp.float64(values[:, :1] > np.inf)  # one column of zeros
        x = xp.float64(values[:, self.columns])
        with np.errstate(over="ignore"):
            scores = (x - xp.constant(self.center, x)) / xp.constant(self.spread, x)
        scores = xp.nan_to_num(scores).clip(-1e100, 1e100)  # so that no square overflows
        return scores / (1 + scores * scores / CLIP**2) ** 0.5 / self.length


@stored("count-scaler")
@dataclass(frozen=True, eq=False)
class CountScaler:
    """TF-IDF of the most used columns, reduced to its leading singular directions."""

    columns: np.ndarray
    rarity: np.ndarray
    topics: np.ndarray
    center: np.ndarray

    @classmethod
    def fit(cls, counts: sparse.csr_array, seed: int, min_rows: int = 1) -> "CountScaler":
        from sklearn.utils.extmath import randomized_svd

        if min_rows > 1 and counts.shape[0] < SMALL_CORPUS and counts.shape[1] <= 4 * SMALL_TERMS:
            # Nearly every term is rare, so all are kept, under a projection that names none.
            shape = counts.shape[1], _MOST_TOPICS
            topics = np.random.default_rng(seed).standard_normal(shape, np.float32)
            return cls(np.arange(shape[0]), np.ones(shape[0]), topics, np.zeros(shape[1]))
        # Column 0 is added so that there is one even if all rows are empty.
        used, uses = np.unique(np.append(counts.indices, 0), return_counts=True)
        used, uses = (each[(uses >= min_rows) | (used == 0)] for each in (used, uses))
        most_used = np.sort(np.argsort(-uses, kind="stable")[:_MOST_TERMS])
        columns = used[most_used]
        rarity = 1 + np.log((1 + counts.shape[0]) / (1 + uses[most_used]))
        weighted = _tfidf(counts, columns, rarity).astype(np.float32)
        rank = min(_MOST_TOPICS, *weighted.shape)
        if min_rows > 1:  # As many directions as rows would span each row exactly.
            rank = min(rank, max(1, counts.shape[0] // 2))
        topics = randomized_svd(weighted, rank, n_iter=2, random_state=seed)[2].T
        return cls(columns, rarity, topics, unit_rows(weighted @ topics).mean(axis=0))

    def scale(self, values: Array) -> Array:
        xp, counts = namespace(values), values[:, self.columns]
        weighted = xp.scale_columns(counts, xp.constant(self.rarity, counts))
        reduced = xp.unit_rows(weighted @ xp.constant(self.topics, counts))
        return xp.unit_rows(reduced - xp.constant(self.center, counts))


@stored("unscaled")
@dataclass(frozen=True, eq=False)
class Unscaled:
    """For a network's class scores."""

    def scale(self, values: Array) -> Array:
        return values


Scaler = EmbeddingScaler | ColumnScaler | CountScaler | Unscaled


def fit_scaler(block: FeatureBlock, seed: int, min_rows: int = 1) -> Scaler:
    """The scaler for the block's form. It ignores terms and values of fewer than `min_rows`."""
    if not isinstance(block.values, np.ndarray):
        return CountScaler.fit(block.values, seed, min_rows)
    if block.form == "columns":
        return ColumnScaler.fit(block.values, block.indicators, min_rows)
    return EmbeddingScaler(block.values.mean(axis=0, dtype=np.float64))


def _tfidf(counts: sparse.csr_array, columns: np.ndarray, rarity: np.ndarray) -> sparse.csr_array:
    weighted = counts[:, columns] @ sparse.diags_array(rarity)
    lengths = np.sqrt(weighted.power(2).sum(axis=1))
    return sparse.diags_array(1 / np.maximum(lengths, 1e-300)) @ weighted
