"""Predicting a large file on the pool, a shard of its rows a job."""

from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from hiergen.data import Dataset
from hiergen.models.model import FILE_NAME
from hiergen.report.predictions import Columns, Predictor
from hiergen.run.execution import Execution
from hiergen.run.pool.handover import scratch_run
from hiergen.run.pool.runner import Runner
from hiergen.run.pool.sizing import encoding_needs, size_of
from hiergen.run.progress import Progress
from hiergen.worker.prediction import packed
from hiergen.worker.tasks import PredictTask

_SECONDS = 60  # of a job, unless the site says
_ROWS_A_SECOND, _TEXTS_A_SECOND = 2_000, 300


def predict(predictor: Predictor, chunks: Iterable[Dataset], execution: Execution, place: Path) -> Iterator[Columns]:
    """What the predictor gives for each chunk. The jobs work in a new folder in `place`."""
    model, site, copies = predictor.model, execution.site, []
    pace = site.cpus * (_TEXTS_A_SECOND if model.embeddings else _ROWS_A_SECOND)
    options = {name: getattr(predictor, name) for name in ("top", "explain", "min_confidence", "precision")}

    def shards() -> Iterator[tuple[int, dict[str, Any]]]:
        for rows in chunks:
            copies.append(predictor.copies(rows))
            yield len(rows), packed(rows)

    with scratch_run(place, "predict", execution) as folder:
        runner, most = Runner(folder, execution, Progress()), pace * (site.job_seconds or _SECONDS)
        stage = runner.stage("predict", lambda: (PredictTask(own, options) for own in _batches(shards(), most)))
        model.save(folder.state / FILE_NAME)
        encoders = {f"encoder-{number}": own.folder for number, own in enumerate(model.embeddings)}
        size = size_of(folder.state / FILE_NAME) + sum(map(runner.provide, encoders, encoders.values()))
        needs = encoding_needs(site, [FILE_NAME, *encoders], size, None if encoders else 0)
        yield from map(predictor.joined, copies, chain.from_iterable(runner.complete(stage, needs).answers()))


def _batches(shards: Iterable[tuple[int, dict[str, Any]]], most: float) -> Iterator[list[dict[str, Any]]]:
    batch, rows = [], 0
    for count, shard in shards:
        batch.append(shard)
        if (rows := rows + count) >= most:
            yield batch
            batch, rows = [], 0
    if batch:
        yield batch
