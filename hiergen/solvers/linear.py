"""The binary problem for a linear kernel, as LIBLINEAR poses it by default: with the squared hinge loss.

LIBLINEAR itself copies the rows for every problem, and shuffles them with one generator for the whole
process, so its results would depend on the threads. Here every problem reads the same matrix.
"""

import numpy as np
from scipy import sparse

from hiergen.arrays import Array, Matrix, squared_norms
from hiergen.solvers.binary import Machine
from hiergen.solvers.descent import Goal, SparseRows, descend

TOLERANCE = 0.01  # a tenth of LIBLINEAR's
_PASSES = 300


class LinearSolver:
    """Solves any binary problem over the rows of `x`. Threads may share one.

    The intercept is the weight of a constant feature as large as a typical row, so it suits any scale.
    """

    def __init__(self, x: Matrix, cost: float, weights: Array | float = 1.0) -> None:
        x = sparse.csr_array(x, dtype=np.double)
        self.cost = float(cost)
        self.constant = float(np.sqrt(squared_norms(x).mean())) or 1.0
        self._x = sparse.hstack([x, np.full((x.shape[0], 1), self.constant)], format="csr")
        starts, columns = self._x.indptr.astype(np.uint64), self._x.indices.astype(np.uint32)
        ridges = np.full(x.shape[0], 0.5 / self.cost) / weights
        self._layout = SparseRows(starts, columns, self._x.data.astype(np.single), squared_norms(self._x), ridges)

    def solve(self, positive: Array, negative: Array) -> Machine:
        """The machine's support is features, not rows, and its coefficients are their weights."""
        rows = np.concatenate([positive, negative])
        signs = np.full(self._x.shape[0], -1.0)
        signs[positive] = 1
        weights = np.zeros(self._x.shape[1], np.single)
        goal = Goal(-1.0, TOLERANCE, _PASSES, overshoot=1.25)
        if not descend(self._layout, rows, signs, goal, np.zeros(len(signs)), weights):
            weights = self._primal_newton(rows, signs[rows])
        support = np.flatnonzero(weights[:-1] != 0)
        return Machine(support, weights[support].astype(float), -float(weights[-1]) * self.constant)

    def _primal_newton(self, rows: Array, signs: Array) -> Array:
        """Descent crawls on badly scaled features. LIBLINEAR then turns to this method too."""
        from sklearn.svm import LinearSVC

        x = self._x[rows]
        x.indices, x.indptr = sparse.safely_cast_index_arrays(x)
        svc = LinearSVC(C=self.cost, dual=False, fit_intercept=False, random_state=0)
        return svc.fit(x, signs, 0.5 / self.cost / self._layout.ridges[rows]).coef_[0]
