"""How many trees go into a job, and how much memory and disk it asks for."""

import math
from dataclasses import dataclass
from statistics import fmean, median
from typing import Self

from scipy import sparse

from hiergen.arrays import Matrix
from hiergen.run.execution import Execution, Site
from hiergen.run.pool.rendering import Needs
from hiergen.search.study import Study
from hiergen.solvers.binary import KERNEL_BUDGET
from hiergen.storage.schema import stored

_MB = 2**20
_SCHEDULING_SECONDS = 1  # what it costs HTCondor to start a job and clear up after it
_WORK_PER_OVERHEAD = 10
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


def batch_sizes(trees: int, execution: Execution, pace: Pace | None) -> list[int]:
    """Jobs that are as many as can be while each lasts as long as the site wants."""
    if execution.batch or pace is None:
        batch = execution.batch or trees
        return [min(batch, trees - start) for start in range(0, trees, batch)]
    site = execution.site
    seconds = site.job_seconds or _WORK_PER_OVERHEAD * (pace.setup_seconds + _SCHEDULING_SECONDS)
    most = execution.jobs if execution.jobs and execution.jobs > 0 else trees
    jobs = max(1, min(int(trees * pace.tree_seconds / site.cpus / seconds), most, trees))
    return [(trees + job) // jobs for job in range(jobs)]


def estimate_needs(study: Study, site: Site, inputs: list[str], input_bytes: int, pace: Pace | None = None) -> Needs:
    """From the data, and from what jobs have used. A job that outgrows it is tried again with more."""
    features, rows = feature_bytes(study) / _MB, sum(len(own) for own in (study.train, study.valid, study.test) if own)
    kernel = min(16 * rows**2, KERNEL_BUDGET) / _MB
    cache = min(len(study.classes) ** 2 * rows / 8 / _MB, _CACHE_MB)
    decisions = 8 * rows * len(study.classes) / _MB
    memory = _LIBRARIES_MB + 3 * (features + input_bytes / _MB) + kernel + cache + 4 * decisions
    disk = 200 + 3 * (features + input_bytes / _MB) + 4 * decisions + (1000 if site.container_image else 0)
    seen = _rounded(_HEADROOM * pace.memory_mb) if pace else 0
    return Needs(inputs, max(site.memory_mb or _rounded(memory), seen), site.disk_mb or _rounded(disk))


def feature_bytes(study: Study) -> int:
    return sum(_size(view) for rows in (study.train, study.valid, study.test) if rows for view in rows.views.values())


def _size(matrix: Matrix) -> int:
    return matrix.data.nbytes + matrix.indices.nbytes if sparse.issparse(matrix) else matrix.nbytes


def _rounded(megabytes: float) -> int:
    return 128 * math.ceil(megabytes / 128)
