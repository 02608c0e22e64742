"""The binary problem for a linear kernel, as LIBLINEAR poses it by default: with the squared hinge loss.

LIBLINEAR itself copies the rows for every problem, and shuffles them with one generator for the whole
process, so its results would depend on the threads. Here every problem reads the same matrix.
"""

import numpy as np
from numba import njit
from scipy import sparse

from hiergen.arrays import Array, Matrix
from hiergen.learn.binary import Machine
from hiergen.learn.kernels import squared_norms

TOLERANCE = 0.01  # a tenth of LIBLINEAR's
_PASSES = 300
_OVERSHOOT = 1.25  # over-relaxation: the same solution, in fewer passes


class LinearSolver:
    """Solves any binary problem over the rows of `x`. Threads may share one.

    The intercept is the weight of a constant feature as large as a typical row, so it suits any scale.
    """

    def __init__(self, x: Matrix, cost: float) -> None:
        x = sparse.csr_array(x, dtype=np.double)
        self.cost = float(cost)
        self.constant = float(np.sqrt(squared_norms(x).mean())) or 1.0
        self._x = sparse.hstack([x, np.full((x.shape[0], 1), self.constant)], format="csr")
        self._squares = squared_norms(self._x)
        starts, columns = self._x.indptr.astype(np.uint64), self._x.indices.astype(np.uint32)
        self._layout = starts, columns, self._x.data.astype(np.single)  # ample for the tolerance, and faster

    def solve(self, positive: Array, negative: Array) -> Machine:
        """The machine's support is features, not rows, and its coefficients are their weights."""
        rows = np.concatenate([positive, negative])
        signs = np.repeat([1.0, -1.0], [len(positive), len(negative)])
        weights = np.zeros(self._x.shape[1], np.single)
        if not _dual_coordinate_descent(*self._layout, self._squares, rows, signs, self.cost, weights):
            weights = self._primal_newton(rows, signs)
        support = np.flatnonzero(weights[:-1] != 0)
        return Machine(support, weights[support].astype(float), -float(weights[-1]) * self.constant)

    def _primal_newton(self, rows: Array, signs: Array) -> Array:
        """Descent crawls on badly scaled features. LIBLINEAR then turns to this method too."""
        from sklearn.svm import LinearSVC

        x = self._x[rows]
        x.indices, x.indptr = sparse.safely_cast_index_arrays(x)
        return LinearSVC(C=self.cost, dual=False, fit_intercept=False, random_state=0).fit(x, signs).coef_[0]


@njit(nogil=True, cache=True, fastmath={"reassoc", "contract"})
def _dual_coordinate_descent(
    starts: Array,
    columns: Array,
    values: Array,
    squares: Array,
    rows: Array,
    signs: Array,
    cost: float,
    w: Array,
) -> bool:
    """Hsieh et al. (2008), with shrinking. Fills `w`, and says whether it converged."""
    np.random.seed(0)  # numba has a generator for each thread
    ridge = 0.5 / cost
    alpha, order = np.zeros(len(rows)), np.arange(len(rows))
    active, ceiling = len(rows), np.inf
    for _ in range(_PASSES):
        highest, lowest, place = 0.0, 0.0, 0
        while place < active:
            pick = place + int(np.random.random() * (active - place))
            i = order[pick]
            order[pick], order[place] = order[place], i
            row, margin = rows[i], np.float32(0)
            for entry in range(starts[row], starts[row + 1]):
                margin += w[columns[entry]] * values[entry]
            gradient = signs[i] * margin - 1 + ridge * alpha[i]
            if alpha[i] == 0 and gradient > ceiling:  # far outside the margin: set aside until the end
                active -= 1
                order[place], order[active] = order[active], i
                continue
            place += 1
            if alpha[i] > 0 or gradient < 0:
                highest, lowest = max(highest, gradient), min(lowest, gradient)
                step = max(-_OVERSHOOT * gradient / (squares[row] + ridge), -alpha[i])
                alpha[i] += step
                change = np.float32(step * signs[i])
                for entry in range(starts[row], starts[row + 1]):
                    w[columns[entry]] += change * values[entry]
        if highest - lowest > TOLERANCE:
            ceiling = highest if highest > 0 else np.inf
        elif active < len(rows):
            active, ceiling = len(rows), np.inf
        else:
            return True
    return False
