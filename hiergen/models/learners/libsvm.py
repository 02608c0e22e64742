"""LibSVM as the node learner, one child against the rest."""

from collections.abc import Sequence
from dataclasses import dataclass

from hiergen.arrays import Array, Matrix
from hiergen.models.examples import Examples
from hiergen.models.learners import FoldedTrainer, Learner, Trainer
from hiergen.models.machines import Machines, over_rows
from hiergen.solvers.binary import BinarySolver, Machine
from hiergen.solvers.svm_options import SvmOptions
from hiergen.storage.schema import stored


@stored("libsvm")
@dataclass(frozen=True)
class LibSvm(Learner):
    options: SvmOptions

    def bind(self, examples: Examples, threads: int) -> Trainer:
        return _Trainer(examples, self.options, threads)

    def __str__(self) -> str:
        return f"one-against-rest LibSVM, {self.options}"


class _Trainer(FoldedTrainer):
    def __init__(self, examples: Examples, options: SvmOptions, threads: int) -> None:
        super().__init__(examples)
        self._kernel, self._solver = options.kernel, BinarySolver(examples.x, options, threads)

    def _train(self, positive: Array, negative: Array) -> Machine:
        support, coefficients, rho = self._solver.solve(positive, negative)
        return Machine(support, coefficients / 2, (rho - 1) / 2)  # moves the margins from -1 and 1 to 0 and 1

    def _score(self, machine: Machine, x: Matrix) -> Array:
        return self._kernel(x, self._x[machine.support]) @ machine.coefficients - machine.rho

    def pack(self, trained: Sequence[Machine]) -> Machines:
        return over_rows(trained, self._kernel, self._x)
