"""Work shared between threads.

The heavy loops (LibSVM, BLAS, numba) release the interpreter lock, so threads use every core while sharing
one copy of the data and of the caches. Each piece of work runs on exactly one thread, which makes its
rounding, and so every result, independent of how many threads there are.
"""

import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, suppress
from functools import cache
from typing import TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

from hiergen.arrays import Array, Features, blocks, row_count, take_rows

T = TypeVar("T")
R = TypeVar("R")

EVERY_CORE = -1


def thread_count(jobs: int | None) -> int:
    """The threads that `jobs` asks for: None and -1 mean every core."""
    return jobs if jobs and jobs > 0 else _cores()


def parallel_map(work: Callable[[T], R], items: Iterable[T], threads: int) -> list[R]:
    """`work` done on every item, in order. With `EVERY_CORE`, the cores are counted only if there is such work."""
    if getattr(_thread, "is_worker", False):  # the threads are already busy with the outer work
        return [work(item) for item in items]
    with one_library_thread():
        pool = ThreadPoolExecutor(thread_count(threads), initializer=_become_worker)
        try:
            return list(pool.map(work, items))
        finally:
            pool.shutdown(cancel_futures=True)


def one_library_thread() -> AbstractContextManager[object]:
    """BLAS rounds differently on different numbers of threads."""
    return _libraries().limit(limits=1)


def in_chunks(work: Callable[[Features], Array], x: Features, threads: int, size: int = 256) -> Array:
    """`work` done on a few rows at a time, so that its tables stay small."""
    if row_count(x) <= size:
        return work(x)
    return np.concatenate(parallel_map(lambda rows: work(take_rows(x, rows)), blocks(row_count(x), size), threads))


_thread = threading.local()


def _become_worker() -> None:
    _thread.is_worker = True
    _libraries().limit(limits=1, user_api="openmp")  # OpenMP keeps its limit per thread


@cache
def _cores() -> int:
    from joblib import cpu_count  # respects container quotas, but is slow to import

    return int(cpu_count())


@cache
def _libraries() -> ThreadpoolController:
    """The controller sees only libraries that are already loaded, so load them all first."""
    import scipy.linalg  # noqa: F401

    with suppress(ImportError):
        import libsvm.svm  # noqa: F401

    return ThreadpoolController()
