"""The default: cross-validated fitness, seeds from the data and the taxonomy, and a blend of trees as the model."""

from functools import cached_property

import numpy as np

from hiergen.arrays import Array
from hiergen.models.choice import Chooser
from hiergen.models.learners import Learner
from hiergen.models.sampling import sample_rows
from hiergen.models.training import TreeTrainer
from hiergen.search.evolution import clustering
from hiergen.search.evolution.base import Individual
from hiergen.search.evolution.seeds import CLUSTERINGS, TAXONOMIES
from hiergen.search.fitness.crossvalidation import CrossValidationEvaluator
from hiergen.search.fitness.evaluator import Evaluator
from hiergen.search.problem import Problem
from hiergen.search.strategies.base import Classifier, FinalModels, Strategy, TreeWeights, baselines
from hiergen.search.study import Study
from hiergen.tree.hierarchy import Hierarchy

_SAMPLE = 4_000  # rows on which trees are cross-validated
_FEW_ROWS = 5_000


class DefaultStrategy(Strategy):
    caveat = "each predicted by a model made without it"

    def search_rows(self, study: Study, seen: Array, rng: np.random.Generator) -> Array:
        return seen[sample_rows(study.train.labels[seen], _SAMPLE, rng)]

    def seed_names(self, study: Study) -> tuple[str, ...]:
        flat = ("flat",) if study.widest == len(study.classes) else ()
        return (*flat, *TAXONOMIES, *CLUSTERINGS)

    def evaluator(self, problem: Problem, threads: int) -> Evaluator:
        return CrossValidationEvaluator(problem.train.take(problem.sample), problem.learner, threads)

    def flat_beliefs(self, problem: Problem, threads: int) -> tuple[Array, Array]:
        sample, flat = problem.train.take(problem.sample), Hierarchy.flat(problem.study.classes)
        return sample.labels, np.exp(TreeTrainer(problem.learner, sample, threads).out_of_fold(flat))

    def finals(self, problem: Problem, finalists: list[Individual], threads: int) -> FinalModels:
        return Final(problem, threads).among(finalists)

    def fit(self, study: Study, view: str, learner: Learner, threads: int) -> Classifier:
        train, tree = study.train[view], study.given or Hierarchy.flat(study.classes)
        if not study.given and study.widest < len(study.classes):
            cosines = clustering.centroid_cosines(train)
            tree = clustering.divide(study.classes, cosines, clustering.agglomerate, study.widest)
        return TreeTrainer(learner, train, threads).blend([tree], beam=study.settings.beam)

    def describe(self, learner: Learner) -> str:
        return str(learner)


class Final:
    """Chooses on rows that no tree was trained on, then trains on all rows."""

    def __init__(self, problem: Problem, threads: int) -> None:
        self._problem, self._study, self._threads = problem, problem.study, threads
        self._baselines = baselines(problem.study, problem.study.affordable)

    def among(self, finalists: list[Individual]) -> FinalModels:
        winner, blend, size_weight, on_valid = self._choose(finalists)
        beam = self._study.settings.beam
        model = self.trainer.blend([*blend], [*blend.values()], size_weight, beam)
        others = {"evolved": winner.tree} | self._baselines if self._study.test else {}
        singles: dict[str, Classifier] = {name: self.trainer.blend([tree], beam=beam) for name, tree in others.items()}
        return FinalModels(winner, blend, {"model": model} | singles, on_valid)

    @cached_property
    def trainer(self) -> TreeTrainer:
        """For the final fit, which takes in the held-out or validation rows."""
        train = self._problem.train
        rows = train.joined(self._problem.valid.of_known_classes()) if self._study.valid else train
        return TreeTrainer(self._problem.learner, rows, self._threads)

    def _choose(self, finalists: list[Individual]) -> tuple[Individual, TreeWeights, float, dict[str, Array]]:
        """The winner, the model's trees, its weight for class size, and each contestant's predictions."""
        seen, valid = self._problem.seen, self._problem.valid
        if not len(valid):
            return finalists[0], {finalists[0].tree: 1.0}, 0.0, {}
        leaders = {individual.tree: individual for individual in finalists}
        trees = list(dict.fromkeys([*leaders, *self._baselines.values(), *self._clusterings]))
        beam = self._study.settings.beam
        tables = TreeTrainer(self._problem.learner, seen, self._threads).log_probabilities(trees, valid.x, beam)
        on_valid = {name: tables[trees.index(tree)].argmax(axis=1) for name, tree in self._baselines.items()}
        # Holding rows out makes their own classes smaller, so class size would mark their answers.
        log_sizes = np.log(np.bincount(seen.labels)) * bool(self._study.valid)
        chooser = Chooser(tables, len(leaders), log_sizes, valid, self._may_blend)
        (winner, weights), on_valid["evolved"], on_valid["model"] = chooser.cross_fit(self._threads)
        blend = {tree: weight for tree, weight in zip(trees, weights[:-1].tolist(), strict=True) if weight}
        return leaders[trees[winner]], blend, float(weights[-1]), on_valid

    @property
    def _clusterings(self) -> list[Hierarchy]:
        """More clusterings make a better blend while rows are few."""
        is_welcome = len(self._study.train) <= _FEW_ROWS and self._may_blend
        return [seed.tree for seed in self._problem.seeds if seed.origin in CLUSTERINGS and is_welcome]

    @property
    def _may_blend(self) -> bool:
        return not (self._study.settings.single_tree or self._study.settings.beam)
