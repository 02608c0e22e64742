"""RUN/report.html, one page that needs no other file, and RUN/audit.csv."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import jinja2

from hiergen import spreadsheet
from hiergen.models.model import Model
from hiergen.report import verdict
from hiergen.report.chart import line_chart
from hiergen.report.inspection import taxonomy_lines
from hiergen.report.naming import name_nodes
from hiergen.report.summary import read_summary
from hiergen.search.audit import Findings, Tally
from hiergen.storage.files import write_text

Line = dict[str, Any]

_WORST_NODES = 10
_CHARTS = {
    "best_fitness": "Best fitness",
    "mean_depth": "Mean depth of a class",
    "mean_degree": "Mean children of a node",
}


def write_page(path: Path, title: str, findings: Findings, records: list[Line], jobs: list[Line]) -> Path:
    """`path` is a run folder that already has its model and summary."""
    model = Model.load(path)
    names = name_nodes(findings.given.tree, model.taxonomy) if findings.given else ()
    given_names = list(map(model.caption, names))
    moves = list(_moves(findings, given_names))
    if findings.given:
        lines = [_MOVE_COLUMNS, *(move.values() for move in moves)]
        write_text(
            path / "audit.csv", "\N{BYTE ORDER MARK}" * (not "".join(given_names).isascii()) + spreadsheet.to_csv(lines)
        )
    given = list(_nodes(findings.given, given_names)) if findings.given else []
    page = _template().render(
        title=title,
        summary=read_summary(path),
        verdict=verdict,
        taxonomy=taxonomy_lines(model.taxonomy),
        evolved=list(_nodes(findings.evolved, list(map(model.caption, model.names)))),
        given=given,
        worst=sorted((node for node in given if node["lost"]), key=lambda node: -node["lost"])[:_WORST_NODES],
        moves=moves,
        together=findings.together,
        records=records,
        charts={title: line_chart([record[key] for record in records]) for key, title in _CHARTS.items()},
        operators=_operators(records),
        jobs=jobs,
    )
    write_text(path / "report.html", page)
    return path / "report.html"


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("hiergen.templates", ""),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["number"] = format
    return environment.get_template("report.html.j2")


def _nodes(tally: Tally, names: Sequence[str]) -> Iterator[Line]:
    """Depth first, the largest groups first."""
    tree = tally.tree
    sizes, pending = tree.totals([1] * len(tree.classes)), [tree.root]
    while pending:
        node = pending.pop()
        counts = {figure: int(getattr(tally, figure)[node]) for figure in ("rows", "right", "lost")}
        yield {"name": names[node], "depth": tree.depths[node], "classes": sizes[node], **counts}
        pending += sorted(tree.children[node], key=lambda child: (sizes[child], -child))


_MOVE_COLUMNS = ("class", "from", "to", "fitness_gain", "fitness_margin", "accuracy_gain", "accuracy_margin")


def _moves(findings: Findings, names: Sequence[str]) -> Iterator[Line]:
    for move in findings.moves:
        assert findings.given
        nodes = move.leaf, findings.given.tree.parents[move.leaf], move.host
        figures = move.fitness.mean, move.fitness.margin, move.accuracy.mean, move.accuracy.margin
        cells = [*(names[node] for node in nodes), *(round(figure, 6) for figure in figures)]
        yield dict(zip(_MOVE_COLUMNS, cells, strict=True))


def _operators(records: list[Line]) -> list[Line]:
    """Each operator over all generations, the most successful first."""
    totals: dict[str, Counter[str]] = defaultdict(Counter)
    best: dict[str, float] = {}
    for name, own in (entry for record in records for entry in record["operators"].items()):
        totals[name].update(
            {key: own[key] for key in ("tried", "scored", "better")}, gain=own.get("mean", 0) * own["scored"]
        )
        if "max" in own:
            best[name] = max(own["max"], best.get(name, own["max"]))
    lines: list[Line] = [{"name": name, "best": best.get(name), **total} for name, total in totals.items()]
    return sorted(lines, key=lambda line: -line["better"] / line["tried"])
