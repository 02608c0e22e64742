"""Progress on standard error: a bar on a terminal, and a line a generation everywhere."""

from typing import Any, Self

from rich import progress
from rich.console import Console


class Progress:
    def __init__(self, verbose: bool = True) -> None:
        self._console = Console(stderr=True, quiet=not verbose, markup=False, highlight=False, soft_wrap=True)
        self._bar = progress.Progress(
            progress.TextColumn("{task.description}"),
            progress.BarColumn(),
            progress.TaskProgressColumn("{task.completed:,.0f}/{task.total:,.0f} trees"),
            progress.TimeElapsedColumn(),
            console=self._console,
            transient=True,
            refresh_per_second=2,
            redirect_stdout=False,
            disable=not (verbose and self._console.is_terminal),
        )
        self._task = self._bar.add_task("", visible=False)

    def __enter__(self) -> Self:
        self._bar.start()
        return self

    def __exit__(self, *error: object) -> None:
        if not self._bar.disable:
            self._bar.stop()

    def begin(self, step: str, trees: int | None = None, done: int = 0) -> None:
        self._bar.remove_task(self._task)
        self._task = self._bar.add_task(step, total=trees, completed=done)

    def advance(self, trees: int = 1) -> None:
        self._bar.advance(self._task, trees)

    def report(self, record: dict[str, Any]) -> None:
        self.say("Generation {generation}: {evaluated:,} new trees, best fitness {best_fitness:.4f}".format(**record))

    def say(self, message: str) -> None:
        self._console.print(message)
