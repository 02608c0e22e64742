"""RUN/report.html, one page that needs no other file, and the tables beside it."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import jinja2

from hiergen import spreadsheet
from hiergen.models.model import Model
from hiergen.models.multilabel.classifier import MultilabelClassifier
from hiergen.report import changes, mistakes, verdict
from hiergen.report.chart import Chart, line_chart
from hiergen.report.inspection import taxonomy_lines
from hiergen.report.naming import name_nodes
from hiergen.report.summary import read_summary
from hiergen.search.audit import Findings, Tally
from hiergen.storage.files import write_text

Line = dict[str, Any]

_WORST = 10
_CHARTS = {
    "best_fitness": "Fitness of the fittest tree",
    "mean_depth": "Its mean depth of a class",
    "mean_degree": "Its mean children of a node",
}


def write_page(path: Path, title: str, findings: Findings, records: list[Line], jobs: list[Line]) -> Path:
    """`path` is a run folder that already has its model and summary."""
    model = Model.load(path)
    summary, evolved_names = read_summary(path), list(map(model.caption, model.names))
    given_names = list(map(model.caption, name_nodes(findings.given.tree, model.taxonomy))) if findings.given else []
    moves, made, trees = list(_moves(findings, given_names)), [], _trees(findings, evolved_names, given_names)
    if findings.given:
        _write_table(path / "audit.csv", _MOVE_COLUMNS, (move.values() for move in moves))
    if findings.given and findings.changes is not None:
        made = list(changes.describe(findings.changes, findings.given.tree, given_names))
        _write_table(path / "changes.csv", changes.COLUMNS, (change.values() for change in made))
    if findings.answers or findings.doubts:
        _write_table(path / "review.csv", mistakes.REVIEW_COLUMNS, mistakes.review(findings))
    moved = {change["category"] for change in made}
    page = _template().render(
        title=title,
        summary=summary,
        verdict=verdict,
        taxonomy=taxonomy_lines(model.taxonomy),
        changes=made,
        trees=trees,
        worst=sorted((node for node in trees.get("given", ()) if node["lost"]), key=lambda node: -node["lost"])[
            :_WORST
        ],
        moves=[move for move in moves if move["class"] not in moved],
        texts=findings.texts,
        is_out_of_fold=bool(findings.answers),
        is_multilabel=isinstance(model.classifier, MultilabelClassifier),
        records=records,
        charts=_charts(summary, records),
        operators=_operators(records),
        jobs=jobs,
        troubles=[line for line in jobs if line["job"].trouble],
        **mistakes.sections(findings, evolved_names),
    )
    write_text(path / "report.html", page)
    return path / "report.html"


def _write_table(path: Path, columns: Sequence[str], lines: Iterable[Iterable[object]]) -> None:
    """The mark makes a spreadsheet read it as UTF-8."""
    text = spreadsheet.to_csv(chain([columns], lines))
    write_text(path, text if text.isascii() else f"\N{BYTE ORDER MARK}{text}")


def _trees(findings: Findings, names: Sequence[str], given_names: Sequence[str]) -> dict[str, list[Line]]:
    """Only the given one, if it is unchanged."""
    evolved, given = findings.evolved, findings.given
    if not given:
        return {"evolved": list(_nodes(evolved, names, [""] * len(names)))}
    before, after = (given.tree, given_names), (evolved.tree, names)
    trees = {"given": list(_nodes(given, given_names, changes.marks(*before, *after, "dissolved", "moves to")))}
    if evolved.tree != given.tree:
        trees["evolved"] = list(_nodes(evolved, names, changes.marks(*after, *before, "new", "moved from")))
    return trees


def _charts(summary: verdict.Summary, records: list[Line]) -> dict[str, Chart]:
    if front := summary.get("front"):
        steps = [point["changes"] for point in front]
        chart = line_chart([point["fitness"] for point in front], steps, "changes", steps.index(summary["changes"]))
        return {"Fitness by number of changes. The dot is the evolved tree.": chart} if len(front) > 1 else {}
    return {title: line_chart([record[key] for record in records]) for key, title in _CHARTS.items()}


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


def _nodes(tally: Tally, names: Sequence[str], marks: Sequence[str]) -> Iterator[Line]:
    """Depth first, the largest groups first."""
    tree = tally.tree
    sizes, pending = tree.totals([1] * len(tree.classes)), [tree.root]
    while pending:
        node = pending.pop()
        counts = {figure: int(getattr(tally, figure)[node]) for figure in ("rows", "right", "lost")}
        yield {"name": names[node], "depth": tree.depths[node], "classes": sizes[node], "mark": marks[node], **counts}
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
