"""The changes to the user's taxonomy, in words, and marked on both trees."""

from collections.abc import Iterator, Sequence
from typing import Any

from hiergen.models.metrics import Z_95
from hiergen.search.evolution.base import Change
from hiergen.tree.hierarchy import Hierarchy

COLUMNS = ("change", "category", "from", "to", "classes", "fitness_gain", "fitness_margin", "description")


def describe(changes: Sequence[Change], given: Hierarchy, names: Sequence[str]) -> Iterator[dict[str, Any]]:
    """A line under COLUMNS for each. `names` are those of the nodes of `given`."""
    sizes = given.totals([1] * len(given.classes))
    for change in changes:
        edit = change.edit
        name, home = names[edit.node], names[given.parents[edit.node]] if edit.node != given.root else ""
        host, classes = names[edit.host] if edit.kind in ("move", "join") else "", sizes[edit.node]
        match edit.kind:
            case "dissolve":
                words = f"Dissolve “{name}”: put what it holds directly under its parent."
            case "join":
                words = f"Join “{name}” into “{host}”."
            case "split":
                classes, leaving = sum(sizes[node] for node in edit.leaving), [names[node] for node in edit.leaving]
                words = f"Split “{name}”: make a new group of {'; '.join(leaving)}."
            case _:
                reason = ", beside classes like it" if change.misfiled else ""
                words = f"Move “{name}” from “{home}” to “{host}”{reason}."
        figures = round(change.gain, 6), round(Z_95 * change.noise, 6)
        yield dict(zip(COLUMNS, (edit.kind, name, home, host, classes, *figures, words), strict=True))


def marks(
    tree: Hierarchy, names: Sequence[str], other: Hierarchy, other_names: Sequence[str], absent: str, moved: str
) -> list[str]:
    """For each node, how it differs in the other tree. The children of a new or lost group have not moved."""
    theirs, ours = {name: node for node, name in enumerate(other_names)}, set(names)

    def mark(node: int) -> str:
        if names[node] not in theirs:
            return absent
        here, there = names[tree.parents[node]], other_names[other.parents[theirs[names[node]]]]
        return f"{moved} {there}" if here != there and here in theirs and there in ours else ""

    return [*map(mark, range(tree.root)), ""]
