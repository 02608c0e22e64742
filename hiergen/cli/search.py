"""The commands that search for a tree, or score trees."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from hiergen.cli.config import use_config
from hiergen.cli.inspection import read_and_describe
from hiergen.cli.options import SETTINGS, TAXONOMY_OPTIONS, reading_options, with_options
from hiergen.options.settings import Settings


def _option(panel: str, text: str, metavar: str | None = None, **more: Any) -> Any:
    return typer.Option(help=text, metavar=metavar, rich_help_panel=panel, show_default=False, **more)


def _flag(panel: str, text: str, name: str) -> Any:
    return typer.Option(name, help=text, rich_help_panel=panel, show_default=False)


Train = Annotated[Path, typer.Argument(metavar="TRAIN", help="The labelled training rows.", show_default=False)]
Jobs = Annotated[int | None, _option("Running", "Threads, or on a pool the most jobs a stage.", "N")]


def register(app: typer.Typer) -> None:
    app.command()(demo)
    scoring = [option for option in SETTINGS if option.name in ("preset", "svm", "features", "encoder", "names")]
    app.command()(
        with_options(
            settings=SETTINGS, how=TAXONOMY_OPTIONS, reading=reading_options("group", "time", "weight", "balanced")
        )(evolve)
    )
    app.command()(with_options(settings=scoring, reading=reading_options())(score))


def demo(
    out: Annotated[Path, typer.Option(metavar="RUN", help="The folder for the run.")] = Path("hiergen-demo"),
    backend: Annotated[Literal["local", "condor"], typer.Option(help="Where the work is done.")] = "local",
) -> None:
    """Evolve a hierarchy of handwritten digits, from data that comes with scikit-learn."""
    from numpy import arange
    from sklearn.datasets import load_digits

    from hiergen.data import Dataset
    from hiergen.report.summary import show
    from hiergen.run.execution import Execution
    from hiergen.run.inputs import make_inputs
    from hiergen.run.launch import start

    pixels, digits = load_digits(return_X_y=True)
    rows = Dataset(pixels, [(str(digit),) for digit in digits])
    start(
        out,
        make_inputs(Settings(), rows.take(arange(1000)), test=rows.take(arange(1000, len(rows)))),
        Execution(backend=backend),
    )
    show(out)


def evolve(
    train: Train,
    out: Annotated[Path, typer.Option(metavar="RUN", help="The folder for the run.", show_default=False)],
    valid: Annotated[Path | None, _option("Data", "Rows to choose on; by default a fifth of TRAIN.", "FILE")] = None,
    test: Annotated[Path | None, _option("Data", "Rows that are only used to report on the result.", "FILE")] = None,
    taxonomy: Annotated[Path | None, _option("Data", "Your hierarchy, to start from and to beat.", "FILE")] = None,
    config: Annotated[
        Path | None,
        _option("Data", "A TOML file of these options, and of a site.", "FILE", is_eager=True, callback=use_config),
    ] = None,
    jobs: Jobs = None,
    backend: Annotated[Literal["local", "condor", "dagman"], _option("Running", "By default local.")] = "local",
    batch: Annotated[int | None, _option("Running", "Trees in a pool job; sized by default.", "N")] = None,
    site: Annotated[str | None, _option("Running", "chtc, ospool, cern or a TOML file.", "SITE")] = None,
    dry_run: Annotated[bool, _flag("Running", "Render the submit files only.", "--dry-run")] = False,
    overwrite: Annotated[bool, _flag("Running", "Replace a different run in RUN.", "--overwrite")] = False,
    examples: Annotated[
        bool, _flag("Data", "Let the report quote the text of the rows it cites.", "--examples")
    ] = False,
    *,
    settings: dict[str, Any],
    how: dict[str, Any],
    reading: dict[str, Any],
) -> None:
    """Find the hierarchy that classifies TRAIN best, and leave a model and a report in RUN."""
    from hiergen.report.summary import show
    from hiergen.run import launch
    from hiergen.run.execution import Execution, read_site
    from hiergen.run.inputs import make_inputs, make_multilabel_inputs, with_texts

    execution = Execution(backend=backend, jobs=jobs, batch=batch, dry_run=dry_run, site=read_site(site or config))
    chosen, datasets = Settings(**settings), read_and_describe(reading, train, valid, test, taxonomy, how)
    make = make_multilabel_inputs if datasets[0].options.multilabel else make_inputs
    inputs = make(chosen, *datasets, jobs=jobs, encodes=False)
    inputs = with_texts(inputs, datasets[0]) if examples else inputs
    del datasets  # the rows' counted terms take more memory than their features do
    sources = [path for path in (train, valid, test, taxonomy, config) if path]
    if launch.start(out, inputs, execution, sources, overwrite):
        show(out, inputs.taxonomy.caption if inputs.taxonomy else str)


def score(
    train: Train,
    valid: Annotated[Path, typer.Option(metavar="FILE", help="The rows to count on.", show_default=False)],
    trees: Annotated[Path, typer.Option(metavar="FILE", help="A tree a line: (a b) (c d).", show_default=False)],
    jobs: Jobs = None,
    *,
    settings: dict[str, Any],
    reading: dict[str, Any],
) -> None:
    """Print each tree, the validation rows that it gets right, and their total."""
    from hiergen.parallel import thread_count
    from hiergen.run.inputs import make_inputs, read_trees
    from hiergen.run.progress import Progress
    from hiergen.search.steps import count_correct

    study = make_inputs(
        Settings(**settings), *read_and_describe(reading, train, valid), jobs=jobs, new_classes=False
    ).study
    hierarchies = read_trees(trees, study.classes)
    with Progress() as progress:
        progress.begin("Scoring", len(hierarchies))
        counts = count_correct(study, hierarchies, thread_count(jobs), progress.advance)
    total = len(study.valid or ())
    print("\n".join(f"{tree}\t{count}\t{total}" for tree, count in zip(hierarchies, counts, strict=True)))
