"""ARFF, with Clus's `hierarchical` attribute, which SciPy's reader refuses."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from hiergen.data.readers import Batch, delimited, tables
from hiergen.data.streams import open_text
from hiergen.errors import InputError
from hiergen.options.reading import ReadOptions
from hiergen.tree.taxonomy import Taxonomy

_ATTRIBUTE = re.compile(r"""@attribute\s+('.*?'|".*?"|\S+)\s+(.+)""", re.IGNORECASE)
_SPARSE_CELL = re.compile(r"""(\d+)\s+('.*?'|".*?"|[^,}]+)""")


def read(path: Path, options: ReadOptions) -> Iterator[Batch]:
    with open_text(path, options.encoding) as file:
        kinds, first = _header(path, file)
        trees = [name for name, kind in kinds.items() if kind.lower().startswith("hierarchical")]
        if not options.label:
            options = replace(
                options, label=tuple(trees[:1] or tables.label_columns(kinds, options) or list(kinds)[-1:])
            )
        taxonomy = _taxonomy(kinds[trees[0]]) if trees and options.label == (trees[0],) else None
        lines = _dense(file, list(kinds.values()))
        rows = delimited.rows(path, lines, first, quotechar="'", escapechar="\\")
        for batch in tables.from_rows(path, list(kinds), rows, options):
            labels = batch.labels and ["" if cell == "?" else cell.strip('"') for cell in batch.labels]
            yield batch._replace(labels=labels, taxonomy=taxonomy)


def _header(path: Path, file: Iterable[str]) -> tuple[dict[str, str], int]:
    """The type of each attribute, and the line on which the rows start."""
    kinds: dict[str, str] = {}
    for number, line in enumerate(map(str.strip, file), 1):
        if attribute := _ATTRIBUTE.fullmatch(line):
            kinds[attribute[1].strip("'\"")] = attribute[2]
        elif line.lower().startswith("@data") and kinds:
            return kinds, number + 1
    raise InputError(f"{path}: an ARFF file needs @ATTRIBUTE lines and then @DATA")


def _taxonomy(kind: str) -> Taxonomy:
    paths = kind[len("hierarchical") :].split(",")
    return Taxonomy.from_paths(path.strip().split("/") for path in paths if path.strip())


def _dense(lines: Iterable[str], kinds: list[str]) -> Iterator[str]:
    """Blank the comments, and write out sparse rows, which omit zeros and first nominal values."""
    defaults = [kind.strip("{}").split(",")[0] if kind.startswith("{") else "0" for kind in kinds]
    for line in map(str.strip, lines):
        if line.startswith("{"):
            cells = dict(enumerate(defaults)) | {int(at): cell for at, cell in _SPARSE_CELL.findall(line)}
            line = ",".join(cells.values())
        yield "" if line.startswith("%") else line
