"""Runs rows through an engine: each distinct row once, on all CPUs, cached as it goes."""

from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any, Protocol, TypeVar

import numpy as np

from fewlabel.core import processes
from fewlabel.core.progress import bar
from fewlabel.encoders.pretrained.cache import NoCache, VectorCache
from fewlabel.encoders.pretrained.device import on_own_gpu

T = TypeVar("T")
R = TypeVar("R")

# Enough rows for each batch to have few lengths, yet few enough to hold tokenized.
_ROWS_PER_CHUNK = 8192
_ROWS_PER_WRITE = 128
_served: ContextVar[dict[Any, Any] | None] = ContextVar("served engines", default=None)


class Engine(Protocol):
    """One way to run a model. Making one loads nothing."""

    @property
    def precision(self) -> str: ...

    @property
    def workers(self) -> int:
        """How many threads may call `run` at once."""

    def batches(self, rows: list[Any]) -> Iterator[tuple[Sequence[int], Any]]:
        """Yield positions in `rows`, each time with what `run` takes to encode them."""

    def run(self, batch: Any) -> Sequence[np.ndarray | None] | np.ndarray:
        """Give a vector for each row, or None for one that cannot be read."""


@contextmanager
def serving(engines: dict[Any, Any]) -> Iterator[None]:
    """Within this, no vector is cached, and every engine stays loaded in `engines`."""
    token = _served.set(engines)
    try:
        yield
    finally:
        _served.reset(token)


def engine_of(model: T, load: Callable[[T], R]) -> R:
    """Return `load(model)`, whose `lru_cache` keeps only a few. A server keeps its own engines."""
    if (engines := _served.get()) is None:
        return load(model)
    if model not in engines:
        engines[model] = load(model)
    return engines[model]


@cache
def usable_cpus() -> int:
    """How many CPUs this process may use, if the launched ones split them evenly."""
    from joblib import cpu_count  # It heeds affinity and a container's quota.

    return max(1, cpu_count() // processes.on_this_machine())


def encode_rows(
    engine: Engine, identity: tuple, rows: Sequence[Any], keys: list[bytes], blank: Any, title: str
) -> np.ndarray:
    """Encode each distinct row once, or take its vector from the cache.

    Parameters
    ----------
    identity : tuple
        All that decides the vectors. It names the cache.
    keys : list of bytes
        A hash of each row's content.
    blank : object
        Any row that can be read. It shows the vectors' length if no other can.
    title : str
        For the progress bar.
    """
    first: dict[bytes, int] = {}
    sources = np.array([first.setdefault(key, row) for row, key in enumerate(keys)], dtype=np.intp)
    vectors = None
    store = VectorCache((identity, engine.precision)) if _served.get() is None else NoCache()
    with closing(_cached_then_fresh(engine, store, rows, first, title)) as results:
        for row, vector in results:
            if vectors is None:
                vectors = np.full((len(rows), len(vector)), np.nan, np.float32)
            vectors[row] = vector
    if vectors is None:
        ((_, batch),) = engine.batches([blank])
        return np.full((len(rows), np.asarray(engine.run(batch)).size), np.nan, np.float32)
    repeats = np.flatnonzero(sources != np.arange(len(rows)))
    vectors[repeats] = vectors[sources[repeats]]
    return vectors


def _cached_then_fresh(
    engine: Engine,
    store: VectorCache | NoCache,
    rows: Sequence[Any],
    wanted: dict[bytes, int],
    title: str,
) -> Generator[tuple[int, np.ndarray], None, None]:
    missing = dict(wanted)
    for key, vector in store.read(list(wanted)):
        missing.pop(key, None)
        yield wanted[key], vector
    if not missing:
        return
    keys = list(missing)
    unsaved: dict[bytes, np.ndarray] = {}
    pool = ThreadPoolExecutor(engine.workers, initializer=on_own_gpu())
    try:
        with bar(title, len(keys)) as advance:
            for start in range(0, len(keys), _ROWS_PER_CHUNK):
                chunk = keys[start : start + _ROWS_PER_CHUNK]
                places, batches = zip(
                    *engine.batches([rows[wanted[key]] for key in chunk]), strict=True
                )
                # A lone batch is not worth starting a thread for.
                results = (pool.map if len(batches) > 1 else map)(engine.run, batches)
                for positions, vectors in zip(places, results, strict=True):
                    for position, fresh in zip(positions, vectors, strict=True):
                        if fresh is not None:
                            unsaved[chunk[position]] = fresh
                            yield wanted[chunk[position]], fresh
                    if len(unsaved) >= _ROWS_PER_WRITE:
                        store.write(unsaved)
                        unsaved.clear()
                    advance(len(positions))
    finally:
        pool.shutdown(cancel_futures=True)
        store.write(unsaved)
