"""The default fitness: how probable each training row finds its own class, when left out of training.

That probability is a product over the nodes on the row's true path, so a node needs only its own rows.
Fitness is the mean of its square root. Unlike accuracy it notices a row that is nearly right, and unlike
log-loss it is not ruled by a few hopeless rows.
"""

from functools import partial

import numpy as np

from hiergen.arrays import Array
from hiergen.models import calibration, metrics
from hiergen.models.examples import Examples
from hiergen.models.learners import Learner
from hiergen.models.membership import Membership
from hiergen.search.evolution.trials import Score, Trial
from hiergen.search.fitness.cache import digest
from hiergen.search.fitness.evaluator import DIGITS, Evaluator
from hiergen.solvers.softmax import log_softmax
from hiergen.tree.hierarchy import Hierarchy

_ROW_RESULT = np.dtype([("row", np.int32), ("log_probability", np.float32), ("is_misrouted", bool)])


class CrossValidationEvaluator(Evaluator):
    def __init__(self, examples: Examples, learner: Learner, threads: int) -> None:
        super().__init__(examples.labels.max() + 1, (examples, repr(learner)), threads)
        self._labels, self._groups = examples.labels, examples.groups
        self._weights = calibration.row_weights(examples)
        self._group_count = len(np.unique(self._groups[self._weights > 0])) or 1
        self._trainer = learner.bind(examples, threads)

    def rows(self, tree: Hierarchy) -> tuple[Array, Array]:
        """For each row, its fitness, and whether greedy decoding gets it right."""
        groups, keys = self._names(tree)
        membership = Membership(tree, self._labels)
        nodes = (
            self._cache.get(key, partial(self._row_results, node, groups, membership), share=True)
            for node, key in keys.items()
        )
        results = np.frombuffer(b"".join(nodes), _ROW_RESULT)
        over_path = partial(np.bincount, results["row"], minlength=len(self._labels))
        return np.exp(over_path(results["log_probability"]) / 2), over_path(results["is_misrouted"]) == 0

    def gain(self, before: Array, after: Array) -> tuple[float, float]:
        return metrics.mean_and_variance(after.astype(float) - before, self._weights, self._groups)

    def _score(self, trial: Trial, cutoff: float | None) -> Score:
        shares = self._weights / max(self._weights.sum(), 1)
        fitness, is_right = self.rows(trial.tree)
        variance = self.gain(self.rows(trial.rival)[0] if trial.rival else fitness, fitness)[1]
        # A handful of rows that agree say little about the variance, so it is raised by that of one more row.
        noise = np.sqrt(variance + 1 / self._group_count**2)
        figures = ((shares * fitness).sum(), (shares * is_right).sum(), noise)
        return Score(*(round(float(figure), DIGITS) for figure in figures))

    def _row_results(self, node: int, groups: list[bytes], membership: Membership) -> bytes:
        rows, targets = membership.targets(node)
        keys = [digest(groups[child] + b"of" + groups[node]) for child in membership.tree.children[node]]
        weights = self._weights[rows]
        results = np.zeros(np.count_nonzero(weights), _ROW_RESULT)
        if len(results):
            _, logits = calibration.calibrate(self._scores(keys, rows, targets), targets, weights)
            logits, truth = logits[weights > 0], targets[weights > 0]
            results["row"] = rows[weights > 0]
            results["log_probability"] = log_softmax(logits)[np.arange(len(truth)), truth]
            results["is_misrouted"] = logits.argmax(axis=1) != truth
        return results.tobytes()

    def _scores(self, keys: list[bytes], rows: Array, targets: Array) -> Array:
        """(children, rows): each child's cross-validated scores against the rest of the node."""
        scores = [self._cache.peek(key, share=True) for key in keys]
        if missing := [place for place, found in enumerate(scores) if found is None]:
            for place, fit in zip(missing, self._trainer.fit(rows, targets, missing, 1), strict=True):
                scores[place] = self._cache.get(keys[place], fit.scores.tobytes, share=True)
        return np.frombuffer(b"".join(filter(None, scores)), np.float32).reshape(len(keys), -1)
