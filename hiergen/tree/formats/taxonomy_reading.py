"""Taxonomies from the notations that people keep them in."""

import csv
import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from hiergen.errors import InputError
from hiergen.spreadsheet import as_typed
from hiergen.tree.hierarchy import NO_PARENT, Hierarchy
from hiergen.tree.taxonomy import Taxonomy, path_separator, plain

_NEWICK = re.compile(r"\[[^\]]*\]|:[^,();\[]*|'(?:[^']|'')*'|[(),]|[^\s,():;\[][^,():;\[]*")
_PARENT = re.compile(r"parent([ _]?(id|name|label|category))?")
_CHILD = ("child", "child id", "id", "node", "category id", "category", "label", "name")
_LEVEL = re.compile(r"(?:level|category|label)[ _]?(\d+)", re.IGNORECASE)
_HEADING = re.compile(r"path|label|(sub)?category|l\d", re.IGNORECASE)
_HEAD_ROWS = 10


def parse(text: str) -> Taxonomy:
    """Recognise the notation by its shape."""
    text = re.sub(r"\A((# |// |```).*\n)+|```\s*\Z", "", text).strip()
    lines = text.splitlines(keepends=True)
    for mark in ",\t;|":
        if text[:1] not in "([{" and any(map(_is_header, csv.reader(lines[:_HEAD_ROWS], delimiter=mark))):
            return from_grid(list(csv.reader(lines, delimiter=mark, skipinitialspace=True)))
    if not text:
        raise InputError("the taxonomy is empty")
    if re.match(r'[\[{]\s*["\[{]', text):
        return _from_json(text)
    if text.startswith("(") and text.endswith(";"):
        return _from_newick(text)
    if "\n" not in text or (text.startswith("(") and text.endswith(")")):
        return _from_notation(text)
    if _is_outline(lines):
        return Taxonomy.from_paths(_outline_paths(lines))
    return from_grid(_cells(lines))


def from_grid(grid: Sequence[Sequence[str]]) -> Taxonomy:
    """From a parent-child table, or from one path a row."""
    rows = [[as_typed(plain(cell)) for cell in row] for row in grid if any(map(str.strip, row))]
    for place, row in enumerate(rows[:_HEAD_ROWS]):
        if columns := _edge_columns(row):
            return _from_table([[*below, *[""] * len(row)] for below in rows[place + 1 :]], *columns)
        if levels := _level_columns(row):
            return _from_rows([[(below + [""] * len(row))[at] for at in levels] for below in rows[place + 1 :]])
    return _from_rows(rows[1:] if rows and all(map(_HEADING.fullmatch, rows[0])) else rows)


def _is_header(row: Sequence[str]) -> bool:
    return bool(_edge_columns(row) or _level_columns(row))


def _level_columns(header: Sequence[str]) -> list[int]:
    """The places of columns such as "level 1" and "level 2", from the top down."""
    levels = sorted((int(found[1]), at) for at, cell in enumerate(header) if (found := _LEVEL.fullmatch(cell.strip())))
    return [at for _, at in levels] if len(levels) > 1 else []


def _edge_columns(header: Sequence[str]) -> tuple[int, int, int] | None:
    """The places of the parent, the child and the child's title, if this is the header of such a table."""
    keys = [cell.strip().casefold() for cell in header]
    parent = next((place for place, key in enumerate(keys) if _PARENT.fullmatch(key)), None)
    if parent is None or len(keys) < 2:
        return None
    places = {key.replace("_", " "): place for place, key in enumerate(keys)}
    child = next((places[key] for key in _CHILD if key in places), int(parent == 0))
    return parent, child, places.get("name", child)


def _from_table(rows: list[list[str]], parent: int, child: int, title: int) -> Taxonomy:
    taxonomy = Taxonomy.from_edges((row[parent] or None, row[child]) for row in rows if row[child])
    titles = {row[child]: row[title] for row in rows}
    return replace(taxonomy, titles=tuple(titles.get(name) or name for name in taxonomy.names))


def _from_rows(rows: list[list[str]]) -> Taxonomy:
    paths = list(_filled_down(rows))
    if all(len(path) == 1 for path in paths) and (mark := path_separator([path[0] for path in paths])):
        return Taxonomy.from_paths([step.strip() for step in path[0].split(mark) if step] for path in paths)
    if all(len(path) == 2 for path in paths) and _are_edges(paths):
        return Taxonomy.from_edges((parent, child) for parent, child in paths)
    return Taxonomy.from_paths(paths)


def _filled_down(rows: list[list[str]]) -> Iterator[list[str]]:
    """In a spreadsheet, blank cells at the start of a row repeat those above."""
    path: list[str] = []
    for row in filter(any, rows):
        indent = next(place for place, cell in enumerate(row) if cell)
        path = path[:indent] + [cell for cell in row if cell]
        yield path


def _are_edges(pairs: Sequence[Sequence[str]]) -> bool:
    """Whether some child is listed as a parent. Otherwise, pairs mean the same as paths of two steps."""
    parents = {parent for parent, _ in pairs}
    children = {child for parent, child in pairs if child != parent and child.casefold() != "other"}
    return bool(parents & children)


def _cells(lines: list[str]) -> list[list[str]]:
    """Each line cut at the likeliest delimiter. Paths stay whole, but lose any quotation marks."""
    counts = Counter(mark for line in lines for mark in ("\t", " > ", "/", "::", ">", ",", ";", "|") if mark in line)
    likeliest = next((mark for mark in ("\t", " > ") if counts[mark]), None)
    mark = likeliest or max(",;|", key=counts.__getitem__)
    if not likeliest and counts[mark] < max(counts.values(), default=0):
        mark = "/"
    if not counts:
        return [line.split() for line in lines]
    return list(csv.reader(lines, delimiter=mark if mark in "\t,;|" else "\t", skipinitialspace=True))


def _is_outline(lines: list[str]) -> bool:
    indented = [line for line in lines if line.strip() and line[0] in " \t"]
    return len(indented) * 2 > len(lines) - lines.count("\n")


def _outline_paths(lines: list[str]) -> Iterator[list[str]]:
    above: list[tuple[int, str]] = []
    for line in filter(str.strip, lines):
        indent = len(line) - len(line.lstrip())
        above = [*(step for step in above if step[0] < indent), (indent, re.sub(r"^[-*] ", "", line.strip()))]
        yield [title for _, title in above]


def _from_json(text: str) -> Taxonomy:
    try:
        value = json.loads(text, parse_int=str, parse_float=str)
        if edges := _json_edges(value):
            return Taxonomy.from_edges(edges)
        return Taxonomy.from_paths(_json_paths(value, ()))
    except json.JSONDecodeError as error:
        raise InputError(f"line {error.lineno} is not JSON: {error.msg}") from None
    except RecursionError:
        raise InputError("the JSON is nested too deeply; use a parent-child table") from None


def _json_edges(value: Any) -> list[tuple[str | None, str]]:
    """The edges of a flat object, which maps each child to its parent or each parent to its children."""
    if not isinstance(value, dict) or "name" in value:
        return []
    if all(isinstance(parent, str | None) for parent in value.values()):
        return [(parent, child) for child, parent in value.items()]
    if all(isinstance(names, list) and all(isinstance(name, str) for name in names) for names in value.values()):
        edges = [(parent, child) for parent, children in value.items() for child in children]
        return list(edges) if _are_edges(edges) else []
    return []


def _json_paths(value: Any, above: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    yield above
    match value:
        case str():
            yield (*above, value)
        case {"name": str(name)}:
            yield from _json_paths(value.get("children"), (*above, name))
        case dict():
            for name, below in value.items():
                yield from _json_paths(below, (*above, name))
        case list():
            for item in value:
                yield from [(*above, *map(str, item))] if isinstance(item, list) else _json_paths(item, above)


def _from_notation(text: str) -> Taxonomy:
    tree = Hierarchy.parse(text)
    return _from_parents(list(tree.parents), [*tree.classes, *[""] * len(tree.inner_nodes)])


def _from_newick(text: str) -> Taxonomy:
    parents, titles, node = [NO_PARENT], [""], 0
    for token in _NEWICK.findall(text):
        if token in (",", ")") and (node := parents[node]) == NO_PARENT:
            raise InputError("the Newick tree closes a bracket that it never opened")
        if token in ("(", ","):
            parents.append(node)
            titles.append("")
            node = len(parents) - 1
        elif token[0] not in ")[:":
            titles[node] = token[1:-1].replace("''", "'") if token[0] == "'" else token.strip()
    if node != 0:
        raise InputError("the Newick tree leaves a bracket open")
    return _from_parents(parents, titles)


def _from_parents(parents: list[int], titles: list[str]) -> Taxonomy:
    """A root without a title is left out. Other nodes are numbered where their title is missing or shared."""
    counts = Counter(titles)
    names = [
        title if title and counts[title] == 1 else f"{title or 'group'} #{node}" for node, title in enumerate(titles)
    ]
    root = parents.index(NO_PARENT)
    tops = (NO_PARENT,) if titles[root] else (NO_PARENT, root)
    kept = [node for node in range(len(parents)) if node not in tops]
    taxonomy = Taxonomy.from_edges(
        (None if parents[node] in tops else names[parents[node]], names[node]) for node in kept
    )
    title_of = dict(zip(names, titles, strict=True))
    return replace(taxonomy, titles=tuple(title_of[name] or name for name in taxonomy.names))
