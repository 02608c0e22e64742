"""Qi and Davison's genetic algorithm, and the exhaustive search that finds what it is looking for."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from random import Random
from typing import Any

from hiergen.archive import stored
from hiergen.search.evolution import Evolution, Member, members, ranked
from hiergen.search.trials import Score, Trial
from hiergen.tree.enumeration import all_trees
from hiergen.tree.operators import CROSSOVERS, MUTATIONS, OPERATORS

POPULATION = 100
WATCHED = 5  # the search stops when the fitness of this many best trees stands still for a generation


@stored
@dataclass(kw_only=True)
class Genetic(Evolution):
    """Each generation, every survivor has one child by each operator, and the best distinct trees survive."""

    @property
    def finalists(self) -> list[Member]:
        return self.population[: 1 if self.settings.is_paper else WATCHED]

    def _breed(self, rng: Random) -> Iterator[Trial]:
        trees = [member.tree for member in self.population]
        mates = {name: _mates(len(trees), rng) for name in CROSSOVERS}
        for rank, tree in enumerate(trees):
            for name in self.settings.operators or OPERATORS:
                if name in MUTATIONS:
                    yield Trial(self.limits.enforce(MUTATIONS[name](tree, rng)), name, (rank,))
                else:
                    child = CROSSOVERS[name](tree, trees[mates[name][rank]], rng)
                    yield Trial(self.limits.enforce(child), name, (rank, mates[name][rank]))

    def _select(self, results: list[tuple[Trial, Score]]) -> dict[str, Any]:
        before = self._watch_list()
        self.population = ranked(self.population + members(results))[: self._size]
        self.is_settled = self._watch_list() == before
        best = {member.tree for member in self.population[:WATCHED]}
        ranks = [list(trial.parents) for trial, _ in results if trial.parents and trial.tree in best]
        return {"parent_ranks": ranks}

    def _cutoff(self) -> float | None:
        return self.population[-1].fitness if len(self.population) == self._size else None

    def _watch_list(self) -> list[float]:
        return [member.fitness for member in self.population[:WATCHED]]

    @property
    def _size(self) -> int:
        return self.settings.population or POPULATION


@stored
@dataclass(kw_only=True)
class Exhaustive(Evolution):
    """One generation that holds every tree within the limits."""

    @property
    def finalists(self) -> list[Member]:
        return self.population

    def _sow(self) -> Iterable[Trial]:
        trees = filter(self.limits.allows, all_trees(self.seeds[0].tree.classes))
        return (Trial(tree, "exhaustive") for tree in trees)

    def _breed(self, rng: Random) -> Iterable[Trial]:
        return ()

    def _select(self, results: list[tuple[Trial, Score]]) -> dict[str, Any]:
        self.population = [max(members(results), key=lambda member: (member.fitness, -member.tree.root))]
        return {}


def _mates(count: int, rng: Random) -> dict[int, int]:
    """Ranks paired off at random. An odd one out takes a mate that already has one."""
    order = rng.sample(range(count), count)
    return {rank: order[place ^ 1 if place ^ 1 < count else 0] for place, rank in enumerate(order)}
