"""Whether the evolved tree and the audit are ones that a taxonomy's owner could act on."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import numpy as np
from sklearn.cluster import AgglomerativeClustering
from sklearn.metrics import adjusted_rand_score

from benchmarks.common import THREADS, load, search, table
from benchmarks.runs import default_run
from hiergen.arrays import Array
from hiergen.models.out_of_fold import with_record
from hiergen.models.training import TreeTrainer
from hiergen.options.settings import Settings
from hiergen.run.inputs import make_inputs
from hiergen.search import boundaries, steps
from hiergen.search.evolution.clustering import class_means
from hiergen.search.problem import Problem
from hiergen.search.strategies.default import Final
from hiergen.tree.hierarchy import Hierarchy

SEEDS = (0, 1, 2)
PLANTED = 10


def main() -> None:
    kept()
    misfiled()
    withheld()
    planted()


def kept(sets: Sequence[str] = ("wikivitals", "imclef07a", "clinc150", "naics", "diatoms", "lshtc-pages")) -> None:
    def cell(name: str, seed: int) -> str:
        summary = default_run(name, seed).summary
        accuracy = summary["test"]["accuracy"]
        return f"{summary['changes']}: " + ", ".join(
            f"{100 * accuracy[who]:.1f}" for who in ("given", "evolved", "flat")
        )

    header = [f"Seed {seed}, changes: given, evolved, flat" for seed in SEEDS]
    table(["Set", *header], ([name, *(cell(name, seed) for seed in SEEDS)] for name in sets))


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
