"""How much work goes into a job, and how much memory and disk it asks for."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from statistics import fmean, median
from typing import Self, TypeVar

import numpy as np
from scipy import sparse

from hiergen.arrays import Matrix
from hiergen.run.execution import Execution, Site
from hiergen.run.pool.rendering import Needs
from hiergen.search.study import Study
from hiergen.solvers.binary import KERNEL_BUDGET
from hiergen.storage.schema import stored

T = TypeVar("T")

_MB = 2**20
_SCHEDULING_SECONDS = 1  # what it costs HTCondor to start a job and clear up after it
_START_SECONDS = 2  # and a job to load its libraries
_WORK_PER_OVERHEAD = 10  # where a search scores thousands of trees, which share the more the more a job has
_FEWEST_EDITS = 6  # in a job: each is quick, but the first builds the kernel matrix, which makes the pace look slow
_LIBRARIES_MB = 500
_CACHE_MB = 1280
_HEADROOM = 1.25


@stored("pace")
@dataclass(frozen=True)
class Pace:
    """What the latest jobs took: seconds of CPU, and memory at the peak."""

    setup_seconds: float
    tree_seconds: float
    memory_mb: int = 0

    @classmethod
    def average(cls, paces: list[Self]) -> Self:
        return cls(
            median(pace.setup_seconds for pace in paces),
            fmean(pace.tree_seconds for pace in paces),
            max(pace.memory_mb for pace in paces),
        )


def batch_sizes(
    trees: int, execution: Execution, pace: Pace | None, is_brief: bool = False, are_edits: bool = False
) -> list[int]:
    """Jobs that are as many as can be while each lasts as long as the site wants."""
    if execution.batch or pace is None:
        batch = execution.batch or trees
        return [min(batch, trees - start) for start in range(0, trees, batch)]
    least = (pace.setup_seconds + _SCHEDULING_SECONDS) * (1 if is_brief else _WORK_PER_OVERHEAD)
    fewest = _FEWEST_EDITS if are_edits and not execution.site.job_seconds else 1
    jobs = min(_job_count(trees * pace.tree_seconds, least, execution), math.ceil(trees / fewest))
    return [(trees + job) // jobs for job in range(jobs)]


def split(items: Sequence[T], seconds: Sequence[float], execution: Execution, setup: float = 0) -> list[list[T]]:
    """Neighbours together, in jobs of about equal work. By default a job works for as long as it takes to start."""
    ends = np.cumsum([0, *seconds])
    jobs = _job_count(ends[-1], _SCHEDULING_SECONDS + _START_SECONDS + setup, execution)
    places = ((ends[:-1] + ends[1:]) / 2 * jobs // (ends[-1] or 1)).tolist()
    return [[item for _, item in own] for _, own in groupby(zip(places, items, strict=True), itemgetter(0))]


def _job_count(seconds: float, least: float, execution: Execution) -> int:
    site, most = execution.site, execution.jobs if execution.jobs and execution.jobs > 0 else math.inf
    return int(max(1, min(seconds / site.cpus / (site.job_seconds or least), most)))


def encoding_needs(site: Site, inputs: list[str], input_bytes: int, gpus: int | None = None) -> Needs:
    """For a job that runs an encoder or a model. Loading either makes a few copies of its weights."""
    memory, disk = 2 * _LIBRARIES_MB + 5 * input_bytes / _MB, _disk(site, input_bytes / _MB)
    return Needs(inputs, site.memory_mb or _rounded(memory), disk, site.gpus if gpus is None else gpus)


def estimate_needs(study: Study, site: Site, inputs: list[str], input_bytes: int, pace: Pace | None = None) -> Needs:
    """From the data, and from what jobs have used. A job that outgrows it is tried again with more."""
    features, rows = feature_bytes(study) / _MB, sum(len(own) for own in (study.train, study.valid, study.test) if own)
    kernel = min(16 * rows**2, KERNEL_BUDGET) / _MB
    cache = min(len(study.classes) ** 2 * rows / 8 / _MB, _CACHE_MB)
    decisions = 8 * rows * len(study.classes) / _MB
    memory = _LIBRARIES_MB + 3 * (features + input_bytes / _MB) + kernel + cache + 4 * decisions
    disk = _disk(site, features + input_bytes / _MB + 2 * decisions)
    seen = _rounded(_HEADROOM * pace.memory_mb) if pace else 0
    return Needs(inputs, max(site.memory_mb or _rounded(memory), seen), disk)


def feature_bytes(study: Study) -> int:
    return sum(_size(view) for rows in (study.train, study.valid, study.test) if rows for view in rows.views.values())


def size_of(path: Path) -> int:
    """Of a file, or of those in a folder."""
    return sum(own.stat().st_size for own in (path, *path.rglob("*")) if own.is_file())


def _disk(site: Site, megabytes: float) -> int:
    return site.disk_mb or _rounded(200 + 3 * megabytes + (1000 if site.container_image else 0))


def _size(matrix: Matrix) -> int:
    return matrix.data.nbytes + matrix.indices.nbytes if sparse.issparse(matrix) else matrix.nbytes


def _rounded(megabytes: float) -> int:
    return 128 * math.ceil(megabytes / 128)
