"""Reading the user's files for a command, and the command that only shows what was read."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from hiergen.cli.options import TAXONOMY_OPTIONS, reading_options, with_options
from hiergen.errors import InputError

if TYPE_CHECKING:
    from hiergen.data import Dataset


def register(app: typer.Typer) -> None:
    app.command()(with_options(how=TAXONOMY_OPTIONS, reading=reading_options("group"))(inspect))


def inspect(
    data: Annotated[Path | None, typer.Argument(metavar="[DATA]", help="Labelled rows.", show_default=False)] = None,
    taxonomy: Annotated[Path | None, typer.Option(metavar="FILE", help="With DATA, or alone.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    *,
    how: dict[str, Any],
    reading: dict[str, Any],
) -> None:
    """Show how files are read: the columns' roles, the classes, the duplicates and the top of the taxonomy."""
    from hiergen.data import ReadOptions, TaxonomyFile
    from hiergen.options.taxonomy import TaxonomyOptions
    from hiergen.report import inspection

    if data:
        from hiergen.run.inputs import read_datasets

        rows = read_datasets(reading, data, taxonomy=taxonomy, how=how)[0]
        read = rows.taxonomy
    elif taxonomy:
        rows, read = None, TaxonomyFile(taxonomy, ReadOptions(**reading).encoding, TaxonomyOptions(**how)).read()
    else:
        raise InputError("give DATA, or --taxonomy FILE, or both")
    found = inspection.findings(rows, read)
    print(json.dumps(found, indent=2) if as_json else "\n".join(inspection.lines(found, read)), file=utf8_output())


def read_and_describe(
    reading: dict[str, Any], *files: Any, **more: Any
) -> tuple["Dataset", "Dataset | None", "Dataset | None"]:
    """`read_datasets`, and the shape of the taxonomy on standard error, so that a misreading shows at once."""
    from hiergen.report.inspection import label_lines, taxonomy_lines
    from hiergen.run.inputs import read_datasets

    datasets = read_datasets(reading, *files, **more)
    for line in taxonomy_lines(datasets[0].taxonomy):
        print(f"Taxonomy: {line}", file=sys.stderr)
    for line in label_lines(datasets[0]):
        print(line, file=sys.stderr)
    return datasets


def utf8_output() -> Any:
    """Labels are written as UTF-8 whatever the locale, as they are read."""
    sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    return sys.stdout
