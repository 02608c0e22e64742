"""Qi and Davison's genetic algorithm, and the exhaustive search that finds what it is looking for."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from random import Random
from typing import Any

from hiergen.search.evolution.base import Evolution, Individual, individuals, ranked
from hiergen.search.evolution.trials import Score, Trial
from hiergen.storage.schema import stored
from hiergen.tree.enumeration import all_trees
from hiergen.tree.operators import CROSSOVERS, MUTATIONS, OPERATORS

POPULATION = 100
WATCHED = 5  # the search stops when the fitness of this many best trees stands still for a generation


@stored("genetic")
@dataclass(kw_only=True)
class Genetic(Evolution):
    """Each generation, every survivor has one child by each operator, and the best distinct trees survive."""

    @property
    def finalists(self) -> list[Individual]:
        return self.population[:WATCHED]

    def _breed(self, rng: Random) -> Iterator[Trial]:
        trees = [individual.tree for individual in self.population]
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
        self.population = ranked(self.population + individuals(results))[: self._size]
        self.is_settled = self._watch_list() == before
        best = {individual.tree for individual in self.population[:WATCHED]}
        ranks = [list(trial.parents) for trial, _ in results if trial.parents and trial.tree in best]
        return {"parent_ranks": ranks}

    def _cutoff(self) -> float | None:
        return self.population[-1].fitness if len(self.population) == self._size else None

    def _watch_list(self) -> list[float]:
        return [individual.fitness for individual in self.population[:WATCHED]]

    @property
    def _size(self) -> int:
        return self.settings.population or POPULATION


@stored("exhaustive")
@dataclass(kw_only=True)
class Exhaustive(Evolution):
    """One generation that holds every tree within the limits."""

    @property
    def finalists(self) -> list[Individual]:
        return self.population

    def _first_generation(self) -> Iterable[Trial]:
        trees = filter(self.limits.allows, all_trees(self.seeds[0].tree.classes))
        return (Trial(tree, "exhaustive") for tree in trees)

    def _breed(self, rng: Random) -> Iterable[Trial]:
        return ()

    def _select(self, results: list[tuple[Trial, Score]]) -> dict[str, Any]:
        self.population = [
            max(individuals(results), key=lambda individual: (individual.fitness, -individual.tree.root))
        ]
        return {}


def _mates(count: int, rng: Random) -> dict[int, int]:
    """Ranks paired off at random. An odd one out takes a mate that already has one."""
    order = rng.sample(range(count), count)
    return {rank: order[place ^ 1 if place ^ 1 < count else 0] for place, rank in enumerate(order)}
