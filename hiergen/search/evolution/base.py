"""A search as a conversation: `ask` for the next trees, `tell` their scores. It never evaluates one itself."""

from abc import ABC, abstractmethod
from array import array
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import groupby
from random import Random
from statistics import fmean, pstdev
from typing import Any

import numpy as np

from hiergen.arrays import Array
from hiergen.options.settings import Settings
from hiergen.search.evolution.trials import Round, Score, Trial
from hiergen.search.fitness.cache import digest
from hiergen.storage.schema import stored
from hiergen.tree.edits import Edit
from hiergen.tree.hierarchy import Hierarchy
from hiergen.tree.limits import Limits


@stored("change")
@dataclass(frozen=True)
class Change:
    """An edit that a person can name, in the node numbers of the tree that the search started from."""

    edit: Edit
    gain: float  # in fitness, over the tree that it was tried on
    noise: float  # the standard error of that
    misfiled: float = 0.0  # for a correction: the probability that its class was under the wrong top category


@stored("individual")
@dataclass(frozen=True)
class Individual:
    """An evaluated tree."""

    tree: Hierarchy
    fitness: float
    accuracy: float
    origin: str
    changes: tuple[Change, ...] | None = None  # that made it, if the search keeps account of them


@dataclass(kw_only=True)
class Evolution(ABC):
    settings: Settings
    limits: Limits
    seeds: list[Trial]
    population: list[Individual] = field(default_factory=list)  # the best first
    generation: int = 0
    is_settled: bool = False
    seen: Array = field(default_factory=lambda: np.empty(0, np.uint64))

    def ask(self) -> Round | None:
        """The trees of the next generation, all distinct. Changes nothing."""
        last = self.settings.generations
        if self.is_settled or (last is not None and self.generation > last):
            return None
        bred = (
            self._breed(Random(f"{self.settings.seed}/{self.generation}"))
            if self.generation
            else self._first_generation()
        )
        trials = list(self._unseen(bred))
        return Round(self.generation, trials, self._cutoff() if self.settings.prune else None) if trials else None

    def tell(self, round: Round, scores: list[Score]) -> dict[str, Any]:
        """Select the survivors, and return a record of the generation."""
        results, parents = list(zip(round.trials, scores, strict=True)), self.population
        details = self._select(results)
        new = np.setdiff1d(np.array([_mark(trial.tree) for trial in round.trials], np.uint64), self.seen)
        self.seen = np.concatenate([self.seen, new])
        self.generation += 1
        self.seeds = []
        best = self.population[0]
        return {
            "generation": round.generation,
            "evaluated": len(new),
            "best_fitness": best.fitness,
            "best_accuracy": best.accuracy,
            "depth": best.tree.depth,
            "mean_depth": fmean(best.tree.depths[: len(best.tree.classes)]),
            "mean_degree": best.tree.root / len(best.tree.inner_nodes),
            "operators": _gains(results, parents),
        } | details

    @property
    @abstractmethod
    def finalists(self) -> list[Individual]:
        """The trees to make the final choice from."""

    def _unseen(self, trials: Iterable[Trial]) -> Iterator[Trial]:
        seen = set(self.seen.tolist())
        for trial in trials:
            if (mark := _mark(trial.tree)) not in seen:
                seen.add(mark)
                yield trial

    def _first_generation(self) -> Iterable[Trial]:
        return self.seeds

    @abstractmethod
    def _breed(self, rng: Random) -> Iterable[Trial]: ...

    @abstractmethod
    def _select(self, results: list[tuple[Trial, Score]]) -> dict[str, Any]:
        """Replace the population, and return anything to add to the record."""

    def _cutoff(self) -> float | None:
        return None


def ranked(individuals: Iterable[Individual]) -> list[Individual]:
    """The best first; of equals, the earlier."""
    return sorted(individuals, key=lambda individual: -individual.fitness)


def individuals(results: Iterable[tuple[Trial, Score]]) -> list[Individual]:
    return [
        Individual(trial.tree, score.fitness, score.accuracy or 0.0, trial.origin)
        for trial, score in results
        if score.fitness is not None
    ]


def _mark(tree: Hierarchy) -> int:
    return int.from_bytes(digest(array("i", tree.parents).tobytes())[:8])


def _gains(results: list[tuple[Trial, Score]], parents: list[Individual]) -> dict[str, dict[str, float]]:
    """For each operator, how its children did against their first parent. Pruned children have no gain."""
    table: dict[str, dict[str, float]] = {}
    bred = sorted((result for result in results if result[0].parents), key=lambda result: result[0].origin)
    for origin, group in groupby(bred, key=lambda result: result[0].origin):
        own = list(group)
        gains = [s.fitness - parents[t.parents[0]].fitness for t, s in own if s.fitness is not None]
        table[origin] = {"tried": len(own), "scored": len(gains), "better": sum(gain > 0 for gain in gains)}
        if gains:
            table[origin] |= {
                "mean": fmean(gains),
                "spread": pstdev(gains),
                "min": min(gains),
                "max": max(gains),
            }
    return table
