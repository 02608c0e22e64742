"""The trees that a search starts from. With no generations after them, each is a baseline."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from random import Random

from hiergen.arrays import Array
from hiergen.models.examples import Examples
from hiergen.search.evolution import clustering
from hiergen.search.evolution.base import Individual, ranked
from hiergen.search.evolution.trials import Trial
from hiergen.search.likeness import class_cosines
from hiergen.search.study import BROWSABLE, Study
from hiergen.tree.edits import Edit, apply
from hiergen.tree.hierarchy import Hierarchy
from hiergen.tree.operators import random_tree

CLUSTERINGS = ("centroids", "confusion", "projection", "kmeans")
TAXONOMIES = ("given", "flattened")
MOST_REGROUPED = 3_000  # classes; breeding has to stay light


@dataclass
class Seeder:
    study: Study
    examples: Examples  # rows that the search may see
    in_all_views: Examples  # the same
    confusion_cosines: Array | None  # None where a flat classifier is too large to train

    def seeds(self, name: str) -> list[Trial]:
        return [Trial(self.study.limits.enforce(tree), name) for tree in self._trees(name)]

    def _trees(self, name: str) -> Iterator[Hierarchy]:
        given = self.study.given
        match name:
            case "flat":
                yield Hierarchy.flat(self.study.classes)
            case "given" if given:
                yield given
            case "flattened" if given:
                yield from (tree for tree in flattenings(given) if tree.degree <= self.study.affordable)
            case "centroids":
                yield self._divided(self._centroid_cosines, clustering.agglomerate)
            case "kmeans":
                yield self._divided(self._centroid_cosines, clustering.spherical_kmeans)
            case "projection":
                yield self._divided(clustering.discriminant_cosines(self.examples), clustering.agglomerate)
            case "confusion" if self.confusion_cosines is not None:
                yield self._divided(self.confusion_cosines, clustering.agglomerate)
            case "regrouped" if given and self.confusion_cosines is not None and len(given.classes) <= MOST_REGROUPED:
                yield from clustering.regroupings(given, self.confusion_cosines, self.study.widest)
            case "meaning":
                cosines, widest = class_cosines(self.in_all_views), min(self.study.widest, BROWSABLE)
                yield clustering.divide(self.study.classes, cosines, clustering.consensus, widest)

    def _divided(self, cosines: Array, split: clustering.Split) -> Hierarchy:
        return clustering.divide(self.study.classes, cosines, split, self.study.widest)

    @cached_property
    def _centroid_cosines(self) -> Array:
        return clustering.centroid_cosines(self.examples)


def best_of_each_kind(seeds: list[Individual]) -> list[Individual]:
    """A clustering has seen the very rows that judge it, which flatters it, and new rows may suit a taxonomy better
    than these do. So only rows that the search never sees choose between kinds."""
    best: dict[str, Individual] = {}
    for seed in ranked(seeds):
        best.setdefault("clustering" if seed.origin in CLUSTERINGS else seed.origin, seed)
    return list(best.values())


def flattenings(tree: Hierarchy) -> Iterator[Hierarchy]:
    """The tree with only its top levels, and without its top levels."""
    for level in range(1, min(tree.depth - 1, 3)):
        yield apply(tree, [Edit("dissolve", node) for node in tree.inner_nodes if tree.depths[node] > level])
        yield apply(tree, [Edit("dissolve", node) for node in tree.inner_nodes if tree.depths[node] <= level])


def random_seeds(study: Study, count: int) -> list[Trial]:
    """Up to `count` distinct trees by the paper's Algorithm 1; a few classes may not have that many."""
    rng = Random(study.settings.seed)
    trees: dict[Hierarchy, None] = {}
    for _ in range(20 * count):
        if len(trees) < count:
            trees[study.limits.enforce(random_tree(study.classes, rng))] = None
    return [Trial(tree, "random") for tree in trees]
