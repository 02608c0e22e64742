"""What a run has done so far. In memory it is simply forgotten; on disk it survives any interruption."""

import csv
import io
import json
import time
from dataclasses import astuple, dataclass, field
from typing import Any

from hiergen.run.folder import RunFolder
from hiergen.search.evolution.base import Evolution
from hiergen.search.evolution.trials import Score
from hiergen.search.problem import Problem
from hiergen.storage import archive
from hiergen.storage.files import read_json, write_text
from hiergen.storage.schema import stored

Record = dict[str, Any]


@stored("checkpoint")
@dataclass
class Checkpoint:
    """The search between two generations."""

    evolution: Evolution
    records: list[Record] = field(default_factory=list)

    @property
    def seconds(self) -> float:
        return self.records[-1]["seconds"] if self.records else 0.0


class Journal:
    """Keeps nothing."""

    def __init__(self) -> None:
        self._clock = time.time()

    def seconds(self) -> float:
        return round(time.time() - self._clock, 3)

    def problem(self) -> Problem | None:
        return None

    def checkpoint(self) -> Checkpoint | None:
        return None

    def scores(self, generation: int) -> list[Score]:
        """The scores of the first trials of an unfinished generation."""
        return []

    def keep_problem(self, problem: Problem) -> None: ...

    def keep_checkpoint(self, checkpoint: Checkpoint) -> None: ...

    def keep_scores(self, generation: int, scores: list[Score]) -> None: ...


class DiskJournal(Journal):
    """Every file is replaced whole, and the checkpoint is the truth: the text files are views of it."""

    def __init__(self, folder: RunFolder) -> None:
        self._folder = folder
        self._clock = folder.manifest.clock
        self._problem = folder.state / "problem.npz"
        self._checkpoint = folder.state / "checkpoint.npz"
        self._scores = folder.state / "scores.json"

    def problem(self) -> Problem | None:
        return archive.load(self._problem, Problem) if self._problem.exists() else None

    def checkpoint(self) -> Checkpoint | None:
        if not self._checkpoint.exists():
            return None
        checkpoint = archive.load(self._checkpoint, Checkpoint)
        self._write_views(checkpoint.records)
        return checkpoint

    def scores(self, generation: int) -> list[Score]:
        kept = read_json(self._scores) if self._scores.exists() else {}
        return [Score(*fields) for fields in kept.get(str(generation), [])]

    def keep_problem(self, problem: Problem) -> None:
        archive.save(self._problem, problem)

    def keep_checkpoint(self, checkpoint: Checkpoint) -> None:
        archive.save(self._checkpoint, checkpoint)
        self._write_views(checkpoint.records)
        self._folder.check_not_cancelled()

    def keep_scores(self, generation: int, scores: list[Score]) -> None:
        write_text(self._scores, json.dumps({generation: [astuple(score) for score in scores]}))
        self._folder.check_not_cancelled()

    def _write_views(self, records: list[Record]) -> None:
        write_text(self._folder.path / "journal.jsonl", "".join(json.dumps(row) + "\n" for row in records))
        write_text(self._folder.path / "history.csv", _history(records))


def _history(records: list[Record]) -> str:
    """Numbers only, and no timings, so that equal searches give equal files."""
    columns = [name for name, value in records[0].items() if isinstance(value, int | float | None)]
    columns.remove("seconds")
    writer = csv.DictWriter(text := io.StringIO(), columns, extrasaction="ignore", lineterminator="\n")
    writer.writeheader()
    writer.writerows(records)
    return text.getvalue()
