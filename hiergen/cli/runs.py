"""The commands that look after a run, and the personal pool."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from hiergen.cli.help import App

Run = Annotated[Path, Argument(metavar="RUN", help="The run's folder.", show_default=False)]
SiteOption = Annotated[
    str | None,
    Option(
        "--site",
        "--config",
        metavar="NAME|FILE",
        help="chtc, ospool, cern, or a TOML file with a site table.",
    ),
]

pool = App("Run a personal HTCondor pool, or check any pool.")


def register(app: typer.Typer) -> None:
    for command in (resume, status, logs, cancel):
        app.command()(command)
    app.command(hidden=True)(step)
    app.add_typer(pool, name="pool")


def resume(
    run: Run,
    backend: Annotated[str | None, Option(help="Continue on local, condor or dagman instead.")] = None,
    jobs: Annotated[int | None, Option(help="Threads here, or the most jobs a generation.")] = None,
    batch: Annotated[int | None, Option(help="Trees a job.")] = None,
    site: SiteOption = None,
) -> None:
    """Continue a run from where it stopped. The result is that of an uninterrupted run."""
    from hiergen.report.summary import show
    from hiergen.run import launch

    options = {"backend": backend, "jobs": jobs, "batch": batch}
    if launch.resume(run, {name: value for name, value in options.items() if value is not None}, site):
        show(run)


def status(run: Run) -> None:
    """Show a run's generations and jobs, and anything that has gone wrong."""
    from rich.console import Console

    from hiergen.run.folder import RunFolder
    from hiergen.run.status import describe

    console = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)
    for part in describe(RunFolder.open(run)):
        console.print(part)


def logs(
    run: Run,
    job: Annotated[str | None, Argument(help="A job such as 12.3, a cluster, or a stage.")] = None,
    generation: Annotated[int | None, Option(help="Only the jobs of this generation.")] = None,
    failed: Annotated[bool, Option("--failed", help="Only jobs that failed or are held.")] = False,
) -> None:
    """List a run's jobs, or show the chosen ones in full."""
    from hiergen.errors import InputError
    from hiergen.run import logs
    from hiergen.run.folder import RunFolder

    folder = RunFolder.open(run)
    found = logs.find(folder, job, generation, failed)
    if not found and job:
        raise InputError(f"{run}: has no job {job}; `hiergen logs RUN` lists them")
    if not found:
        print("No such jobs." if folder.jobs.exists() else "This run has had no jobs on a pool.")
    in_full = job or failed or generation is not None
    for stage, match in found:
        print("\n".join(logs.details(folder, stage, match)) if in_full else logs.summary(stage, match))


def cancel(run: Run) -> None:
    """Stop a run and remove its jobs, and no others. It can be resumed."""
    from hiergen.run.folder import RunFolder
    from hiergen.run.pool import cancelling

    folder = RunFolder.open(run)
    if folder.manifest.finished:
        print("The run has already finished.")
    else:
        print(f"Cancelled. Jobs removed: {cancelling.cancel(folder)}.")


def step(run: Run) -> None:
    """Gather the last jobs and write the next. DAGMan calls this."""
    from hiergen.run import launch
    from hiergen.run.pool.dagman import MORE

    raise typer.Exit(0 if launch.step(run) else MORE)


@pool.command("start")
def start_pool(
    slots: Annotated[int | None, Option(min=1, help="Jobs to run at once; by default, one a core.")] = None,
) -> None:
    """Start a pool on this machine. It listens on loopback only, and `--backend condor` finds it."""
    from hiergen.run.pool.personal import PersonalPool

    if not (personal := PersonalPool()).is_running():
        personal.start(slots)
    print(personal.describe())


@pool.command("status")
def pool_status() -> None:
    """Say whether the personal pool is running. Exits with 1 if it is not."""
    from hiergen.run.pool.personal import PersonalPool

    print((personal := PersonalPool()).describe())
    raise typer.Exit(0 if personal.is_running() else 1)


@pool.command("stop")
def stop_pool() -> None:
    """Stop the personal pool. Its queue is kept."""
    from hiergen.run.pool.personal import PersonalPool

    (personal := PersonalPool()).stop()
    print(personal.describe())


@pool.command("check")
def check_pool(
    site: SiteOption = None,
    wait: Annotated[
        float, Option(min=0, metavar="SECONDS", help="For machines, if the pool is empty or flocks.")
    ] = 1800,
) -> None:
    """Run one job from this folder, and say whether the pool is ready or what to change."""
    from hiergen.run.execution import read_site
    from hiergen.run.pool import check

    job = check.check_pool(read_site(site), Path.cwd(), wait)
    print(f"The pool is ready: job {job.history.id} ran hiergen on {job.history.host} and returned its result.")
