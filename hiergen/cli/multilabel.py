"""The commands for online multilabel learning and for synthetic data."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from hiergen.cli.inspection import read_and_describe
from hiergen.cli.options import TAXONOMY_OPTIONS, reading_options, with_options
from hiergen.errors import InputError

if TYPE_CHECKING:
    from hiergen.arrays import Array, Matrix
    from hiergen.data import Dataset
    from hiergen.models.multilabel.forest import Forest
    from hiergen.models.multilabel.losses import Costs


def register(app: typer.Typer) -> None:
    app.command(rich_help_panel="Multilabel")(stream)
    app.command(rich_help_panel="Multilabel")(synthesize)


@with_options(how=TAXONOMY_OPTIONS, reading=reading_options())
def stream(
    data: Annotated[Path, typer.Argument(help="Labelled rows, in the order in which they arrive.")],
    taxonomy: Annotated[Path | None, typer.Option(help="By default, the one that DATA spells out.")] = None,
    kernel: Annotated[Literal["linear", "rbf", "polynomial"], typer.Option()] = "linear",
    cost: Annotated[float | None, typer.Option(help="C; by default it suits the scale of the rows.")] = None,
    gamma: Annotated[float | None, typer.Option(help="By default it suits the scale of the rows.")] = None,
    intercept: Annotated[bool, typer.Option(help="Append a constant feature.")] = True,
    selective: Annotated[bool, typer.Option(help="Store only rows on which a node is unsure.")] = False,
    raw: Annotated[bool, typer.Option(help="Leave the features unscaled.")] = False,
    costs: Annotated[str, typer.Option(help="unit, normalised, or a CSV file of node,cost.")] = "unit",
    truth: Annotated[Path | None, typer.Option(help="True probabilities, for the regret.")] = None,
    every: Annotated[int, typer.Option(min=1, help="Rows between reports.")] = 1000,
    max_memory: Annotated[float, typer.Option(min=1, help="Megabytes for the matrices.")] = 2048,
    jobs: Annotated[int | None, typer.Option(help="Threads; by default every core.")] = None,
    *,
    how: dict[str, Any],
    reading: dict[str, Any],
) -> None:
    """Run H-RLS online: predict each row, then learn from it. Prints the cumulative H-loss as CSV."""
    from hiergen.models.multilabel import streaming
    from hiergen.models.multilabel.hrls import OnlineRls
    from hiergen.models.multilabel.losses import node_costs
    from hiergen.models.multilabel.options import Options
    from hiergen.models.multilabel.tuning import svm_at
    from hiergen.models.tuning import Point
    from hiergen.parallel import thread_count
    from hiergen.solvers.least_squares import Space

    given = Options("hrls", kernel, cost, gamma).given
    rows, _, _ = read_and_describe(reading | {"multilabel": True}, data, taxonomy=taxonomy, how=how)
    forest, x, labels = _encoded(rows, raw)
    svm = svm_at(Point(0, kernel), x, given)
    space = Space(svm.kernel, svm.cost, intercept)
    learner = OnlineRls(forest, x.shape[1], space, selective, budget=max_memory * 2**20)
    learner.reserve(labels)
    charges = node_costs(forest, read_costs(costs))
    conditionals = _read_conditionals(truth, forest, len(rows)) if truth else None
    print("rows,cumulative_loss,mean_loss" + (",regret" if truth else ""))
    for done, loss, regret in streaming.stream(learner, x, labels, charges, every, conditionals, thread_count(jobs)):
        print(f"{done},{loss:.10g},{loss / done:.4f}" + (f",{regret:.3f}" if truth else ""), flush=True)


def synthesize(
    preset: Annotated[Literal["synth1", "synth2", "parametric"], typer.Argument()],
    out: Annotated[Path, typer.Option(help="A new or empty folder.")],
    rows: Annotated[int, typer.Option(min=4, help="The last quarter are the test rows.")] = 40_000,
    features: Annotated[int, typer.Option(min=2)] = 20,
    seed: Annotated[int, typer.Option(min=0)] = 0,
) -> None:
    """Generate multilabel data: train.csv, test.csv, taxonomy.txt, and truth.csv for `stream --truth`."""
    import pandas as pd

    from hiergen.models.multilabel.synthetic import generate
    from hiergen.storage.files import write_text

    if out.exists() and any(out.iterdir()):
        raise InputError(f"{out}: is not empty; name a new folder")
    forest, x, labels, conditionals = generate(preset, rows, features, seed)
    table = pd.DataFrame(x).add_prefix("x")
    table["label"] = ["@".join(ends) for ends in forest.names(forest.path_ends(labels))]
    cut, names = rows - rows // 4, forest.taxonomy.names
    out.mkdir(parents=True, exist_ok=True)
    parts = {
        "train": table[:cut],
        "test": table[cut:],
        "truth": pd.DataFrame(conditionals[:cut], columns=names),
    }
    for name, part in parts.items():
        write_text(out / f"{name}.csv", part.to_csv(index=False, float_format="%.6f", lineterminator="\n"))
    write_text(out / "taxonomy.txt", "\n".join(names) + "\n")
    typer.echo(f"Wrote {cut:,} training and {rows - cut:,} test rows over {len(names)} nodes to {out}", err=True)


def read_costs(text: str) -> "Costs":
    """The value of `--costs`: a name, or a table with the columns `node` and `cost`."""
    from hiergen.data import ReadOptions, read_like
    from hiergen.data.numbers import read_numbers

    if text in ("unit", "normalised", "normalized"):
        return text.replace("z", "s")
    if not Path(text).exists():
        raise InputError(f"--costs must be unit, normalised or a table of node,cost, not {text!r}")
    table = read_like(Path(text), ReadOptions(label=("node",), columns=("cost",)), None)
    values = read_numbers(table, ["cost"])[:, 0].tolist()
    costs: dict[str, float] = {}
    for row, (nodes, cost) in enumerate(zip(table.labels or [], values, strict=True)):
        if len(nodes) != 1 or nodes[0] in costs or not cost >= 0:
            raise InputError(f"{table.where(row)}: must give one new node a cost of at least 0")
        costs[nodes[0]] = cost
    return costs


def _encoded(rows: "Dataset", raw: bool) -> tuple["Forest", "Matrix", "Array"]:
    from hiergen.features import fit_view, recipes
    from hiergen.models.multilabel.forest import Forest

    labels = rows.labels or []
    forest = Forest.of(rows.taxonomy, labels)
    features = fit_view(rows, "raw" if raw else recipes(rows)[0])
    return forest, features.transform(rows).astype(float), forest.encode(labels)


def _read_conditionals(path: Path, forest: "Forest", rows: int) -> "Array":
    import numpy as np

    from hiergen.data import ReadOptions, read_chunks
    from hiergen.data.numbers import read_numbers

    names = forest.taxonomy.names
    values = np.vstack([read_numbers(chunk, names) for chunk in read_chunks(path, ReadOptions(columns=names))])
    if len(values) != rows or not ((values >= 0) & (values <= 1)).all():
        raise InputError(f"{path}: must have {rows:,} rows, with P(node on | parent on) for every node")
    return values
