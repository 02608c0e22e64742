"""The paper's classifier: one-against-one LibSVM at every node, down to the order of its sums and its ties."""

from dataclasses import dataclass
from functools import cached_property
from math import ceil, comb
from typing import Self

import numpy as np
from scipy import sparse

from hiergen.arrays import Array, Matrix
from hiergen.errors import InputError
from hiergen.models.membership import Membership
from hiergen.parallel import in_chunks, parallel_map
from hiergen.solvers.binary import BinarySolver, Solutions, pairs_of
from hiergen.solvers.kernels import Basis, Kernel, KernelRows
from hiergen.solvers.native import jit
from hiergen.storage.checks import require, require_numbers
from hiergen.storage.schema import stored
from hiergen.tree.hierarchy import Hierarchy

MOST_CHILDREN = 3_000  # a node has a machine for every pair of them
BATCH = 512  # machines that are solved in one call
_ROWS_A_BATCH = 100  # so that the threads share a few large problems too


@stored("voting-tree")
@dataclass(frozen=True)
class VotingTree:
    tree: Hierarchy
    kernel: Kernel
    basis: Matrix
    coefficients: Matrix  # a line for each pair of siblings, node after node
    rho: Array

    @classmethod
    def train(cls, tree: Hierarchy, solver: BinarySolver, x: Matrix, labels: Array, threads: int) -> Self:
        check_width(tree)
        membership = Membership(tree, labels)
        jobs = []
        for node in tree.inner_nodes:
            (rows, ends), pairs = membership.sides(node), pairs_of(len(tree.children[node]))
            batches = min(max(ceil(len(pairs) / BATCH), len(rows) // _ROWS_A_BATCH), len(pairs))
            is_one_call = solver.is_libsvm and len(pairs) > len(rows) // _ROWS_A_BATCH
            jobs += [(rows, ends, batch) for batch in np.array_split(pairs, 1 if is_one_call else batches)]

        def solve(job: tuple[Array, Array, Array]) -> tuple[Matrix, Array]:
            starts, support, coefficients, rho = solver.solve_pairs(*job)
            parts = coefficients, support.astype(np.int32), starts.astype(np.int32)
            return sparse.csr_array(parts, (len(rho), len(labels))), rho

        lines, rho = zip(*parallel_map(solve, jobs, threads), strict=True)
        return cls(tree, solver.options.kernel, x, sparse.vstack(lines, format="csr"), np.concatenate(rho))

    @property
    def classes(self) -> tuple[str, ...]:
        return self.tree.classes

    def check(self, width: int) -> None:
        require(self.tree.degree <= MOST_CHILDREN and sparse.issparse(self.coefficients))
        require_numbers(self.rho, sum(comb(len(family), 2) for family in self.tree.children))
        require_numbers(self.basis, None, width)
        require_numbers(self.coefficients, len(self.rho), self.basis.shape[0])

    def predict(self, x: Matrix, threads: int = 1) -> Array:
        return in_chunks(self._descend, x, threads)

    predict_once = predict  # it has nothing to set up

    def probabilities(self, x: Matrix, threads: int = 1) -> Array:
        raise InputError("a model trained with --preset paper only votes, and has no probabilities")

    def _descend(self, x: Matrix) -> Array:
        kernel, lines = self._basis(x).T, self.coefficients
        reached = np.full(x.shape[0], self.tree.root)
        end = len(self.rho)
        for node in reversed(self.tree.inner_nodes):
            children = self.tree.children[node]
            start = end - comb(len(children), 2)
            if len(rows := np.flatnonzero(reached == node)):
                own = KernelRows.of(np.ascontiguousarray(kernel[:, rows]))
                ballots = vote(own, Solutions(lines.indptr[start:], lines.indices, lines.data, self.rho[start:end]))
                reached[rows] = np.take(children, elect(ballots, len(children), np.arange(len(rows))))
            end = start
        return reached

    @cached_property
    def _basis(self) -> Basis:
        return Basis(self.kernel, self.basis)


def check_width(tree: Hierarchy) -> None:
    if tree.degree > MOST_CHILDREN:
        raise InputError(
            f"a node has {tree.degree:,} children, which one-against-one would give {comb(tree.degree, 2):,}"
            f" machines; the limit is {MOST_CHILDREN:,} children (see --max-children)"
        )


@jit()
def vote(kernel: KernelRows, machines: Solutions) -> Array:
    """Each machine's ballot: a bit for each column of the (basis, rows) `kernel`, set where its first side wins."""
    ballots = np.zeros((len(machines.rho), (kernel.dense.shape[1] + 7) // 8), np.uint8)
    sums = np.empty(8 * ballots.shape[1])
    for machine, rho in enumerate(machines.rho):
        sums[:] = 0
        for place in range(machines.starts[machine], machines.starts[machine + 1]):
            line, coefficient = machines.support[place], machines.coefficients[place]
            if len(kernel.values):
                for entry in range(kernel.starts[line], kernel.starts[line + 1]):
                    sums[kernel.columns[entry]] += coefficient * kernel.values[entry]
            else:
                for row in range(kernel.dense.shape[1]):
                    sums[row] += coefficient * kernel.dense[line, row]
        for byte in range(ballots.shape[1]):
            for bit in range(8):
                ballots[machine, byte] |= (sums[np.uint64(8 * byte + bit)] - rho > 0) << bit
    return ballots


@jit()
def elect(ballots: Array, children: int, rows: Array) -> Array:
    """The child with most votes for each of `rows`, given a ballot for each pair (0, 1), (0, 2), ...
    A tie goes to the earlier child."""
    votes = np.zeros((children, 8, ballots.shape[1]), np.uint16)  # by bit and then by byte, which vectorises
    pair = 0
    for first in range(children):
        for second in range(first + 1, children):
            for bit in range(8):
                for byte in range(ballots.shape[1]):
                    won = np.uint16(ballots[pair, byte] >> bit & 1)
                    votes[first, bit, byte] += won
                    votes[second, bit, byte] += won ^ 1
            pair += 1
    return np.array([votes[:, row & 7, row >> 3].argmax() for row in rows])
