"""What the model's out-of-fold answers show: confused pairs, doubtful labels and class boundaries."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from hiergen.models.multilabel.doubts import Doubts
from hiergen.models.out_of_fold import OutOfFold
from hiergen.search.audit import Findings

REVIEW_COLUMNS = ("row", "label", "suggested", "score")

_PAIRS, _EXAMPLES, _SHOWN = 10, 3, 10

Line = dict[str, Any]


def review(findings: Findings) -> Iterator[tuple[int, str, str, float]]:
    """Every row, numbered from 1, the likeliest to have a wrong label first."""
    doubts = findings.doubts or _doubts(findings.answers, findings.evolved.tree.classes)
    for place in np.argsort(-doubts.scores, kind="stable").tolist():
        score = float(f"{doubts.scores[place]:.9g}")
        yield int(doubts.rows[place]) + 1, doubts.labels[place], doubts.suggested[place], score


def _doubts(answers: OutOfFold | None, classes: Sequence[str]) -> Doubts:
    assert answers
    labels, suggested = ([classes[leaf] for leaf in own.tolist()] for own in (answers.labels, answers.rivals))
    return Doubts(np.arange(len(labels)), labels, suggested, answers.doubts)


def sections(findings: Findings, names: Sequence[str]) -> dict[str, list[Line]]:
    """For the page. Each line cites its rows under `examples`, as lists of row numbers."""
    merges = [
        {"first": names[own.first], "second": names[own.second], "auc": own.auc} for own in findings.merges[:_SHOWN]
    ]
    divisions = [
        {
            "name": names[own.leaf],
            "sizes": own.sizes,
            "nearest": [names[leaf] for leaf in own.nearest],
            "examples": [[row + 1 for row in half] for half in own.rows],
        }
        for own in findings.divisions[:_SHOWN]
    ]
    confused = list(_confused(findings.answers, names)) if findings.answers else []
    return {"confused": confused, "merges": merges, "divisions": divisions}


def cited_rows(findings: Findings) -> set[int]:
    lines = (line for own in sections(findings, findings.evolved.tree.classes).values() for line in own)
    return {row for line in lines for rows in line.get("examples", ()) for row in rows}


def _confused(answers: OutOfFold, names: Sequence[str]) -> Iterator[Line]:
    """The pairs with the most mistakes either way, each with its most confident ones."""
    labels, predicted, sizes = answers.labels, answers.predictions, np.bincount(answers.labels, minlength=len(names))
    wrong, rows_of = np.flatnonzero(labels != predicted), defaultdict(list)
    for row in wrong[np.argsort(-answers.doubts[wrong], kind="stable")].tolist():
        rows_of[tuple(sorted((labels[row], predicted[row])))].append(row)
    for pair, rows in sorted(rows_of.items(), key=lambda entry: -len(entry[1]))[:_PAIRS]:
        if len(rows) > 1:
            yield {
                "names": [names[leaf] for leaf in pair],
                "mistakes": len(rows),
                "rows": int(sizes[list(pair)].sum()),
                "examples": [[row + 1 for row in rows if labels[row] == leaf][:_EXAMPLES] for leaf in pair],
            }
