"""A finished run, in the terminal."""

import csv
import json
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Table

from hiergen.report import verdict
from hiergen.storage.files import reading
from hiergen.tree.hierarchy import Hierarchy

_LINES, _NAMES, _CHANGES = 30, 8, 5
_KEYS = {"rows", "classes", "features", "generations", "evaluated", "learner", "tree", "model"}


def read_summary(folder: Path) -> verdict.Summary:
    with reading(path := folder / "summary.json", "; the model still predicts, and --overwrite repeats the run"):
        summary = json.loads(path.read_bytes())
        if not summary.keys() >= _KEYS or not verdict.verdict(summary):
            raise KeyError
    return dict(summary)


def show(folder: Path, caption: Callable[[str], str] = str) -> None:
    summary = read_summary(folder)
    with reading(path := folder / "tree.txt", "; `hiergen export --format notation` prints it again"):
        tree = Hierarchy.parse(path.read_text("utf-8"))
    console = Console(markup=False, highlight=False, emoji=False)
    console.print(f"Chosen from {summary['evaluated']:,} trees ({summary['tree']['origin']})", style="bold")
    lines = list(islice(outline(tree, caption), _LINES + 1))
    lines[_LINES:] = ["... the rest is in tree.txt and the report"] * (len(lines) > _LINES)
    console.print("\n".join(lines), no_wrap=True, overflow="ellipsis")
    parts = ", ".join(f"{part['weight']:.2f} {part['tree']}" for part in summary["model"])
    console.print(
        "", *summary["features"], *verdict.duplicates(summary), f"At each node: {summary['learner']}", sep="\n"
    )
    console.print(
        f"Model: a blend of {parts}" if len(summary["model"]) > 1 else f"Model: {summary['model'][0]['tree']}"
    )
    for comparison in verdict.comparisons(summary):
        console.print(
            "", verdict.caption(comparison), _table(verdict.headings(comparison), verdict.table(comparison)), sep="\n"
        )
    console.print("", *verdict.coverage(summary), sep="\n")
    console.print(f"{verdict.headline(summary)} {verdict.verdict(summary)}", style="bold")
    for line in filter(None, [verdict.advice(summary)]):
        console.print(line, style="bold")
    for line in _top_changes(folder, summary.get("changes") or 0):
        console.print(f"  {_printable(line)}")
    console.print(f"Report: {folder / 'report.html'}", soft_wrap=True)


def _top_changes(folder: Path, count: int) -> list[str]:
    if not count:
        return []
    with (
        reading(path := folder / "changes.csv", "; `hiergen report` writes it again"),
        path.open(encoding="utf-8-sig", newline="") as file,
    ):
        lines = [line["description"] for line in islice(csv.DictReader(file), _CHANGES)]
    return lines + [f"... and {count - _CHANGES:,} more, in {path}"] * (count > _CHANGES)


def _printable(text: str) -> str:
    return text if text.isprintable() else ascii(text)


def outline(tree: Hierarchy, caption: Callable[[str], str] = str) -> Iterator[str]:
    """A line for each inner node, with the names of the classes that hang directly from it."""
    sizes, pending = tree.totals([1] * len(tree.classes)), [(tree.root, "", "")]
    while pending:
        node, branch, indent = pending.pop()
        names = [caption(tree.classes[child]) for child in tree.children[node] if child < len(tree.classes)]
        shown = ", ".join(map(_printable, names[:_NAMES]))
        more = f" and {len(names) - _NAMES:,} more" if len(names) > _NAMES else ""
        yield f"{branch}[{sizes[node]:,}] {shown}{more}"
        inner = [child for child in tree.children[node] if child >= len(tree.classes)]
        pending += [(child, f"{indent}└─ ", f"{indent}   ") for child in inner[-1:]]
        pending += [(child, f"{indent}├─ ", f"{indent}│  ") for child in reversed(inner[:-1])]


def _table(headings: list[str], lines: list[list[str]]) -> Table:
    filled = [place for place in range(len(headings)) if any(line[place] for line in lines)]
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for place in filled:
        table.add_column(headings[place], justify="right" if place else "left")
    for line in lines:
        table.add_row(*(line[place] for place in filled))
    return table
