"""The fitness for rows with several labels: B-SVM's cross-validated hierarchical F1, or its H-loss.

Both are measured on the user's own taxonomy, whatever tree the predictions go through, so all trees are comparable.
"""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy.special import expit

from hiergen.arrays import Array
from hiergen.models import metrics
from hiergen.models.examples import Examples
from hiergen.models.multilabel.calibration import pooled_platt
from hiergen.models.multilabel.decoders import above_threshold, best_threshold, bottom_up
from hiergen.models.multilabel.forest import Forest
from hiergen.models.multilabel.held_out import NO_ROWS, HeldOut
from hiergen.models.multilabel.losses import row_merits
from hiergen.models.multilabel.routing import Routing
from hiergen.models.multilabel.svm import NodeSvms
from hiergen.search.evolution.trials import Score, Trial
from hiergen.search.fitness.cache import digest
from hiergen.search.fitness.evaluator import DIGITS, Evaluator
from hiergen.solvers.svm_options import SvmOptions
from hiergen.tree.hierarchy import NO_PARENT, Hierarchy
from hiergen.tree.taxonomy import Taxonomy


class MultilabelEvaluator(Evaluator):
    """A family is remembered by its children's log odds. All are calibrated under the prior of the user's taxonomy."""

    def __init__(
        self, forest: Forest, classes: int, examples: Examples, svm: SvmOptions, costs: Array | None, threads: int
    ) -> None:
        super().__init__(classes, (examples, svm, costs), threads)
        self._forest, self._examples, self._costs = forest, examples, costs
        self._real, self._svms = np.flatnonzero(~examples.is_name), NodeSvms(examples, svm, threads)
        self._prior = pooled_platt(forest, self._svms.cross_validate(forest, NO_ROWS).families).prior

    def rows(self, tree: Hierarchy) -> tuple[Array, Array]:
        forest, truth = self._forest, self._examples.labels[self._real]
        conditionals = expit(self._log_odds(tree)[self._real])
        if self._costs is None:
            threshold = best_threshold(forest.path_products(conditionals), truth)
            predicted = above_threshold(forest, conditionals, threshold, bool(truth.any(axis=1).all()))
        else:
            predicted = bottom_up(forest, conditionals, self._costs)
        return row_merits(forest, truth, predicted, self._costs), (predicted == truth).all(axis=1)

    def gain(self, before: Array, after: Array) -> tuple[float, float]:
        real = self._real
        return metrics.mean_and_variance(after - before, self._examples.weights[real], self._examples.groups[real])

    def _score(self, trial: Trial, cutoff: float | None) -> Score:
        merits, is_right = self.rows(trial.tree)
        noise = self.gain(self._rival_merits(trial.rival), merits)[1] ** 0.5 if trial.rival else 0
        means = np.average([merits, is_right], 1, self._examples.weights[self._real])
        return Score(*(round(float(figure), DIGITS) for figure in (*means, noise + 1 / len(merits))))

    def _rival_merits(self, tree: Hierarchy) -> Array:
        key = digest(b"".join(self._names(tree)[1].values()) + b"merits")
        return np.frombuffer(self._cache.get(key, lambda: self.rows(tree)[0].tobytes(), share=False))

    def _log_odds(self, tree: Hierarchy) -> Array:
        routing, (groups, keys) = Routing(tree, self._forest), self._names(tree)
        on = routing.encode(self._examples.labels)[:, ::-1]
        own = np.empty(on.shape, order="F")
        for node, key in keys.items():
            family = self._cache.get(key, partial(self._family, tree, node, groups, on), share=False)
            own[:, tree.children[node]] = np.frombuffer(family, np.float32).reshape(len(on), -1)
        return routing.log_odds(own[:, ::-1])

    def _family(self, tree: Hierarchy, node: int, groups: list[bytes], on: Array) -> bytes:
        rows = np.arange(len(on)) if node == tree.root else np.flatnonzero(on[:, node])

        def margins_of(child: int) -> Array:
            def solve() -> bytes:
                return self._svms.held_out_margins(rows, on[:, child]).astype(np.float32).tobytes()

            return np.frombuffer(
                self._cache.get(digest(groups[child] + b"of" + groups[node]), solve, share=True), np.float32
            )

        children = tree.children[node]
        margins = np.column_stack(list(map(margins_of, children)))
        siblings = Forest(Taxonomy(tuple(map(str, children)), (NO_PARENT,) * len(children)))
        held_out = HeldOut.of(margins[rows], replace(self._examples, labels=on), rows, np.array(children))
        calibration = pooled_platt(siblings, [held_out], self._prior).calibration
        return calibration.log_odds(siblings, margins).astype(np.float32).tobytes()
