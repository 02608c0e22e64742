"""Make numba compile what jobs will need, by running a tiny search of each kind. Images do this once."""

from itertools import product

import numpy as np
from scipy import sparse

from hiergen.arrays import Array
from hiergen.models.examples import Examples
from hiergen.models.learners.boosting import Boosting
from hiergen.models.learners.squared_hinge import SquaredHinge
from hiergen.models.multilabel import training
from hiergen.models.multilabel.forest import Forest
from hiergen.models.multilabel.options import Options
from hiergen.models.training import TreeTrainer
from hiergen.options.settings import Settings
from hiergen.search.conclusion import conclude
from hiergen.search.steps import evaluator_of, prepare
from hiergen.search.study import Split, Study
from hiergen.solvers.kernels import Kernel
from hiergen.tree.hierarchy import Hierarchy
from hiergen.tree.taxonomy import Taxonomy


def search(study: Study) -> None:
    problem = prepare(study, 1)
    evolution, evaluator = problem.start(), evaluator_of(problem, 1)
    while round := evolution.ask():
        evolution.tell(round, evaluator.score(round.trials, round.cutoff))
    conclude(problem, evolution.finalists, 1)


def other_learners(labels: Array, dense: Array) -> None:
    """Those that larger data call for: of many short rows, of a table, and of several labels a row."""
    flat, many = Hierarchy.flat(tuple("abcd")), np.arange(4_000) % len(labels)
    short = Examples(sparse.csr_array(dense, dtype=np.float32)[many], labels[many], groups=np.arange(len(many)) // 2)
    for learner, rows in ((SquaredHinge(Kernel(), 0.01), short), (Boosting(), Examples(dense.astype("f"), labels))):
        TreeTrainer(learner, rows, 1).blend([flat]).predict(rows.x)
    forest = Forest(Taxonomy.from_edges((None, name) for name in flat.classes))
    training.fit(forest, Examples({"plain": dense}, labels[:, None] >= np.arange(4)), Options(), 1)


def main() -> None:
    labels = np.repeat(np.arange(4), 10)
    dense = np.random.default_rng(0).random((len(labels), 5)) + labels[:, None]
    kinds = (Settings(preset="paper", population=4, generations=1), Settings(population=4, generations=1))
    for settings, x in product(kinds, (dense, sparse.csr_array(dense))):
        rows = Split({"plain": x}, labels)
        search(Study(settings, tuple("abcd"), rows, test=rows))
    other_learners(labels, dense)


if __name__ == "__main__":
    main()
