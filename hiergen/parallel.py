"""Work shared between threads.

The heavy loops (LibSVM, BLAS, numba) release the interpreter lock, so threads use every core while sharing
one copy of the data and of the caches. Each piece of work runs on exactly one thread, which makes its
rounding, and so every result, independent of how many threads there are.
"""

import threading
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import cache
from typing import Any, TypeVar, cast

import numpy as np
from threadpoolctl import ThreadpoolController

from hiergen.arrays import Array, Features, blocks, row_count, take_rows

T = TypeVar("T")
R = TypeVar("R")

EVERY_CORE = -1  # so that the cores are counted only once there is work for them


def thread_count(jobs: int | None) -> int:
    """The threads that `jobs` asks for: None and -1 mean every core."""
    return jobs if jobs and jobs > 0 else _cores()


def parallel_map(work: Callable[[T], R], items: Iterable[T], threads: int) -> list[R]:
    """`work` done on every item, in order. Within another map's work, its idle threads stand in for `threads`."""
    if team := getattr(_thread, "team", None):
        return cast(_Team, team).share(work, items)
    with one_library_thread():
        team = _Team(thread_count(threads))
        try:
            return [task.result() for task in [team.submit(work, item) for item in items]]
        finally:
            team.pool.shutdown(cancel_futures=True)


def one_library_thread() -> AbstractContextManager[object]:
    """BLAS rounds differently on different numbers of threads."""
    return _libraries().limit(limits=1)


def in_chunks(work: Callable[[Features], Array], x: Features, threads: int, size: int = 256) -> Array:
    """`work` done on a few rows at a time, so that its tables stay small."""
    if row_count(x) <= size:
        return work(x)
    return np.concatenate(parallel_map(lambda rows: work(take_rows(x, rows)), blocks(row_count(x), size), threads))


_thread = threading.local()


class _Team:
    """The threads of the outermost map. Those that run out of work help with the maps within the others' work."""

    def __init__(self, threads: int) -> None:
        self.pool = ThreadPoolExecutor(threads, initializer=self._join)
        self._threads = threads
        self._unfinished: set[Future[Any]] = set()

    def submit(self, work: Callable[[T], R], item: T) -> Future[R]:
        self._unfinished.add(task := self.pool.submit(work, item))
        task.add_done_callback(self._unfinished.discard)
        return task

    def share(self, work: Callable[[T], R], items: Iterable[T]) -> list[R]:
        """The calling thread works through the items, and enlists each thread that it finds idle."""
        listed = list(items)
        places, results = iter(range(len(listed))), {}
        helpers: list[Future[None]] = []

        def drain(enlists: bool) -> None:
            for place in places:
                while enlists and len(self._unfinished) < self._threads and len(helpers) < len(listed) - place - 1:
                    helpers.append(self.submit(drain, False))
                results[place] = work(listed[place])

        try:
            drain(enlists=True)
        finally:
            deque(places, maxlen=0)  # after a failure, the helpers find nothing left
        for helper in helpers:
            if not helper.cancel():
                helper.result()
        return [results[place] for place in range(len(listed))]

    def _join(self) -> None:
        _thread.team = self
        _libraries().limit(limits=1, user_api="openmp")  # OpenMP keeps its limit per thread


@cache
def _cores() -> int:
    from joblib import cpu_count  # respects container quotas, but is slow to import

    return int(cpu_count())


@cache
def _libraries() -> ThreadpoolController:
    """The controller sees only libraries that are already loaded, so load SciPy's BLAS first."""
    import scipy.linalg  # noqa: F401

    return ThreadpoolController()
