"""The default search: the front of fitness against the number of changes to one starting tree.

Generations alternate. One tries many changes, each alone. The next adds those that paid, the best first, and each
prefix that is fitter than the last is a new point on the front. Misfiled classes are corrected before anything else.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import islice
from random import Random
from typing import Any

import numpy as np

from hiergen.arrays import Matrix
from hiergen.search.evolution.base import Change, Evolution, Individual, individuals
from hiergen.search.evolution.proposals import Proposer
from hiergen.search.evolution.seeds import best_of_each_kind
from hiergen.search.evolution.trials import Score, Trial
from hiergen.search.misfiling import LIKELY, Misfit
from hiergen.storage.schema import stored
from hiergen.tree.edits import Edit, apply
from hiergen.tree.hierarchy import Hierarchy

STANDARD_ERRORS = 2.0  # by which a change must beat the tree that it is tried on
PRICE = 0.0005  # and the fitness that it must gain to be worth its owner's trouble

_FINALISTS = 4  # points of the front, besides the start and its corrections


@stored("revision")
@dataclass(kw_only=True)
class Revision(Evolution):
    start: Hierarchy
    kinds: tuple[str, ...]  # of the changes to try
    confusion: Matrix  # how much each class is mistaken for each other
    offspring: int  # changes tried in a generation
    misfits: list[Misfit]  # until they have been tried
    front: list[Individual] = field(default_factory=list)  # each has more changes than the last, and is fitter
    waiting: list[Change] = field(default_factory=list)  # changes that paid alone, the best first
    others: list[Individual] = field(default_factory=list)  # seeds that only the model may use

    @property
    def finalists(self) -> list[Individual]:
        """Some points of the front, the fewest changes first, and then the others."""
        first = [point for point in self.front if all(change.misfiled for change in point.changes or ())]
        later = self.front[len(first) :]
        places = np.geomspace(1, len(later), _FINALISTS).round().astype(int).tolist() if later else []
        return [*first, *(later[place - 1] for place in sorted(set(places))), *self.others]

    @property
    def _changes(self) -> tuple[Change, ...]:
        return self.front[-1].changes or ()

    @property
    def _room(self) -> int:
        most = self.settings.max_changes
        return len(self.start.parents) if most is None else most - len(self._changes)

    def _first_generation(self) -> Iterator[Trial]:
        yield from sorted(self.seeds, key=lambda seed: seed.tree != self.start)

    def _breed(self, rng: Random) -> Iterator[Trial]:
        if self.waiting:
            yield from (Trial(tree, "combine", (0,)) for tree in self._combinations())
        elif self._room and (corrections := list(self._trials((own.edit for own in self.misfits), "correct"))):
            yield from corrections
        elif self._room:
            edits = Proposer(self.start, [change.edit for change in self._changes], self.confusion).edits(self.kinds)
            yield from islice(self._unseen(self._trials(edits)), self.offspring)

    def _unseen(self, trials: Iterable[Trial]) -> Iterator[Trial]:
        """A change may lead to a tree that was scored before. Its nodes are cached, so scoring it again is free."""
        seen = {point.tree for point in self.front}
        for trial in trials:
            if trial.tree not in seen:
                seen.add(trial.tree)
                yield trial

    def _trials(self, edits: Iterable[Edit], origin: str = "") -> Iterator[Trial]:
        leader, made = self.front[-1].tree, [change.edit for change in self._changes]
        for edit in edits:
            if self.limits.allows(tree := apply(self.start, [*made, edit])):
                yield Trial(tree, origin or edit.kind, (0,), leader, edit)

    def _combinations(self) -> dict[Hierarchy, tuple[Change, ...]]:
        """The leader with more and more of the waiting changes. Corrections are made all together or not at all."""
        found, changes = {self.front[-1].tree: self._changes}, self._changes
        for change in self.waiting:
            tree = apply(self.start, [own.edit for own in (*changes, change)])
            if tree not in found and self.limits.allows(tree) and len(changes) - len(self._changes) < self._room:
                found[tree] = changes = (*changes, change)
        return dict(list(found.items())[-1 if self.waiting[0].misfiled else 1 :])

    def _select(self, results: list[tuple[Trial, Score]]) -> dict[str, Any]:
        if not self.generation:
            first, *others = individuals(results)
            self.front, self.others = [replace(first, changes=())], best_of_each_kind(others)
        elif self.waiting:
            self._extend(individuals(results))
        else:
            self._judge(results)
        self.population = [self.front[-1]]
        seeds = {} if self.generation else {"seeds": {seed.origin: seed.fitness for seed in individuals(results)}}
        return {"changes": len(self._changes)} | seeds

    def _judge(self, results: list[tuple[Trial, Score]]) -> None:
        doubts, paying = {misfit.edit: misfit.probability for misfit in self.misfits}, {}
        for (trial, score), child in zip(results, individuals(results), strict=True):
            assert trial.edit
            gain = round(child.fitness - self.front[-1].fitness, 7)
            if _pays(change := Change(trial.edit, gain, score.noise, doubts.get(trial.edit, 0.0))):
                paying[change] = child
        self.is_settled, self.misfits = not (paying or self.misfits), []
        self.waiting = sorted(paying, key=lambda change: (-change.misfiled, -change.gain))
        if len(paying) == 1:
            self._extend([*paying.values()])

    def _extend(self, combined: list[Individual]) -> None:
        combinations, origin = self._combinations(), f"evolved from {self.front[0].origin}"
        for point in combined:
            changes = combinations[point.tree]
            price = 0 if changes[-1].misfiled else PRICE * (len(changes) - len(self._changes))
            if point.fitness - self.front[-1].fitness > price:
                self.front.append(replace(point, origin=origin, changes=changes))
        self.waiting = []


def _pays(change: Change) -> bool:
    """A class that is probably misfiled needs only to do no clear harm at home."""
    if change.misfiled >= LIKELY:
        return change.gain > -STANDARD_ERRORS * change.noise
    if change.misfiled:
        return change.gain > change.noise
    return change.gain > max(STANDARD_ERRORS * change.noise, PRICE)
