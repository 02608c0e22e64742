"""A taxonomy file as rows of cells: where its header is, and what each column holds."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from hiergen.errors import InputError
from hiergen.options.taxonomy import TaxonomyOptions
from hiergen.spreadsheet import as_typed
from hiergen.tree.taxonomy import URI, Category, plain

Rows = Sequence[Sequence[str]]

PARENT = {"parent", "parentid", "pid", "broader", "superclass", "supercategory"}
ID = {"child", "id", "code", "hscode", "key", "uri", "node", "notation"}
TITLE = {"name", "title", "label", "term"}
DEPTH = {"level", "depth", "rank", "tier"}
DESCRIPTION = {"description", "definition", "intro", "includes", "note", "notes", "comment", "comments"}
_OTHER_HEADINGS = """category subcategory cat l lvl group subgroup class subclass division section sector segment family
    commodity chapter path lineage taxonomy taxon domain kingdom phylum order genus species topic subtopic intent type
    concept seq source target"""
_HEADINGS = PARENT | ID | TITLE | DEPTH | DESCRIPTION | set(_OTHER_HEADINGS.split())

_HEAD_ROWS = 30
_CODE = re.compile(r"[^\W_][\w.:/\N{EN DASH}-]{0,30}|\d[\d. ]+")
_ID_AND_REST = re.compile(r"(\S+)\s+[-:\N{EN DASH}]\s+(.+)|([A-Z]*\d[\w.-]*)\s+([^\W\d]+(?:\W.*)?)")
_EMPTY_RANK = re.compile(r"[a-z]__")  # as Greengenes writes one


@dataclass(frozen=True)
class Grid:
    """All rows are equally long, and none is blank."""

    header: Sequence[str]
    rows: Rows
    options: TaxonomyOptions

    @classmethod
    def of(cls, cells: Rows, options: TaxonomyOptions) -> list[Self]:
        """Under its header, if it seems to have one, and as if it had none."""
        width = max(map(len, cells), default=0)
        rows = [own for row in cells if any(own := [*map(clean, row), *[""] * (width - len(row))])]
        rows = list(map(list, zip(*map(_without_points, zip(*rows, strict=True)), strict=True)))
        line = _header_line(rows, options)
        headed = [] if line is None else [cls(rows[line], rows[line + 1 :], options)]
        return [*headed, cls([""] * width, rows, options)]

    @cached_property
    def columns(self) -> dict[int, Sequence[str]]:
        """Those that are not empty."""
        return {place: cells for place, cells in enumerate(zip(*self.rows, strict=True)) if any(cells)}

    def named(self, kind: Collection[str]) -> list[int]:
        return [place for place, heading in enumerate(self.header) if not words(heading).isdisjoint(kind)]

    def told(self, role: str) -> list[int]:
        """The column that an option names, if one does."""
        if (name := getattr(self.options, f"taxonomy_{role}")) is None:
            return []
        if places := [place for place, heading in enumerate(self.header) if heading.casefold() == name.casefold()]:
            return places[:1]
        if name.isdigit() and 0 < int(name) <= len(self.header):
            return [int(name) - 1]
        raise InputError(f"--taxonomy-{role}: there is no column {name!r}")

    @cached_property
    def codes(self) -> list[int]:
        return [place for place, cells in self.columns.items() if _are_codes(cells) and place not in self.depths]

    @cached_property
    def depths(self) -> list[int]:
        """Columns that say how deep a row is. "Level 2" holds the categories of one level instead."""
        return [
            place
            for place in self.columns
            if (own := words(self.header[place])) & DEPTH and own.isdisjoint(ID | TITLE | {"#"})
        ]

    def is_key(self, place: int) -> bool:
        return len(set(self.columns[place]) - {""}) >= 0.9 * len(self.rows)

    def title_column(self, id: int) -> int | None:
        others = [place for place in self.columns if place not in (id, *self.named(PARENT), *self.depths)]
        texts = [place for place in others if place not in self.codes and id in self.codes]
        varied = [place for place in texts if 2 * len(set(self.columns[place])) > len(self.rows)]
        named = [place for place in self.named(TITLE) if place in others]
        named.sort(key=lambda place: place not in varied)
        return next(iter(self.told("title") + named + varied), None)

    def categories(self, id: int) -> list[Category]:
        """One for each row, as yet with no parents."""
        title = self.title_column(id)
        notes = [place for place in self.named(DESCRIPTION) if place != title]
        return [
            Category(row[id], (), *(("", "") if title is None else (row[title], row[id])), describe(row, notes))
            for row in self.rows
        ]


def describe(row: Sequence[str], places: list[int]) -> str:
    return " ".join(row[place] for place in places if row[place])


def clean(cell: str) -> str:
    return "" if _EMPTY_RANK.fullmatch(cell := as_typed(plain(cell.replace("_x000D_", "")))) else cell


def words(heading: str) -> set[str]:
    """A number stands as "#"."""
    found = re.findall(r"[^\W\d_]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", heading).casefold())
    return {"#" if word.isdigit() else word for word in found}


def is_code(cell: str) -> bool:
    return bool(_CODE.fullmatch(cell) or URI.fullmatch(cell))


def split(text: str, options: TaxonomyOptions) -> Rows:
    """Cut at the delimiter that gives a header, or else cuts the most lines. Lines that are paths stay whole."""
    grids = {mark: _cells(text, mark) for mark in "\t;|,"}

    def merit(mark: str) -> tuple[int, float, int]:
        widths = Counter(map(len, rows := grids[mark]))
        headings = max((_headings(row, options) for row in rows[:_HEAD_ROWS] if len(row) > 1), default=0)
        is_headed = headings > 1 and _header_line(rows, options) is not None
        return headings * is_headed, 1 - widths[1] / len(rows), max(widths.values())

    headings, share, _ = merit(mark := max(grids, key=merit))
    lines = [line.strip() for line in text.splitlines() if line.strip()]
    if headings or merit("\t")[1] >= 0.5:
        return grids[mark if headings else "\t"]
    if pairs := _ids_and_rest(lines):
        return pairs
    paths = max(sum(own in line for line in lines) for own in (" > ", "::", "--", "/", ">")) / len(lines)
    has_ids = any(all(map(is_code, own)) for own in zip(*grids[mark], strict=False)) and share == 1
    if (share >= 0.5 and share > paths) or has_ids:
        return grids[mark]
    return grids["\t"] if paths or share else [line.split() for line in lines]


def split_id(text: str) -> tuple[str, str] | None:
    """From "13 - Fruit", or "01.1 Food"."""
    found = _ID_AND_REST.fullmatch(text)
    return (found[1] or found[3], found[2] or found[4]) if found else None


def _without_points(cells: Sequence[str]) -> Sequence[str]:
    """A column of whole numbers with blanks in it is often saved as 1.0, 2.0."""
    numbers = [cell for cell in cells if cell[:1].isdigit()]
    return (
        [cell.removesuffix(".0") for cell in cells] if all(re.fullmatch(r"\d+\.0", own) for own in numbers) else cells
    )


def _ids_and_rest(lines: list[str]) -> Rows:
    pairs = [pair for line in lines if (pair := split_id(line))]
    return pairs if len(dict(pairs)) >= max(len(lines) - 3, 0.9 * len(lines)) else []


def _cells(text: str, delimiter: str) -> list[list[str]]:
    return [row for row in csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True) if row]


def _are_codes(cells: Sequence[str]) -> bool:
    codes = [cell for cell in cells if is_code(cell) and (re.search(r"[\d:]", cell) or cell.isupper())]
    return len(codes) >= max(0.9 * (filled := sum(map(bool, cells))) - 1, 0.6 * filled)


def _headings(row: Sequence[str], options: TaxonomyOptions) -> int:
    told = {name.casefold() for name in (options.taxonomy_id, options.taxonomy_parent, options.taxonomy_title) if name}
    short = [cell.strip() for cell in row if len(cell) < 50 and not cell.strip().isdigit()]
    return sum(2 * (cell.casefold() in told) or bool(words(cell) & _HEADINGS) for cell in short)


def _header_line(rows: Rows, options: TaxonomyOptions) -> int | None:
    """It has the most headings, none of which comes again below it. Any rows above it are a title, and are shorter."""
    if not rows:
        return None
    line = max(range(min(len(rows), _HEAD_ROWS)), key=lambda line: _headings(rows[line], options))
    header, filled = rows[line], [sum(map(bool, row)) for row in rows[: line + 1]]
    if filled[-1] == 1:
        return line if not line and words("".join(header)) <= _HEADINGS else None
    is_named = _headings(header, options) >= max(2, filled[-1] / 3) or any(words(cell) & PARENT for cell in header)
    repeats = bool(header[0]) and any(row[0] == header[0] and row != header for row in rows[line + 1 :])
    is_plain = all(words(cell) <= _HEADINGS | {"#"} for cell in header)
    return line if is_named and (is_plain or not repeats) and max(filled[:-1], default=0) < filled[-1] else None
