"""Cutting the heavy steps into tasks, by rough estimates of their seconds. A poor estimate changes no result."""

from collections.abc import Iterator, Sequence

from hiergen.features.embeddings import characters_read
from hiergen.models.examples import Examples
from hiergen.models.learners import Learner
from hiergen.models.learners.squared_hinge import GRAM_ROWS
from hiergen.models.membership import Membership
from hiergen.models.solved import BinaryProblems
from hiergen.models.training import binary_problems
from hiergen.models.tuning import BOOSTED
from hiergen.run.execution import Execution
from hiergen.run.pool.sizing import split
from hiergen.search.steps import draw_rows
from hiergen.search.study import Study
from hiergen.search.tuning import Tuner
from hiergen.tree.hierarchy import Hierarchy
from hiergen.worker.tasks import EncodeTask, FitTask, TuneTask

# Seconds of one core.
_A_CHARACTER = 5e-5  # through an encoder that gives 384 numbers; one that gives twice as many takes six times as long
_A_TUNING_CELL = 3e-6
_A_KERNEL_VALUE = 2e-8
_A_ROW, _A_ROW_OF_THE_SMALLER_SIDE = 1e-6, 5e-8  # for a machine; the second is for each row of its node

_ENDS = 10  # characters that take as long as the marks at a text's ends


def encoding(encoder: str, width: int, texts: list[str], execution: Execution) -> list[EncodeTask]:
    """Texts of one length are encoded together."""
    texts, pace = sorted(texts, key=len), _A_CHARACTER * (width / 384) ** 2.6 / (10 if execution.site.gpus else 1)
    seconds = [pace * (characters_read(text) + _ENDS) for text in texts]
    return [EncodeTask(encoder, own) for own in split(texts, seconds, execution, setup=2)]


def tuning(study: Study, execution: Execution) -> list[TuneTask]:
    """None, if one job might as well do it all."""
    if study.is_multilabel:
        return []
    points = (tuner := Tuner(study, draw_rows(study)[2], {})).likely_points()
    parts = split(points, [_A_TUNING_CELL * tuner.cells] * len(points), execution)
    return list(map(TuneTask, parts)) if parts[1:] else []


def fitting(
    trees: list[Hierarchy], learners: dict[str, Learner], rows: Examples, is_final: bool, execution: Execution
) -> list[FitTask]:
    """None, if one job might as well do it all. Boosted trees are one model for all nodes, and are not split."""
    problems = dict(_new_problems(trees, rows))
    parts = split([*problems], [*problems.values()], execution, _A_KERNEL_VALUE * min(len(rows), GRAM_ROWS) ** 2)
    views = [view for view in learners if view != BOOSTED and parts[1:]]
    return [FitTask(_gathered(view, trees, part), is_final) for view in views for part in parts]


def _new_problems(trees: list[Hierarchy], rows: Examples) -> Iterator[tuple[tuple[int, int], float]]:
    """The tree and the node at which a trainer first meets each binary problem, and its seconds."""
    seen = set()
    for place, tree in enumerate(trees):
        sizes, problems = Membership(tree, rows.labels).sizes, binary_problems(tree)
        for node in tree.siblings:
            if problems[node] not in seen:
                seen.add(problems[node])
                count = sizes[tree.parents[node]]
                yield (
                    (place, node),
                    count * (_A_ROW + _A_ROW_OF_THE_SMALLER_SIDE * min(sizes[node], count - sizes[node])),
                )


def _gathered(view: str, trees: list[Hierarchy], part: Sequence[tuple[int, int]]) -> BinaryProblems:
    nodes: dict[Hierarchy, list[int]] = {}
    for place, node in part:
        nodes.setdefault(trees[place], []).append(node)
    return BinaryProblems(view, [*nodes], [*nodes.values()])
