"""After the last generation: the final, and an account of how its result compares."""

from dataclasses import dataclass
from typing import Any

from hiergen.arrays import Array, Features
from hiergen.models.assurance import coverages
from hiergen.models.multilabel.classifier import MultilabelClassifier
from hiergen.search import audit
from hiergen.search.comparison import compare
from hiergen.search.evolution.base import Individual
from hiergen.search.problem import Problem
from hiergen.search.strategies import strategy_of
from hiergen.search.strategies.base import Classifier, FinalModels
from hiergen.search.study import Study
from hiergen.storage.schema import stored
from hiergen.tree.hierarchy import Hierarchy


@stored("outcome")
@dataclass(frozen=True)
class Outcome:
    view: str  # the main one
    tree: Hierarchy
    classifier: Classifier
    summary: dict[str, Any]
    findings: audit.Findings


def conclude(problem: Problem, finalists: list[Individual], threads: int) -> Outcome:
    return account(problem, finalists, strategy_of(problem.study).finals(problem, finalists, threads), threads)


def account(problem: Problem, finalists: list[Individual], result: FinalModels, threads: int) -> Outcome:
    tree, names = result.winner.tree, _names(problem, finalists)
    shape = {"depth": tree.depth, "degree": tree.degree}
    strategy = strategy_of(problem.study)
    summary = {
        "duplicates": problem.study.train.duplicates,
        "learner": "; ".join(map(strategy.describe, problem.learners.values())),
        "tree": {"origin": names[tree], "fitness": result.winner.fitness} | shape,
        "model": [{"tree": names[part], "weight": round(weight, 3)} for part, weight in result.blend.items()],
        **_changes(problem, finalists, result.winner),
        "coverage": coverages(getattr(result.classifiers["model"], "assurance", None)),
        **result.notes,
        "views": list(problem.learners),
    } | _comparisons(problem, result, threads)
    findings = audit.findings(problem, strategy, result, threads)
    return Outcome(next(iter(problem.learners)), tree, result.classifiers["model"], summary, findings)


def _changes(problem: Problem, finalists: list[Individual], winner: Individual) -> dict[str, Any]:
    """Their number is None where there is no taxonomy, or the search did not keep account of them."""
    if not problem.study.given or winner.changes is None:
        return {"changes": 0 if winner.tree == problem.study.given else None}
    front = [{"changes": len(own.changes), "fitness": own.fitness} for own in finalists if own.changes is not None]
    corrections = sum(bool(change.misfiled) for change in winner.changes)
    return {"changes": len(winner.changes), "corrections": corrections, "front": front}


def _names(problem: Problem, finalists: list[Individual]) -> dict[Hierarchy | None, str]:
    names: dict[Hierarchy | None, str] = {individual.tree: individual.origin for individual in finalists}
    names |= {seed.tree: seed.origin for seed in problem.seeds}
    return names | {Hierarchy.flat(problem.study.classes): "flat", problem.study.given: "given"}


def _comparisons(problem: Problem, result: FinalModels, threads: int) -> dict[str, Any]:
    study, tables = problem.study, {}
    if result.on_valid:
        tables["valid"] = compare(
            problem, study.valid or study.train, problem.valid, result.on_valid, problem.singletons
        )
        tables["valid"]["source"] = _valid_source(study)
        tables["valid"]["shared"] = study.valid.shared if study.valid else {}
    if study.test:
        test, shared = study.test[problem.learners], study.test.shared
        on_test = {name: _answers(own, test.x, threads) for name, own in result.classifiers.items()}
        source = "test rows" if shared else "test rows, used for nothing else"
        tables["test"] = compare(problem, study.test, test, on_test) | {"source": source, "shared": shared}
    return tables


def _answers(classifier: Classifier, x: Features, threads: int) -> Array:
    if isinstance(classifier, MultilabelClassifier):
        return classifier.multilabels(x, threads)
    return classifier.predict_once(x, threads)


def _valid_source(study: Study) -> str:
    rows = "validation rows" if study.valid else "held-out training rows"
    rows += "" if study.times is None else ", the latest"
    return f"{rows}, {strategy_of(study).caveat}"
