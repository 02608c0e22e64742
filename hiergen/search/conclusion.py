"""After the last generation: the final choice, the final fit, and how the result compares."""

from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from scipy import sparse

from hiergen.archive import stored
from hiergen.arrays import Array
from hiergen.learn import blending, calibration
from hiergen.learn.binary import BinarySolver
from hiergen.learn.forest import Forest
from hiergen.learn.growing import Grower
from hiergen.learn.voting import MOST_CHILDREN, VotingTree
from hiergen.search.comparison import by_node, compare
from hiergen.search.evolution import Member
from hiergen.search.problem import Problem
from hiergen.search.seeds import CLUSTERINGS
from hiergen.search.study import UNSEEN, Examples, Study
from hiergen.tree.hierarchy import Hierarchy

Classifier: TypeAlias = Forest | VotingTree
Predictions: TypeAlias = dict[str, Array]  # by contestant


@stored
@dataclass(frozen=True)
class Outcome:
    view: str
    tree: Hierarchy
    classifier: Classifier
    summary: dict[str, Any]


class _Choice(NamedTuple):
    evolved: Member
    model: dict[Hierarchy, float]  # the trees to blend, and their weights
    size_weight: float


def conclude(problem: Problem, finalists: list[Member], threads: int) -> Outcome:
    study = problem.study
    rivals = {"flat": Hierarchy.flat(study.classes), "given": study.given}
    most = MOST_CHILDREN if study.settings.is_paper else study.affordable
    rivals = {
        name: tree for name, tree in rivals.items() if tree and (tree.degree <= most or name == "given")
    }
    finish = _by_vote if study.settings.is_paper else _by_probability
    choice, classifiers, on_valid = finish(problem, finalists, rivals, threads)
    names = {seed.tree: seed.origin for seed in problem.seeds} | {tree: name for name, tree in rivals.items()}
    names |= {
        member.tree: f"evolved from {member.origin}" for member in finalists if member.tree not in names
    }
    tree = choice.evolved.tree
    summary: dict[str, Any] = {
        "learner": f"one-against-one LibSVM, {problem.svm}"
        if study.settings.is_paper
        else str(problem.learner),
        "tree": {
            "origin": names[tree],
            "fitness": choice.evolved.fitness,
            "depth": tree.depth,
            "degree": tree.degree,
        },
        "model": [{"tree": names[part], "weight": round(weight, 3)} for part, weight in choice.model.items()],
    }
    if on_valid:
        truth = problem.valid.labels
        summary["valid"] = compare(problem, _source(study), truth, on_valid, problem.lone)
        summary["nodes"] = by_node(tree, truth, on_valid["evolved"])
    if study.test:
        test = study.test[problem.view]
        on_test = {name: classifier.predict(test.x, threads) for name, classifier in classifiers.items()}
        summary["test"] = compare(problem, "test rows, used for nothing else", test.labels, on_test)
        summary["nodes"] = by_node(tree, test.labels, on_test["evolved"])
    return Outcome(problem.view, tree, classifiers["model"], summary)


def _source(study: Study) -> str:
    rows = "validation rows" if study.valid else "held-out training rows"
    if study.settings.is_paper:
        return f"{rows}, which chose the tree and so flatter it"
    return f"{rows}, which the search never saw; they made the final choice"


def _by_vote(
    problem: Problem, finalists: list[Member], rivals: dict[str, Hierarchy], threads: int
) -> tuple[_Choice, dict[str, Classifier], Predictions]:
    """The paper's way: the fittest tree, trained on the training rows alone."""
    train, best = problem.train.take(problem.sample), finalists[0]
    solver = BinarySolver(train.x, problem.svm, threads)
    trees = {"model": best.tree, "evolved": best.tree} | rivals
    voters = {
        tree: VotingTree.train(tree, solver, train.x, train.labels, threads) for tree in set(trees.values())
    }
    votes = {tree: voter.predict(problem.valid.x, threads) for tree, voter in voters.items()}
    classifiers: dict[str, Classifier] = {name: voters[tree] for name, tree in trees.items()}
    return (
        _Choice(best, {best.tree: 1.0}, 0),
        classifiers,
        {name: votes[tree] for name, tree in trees.items()},
    )


def _by_probability(
    problem: Problem, finalists: list[Member], rivals: dict[str, Hierarchy], threads: int
) -> tuple[_Choice, dict[str, Classifier], Predictions]:
    """Choose on rows that the search never saw, then train on all rows."""
    train, valid = problem.train, problem.valid
    grower = Grower(problem.learner, train.x, train.labels, threads)
    choice, on_valid = _Choice(finalists[0], {finalists[0].tree: 1.0}, 0), {}
    if (valid.labels != UNSEEN).any():
        trees = list(
            dict.fromkeys([*(member.tree for member in finalists), *rivals.values(), *_company(problem)])
        )
        tables = dict(
            zip(
                trees,
                grower.judge(trees, valid.x, None if problem.study.valid else problem.held_out),
                strict=True,
            )
        )
        choice, blended = _choose(problem, finalists, tables)
        contestants = {"model": blended, "evolved": tables[choice.evolved.tree]}
        contestants |= {name: tables[tree] for name, tree in rivals.items()}
        on_valid = {name: table.argmax(axis=1) for name, table in contestants.items()}
    if problem.study.valid:
        del grower  # its kernel matrix may be large
        everything = _joined(train, valid.take(np.flatnonzero(valid.labels != UNSEEN)))
        grower = Grower(problem.learner, everything.x, everything.labels, threads)
    model = grower.forest(
        list(choice.model), list(choice.model.values()), choice.size_weight, problem.study.settings.beam
    )
    classifiers: dict[str, Classifier] = {"model": model}
    if problem.study.test:
        classifiers |= {
            name: grower.forest([tree]) for name, tree in ({"evolved": choice.evolved.tree} | rivals).items()
        }
    return choice, classifiers, on_valid


def _company(problem: Problem) -> list[Hierarchy]:
    return [seed.tree for seed in problem.seeds if seed.origin in CLUSTERINGS]


def _choose(
    problem: Problem, finalists: list[Member], tables: dict[Hierarchy, Array]
) -> tuple[_Choice, Array]:
    """The best single tree, and the model with its log-probabilities."""
    settings, labels, truth = problem.study.settings, problem.train.labels, problem.valid.labels
    sizes = np.tile(np.bincount(labels), (len(truth), 1))
    if problem.study.valid:
        weights = (truth != UNSEEN).astype(float)
    else:
        weights = calibration.row_weights(labels)[problem.held_out]
        sizes[np.arange(len(truth)), truth] -= 1
    evolved = min(finalists, key=lambda member: blending.brier(tables[member.tree], truth, weights))
    single = tables[evolved.tree]
    if not (settings.single_tree or settings.beam):
        (*tree_weights, size_weight), blended = blending.blend(
            list(tables.values()), np.log(sizes), truth, weights
        )
        if blending.brier(blended, truth, weights) < blending.brier(single, truth, weights):
            model = {tree: float(weight) for tree, weight in zip(tables, tree_weights, strict=True) if weight}
            return _Choice(evolved, model, size_weight), blended
    return _Choice(evolved, {evolved.tree: 1.0}, 0), single


def _joined(first: Examples, second: Examples) -> Examples:
    x = (
        sparse.vstack([first.x, second.x], format="csr")
        if sparse.issparse(first.x)
        else np.vstack([first.x, second.x])
    )
    return Examples(x, np.concatenate([first.labels, second.labels]))
