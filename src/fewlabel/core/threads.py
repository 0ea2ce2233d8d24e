"""Threads for work on many small matrices."""

import warnings
from collections.abc import Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager

from threadpoolctl import ThreadpoolController


def worker_count() -> int:
    """How many threads BLAS would use, which heeds limits such as OMP_NUM_THREADS."""
    return max((library["num_threads"] for library in _blas().info()), default=4)


def _blas() -> ThreadpoolController:
    import sklearn.linear_model  # noqa: F401  Loads SciPy's BLAS, so that it is limited too.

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
