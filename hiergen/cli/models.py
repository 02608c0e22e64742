"""The commands that train a model with no search, and that use one."""

import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer import Argument, Option

from hiergen.cli.inspection import read_and_describe, utf8_output
from hiergen.cli.multilabel import read_costs
from hiergen.cli.options import LEARNING_SETTINGS, TAXONOMY_OPTIONS, reading_options, with_options
from hiergen.cli.runs import Run, SiteOption
from hiergen.errors import InputError

ModelPath = Annotated[Path, Argument(metavar="MODEL", help="A model file, or a finished run.")]
Threads = Annotated[int | None, Option("--jobs", metavar="N", help="Threads; by default one a core.")]
Encoder = Annotated[str | None, Option(metavar="FOLDER", help="Where the model's encoder is, if it has moved.")]
CostsOption = Annotated[
    str | None, Option(metavar="unit|normalised|FILE", help="The costs of H-loss.", rich_help_panel="Multilabel")
]


def register(app: typer.Typer) -> None:
    training = reading_options("group", "weight", "balanced")
    app.command()(with_options(settings=LEARNING_SETTINGS, how=TAXONOMY_OPTIONS, reading=training)(fit))
    app.command()(with_options(how=TAXONOMY_OPTIONS, reading=training)(refit))
    app.command()(with_options(reading=reading_options())(predict))
    app.command()(with_options(reading=reading_options("weight", "balanced"))(evaluate))
    app.command()(serve)
    app.command()(export)
    app.command()(report)


def fit(
    train: Annotated[
        Path | None, Argument(metavar="[TRAIN]", help="Labelled rows; without them, only the titles are learnt.")
    ] = None,
    *,
    out: Annotated[Path, Option(metavar="MODEL", help="The model file to write.")],
    taxonomy: Annotated[Path | None, Option(metavar="FILE", help="By default, the one that TRAIN spells out.")] = None,
    method: Annotated[
        Literal["topdown", "hsvm", "bsvm", "hrls"] | None,
        Option(help="By default topdown, or bsvm if rows have several labels."),
    ] = None,
    published: Annotated[
        bool, Option("--published", help="B-SVM as its authors ran it.", rich_help_panel="Multilabel")
    ] = False,
    selective: Annotated[
        bool, Option("--selective", help="H-RLS keeps only doubtful rows.", rich_help_panel="Multilabel")
    ] = False,
    costs: CostsOption = None,
    jobs: Threads = None,
    settings: dict[str, Any],
    how: dict[str, Any],
    reading: dict[str, Any],
) -> None:
    """Train a model over your taxonomy as it is, or a flat one."""
    from hiergen.options.settings import Settings
    from hiergen.parallel import thread_count
    from hiergen.report import verdict
    from hiergen.run.fitting import fit_multilabel, fit_top_down

    _check_writable(out, "a model file", _is_model)
    chosen, reading["multilabel"] = Settings(**settings), method not in (None, "topdown")
    rows, _, _ = read_and_describe(reading, train, taxonomy=taxonomy, how=how, may_be_empty=not reading["multilabel"])
    if (method := method or ("bsvm" if rows.options.multilabel else "topdown")) == "topdown":
        if published or selective or costs:
            raise InputError("--published, --selective and --costs are for --method bsvm or hrls")
        model, duplicates, more = fit_top_down(rows, chosen, thread_count(jobs))
    else:
        if chosen.beam:
            raise InputError("--beam is for --method topdown")
        choices = {
            "method": method,
            "published": published,
            "selective": selective,
            "costs": costs and read_costs(costs),
        }
        model, duplicates, more = fit_multilabel(rows, chosen, choices, thread_count(jobs))
    model.save(out)
    kind = getattr(model.classifier, "description", "top-down classifier")
    notes = [
        *model.describe(),
        *more,
        *verdict.duplicates({"duplicates": duplicates}),
    ]
    print(*notes, f"{kind}, from {len(rows):,} rows: {out}", sep="\n", file=utf8_output())


def refit(
    model: ModelPath,
    train: Annotated[Path, Argument(metavar="TRAIN", help="All the labelled rows, old and new.")],
    *,
    out: Annotated[Path, Option(metavar="NEW", help="The model file to write.")],
    taxonomy: Annotated[Path | None, Option(metavar="FILE", help="If it has changed; by default the model's.")] = None,
    test: Annotated[Path | None, Option(metavar="FILE", help="Rows to compare the two models on.")] = None,
    encoder: Encoder = None,
    jobs: Threads = None,
    how: dict[str, Any],
    reading: dict[str, Any],
) -> None:
    """Train MODEL again on more rows, with its settings and trees, and no search."""
    from hiergen.data import read_like
    from hiergen.models.model import Model
    from hiergen.parallel import thread_count
    from hiergen.report import succession
    from hiergen.run import refitting
    from hiergen.run.inputs import read_again

    _check_writable(out, "a model file", _is_model)
    old, threads = Model.load(model).with_encoder(encoder), thread_count(jobs)
    rows = read_again(old, train, reading, taxonomy, how)
    test_rows = read_like(test, rows.options, rows.taxonomy) if test else None
    new, beside = refitting.refit(old, rows, threads)
    duel = succession.duel(old, new, test_rows, threads)
    print(*succession.class_lines(old, new, beside), duel.words, sep="\n", file=utf8_output())
    if duel.has_failed and out.exists() and out.stat().st_size:
        raise InputError(f"{out}: was not replaced by a worse model; check TRAIN, or give --out a new name")
    new.save(out)
    print(f"Refitted on {len(rows):,} rows: {out}")


def predict(
    model: ModelPath,
    data: Annotated[Path, Argument(metavar="DATA", help="Rows like the training rows; labels are not needed.")],
    top: Annotated[
        int | None, Option(min=1, metavar="K", help="Add the K likeliest labels, with probabilities.")
    ] = None,
    explain: Annotated[bool, Option("--explain", help="Add the path, with the confidence at each node.")] = False,
    min_confidence: Annotated[
        float | None, Option(min=0, max=1, metavar="P", help="Give only what is at least this probable.")
    ] = None,
    precision: Annotated[
        float | None, Option(metavar="P", help="Mark rows for review, so that the rest are right this often.")
    ] = None,
    keep: Annotated[list[str] | None, Option(metavar="COLUMN", help="Copy this column, such as an id.")] = None,
    for_spreadsheet: Annotated[
        bool,
        Option("--spreadsheet/--no-spreadsheet", help="In CSV, put an apostrophe before what looks like a formula."),
    ] = True,
    out: Annotated[Path | None, Option(metavar="FILE", help="Write .csv, .xlsx, .parquet or .jsonl instead.")] = None,
    encoder: Encoder = None,
    jobs: Threads = None,
    backend: Annotated[Literal["local", "condor"], Option(help="condor shares the rows out among jobs.")] = "local",
    site: SiteOption = None,
    *,
    reading: dict[str, Any],
) -> None:
    """Print CSV with a label for each row of DATA, in order."""
    from hiergen.data import read_chunks
    from hiergen.models.model import Model
    from hiergen.parallel import EVERY_CORE
    from hiergen.report import tables
    from hiergen.report.predictions import Predictor

    loaded = Model.load(model).with_encoder(encoder)
    kept = ["file"] * data.is_dir() + (keep or [])
    predictor = Predictor(loaded, jobs or EVERY_CORE, top, explain, min_confidence, kept, precision)
    rows = read_chunks(data, loaded.reading.for_another_file(**reading))
    if backend == "local":
        chunks: Iterator[dict[str, list[Any]]] = map(predictor, rows)
    else:
        from hiergen.run.execution import Execution, read_site
        from hiergen.run.pool import predicting

        chunks = predicting.predict(predictor, rows, Execution(backend=backend, site=read_site(site)), Path.cwd())
    if out:
        _check_writable(out, "a file of predictions", lambda path: _is_predictions(path, data, kept))
        tables.save(out, chunks, for_spreadsheet)
    else:
        tables.write_csv(utf8_output(), chunks, for_spreadsheet)


def evaluate(
    model: ModelPath,
    data: Annotated[Path, Argument(metavar="DATA", help="Labelled rows.")],
    as_json: Annotated[bool, Option("--json", help="Print the figures as JSON.")] = False,
    costs: CostsOption = None,
    encoder: Encoder = None,
    jobs: Threads = None,
    *,
    reading: dict[str, Any],
) -> None:
    """Say how well a model does on DATA."""
    from hiergen.data import read_like
    from hiergen.data.weights import weighted
    from hiergen.models.model import Model
    from hiergen.parallel import thread_count
    from hiergen.report import evaluation

    loaded = Model.load(model).with_encoder(encoder)
    rows = weighted(read_like(data, loaded.reading.for_another_file(**reading), loaded.taxonomy))
    figures = evaluation.evaluate(loaded, rows, read_costs(costs) if costs else None, thread_count(jobs))
    print(json.dumps(figures, indent=2) if as_json else "\n".join(evaluation.lines(figures)), file=utf8_output())


def serve(
    model: ModelPath,
    host: Annotated[
        str, Option(help="The address to listen on. There is no login, so open it up with care.")
    ] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, metavar="N")] = 8000,
    max_request: Annotated[float, Option(min=0.001, metavar="MB", help="Refuse a larger request.")] = 10,
    encoder: Encoder = None,
    jobs: Threads = None,
) -> None:
    """Answer POST /predict over HTTP."""
    from hiergen.models.model import Model
    from hiergen.parallel import thread_count

    try:
        import uvicorn

        from hiergen.server import create_app
    except ImportError:
        raise InputError('serving needs an extra: pip install ".[serve]"') from None
    app = create_app(Model.load(model).with_encoder(encoder), int(max_request * 1e6), thread_count(jobs))
    uvicorn.run(app, host=host, port=port, access_log=False)


def export(
    model: ModelPath,
    notation: Annotated[
        Literal["table", "paths", "json", "newick", "notation", "dot"], Option("--format", help="How to write it.")
    ] = "table",
) -> None:
    """Print the best tree as a taxonomy, with a readable name for each group."""
    from hiergen.models.model import Model
    from hiergen.tree.formats.taxonomy_writing import WRITERS

    loaded = Model.load(model)
    if not loaded.tree:
        raise InputError(f"{model}: a multilabel model from `fit` has no tree of its own")
    utf8_output().write(WRITERS[notation](loaded.tree, loaded.names, list(map(loaded.title_of, loaded.names))))


def report(run: Run) -> None:
    """Write RUN/report.html again, and print its path."""
    from hiergen.run.folder import RunFolder
    from hiergen.run.results import write_report

    RunFolder.open(run)
    print(write_report(run))


def _check_writable(out: Path, kind: str, is_ours: Callable[[Path], bool]) -> None:
    """Before the work, not after it. Only an empty file is replaced, or an earlier one of the same kind."""
    if not out.parent.is_dir():
        raise InputError(f"{out.parent}: no such folder")
    with suppress(InputError):
        if not out.exists() or (out.is_file() and (not out.stat().st_size or is_ours(out))):
            return
    raise InputError(f"{out}: exists, and is not {kind}; give --out another name")


def _is_model(path: Path) -> bool:
    from hiergen.models.model import Model

    return bool(Model.load(path))


def _is_predictions(path: Path, data: Path, kept: list[str]) -> bool:
    from hiergen.report.predictions import is_header
    from hiergen.report.tables import header

    return not path.samefile(data) and is_header(header(path), kept)
