"""Threads for work on many small matrices."""

import warnings
from collections.abc import Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager

from threadpoolctl import ThreadpoolController


def worker_count() -> int:
    return _count(_blas())


def _blas() -> ThreadpoolController:
    import sklearn.linear_model  # noqa: F401  Loads SciPy's BLAS, so that it is limited too.

    return ThreadpoolController().select(user_api="blas")


def _count(blas: ThreadpoolController) -> int:
    return max((library["num_threads"] for library in blas.info()), default=4)


@contextmanager
def workers() -> Iterator[Executor]:
    """The cores that BLAS would use, as threads that each take a split or some rows.

    That keeps them busy in sparse products and small solves too, which BLAS cannot share out.
    """
    count = _count(blas := _blas())
    with blas.limit(limits=1), warnings.catch_warnings(), ThreadPoolExecutor(count) as executor:
        # About as many classes as labels is normal here.
        warnings.filterwarnings("ignore", "The number of unique classes")
        yield executor
