"""Choosing a view, a kernel, gamma and C by climbing a grid. One label or many differ only in their loss and grid."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from hiergen.arrays import Matrix, squared_norms
from hiergen.models.learners import Learner
from hiergen.parallel import parallel_map

BOOSTED = "trees"  # the view that boosted trees learn from
NAME_WEIGHTS = (1.0, 0.1, 4.0)

_WORTH_A_MEMBER, _CHANCE = 0.02, 2.0  # of the log loss; and what one more free weight would gain one time in twenty


class Tuned(NamedTuple):
    members: dict[str, Learner]  # by view, the main one first
    view: str  # the one that is fittest alone
    name_weight: float


class Point(NamedTuple):
    view: Any
    kernel: str
    gamma: int = 0  # steps on the grid, from a first guess that suits the scale of the view
    cost: int = 0


class Climber(NamedTuple):
    loss: Callable[[Point], float]
    axes: Mapping[str, range]  # the steps that gamma and cost may take; one that the user gave is left out
    least_gain: Callable[[float], float]  # that is worth a step from this loss
    most_steps: int = 100
    threads: int = 0  # none, if the loss has threads of its own

    def best(self, points: list[Point]) -> Point:
        if len(points) == 1:
            return points[0]
        losses = parallel_map(self.loss, points, self.threads) if self.threads else list(map(self.loss, points))
        return points[int(np.argmin(losses))]

    def climb(self, here: Point) -> Point:
        """Step to the best neighbour for as long as that helps."""
        for _ in range(self.most_steps):
            near = self.best([*self.neighbours(here)] or [here])
            if near == here or self.loss(here) - self.loss(near) <= self.least_gain(self.loss(here)):
                break
            here = near
        return here

    def neighbours(self, point: Point) -> Iterator[Point]:
        for step in (1, -1):
            for axis, steps in self.axes.items():
                moved: Any = {axis: getattr(point, axis) + step}
                if moved[axis] in steps and (axis, point.kernel) != ("gamma", "linear"):
                    yield point._replace(**moved)


def earns_its_place(log_loss_without: float, log_loss_with: float, is_thorough: bool = False) -> bool:
    """Whether a view helps enough, on left-out rows, to be worth its time and size."""
    return log_loss_without - log_loss_with > max(0 if is_thorough else _WORTH_A_MEMBER * log_loss_without, _CHANCE)


def scale(x: Matrix) -> tuple[float, float]:
    """The mean square of the rows' lengths, and of their distances from their mean."""
    square = float(squared_norms(x).mean(dtype=float))
    return square, square - float(np.square(x.mean(axis=0, dtype=float)).sum())
