"""Each of hiergen's own solvers against the library that could replace it, on the same work. Times are CPU time."""

import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from sklearn.svm import LinearSVC

from benchmarks.common import THREADS, data_folder, load, search, table, timed
from hiergen.models.learners import Learner
from hiergen.models.learners.libsvm import LibSvm
from hiergen.models.learners.scikit_learn import ScikitLearn
from hiergen.models.training import TreeTrainer
from hiergen.options.settings import Settings
from hiergen.run.inputs import make_inputs
from hiergen.search.steps import choose_learner, evaluator_of, prepare
from hiergen.solvers.binary import BinarySolver
from hiergen.solvers.svm_options import SvmOptions

Line = tuple[str, str, str, Callable[[], object], Callable[[], object]]


def main() -> None:
    smo()
    squared_hinge()
    plumbing()


def smo() -> None:
    """Whole searches under the paper's preset. Both solvers get the shared kernel matrix and every cache."""
    _compare(_searches())


def squared_hinge() -> None:
    """Training, cross-validating and calibrating the given taxonomy."""
    _compare(_node_learners())


def plumbing() -> None:
    """Whole commands, as they are and with the import that scikit-learn's TF-IDF and scalers would need."""
    with TemporaryDirectory() as folder:
        lines = (data_folder() / "clinc150/train.csv").read_text("utf-8").splitlines(keepends=True)
        train, row, model = (Path(folder) / name for name in ("train.csv", "row.csv", "model"))
        train.write_text("".join(lines[:1] + lines[1::10]), "utf-8")
        row.write_text("".join(lines[:2]), "utf-8")

        def run(imports: str, *words: object) -> None:
            code = f"import {imports}; hiergen.cli.main()"
            subprocess.run([sys.executable, "-c", code, *map(str, words)], check=True, capture_output=True)

        run("hiergen.cli", "fit", train, "--out", model)
        ways = ("hiergen.cli", "hiergen.cli, sklearn.feature_extraction.text, sklearn.preprocessing")
        ours, theirs = (min(timed(partial(run, way, "predict", model, row))[1] for _ in range(5)) for way in ways)
        table(["Command", "Ours, s", "With scikit-learn, s"], [["`predict`, one row", f"{ours:.2f}", f"{theirs:.2f}"]])


def _searches() -> Iterator[Line]:
    train, _, valid = load("lshtc-blurbs")
    studies = {
        "lshtc-blurbs": (
            Settings("paper", svm="-t 0 -c 10", features="words", population=3, generations=1),
            train,
            valid,
        ),
        "webkb": (Settings("paper"), *load("webkb")),
    }
    for name, arguments in studies.items():
        problem, found = prepare(make_inputs(*arguments).study, THREADS), []

        def run(libsvm_itself: bool, problem=problem, found=found) -> None:
            solver = partial(BinarySolver, libsvm_itself=libsvm_itself)
            with patch("hiergen.search.fitness.validation.BinarySolver", solver):
                found.append(search(problem, evaluator_of(problem, THREADS))[0].population)
            assert found[0] == found[-1]

        evaluator_of(problem, THREADS).score(problem.seeds[:1])  # compiles
        yield "smo", "LibSVM", name, partial(run, False), partial(run, True)


def _node_learners() -> Iterator[Line]:
    for solver, name, features in (("hinge", "diatoms", "standard"), ("primal", "clinc150", "words")):
        problem = choose_learner(
            make_inputs(
                Settings(features=features, kernel="rbf" if solver == "hinge" else "linear"), load(name)[0]
            ).study,
            THREADS,
        )
        own = problem.learner
        rival: Learner = (
            LibSvm(SvmOptions(own.kernel, own.cost)) if solver == "hinge" else ScikitLearn(LinearSVC(C=own.cost))
        )

        def train(learner: Learner, problem=problem) -> None:
            TreeTrainer(learner, problem.train, THREADS).blend([problem.study.given])

        train(own)
        yield solver, "LibSVM" if solver == "hinge" else "LIBLINEAR", name, partial(train, own), partial(train, rival)


def _compare(lines: Iterator[Line]) -> None:
    def rows() -> Iterator[list[str]]:
        for *names, own, rival in lines:
            ours, theirs = (timed(work, time.process_time)[1] for work in (own, rival))
            yield [*names, f"{ours:.1f}", f"{theirs:.1f}", f"{theirs / ours:.1f}"]

    table(["Solver", "Rival", "Set", "Ours, s", "Rival, s", "Ratio"], rows())
