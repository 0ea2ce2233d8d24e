"""The nine sets, and which of their rows get a label."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

SETS = (
    *("ag_news", "dbpedia14", "sst2", "banking77"),
    *("cifar10", "fashion_mnist"),
    *("pendigits", "letter", "adult"),
)
SCHEMES = ("5-a-class", "100-at-random")
_MOST_ROWS = {"text": (10_003, 3_080), "image": (4_000, 1_000), "table": (10_000, 3_000)}
_SKEW = 20.0
_TUNING_ROWS, _TUNING_SHARE = 3000, 0.2  # beyond the pool, and the least share of all


@dataclass(frozen=True)
class Draw:
    kind: str
    pool: pd.DataFrame  # most of `label` is blank
    test: pd.DataFrame
    truth: np.ndarray  # of the pool


def draw(
    folder: Path,
    scheme: str,
    seed: int,
    tuning: bool = False,
    mess: str = "",
    rows: tuple[int, int] | None = None,
) -> Draw:
    """With `tuning`, other training rows stand in for the test set, which is never opened.

    The mess `skew` thins pool and test until the largest class is 20 times the smallest. With
    `foreign`, every second class stays in the pool, but is neither labeled nor tested.
    `rows` are the most rows of pool and test, if not the usual ones.
    """
    pool = pd.read_parquet(folder / "train.parquet")
    kind = "text" if {"text", "premise"} & set(pool) else "image" if "image" in pool else "table"
    most_pool, most_test = rows or _MOST_ROWS[kind]
    pool = _sample(pool, most_pool + _TUNING_ROWS * tuning)
    if tuning:
        cut = min(most_pool, int(len(pool) * (1 - _TUNING_SHARE)))
        pool, test = pool[:cut], pool[cut:][: most_test if rows else None]
    else:
        test = _sample(pd.read_parquet(folder / "test.parquet"), most_test)

    count, _, how = scheme.partition("-")
    classes = np.unique(pool["label"].to_numpy(str))[:: 2 if mess == "foreign" else 1]
    if mess == "skew":
        pool, test = _thinned(pool, test, classes, 2 * int(count))
    test = test[test["label"].isin(classes)]
    pool, test = pool.reset_index(drop=True), test.reset_index(drop=True)

    rng, truth = np.random.default_rng(seed), pool["label"].to_numpy(str)
    given = np.zeros(len(pool), dtype=bool)
    for name in classes:
        given[rng.permutation(np.flatnonzero(truth == name))[: int(count)]] = True
    if how == "at-random":
        given = np.isin(np.arange(len(pool)), rng.choice(len(pool), int(count), replace=False))
    return Draw(kind, pool.assign(label=pool["label"].where(given)), test, truth)


def _thinned(
    pool: pd.DataFrame, test: pd.DataFrame, classes: np.ndarray, fewest: int
) -> tuple[pd.DataFrame, pd.DataFrame]:
    rng = np.random.default_rng(0)
    kept = pd.Series(rng.permutation(_SKEW ** -np.linspace(0, 1, len(classes))), classes)
    enough = kept.combine(fewest / pool["label"].value_counts(), max)
    pool = pool[rng.random(len(pool)) < pool["label"].map(enough)]
    return pool, test[rng.random(len(test)) < test["label"].map(kept)]


def _sample(frame: pd.DataFrame, most: int) -> pd.DataFrame:
    return frame.sample(min(most, len(frame)), random_state=0).reset_index(drop=True)
