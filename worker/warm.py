"""Make numba compile what jobs will need, by running a tiny search of each kind. Images do this once."""

from itertools import product

import numpy as np
from scipy import sparse

from hiergen.options.settings import Settings
from hiergen.search.conclusion import conclude
from hiergen.search.steps import evaluator_of, prepare
from hiergen.search.study import Split, Study


def search(study: Study) -> None:
    problem = prepare(study, 1)
    evolution, evaluator = problem.start(), evaluator_of(problem, 1)
    while round := evolution.ask():
        evolution.tell(round, evaluator.score(round.trials, round.cutoff))
    conclude(problem, evolution.finalists, 1)


def main() -> None:
    labels = np.repeat(np.arange(4), 10)
    dense = np.random.default_rng(0).random((len(labels), 5)) + labels[:, None]
    kinds = (Settings(preset="paper", population=4, generations=1), Settings(population=4, generations=1))
    for settings, x in product(kinds, (dense, sparse.csr_array(dense))):
        rows = Split({"plain": x}, labels)
        search(Study(settings, tuple("abcd"), rows, test=rows))


if __name__ == "__main__":
    main()
