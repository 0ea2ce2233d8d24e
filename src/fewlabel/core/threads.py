"""Threads for work on many small matrices, and for reading and writing beside that work."""

import warnings
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import TypeVar

from threadpoolctl import ThreadpoolController

T = TypeVar("T")


def worker_count() -> int:
    """How many threads BLAS would use, which heeds limits such as OMP_NUM_THREADS."""
    return max((library["num_threads"] for library in _blas().info()), default=4)


@cache  # Finding the libraries takes several milliseconds.
def _blas() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  Loads SciPy's BLAS, so that it is limited too.

    return ThreadpoolController().select(user_api="blas")


@contextmanager
def workers() -> Iterator[Executor]:
    """Yield a thread pool as large as BLAS's, and limit BLAS to one thread meanwhile.

    A thread for each split keeps the cores busy in sparse products and small solves too, which BLAS
    cannot parallelize.
    """
    count, blas = worker_count(), _blas()
    with blas.limit(limits=1), warnings.catch_warnings(), ThreadPoolExecutor(count) as executor:
        # About as many classes as labels is normal here.
        warnings.filterwarnings("ignore", "The number of unique classes")
        yield executor


def read_ahead(items: Iterator[T]) -> Generator[T, None, None]:
    """Yield the items, while a thread fetches the next one."""
    with ThreadPoolExecutor(1) as executor:
        coming = executor.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = executor.submit(next, items, None)
            yield item


def write_behind(write: Callable[[T], object], items: Iterable[T]) -> None:
    """Call `write` on each item in a thread, while the next item is made."""
    with ThreadPoolExecutor(1) as executor:
        writing: Future = executor.submit(lambda: None)
        for item in items:
            writing.result()
            writing = executor.submit(write, item)
        writing.result()
