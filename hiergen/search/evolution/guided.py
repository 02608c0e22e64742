"""The unconstrained search: edits aimed at pairs of classes that get confused, kept only if they beat the noise.

One edit to a tree of a thousand classes gains little, so all the edits that were accepted in one
generation are combined in the next.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from itertools import accumulate, islice
from random import Random
from typing import Any

from hiergen.arrays import Array, Matrix
from hiergen.options.settings import GUIDED_OPERATORS
from hiergen.search.evolution.base import Evolution, Individual, individuals, ranked
from hiergen.search.evolution.clustering import regroupings
from hiergen.search.evolution.seeds import TAXONOMIES, best_of_each_kind
from hiergen.search.evolution.trials import Score, Trial
from hiergen.storage.schema import stored
from hiergen.tree.edits import Edit, apply
from hiergen.tree.hierarchy import Hierarchy

STANDARD_ERRORS = 1.5  # by which an edit must beat the tree that it changes
_PATIENCE = 2  # generations without such an edit, after which a lineage ends
_DRAWS = 20  # for each new tree wanted
_HAA_GAIN = 0.001

# Each is given the paths down to a class and to one that it is mistaken for, from their last common node.
_OPERATORS: dict[str, Callable[[list[int], list[int], Random], Edit]] = {
    "join": lambda own, other, rng: Edit("move", rng.choice(own[1:]), other[-2]),
    "pair": lambda own, other, rng: Edit("pair", own[-1], other[-1]),
    "merge": lambda own, other, rng: Edit("pair", own[1], other[1]),
    "lift": lambda own, other, rng: Edit("move", rng.choice(own[2:] or own[1:]), own[0]),
    "dissolve": lambda own, other, rng: Edit("dissolve", rng.choice(own[1:-1] or own[:1])),
    "exchange": lambda own, other, rng: Edit("switch", own[-1], other[-1]),
}


@stored("lineage")
@dataclass
class Lineage:
    """The descendants of one seed."""

    founder: Individual
    leader: Individual
    base: Hierarchy  # the tree that the next edits are made to
    accepted: list[Edit] = field(default_factory=list)  # edits to it that wait to be combined, the best first
    failures: int = 0

    @property
    def name(self) -> str:
        return f"evolved from {self.founder.origin}"


@stored("guided", lines="lineages")
@dataclass(kw_only=True)
class Guided(Evolution):
    confusion: Matrix  # how much each class is mistaken for each other
    offspring: int  # new trees in each generation
    effort: int = 10**9  # the most new trees of a lineage, times the children of its widest node
    likeness: Array | None = None  # cosines between classes, until a taxonomy has been regrouped by them
    widest: int = 2  # the most children that a regrouped node may have
    lineages: list[Lineage] = field(default_factory=list)
    successes: dict[str, list[int]] = field(default_factory=dict)  # of each operator, and its tries

    @property
    def finalists(self) -> list[Individual]:
        return [lineage.leader for lineage in self.lineages]

    def _breed(self, rng: Random) -> Iterator[Trial]:
        living = [(rank, lineage) for rank, lineage in enumerate(self.lineages) if lineage.failures < _PATIENCE]
        for rank, lineage in living:
            yield from self._regroupings(lineage, rank)
            if lineage.accepted:
                yield from self._combinations(lineage, rank)
            else:
                count = min(self.offspring // len(self.lineages), self.effort // lineage.base.degree)
                yield from islice(self._unseen(self._edits(lineage, rank, rng)), max(count, 1))

    def _regroupings(self, lineage: Lineage, rank: int) -> Iterator[Trial]:
        if self.likeness is not None and lineage.founder.origin in TAXONOMIES and "regroup" in self._operators:
            for tree in regroupings(lineage.leader.tree, self.likeness, self.widest):
                yield Trial(self.limits.enforce(tree), "regroup", (rank,))

    def _edits(self, lineage: Lineage, rank: int, rng: Random) -> Iterator[Trial]:
        pairs, drawn = self.confusion.tocoo(), set()
        names = [name for name in self._operators if name in _OPERATORS]
        if not (pairs.nnz and names):
            return
        count = _DRAWS * self.offspring
        operators = rng.choices(names, [self._rate(name) for name in names], k=count)
        mistakes = rng.choices(range(pairs.nnz), cum_weights=list(accumulate(pairs.data.tolist())), k=count)
        for name, mistake in zip(operators, mistakes, strict=True):
            paths = _paths(lineage.base, int(pairs.row[mistake]), int(pairs.col[mistake]))
            if (edit := _OPERATORS[name](*paths, rng)) not in drawn:
                drawn.add(edit)
                if self.limits.allows(tree := apply(lineage.base, [edit])):
                    yield Trial(tree, name, (rank,), lineage.base, edit)

    @property
    def _operators(self) -> tuple[str, ...]:
        return self.settings.operators or GUIDED_OPERATORS

    def _rate(self, operator: str) -> float:
        accepted, tried = self.successes.get(operator, (0, 0)) if self.settings.adaptive else (0, 0)
        return (accepted + 1) / (tried + 10)

    def _combinations(self, lineage: Lineage, rank: int) -> Iterator[Trial]:
        edits: list[Edit] = []
        for edit in lineage.accepted:
            if self.limits.allows(apply(lineage.base, [*edits, edit])):
                edits.append(edit)
        for quarters in (4, 3, 2, 1):
            yield Trial(apply(lineage.base, edits[: max(len(edits) * quarters // 4, 2)]), "combine", (rank,))

    def _select(self, results: list[tuple[Trial, Score]]) -> dict[str, Any]:
        edited = [(trial, score) for trial, score in results if trial.origin != "regroup"]
        for rank, lineage in enumerate(self.lineages):
            self._advance(lineage, [(trial, score) for trial, score in edited if trial.parents == (rank,)])
        if self.generation:
            self.likeness = None
        newcomers = [
            individual for individual in individuals(results) if individual.origin == "regroup" or not self.generation
        ]
        self.lineages += [Lineage(founder, founder, founder.tree) for founder in self._founders(newcomers)]
        self.lineages.sort(key=lambda lineage: -lineage.leader.fitness)
        self.population = self.finalists
        return {} if self.generation else {"seeds": {seed.origin: seed.fitness for seed in individuals(results)}}

    def _founders(self, seeds: list[Individual]) -> list[Individual]:
        return best_of_each_kind(seeds)

    def _advance(self, lineage: Lineage, results: list[tuple[Trial, Score]]) -> None:
        kept = [(trial, score) for trial, score in results if self._is_accepted(lineage, trial, score)]
        kept.sort(key=lambda result: -(result[1].fitness or 0))
        lineage.failures = 0 if kept or lineage.accepted else lineage.failures + 1
        lineage.accepted = [trial.edit for trial, _ in kept if trial.edit] if len(kept) > 1 else []
        lineage.leader = replace(ranked([lineage.leader, *individuals(kept)])[0], origin=lineage.name)
        if not lineage.accepted:
            lineage.base = lineage.leader.tree

    def _is_accepted(self, lineage: Lineage, trial: Trial, score: Score) -> bool:
        is_accepted = (score.fitness or 0) - lineage.leader.fitness > STANDARD_ERRORS * score.noise
        accepted, tried = self.successes.get(trial.origin, (0, 0))
        self.successes[trial.origin] = [accepted + is_accepted, tried + 1]
        return is_accepted


@stored("greedy", lines="lineages")
@dataclass(kw_only=True)
class Greedy(Guided):
    """In the style of Tang, Zhang and Liu's HAA: one tree, its best edit each round, while that gains enough."""

    def _founders(self, seeds: list[Individual]) -> list[Individual]:
        return ranked(seeds)[:1]

    def _advance(self, lineage: Lineage, results: list[tuple[Trial, Score]]) -> None:
        best = ranked([lineage.leader, *individuals(results)])[0]
        self.is_settled = best.fitness - lineage.leader.fitness < _HAA_GAIN
        lineage.leader, lineage.base = replace(best, origin=lineage.name), best.tree


def _paths(tree: Hierarchy, first: int, second: int) -> tuple[list[int], list[int]]:
    own, other = tree.path(first), tree.path(second)
    shared = len(set(own) & set(other))
    return own[shared - 1 :], other[shared - 1 :]
