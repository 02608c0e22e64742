"""ARFF, and the ways in which Clus, MEKA and Mulan say which of its attributes are labels."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from xml.etree import ElementTree

import arff

from hiergen.data.readers import Batch, tables
from hiergen.data.streams import beside, open_bytes, open_text
from hiergen.errors import InputError
from hiergen.options.reading import ReadOptions
from hiergen.tree.taxonomy import Taxonomy

_ATTRIBUTE = re.compile(r"""@attribute\s+('(?:\\.|[^'])*'|"(?:\\.|[^"])*"|[^\s{]+)\s*(.+)""", re.IGNORECASE)
_COMMENT = re.compile(r"""('(?:\\.|[^'])*'|"(?:\\.|[^"])*")|(?:^|\s)%.*""")
_MEKA = re.compile(r"@relation.*\s-C\s+(-?\d+)", re.IGNORECASE)
_FLAGS = 50  # more 0/1 attributes than this are counts of words, and so numbers


@dataclass
class _Lines:
    """The file as the parser takes it. That knows no hierarchical type, so all but nominal attributes are strings."""

    file: Iterable[str]
    number: int = 0
    meka_labels: int = 0
    hierarchy: tuple[int, str] | None = None  # the attribute's place, and its declaration

    def __iter__(self) -> Iterator[str]:
        attributes = 0
        for line in self.file:
            self.number += 1
            line = (_COMMENT.sub(lambda found: found[1] or "", line) if "%" in line else line).strip()
            if line[:9].lower() == "@relation":
                self.meka_labels, line = int(meka[1]) if (meka := _MEKA.match(line)) else 0, "@relation r"
            elif found := _ATTRIBUTE.fullmatch(line):
                name, kind = found.groups()
                if kind[:12].lower() == "hierarchical":
                    self.hierarchy = self.hierarchy or (attributes, kind[12:])
                name = name if name[0] in "'\"" else f"'{name}'"
                attributes, line = attributes + 1, f"@attribute {name} {kind if kind[0] == '{' else 'string'}"
            yield line


def read(path: Path, options: ReadOptions) -> Iterator[Batch]:
    with open_text(path, options.encoding) as file:
        try:
            yield from _batches(path, lines := _Lines(file), options)
        except arff.ArffException as error:
            cause = {
                arff.BadDataFormat: "does not have one value for each attribute",
                arff.BadNominalValue: "has a value that its attribute does not declare",
                arff.BadAttributeName: "repeats the name of an attribute",
            }.get(type(error), "is not ARFF, which has @RELATION, @ATTRIBUTE lines, @DATA, and quotes around spaces")
            raise InputError(f"{path}, line {lines.number}: {cause}") from None


def _batches(path: Path, lines: _Lines, options: ReadOptions) -> Iterator[Batch]:
    parsed = arff.load(iter(lines), return_type=arff.DENSE_GEN)
    kinds = dict(parsed["attributes"])
    names, flags = list(kinds), [name for name, kind in kinds.items() if sorted(kind) == ["0", "1"]]
    clus = (names[lines.hierarchy[0]],) if lines.hierarchy else ()
    taxonomy = _clus_taxonomy(lines.hierarchy[1]) if lines.hierarchy and options.label in ((), clus) else None
    if not (options.label or clus or options.columns) and (mulan := _mulan_taxonomy(beside(path, ".xml"), names)):
        options, taxonomy = replace(options, label=mulan.names), mulan if mulan.shape["depth"] > 1 else None
    if not options.label:
        meka = names[: lines.meka_labels] if lines.meka_labels >= 0 else names[lines.meka_labels :]
        label = clus or meka or tables.label_columns(names, options) or _last(path, names, flags, options)
        options = replace(options, label=tuple(label), lists=options.lists or ("set" if len(meka) > 1 else None))
    counts = set(flags if len(flags) - len(options.label) > _FLAGS else ())
    options = replace(options, nominal=tuple(name for name in names if kinds[name] != "STRING" and name not in counts))
    labels = set(tables.label_columns(names, options))
    missing = ["" if name in labels else "?" for name in names]
    rows = (
        (
            lines.number,
            [own if cell is None else cell for cell, own in zip(row, missing, strict=True)] if None in row else row,
        )
        for row in parsed["data"]
    )
    for batch in tables.from_rows(path, names, rows, options):
        yield batch._replace(taxonomy=taxonomy, options=options)


def _last(path: Path, names: list[str], flags: list[str], options: ReadOptions) -> list[str]:
    """Weka's convention. But Mulan's labels are the last few attributes, and the file does not say how many."""
    count = next((count for count, name in enumerate(reversed(names)) if name not in flags), len(names))
    if count > 1 and not options.columns and not tables.LABEL_NAME.fullmatch(names[-1]):
        raise InputError(
            f"{path}: its last {count} attributes are all 0 or 1, and nothing says which are labels. Give each with"
            f" --label, or put Mulan's {beside(path, '.xml').name} beside the file, or end its @relation with"
            f" MEKA's -C -{count}"
        )
    return names[-1:]


def _clus_taxonomy(declaration: str) -> Taxonomy:
    """Clus lists paths for a tree, and for a graph each parent with a child, starting from "root"."""
    paths = [path.strip().split("/") for path in declaration.split(",") if path.strip()]
    tops = {path[0] for path in paths} - {path[-1] for path in paths}
    is_linked = len({path[0] for path in paths}) > 1 or tops == {"root"}
    if len(tops) == 1 and is_linked and all(len(set(path)) == len(path) == 2 for path in paths):
        return Taxonomy.from_edges((None if parent == "root" else parent, child) for parent, child in paths)
    return Taxonomy.from_paths(paths)


def _mulan_taxonomy(path: Path, attributes: list[str]) -> Taxonomy | None:
    if not path.exists():
        return None
    try:
        with open_bytes(path) as file:
            elements = list(ElementTree.parse(file).iter())
    except ElementTree.ParseError as error:
        raise InputError(f"{path}: is not XML: {error}") from None
    edges = [(up.get("name"), own.get("name", "")) for up in elements for own in up if own.tag.endswith("label")]
    if strays := [name for _, name in edges if name not in attributes]:
        raise InputError(f"{path}: names the label {strays[0]!r}, which is no attribute of the ARFF file beside it")
    return Taxonomy.from_edges(edges) if edges else None
