"""A hierarchy, with a distinct name for each node, in the notations that other programs read."""

import json
import re
from collections.abc import Callable, Iterator, Sequence

from hiergen.spreadsheet import to_csv
from hiergen.tree.hierarchy import Hierarchy

Names = Sequence[str]


def table(tree: Hierarchy, names: Names) -> str:
    below_root = [node for node, is_opening in _walk(tree) if is_opening][1:]
    rows = [("" if tree.depths[node] == 1 else names[tree.parents[node]], names[node]) for node in below_root]
    return to_csv([("parent", "child"), *rows])


def paths(tree: Hierarchy, names: Names) -> str:
    """Steps are parted by " > ", or by tabs where a name could be mistaken for a path."""
    rows = [[names[node] for node in tree.path(leaf)[1:]] for leaf in tree.leaves(tree.root)]
    if tree.depth == 1 or any(re.search(r'[>"\t\n\r]|^[#(\[{]|(?i:parent|level)', name) for name in names):
        return to_csv([[f"level {depth + 1}" for depth in range(max(tree.depth, 2))], *rows], "\t")
    return "".join(" > ".join(row) + "\n" for row in rows)


def nested_json(tree: Hierarchy, names: Names) -> str:
    lines = []
    for node, is_opening in _walk(tree):
        name = json.dumps(names[node], ensure_ascii=False)
        if node == tree.root:
            line = "[" if is_opening else "]"
        elif tree.children[node]:
            line = f'{{"name": {name}, "children": [' if is_opening else "]}" + _comma(tree, node)
        else:
            line = f'{{"name": {name}}}' + _comma(tree, node)
        lines.append(" " * tree.depths[node] + line + "\n")
    return "".join(lines)


def newick(tree: Hierarchy, names: Names) -> str:
    parts = []
    for node, is_opening in _walk(tree):
        if tree.children[node]:
            parts.append("(" if is_opening else ")")
        if node != tree.root and not (is_opening and tree.children[node]):
            name = names[node] if names[node].isalnum() else "'" + names[node].replace("'", "''") + "'"
            parts.append(name + _comma(tree, node))
    return "".join(parts) + ";\n"


def notation(tree: Hierarchy, names: Names) -> str:
    return f"{tree}\n"


def dot(tree: Hierarchy, names: Names) -> str:
    nodes = [f"  {node} [label={json.dumps(name, ensure_ascii=False)}];" for node, name in enumerate(names)]
    edges = [f"  {parent} -> {node};" for node, parent in enumerate(tree.parents[:-1])]
    return "\n".join(["digraph hierarchy {", "  rankdir=LR;", "  node [shape=box];", *nodes, *edges, "}\n"])


WRITERS: dict[str, Callable[[Hierarchy, Names], str]] = {
    "table": table,
    "paths": paths,
    "json": nested_json,
    "newick": newick,
    "notation": notation,
    "dot": dot,
}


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
