"""Binary problems, named so that they can be solved elsewhere, and their machines, packed to come back."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from hiergen.arrays import Array
from hiergen.models.learners import Trained
from hiergen.solvers.binary import Machine
from hiergen.storage.schema import stored
from hiergen.tree.hierarchy import Hierarchy


@stored("binary-problems")
@dataclass(frozen=True)
class BinaryProblems:
    """Each is one node of a tree against its siblings."""

    view: str
    trees: list[Hierarchy]
    nodes: list[list[int]]  # for each tree


@stored("solved")
@dataclass(frozen=True)
class Solved:
    """The machines end to end, in the order of their problems."""

    problems: BinaryProblems
    support: Array
    coefficients: Array
    rho: Array
    scores: Array
    ends: Array  # (machines, 2): of each one's support, and of its scores

    @classmethod
    def pack(cls, problems: BinaryProblems, trained: Sequence[Trained]) -> Self:
        machines, scores = zip(*trained, strict=True)
        support, coefficients, rho = zip(*machines, strict=True)
        ends = np.cumsum([[len(one), len(other)] for one, other in zip(support, scores, strict=True)], axis=0)
        joined = np.concatenate
        return cls(problems, joined(support), joined(coefficients), np.array(rho), joined(scores), ends)

    def unpack(self) -> Iterator[Trained]:
        support, coefficients = (np.split(own, self.ends[:-1, 0]) for own in (self.support, self.coefficients))
        machines = map(Machine, support, coefficients, self.rho.tolist())
        return map(Trained, machines, np.split(self.scores, self.ends[:-1, 1]))
