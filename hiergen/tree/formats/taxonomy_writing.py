"""A hierarchy in the notations that other programs read. Each node has a distinct name, and a code has a title too."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

from hiergen.errors import InputError
from hiergen.spreadsheet import as_text, to_csv
from hiergen.tree.formats.taxonomy_reading import parse
from hiergen.tree.hierarchy import Hierarchy

Names = Sequence[str]


def table(tree: Hierarchy, names: Names, titles: Names) -> str:
    below_root = [node for node, is_opening in _walk(tree) if is_opening][1:]
    rows = [
        ("" if tree.depths[node] == 1 else names[tree.parents[node]], names[node], titles[node]) for node in below_root
    ]
    return to_csv(row[: 2 + any(titles)] for row in [("parent", "child", "title"), *rows])


def paths(tree: Hierarchy, names: Names, titles: Names) -> str:
    """Steps are parted by " > ", or are columns where the names would not read back so."""
    captions = _captions(names, titles)
    rows = [[captions[node] for node in tree.path(leaf)[1:]] for leaf in tree.leaves(tree.root)]
    short = [[*row[:-1], row[-1].removeprefix(" > ".join([*row[:-1], ""]))] for row in rows]  # a label may be its path
    text = "".join(" > ".join(row) + "\n" for row in short)
    with suppress(InputError):
        read = parse(text)
        if (
            read.notation == "paths"
            and set(read.names) >= set(map("/".join, short))
            and all(as_text(row[0]) == row[0] for row in rows)
        ):
            return text
    return to_csv([[f"level {depth + 1}" for depth in range(max(tree.depth, 2))], *rows], "\t")


def nested_json(tree: Hierarchy, names: Names, titles: Names) -> str:
    lines = []
    for node, is_opening in _walk(tree):
        name = json.dumps(names[node], ensure_ascii=False)
        name += f', "title": {json.dumps(titles[node], ensure_ascii=False)}' if titles[node] else ""
        if node == tree.root:
            line = "[" if is_opening else "]"
        elif tree.children[node]:
            line = f'{{"name": {name}, "children": [' if is_opening else "]}" + _comma(tree, node)
        else:
            line = f'{{"name": {name}}}' + _comma(tree, node)
        lines.append(" " * tree.depths[node] + line + "\n")
    return "".join(lines)


def newick(tree: Hierarchy, names: Names, titles: Names) -> str:
    parts, names = [], _captions(names, titles)
    for node, is_opening in _walk(tree):
        if tree.children[node]:
            parts.append("(" if is_opening else ")")
        if node != tree.root and not (is_opening and tree.children[node]):
            name = names[node] if names[node].isalnum() else "'" + names[node].replace("'", "''") + "'"
            parts.append(name + _comma(tree, node))
    return "".join(parts) + ";\n"


def notation(tree: Hierarchy, names: Names, titles: Names) -> str:
    return f"{tree}\n"


def dot(tree: Hierarchy, names: Names, titles: Names) -> str:
    names = _captions(names, titles)
    nodes = [f"  {node} [label={json.dumps(name, ensure_ascii=False)}];" for node, name in enumerate(names)]
    edges = [f"  {parent} -> {node};" for node, parent in enumerate(tree.parents[:-1])]
    return "\n".join(["digraph hierarchy {", "  rankdir=LR;", "  node [shape=box];", *nodes, *edges, "}\n"])


WRITERS: dict[str, Callable[[Hierarchy, Names, Names], str]] = {
    "table": table,
    "paths": paths,
    "json": nested_json,
    "newick": newick,
    "notation": notation,
    "dot": dot,
}


def _captions(names: Names, titles: Names) -> Names:
    return [
        f"{name} - {title}" if title and " " not in name else name for name, title in zip(names, titles, strict=True)
    ]


def _walk(tree: Hierarchy) -> Iterator[tuple[int, bool]]:
    """Each node as it opens, depth first, and each inner node again as it closes."""
    pending = [(tree.root, True)]
    while pending:
        yield (step := pending.pop())
        node, is_opening = step
        if is_opening and tree.children[node]:
            pending += [(node, False), *((child, True) for child in reversed(tree.children[node]))]


def _comma(tree: Hierarchy, node: int) -> str:
    return "" if node == tree.children[tree.parents[node]][-1] else ","
