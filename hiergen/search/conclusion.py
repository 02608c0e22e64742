"""After the last generation: the final, and an account of how its result compares."""

from dataclasses import dataclass
from typing import Any

from hiergen.archive import stored
from hiergen.search import audit
from hiergen.search.comparison import compare
from hiergen.search.evolution import Member
from hiergen.search.finals import Classifier, Final, Result, voting_final
from hiergen.search.problem import Problem
from hiergen.search.study import Study
from hiergen.tree.hierarchy import Hierarchy


@stored
@dataclass(frozen=True)
class Outcome:
    view: str
    tree: Hierarchy
    classifier: Classifier
    summary: dict[str, Any]
    findings: audit.Findings


def conclude(problem: Problem, finalists: list[Member], threads: int) -> Outcome:
    if problem.study.settings.is_paper:
        return account(problem, finalists, voting_final(problem, finalists[0], threads), threads)
    return account(problem, finalists, Final(problem, threads).among(finalists), threads)


def account(problem: Problem, finalists: list[Member], result: Result, threads: int) -> Outcome:
    tree, names = result.winner.tree, _names(problem, finalists)
    shape = {"depth": tree.depth, "degree": tree.degree}
    is_paper = problem.study.settings.is_paper
    summary = {
        "duplicates": problem.study.train.duplicates,
        "learner": f"one-against-one LibSVM, {problem.svm}" if is_paper else str(problem.learner),
        "tree": {"origin": names[tree], "fitness": result.winner.fitness} | shape,
        "model": [{"tree": names[part], "weight": round(weight, 3)} for part, weight in result.blend.items()],
    } | _comparisons(problem, result, threads)
    findings = audit.findings(problem, tree, result.on_valid, threads)
    return Outcome(problem.view, tree, result.classifiers["model"], summary, findings)


def _names(problem: Problem, finalists: list[Member]) -> dict[Hierarchy | None, str]:
    names: dict[Hierarchy | None, str] = {member.tree: member.origin for member in finalists}
    names |= {seed.tree: seed.origin for seed in problem.seeds}
    return names | {Hierarchy.flat(problem.study.classes): "flat", problem.study.given: "given"}


def _comparisons(problem: Problem, result: Result, threads: int) -> dict[str, Any]:
    study, tables = problem.study, {}
    if result.on_valid:
        tables["valid"] = compare(problem, _valid_source(study), problem.valid, result.on_valid, problem.lone)
        tables["valid"]["shared"] = study.valid.shared if study.valid else {}
    if study.test:
        test, shared = study.test[problem.view], study.test.shared
        on_test = {name: own.predict(test.x, threads) for name, own in result.classifiers.items()}
        source = "test rows" if shared else "test rows, used for nothing else"
        tables["test"] = compare(problem, source, test, on_test) | {"shared": shared}
    return tables


def _valid_source(study: Study) -> str:
    rows = "validation rows" if study.valid else "held-out training rows"
    rows += "" if study.times is None else ", the latest"
    if study.settings.is_paper:
        return f"{rows}, which chose the tree and so flatter it"
    return rows if study.valid and study.valid.shared else f"{rows}, each predicted by a model made without it"
