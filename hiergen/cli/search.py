"""The commands that search for a tree, or score trees."""

from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from hiergen.cli.config import use_config
from hiergen.cli.options import reading_options


def _option(panel: str, text: str, metavar: str | None = None, **more: Any) -> Any:
    return typer.Option(help=text, metavar=metavar, rich_help_panel=panel, show_default=False, **more)


def _flag(panel: str, text: str, name: str) -> Any:
    return typer.Option(name, help=text, rich_help_panel=panel, show_default=False)


Train = Annotated[Path, typer.Argument(metavar="TRAIN", help="The labelled training rows.", show_default=False)]
Preset = Annotated[Literal["default", "paper"], _option("Learning", "paper: Qi and Davison's method, unchanged.")]
Svm = Annotated[str | None, _option("Learning", "Use LibSVM at each node, with these options.", '"-t 0 -c 10"')]
Recipe = Annotated[
    str | None,
    _option("Learning", "raw, words, phrases, standard, normal or plain; chosen by default.", "RECIPE"),
]
KernelName = Annotated[Literal["linear", "rbf"] | None, _option("Learning", "Chosen by default.")]
Cost = Annotated[float | None, _option("Learning", "The SVM's C; chosen by default.", "C")]
Gamma = Annotated[float | None, _option("Learning", "Of the RBF kernel; chosen by default.", "G")]
Group = Annotated[str | None, _option("Data", "Keep rows that are equal here on one side of every split.", "COLUMN")]
Jobs = Annotated[int | None, _option("Running", "Threads, or on a pool the most jobs a generation.", "N")]


def register(app: typer.Typer) -> None:
    app.command()(demo)
    app.command()(reading_options(evolve))
    app.command()(reading_options(score))


def demo(
    out: Annotated[Path, typer.Option(metavar="RUN", help="The folder for the run.")] = Path("hiergen-demo"),
) -> None:
    """Evolve a hierarchy of handwritten digits, from data that comes with scikit-learn."""
    from numpy import arange
    from sklearn.datasets import load_digits

    from hiergen.data import Dataset
    from hiergen.report.summary import show
    from hiergen.run.execution import Execution
    from hiergen.run.launch import start
    from hiergen.run.study import make_inputs
    from hiergen.search.settings import Settings

    pixels, digits = load_digits(return_X_y=True)
    rows = Dataset(pixels, [(str(digit),) for digit in digits])
    start(
        out,
        make_inputs(Settings(), rows.take(arange(1000)), test=rows.take(arange(1000, len(rows)))),
        Execution(),
    )
    show(out)


def evolve(
    train: Train,
    out: Annotated[Path, typer.Option(metavar="RUN", help="The folder for the run.", show_default=False)],
    valid: Annotated[Path | None, _option("Data", "Rows to choose on; by default a fifth of TRAIN.", "FILE")] = None,
    test: Annotated[Path | None, _option("Data", "Rows that are only used to report on the result.", "FILE")] = None,
    taxonomy: Annotated[Path | None, _option("Data", "Your hierarchy, to start from and to beat.", "FILE")] = None,
    group: Group = None,
    time: Annotated[str | None, _option("Data", "Hold out the rows that are latest by this column.", "COLUMN")] = None,
    config: Annotated[
        Path | None,
        _option("Data", "A TOML file of these options, and of a site.", "FILE", is_eager=True, callback=use_config),
    ] = None,
    preset: Preset = "default",
    svm: Svm = None,
    features: Recipe = None,
    kernel: KernelName = None,
    cost: Cost = None,
    gamma: Gamma = None,
    single_tree: Annotated[
        bool, _flag("Learning", "Make the best tree the model, not a blend.", "--single-tree")
    ] = False,
    beam: Annotated[int | None, _option("Learning", "Use the best tree, keeping N nodes a level.", "N")] = None,
    search: Annotated[Literal["guided", "genetic", "haa"] | None, _option("Search", "By default guided.")] = None,
    start: Annotated[list[str] | None, _option("Search", "Start only from these kinds of tree.", "NAME,...")] = None,
    operators: Annotated[list[str] | None, _option("Search", "Use only these operators.", "NAME,...")] = None,
    population: Annotated[int | None, _option("Search", "Survivors; if guided, new trees a generation.", "N")] = None,
    generations: Annotated[int | None, _option("Search", "The most generations after the seeds.", "N")] = None,
    exhaustive: Annotated[bool, _flag("Search", "Try every tree, up to 8 classes.", "--exhaustive")] = False,
    max_children: Annotated[int | None, _option("Search", "The most children of a node.", "K")] = None,
    max_depth: Annotated[int | None, _option("Search", "The most levels under the root.", "D")] = None,
    pin: Annotated[list[str] | None, _option("Search", "Keep this category's subtree as it is.", "NAME")] = None,
    prune: Annotated[bool, _flag("Search", "Drop a tree once it cannot survive.", "--prune/--no-prune")] = True,
    adaptive: Annotated[bool, _flag("Search", "Favour the guided operators that succeed.", "--adaptive")] = False,
    time_limit: Annotated[float | None, _option("Search", "Begin no generation after this.", "SECONDS")] = None,
    seed: Annotated[int, _option("Search", "By default 0.", "N")] = 0,
    jobs: Jobs = None,
    backend: Annotated[Literal["local", "condor", "dagman"], _option("Running", "By default local.")] = "local",
    batch: Annotated[int | None, _option("Running", "Trees in a pool job; sized by default.", "N")] = None,
    site: Annotated[str | None, _option("Running", "chtc, ospool, cern or a TOML file.", "SITE")] = None,
    dry_run: Annotated[bool, _flag("Running", "Render the submit files only.", "--dry-run")] = False,
    overwrite: Annotated[bool, _flag("Running", "Replace a different run in RUN.", "--overwrite")] = False,
    *,
    reading: dict[str, Any],
) -> None:
    """Find the hierarchy that classifies TRAIN best, and leave a model and a report in RUN."""
    typed: dict[str, Any] = locals() | {"start": _names(start), "operators": _names(operators)}
    from hiergen.report.summary import show
    from hiergen.run import launch
    from hiergen.run.execution import Execution, read_site
    from hiergen.run.study import make_inputs, read_datasets
    from hiergen.search.settings import Settings

    settings = Settings(**{field.name: typed[field.name] for field in fields(Settings)})
    execution = Execution(backend=backend, jobs=jobs, batch=batch, dry_run=dry_run, site=read_site(site or config))
    reading |= {"group": group, "time": time}
    inputs = make_inputs(settings, *read_datasets(reading, train, valid, test, taxonomy), features, pin or ())
    sources = [path for path in (train, valid, test, taxonomy, config) if path]
    if launch.start(out, inputs, execution, sources, overwrite):
        show(out)


def score(
    train: Train,
    valid: Annotated[Path, typer.Option(metavar="FILE", help="The rows to count on.", show_default=False)],
    trees: Annotated[Path, typer.Option(metavar="FILE", help="A tree a line: (a b) (c d).", show_default=False)],
    preset: Preset = "default",
    svm: Svm = None,
    features: Recipe = None,
    jobs: Jobs = None,
    *,
    reading: dict[str, Any],
) -> None:
    """Print each tree, the validation rows that it gets right, and their total."""
    from hiergen.parallel import thread_count
    from hiergen.run.progress import Progress
    from hiergen.run.study import make_inputs, read_datasets, read_trees
    from hiergen.search.fixed import count_correct
    from hiergen.search.settings import Settings

    study = make_inputs(Settings(preset, svm), *read_datasets(reading, train, valid), features).study
    hierarchies = read_trees(trees, study.classes)
    with Progress() as progress:
        progress.begin("Scoring", len(hierarchies))
        counts = count_correct(study, hierarchies, thread_count(jobs), progress.advance)
    total = len(study.valid or ())
    print("\n".join(f"{tree}\t{count}\t{total}" for tree, count in zip(hierarchies, counts, strict=True)))


def _names(values: list[str] | None) -> tuple[str, ...]:
    return tuple(name for value in values or () for name in value.replace(",", " ").split())
