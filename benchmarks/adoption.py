"""Whether the evolved tree and the audit are ones that a taxonomy's owner could act on."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
from sklearn.cluster import AgglomerativeClustering
from sklearn.metrics import adjusted_rand_score

from benchmarks.common import THREADS, load, search, table
from benchmarks.runs import default_run
from hiergen.arrays import Array, class_means
from hiergen.models.examples import Examples
from hiergen.models.model import Model
from hiergen.models.out_of_fold import with_record
from hiergen.models.training import TreeTrainer
from hiergen.options.settings import Settings
from hiergen.run.inputs import make_inputs
from hiergen.run.results import read_findings
from hiergen.search import boundaries, steps
from hiergen.search.problem import Problem
from hiergen.search.strategies.default import Final
from hiergen.tree.hierarchy import Hierarchy

SEEDS = (0, 1, 2)
PLANTED = 10


def main() -> None:
    kept()
    unconstrained()
    misfiled()
    withheld()
    planted()
    untouched()


def kept(
    sets: Sequence[str] = ("wikivitals", "imclef07a", "diatoms", "lshtc-pages", "clinc150", "naics", "products"),
) -> None:
    """A model that has no evolved tree in its blend is the same with no generations."""

    def row(name: str) -> list[str]:
        runs = [default_run(name, seed).summary for seed in SEEDS]
        unevolved = [
            default_run(name, seed, generations=0).summary if "evolved" in str(own["model"]) else own
            for seed, own in zip(SEEDS, runs, strict=True)
        ]
        given, evolved, flat, model = (_accuracies(runs, who) for who in ("given", "evolved", "flat", "model"))
        means = (f"{own.mean():.1f}" for own in (given, flat, model, _accuracies(unevolved, "model")))
        return [name, ", ".join(str(own["changes"]) for own in runs), _signed(evolved - given), *means]

    table(["Set", "Changes", "Gain over the given tree", "Given", "Flat", "Model", "No generations"], map(row, sets))


def unconstrained(sets: Sequence[str] = ("wikivitals", "imclef07a")) -> None:
    def gains(name: str, **settings: object) -> str:
        runs = [default_run(name, seed, **settings).summary for seed in SEEDS]
        return _signed(_accuracies(runs, "evolved") - _accuracies(runs, "given"))

    rows = ([name, gains(name), gains(name, search="guided", single_tree=True)] for name in sets)
    table(["Set", "Gain of the returned tree", "Of the unconstrained one"], rows)


def misfiled(sets: Sequence[str] = ("clinc150", "wikivitals", "naics")) -> None:
    """A tenth of the classes go under another top category. With no generations, the tree stays as it is given."""

    def cell(name: str, seed: int) -> str:
        problem, rng = _tuned(name), np.random.default_rng(1000 + seed)
        true = problem.study.given
        tops, parents = _tops(true), list(true.parents)
        is_moved = np.isin(np.arange(len(tops)), rng.choice(len(tops), len(tops) // 10, replace=False))
        for leaf in np.flatnonzero(is_moved):
            parents[leaf] = true.parents[rng.choice(np.flatnonzero(tops != tops[leaf]))]
        found = _tops(_returned(problem, Hierarchy.from_parents(parents, true.classes), seed))
        # A group stands for the category of most of its classes, and a class on its own for none.
        homes = [np.bincount(tops[found == own]).argmax() if (found == own).sum() > 1 else -1 for own in found]
        return f"{np.mean((homes == tops)[is_moved]):.0%}, {np.mean((homes != tops)[~is_moved]):.1%}"

    header = [f"Seed {seed}: put back, others moved out" for seed in SEEDS]
    table(["Set", *header], ([name, *(cell(name, seed) for seed in SEEDS)] for name in sets))


def withheld(sets: Sequence[str] = ("clinc150", "wikivitals")) -> None:
    """The adjusted Rand index of the top level with the human one. Ward is told the number of categories."""

    def row(name: str) -> list[str]:
        tops = _tops((problem := _tuned(name)).study.given)
        examples = problem.study.train["encoder"].take(np.arange(problem.study.train.real))
        ward = AgglomerativeClustering(len(set(tops))).fit_predict(class_means(examples.x, examples.labels))
        found = [ward, *(_tops(_returned(problem, None, seed)) for seed in SEEDS)]
        return [name, *(f"{adjusted_rand_score(tops, own):.2f}" for own in found)]

    table(["Set", "Ward", *(f"Seed {seed}" for seed in SEEDS)], map(row, sets))


def planted(sets: Sequence[str] = ("clinc150",)) -> None:
    """Ten classes are halved at random, and ten pairs are given one label."""

    def cell(name: str, seed: int) -> str:
        problem, rng = _tuned(name), np.random.default_rng(1000 + seed)
        rows = problem.train.take(np.arange(problem.study.train.real))
        count, labels = len(problem.study.classes), rows.labels.copy()
        halved, hosts, guests = rng.choice(count, (3, PLANTED), replace=False)
        for place in range(PLANTED):  # each guest's label is free for a half
            labels[rows.labels == guests[place]] = hosts[place]
            labels[(rows.labels == halved[place]) & (rng.random(len(labels)) < 0.5)] = guests[place]
        trainer = TreeTrainer(problem.learner, rows := replace(rows, labels=labels), THREADS)
        flat = trainer.blend([Hierarchy.flat(problem.study.classes)])
        merges = {
            frozenset([own.first, own.second])
            for own in boundaries.merges(with_record(flat, trainer, THREADS, np.arange(len(rows)))[1])
        }
        splits = {own.leaf for own in boundaries.divisions(rows)}
        right = len(merges & set(map(frozenset, zip(halved, guests, strict=True)))), len(splits & set(hosts))
        return f"{right[0]} of {len(merges)}, {right[1]} of {len(splits)}"

    header = [f"Seed {seed}: planted among the merges, and the splits" for seed in SEEDS]
    table(["Set", *header], ([name, *(cell(name, seed) for seed in SEEDS)] for name in sets))


def untouched(name: str = "clinc150") -> None:
    """Each finding of the audit, and what the test rows say of it."""

    def findings(seed: int) -> Iterator[list[object]]:
        found, model = read_findings(folder := default_run(name, seed).folder), Model.load(folder)
        classes, test = model.classifier.classes, load(name)[2]
        labels = np.array(list(map(classes.index, test.single_labels())))
        x = model.views["encoder"].transform(test)
        yield [seed, f"{len(found.moves)} misfiled classes, {len(found.merges)} merges", ""]
        borne_out = {own.leaf for own in boundaries.divisions(Examples(x, labels))}
        yield from ([seed, f"split {classes[own.leaf]}", own.leaf in borne_out] for own in found.divisions)

    table(["Seed", "Finding", "Found in the test rows too"], (row for seed in SEEDS for row in findings(seed)))


def _accuracies(summaries: list[dict[str, Any]], who: str) -> Array:
    return 100 * np.array([own["test"]["accuracy"][who] for own in summaries])


def _signed(gains: Array) -> str:
    return ", ".join(f"{gain:+.1f}" for gain in gains)


@cache
def _tuned(name: str) -> Problem:
    """Paths are not learnt from, since they would tell where each class belongs."""
    train, _, _ = load(name)
    taxonomy = train.taxonomy
    loose = taxonomy.from_categories(
        taxonomy.category(taxonomy.node(own))._replace(parents=()) for own in set(train.single_labels())
    )
    study = make_inputs(Settings(), replace(train, taxonomy=loose)).study
    return steps.choose_learner(replace(study, given=taxonomy.hierarchy(study.classes)), THREADS)


def _returned(problem: Problem, given: Hierarchy | None, seed: int) -> Hierarchy:
    """The seed draws the held-out rows. The winner does not depend on the model's blend, which is not trained."""
    study = replace(problem.study, given=given, settings=Settings(seed=seed))
    held_out, _, _, sample = steps.draw_rows(study)
    problem = steps.seed(replace(problem, study=study, held_out=held_out, sample=sample), THREADS)
    finalists = search(problem, steps.evaluator_of(problem, THREADS))[0].finalists
    alone = replace(problem, study=replace(study, settings=Settings(seed=seed, single_tree=True)))
    return Final(alone, THREADS).choose(finalists).winner.tree


def _tops(tree: Hierarchy) -> Array:
    return np.array([tree.path(leaf)[1] for leaf in range(len(tree.classes))])
