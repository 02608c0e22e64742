"""The notations that show a taxonomy by nesting: outlines, JSON, Newick and the paper's."""

import json
import re
import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from hiergen.errors import InputError
from hiergen.tree.formats.grid import DESCRIPTION, ID, PARENT, TITLE, Rows, words
from hiergen.tree.formats.tabular import detailed
from hiergen.tree.hierarchy import NO_PARENT, Hierarchy
from hiergen.tree.taxonomy import MAX_DEPTH, Category, Taxonomy

Path = tuple[str, ...]

_BARE_SPACE = re.compile(r"('(?:[^']|'')*'|\[[^\]]*\])|(?<=[^\s(),:;\]']) +(?=[^\s(),:;\['])")


def outline(text: str) -> Taxonomy:
    above: list[tuple[int, str]] = []
    paths = []
    for line in filter(str.strip, text.splitlines()):
        indent = len(line) - len(line.lstrip())
        above = [*(step for step in above if step[0] < indent), (indent, re.sub(r"^[-*] ", "", line.strip()))]
        paths.append([title for _, title in above])
    return Taxonomy.from_paths(paths)


def from_json(text: str) -> Taxonomy | Rows:
    """Records that name their parents, and a mapping from text to text, are tables."""
    try:
        value = json.loads(text, parse_int=str, parse_float=str)
        if rows := _rows(value):
            return rows
        if edges := _edges(value):
            return Taxonomy.from_edges(edges)
        found = list(_paths(value, ()))
        return detailed((path for path, _ in found), found)
    except json.JSONDecodeError as error:
        raise InputError(f"line {error.lineno} is not JSON: {error.msg}") from None
    except RecursionError:
        raise InputError("the JSON is nested too deeply; use a parent-child table") from None


def notation(text: str) -> Taxonomy:
    tree = Hierarchy.parse(text)
    return _from_parents(list(tree.parents), [*tree.classes, *[""] * len(tree.inner_nodes)])


def newick(text: str) -> Taxonomy:
    import dendropy

    text = _BARE_SPACE.sub(lambda found: found[1] or "_", text)  # people type the spaces that Newick forbids
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(limit + MAX_DEPTH)
    try:
        trees = dendropy.TreeList.get(data=text, schema="newick", suppress_leaf_node_taxa=True)
    except (dendropy.utility.error.DataParseError, RecursionError) as error:
        raise InputError(f"is not valid Newick: {getattr(error, 'message', 'it is nested too deeply')}") from None
    finally:
        sys.setrecursionlimit(limit)
    if len(trees) != 1:
        raise InputError(f"holds {len(trees)} Newick trees; keep one")
    number = {node: place for place, node in enumerate(trees[0].preorder_node_iter())}
    return _from_parents(
        [number.get(node.parent_node, NO_PARENT) for node in number], [node.label or "" for node in number]
    )


def _records(value: Any) -> Iterator[dict[str, Any]]:
    if isinstance(value, dict):
        yield value
    for item in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from _records(item)


def _rows(value: Any) -> Rows:
    records = [own for own in _records(value) if _field(own, ID | TITLE) and any(words(key) & PARENT for key in own)]
    is_list = isinstance(value, list) and all(isinstance(own, dict) and not _children(own) for own in value)
    if records := records or (value if is_list and any(_field(own, ID) for own in value) else []):
        keys = list({key: None for own in records for key, cell in own.items() if isinstance(cell, str | None)})
        return [keys, *([cell if isinstance(cell := own.get(key), str) else "" for key in keys] for own in records)]
    is_flat = (
        isinstance(value, dict) and "name" not in value and all(isinstance(own, str | None) for own in value.values())
    )
    if is_flat and any(value.values()) and len(set(value.values())) > 0.8 * len(value) > 4:  # codes and their titles
        return [["code", "title"], *([code, title or ""] for code, title in value.items())]
    return []


def _edges(value: Any) -> list[tuple[str | None, str]]:
    """The edges of a flat object, which maps each child to its parent or each parent to its children."""
    if not isinstance(value, dict) or "name" in value:
        return []
    if all(isinstance(parent, str | None) for parent in value.values()):
        return [(parent, child) for child, parent in value.items()]
    if all(isinstance(names, list) and all(isinstance(name, str) for name in names) for names in value.values()):
        edges = [(parent, child) for parent, children in value.items() for child in children if child != parent]
        return list(edges) if any(child in value and child.casefold() != "other" for _, child in edges) else []
    return []


def _field(record: dict[str, Any], kind: set[str]) -> str:
    return next((cell for key, cell in record.items() if key.casefold() in kind and isinstance(cell, str)), "")


def _children(record: dict[str, Any]) -> list[Any]:
    lists = (own for key, own in record.items() if isinstance(own, list) and key != "children")
    nested = (item for own in lists for item in own if isinstance(item, dict))
    return [record["children"]] if record.get("children") else list(nested)


def _paths(value: Any, above: Path) -> Iterator[tuple[Path, Category]]:
    match value:
        case str():
            yield (*above, value), Category(value)
        case dict() if name := _field(value, {"name"}) or _field(value, TITLE) or _field(value, ID):
            title = _field(value, {"title"}) or name
            id = _field(value, ID) or (name if title != name else "")
            yield (*above, name), Category(name, (), title, id, _field(value, DESCRIPTION))
            for child in _children(value):
                yield from _paths(child, (*above, name))
        case dict():
            for name, below in value.items():
                yield (*above, name), Category(name)
                yield from _paths(below, (*above, name))
        case list():
            for item in value:
                is_path = isinstance(item, list)
                yield from [((*above, *map(str, item)), Category(""))] if is_path else _paths(item, above)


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
