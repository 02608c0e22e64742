"""The default: cross-validated fitness, seeds from the data and the taxonomy, and a blend of trees as the model."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from hiergen.arrays import Array
from hiergen.models.assurance import Assurance
from hiergen.models.blend import Blend
from hiergen.models.cascade import COSTLY, ENOUGH_ROWS
from hiergen.models.choice import Chooser, Figures, losses_and_errors
from hiergen.models.examples import Examples
from hiergen.models.learners import Learner
from hiergen.models.out_of_fold import answered, with_record
from hiergen.models.sampling import at_most, sample_rows
from hiergen.models.training import TreeTrainer
from hiergen.parallel import in_chunks
from hiergen.search.evolution import clustering
from hiergen.search.evolution.base import Individual
from hiergen.search.evolution.seeds import CLUSTERINGS, TAXONOMIES
from hiergen.search.fitness.crossvalidation import CrossValidationEvaluator
from hiergen.search.fitness.evaluator import Evaluator
from hiergen.search.problem import Problem
from hiergen.search.strategies.base import Classifier, FinalModels, SingleLabelStrategy, TreeWeights, baselines, leaders
from hiergen.search.study import Study
from hiergen.storage.schema import stored
from hiergen.tree.hierarchy import Hierarchy

_FEW_ROWS = 5_000
_MORE_ROWS = 6_000  # besides the held-out ones, to judge changes on


class DefaultStrategy(SingleLabelStrategy):
    caveat = "each predicted by a model made without it"

    def search_rows(self, study: Study, seen: Array, rng: np.random.Generator) -> Array:
        real, names = seen[seen < study.train.real], seen[seen >= study.train.real]
        return np.append(real[sample_rows(study.train.labels[real], study.settings.budget.search_rows, rng)], names)

    def seed_names(self, study: Study) -> tuple[str, ...]:
        flat = ("flat",) if study.widest == len(study.classes) else ()
        own = ("regrouped" if study.given else "meaning",) if study.method == "revise" else ()
        if not study.settings.budget.tries_alternatives and study.method == "revise":
            return ("given",) if study.given else own
        return (*TAXONOMIES, *flat, *own, *CLUSTERINGS)

    def evaluator(self, problem: Problem, threads: int) -> Evaluator:
        return CrossValidationEvaluator(problem.train.take(problem.sample), problem.learner, threads)

    def flat_beliefs(self, problem: Problem, threads: int) -> tuple[Array, Array]:
        sample, flat = problem.train.take(problem.sample), Hierarchy.flat(problem.study.classes)
        return sample.labels, np.exp(TreeTrainer(problem.learner, sample, threads).out_of_fold(flat)[0])

    def finals(self, problem: Problem, finalists: list[Individual], threads: int) -> FinalModels:
        return Final(problem, threads).among(finalists)

    def fit(self, study: Study, members: dict[str, Learner], threads: int) -> Blend:
        train, tree, beam = study.train[members], study.given or Hierarchy.flat(study.classes), study.settings.beam
        if not study.given and study.widest < len(study.classes):
            cosines = clustering.centroid_cosines(study.train[next(iter(members))])
            tree = clustering.divide(study.classes, cosines, clustering.agglomerate, study.widest)
        sure = None
        if COSTLY in members and len(held_out := study.hold_out(np.random.default_rng(study.settings.seed))[0]):
            trainer = TreeTrainer(members, train.take(np.delete(np.arange(len(train)), held_out)), threads)
            sure = _sure(trainer.blend([tree], beam=beam), train.take(held_out), threads)
            del trainer
        trainer = TreeTrainer(members, train, threads)
        return with_record(replace(trainer.blend([tree], beam=beam), sure=sure), trainer, threads)[0]

    def describe(self, learner: Learner) -> str:
        return str(learner)


@stored("chosen")
@dataclass(frozen=True)
class Chosen:
    winner: Individual
    blend: TreeWeights
    on_valid: dict[str, Array]  # each contestant's predictions
    size_weight: float = 0.0
    sure: float | None = None
    assurance: Assurance | None = None  # if the validation rows say more about new rows than the training rows do


class Final:
    """Chooses on rows that no tree was trained on, then trains on all rows."""

    def __init__(self, problem: Problem, threads: int) -> None:
        self._problem, self._study, self._threads = problem, problem.study, threads
        self._baselines = baselines(problem.study, problem.study.affordable)

    def among(self, finalists: list[Individual]) -> FinalModels:
        return self.train(self.choose(finalists))

    def candidates(self, finalists: list[Individual]) -> list[Hierarchy]:
        """The trees that `choose` trains, those that may be returned first."""
        others = [own.tree for own in finalists if self._may_blend] + [*self._baselines.values(), *self._clusterings]
        return list(dict.fromkeys([*leaders(finalists)[0], *others]))

    def contestants(self, chosen: Chosen) -> dict[str, Hierarchy]:
        """The single trees that are trained beside the model, if there are test rows to compare them on."""
        return {"evolved": chosen.winner.tree} | self._baselines if self._study.test else {}

    def train(self, chosen: Chosen) -> FinalModels:
        vars(self).pop("trial_trainer", None)  # its memory is needed
        blend, beam, others = chosen.blend, self._study.settings.beam, self.contestants(chosen)
        model = replace(self.trainer.blend([*blend], [*blend.values()], chosen.size_weight, beam), sure=chosen.sure)
        model, answers = with_record(model, self.trainer, self._threads, np.arange(self._study.train.real))
        trained = {tree: self.trainer.blend([tree], beam=beam) for tree in dict.fromkeys(others.values())}
        singles: dict[str, Classifier] = {name: trained[tree] for name, tree in others.items()}
        model = replace(model, assurance=chosen.assurance or model.assurance)
        return FinalModels(chosen.winner, blend, {"model": model} | singles, chosen.on_valid, out_of_fold=answers)

    @cached_property
    def trial_trainer(self) -> TreeTrainer:
        """For the choice, which leaves out the held-out or validation rows."""
        return TreeTrainer(learners := self._problem.learners, self._problem.split(learners)[0], self._threads)

    @cached_property
    def trainer(self) -> TreeTrainer:
        return TreeTrainer(self._problem.learners, self.rows, self._threads)

    @property
    def rows(self) -> Examples:
        """For the final fit, which takes in the held-out or validation rows."""
        learners = self._problem.learners
        train, valid = self._study.train[learners], self._study.valid
        return train.joined(valid[learners].of_known_classes()) if valid else train

    def choose(self, finalists: list[Individual]) -> Chosen:
        seen, valid = self._problem.split(learners := self._problem.learners)
        if not len(valid):
            return Chosen(finalists[0], {finalists[0].tree: 1.0}, {})
        eligible, front = leaders(finalists)
        trees, beam, trainer = self.candidates(finalists), self._study.settings.beam, self.trial_trainer
        tables = trainer.log_probabilities(trees, valid.x, beam)
        on_valid = {name: tables[trees.index(tree)].argmax(axis=1) for name, tree in self._baselines.items()}
        # Holding rows out makes their own classes smaller, so class size would mark their answers.
        log_sizes = np.log(np.bincount(seen.labels)) * bool(self._study.valid)
        is_unlike_training = self._study.valid or self._study.times is not None
        if front and len(eligible) > 1 and not is_unlike_training:
            front = front._replace(more=self._on_unsearched_rows([*eligible]))
        chooser = Chooser(tables, len(eligible), log_sizes, valid, self._may_blend, front)
        (winner, weights), on_valid["evolved"], on_valid["model"] = chooser.cross_fit(self._threads)
        blend = {tree: weight for tree, weight in zip(trees, weights[:-1].tolist(), strict=True) if weight}
        chosen = Chosen(eligible[trees[winner]], blend, on_valid, float(weights[-1]))
        if COSTLY not in learners and not is_unlike_training:
            return chosen
        model = trainer.blend([*blend], [*blend.values()], chosen.size_weight, beam)
        model = replace(model, sure=_sure(model, valid, self._threads) if COSTLY in learners else None)
        assurance = answered(model, valid, self._threads)[0] if is_unlike_training else None
        return replace(chosen, sure=model.sure, assurance=assurance)

    def _on_unsearched_rows(self, trees: list[Hierarchy]) -> Figures | None:
        """The search used a sample of the training rows, so the others can judge its changes too, each left out."""
        trainer, searched = self.trial_trainer, self._study.train.groups[self._problem.sample]
        seen = trainer.examples
        if not len(rows := at_most(np.flatnonzero(~np.isin(seen.groups, searched) & ~seen.is_name), _MORE_ROWS)):
            return None
        blend = trainer.leaving_out(trainer.blend(trees, beam=self._study.settings.beam))
        table = in_chunks(
            lambda own: losses_and_errors([*blend.log_probabilities(own)], seen.labels[own]).T, rows, self._threads
        )
        losses, errors = table.T
        return Figures(losses, errors, seen.weights[rows], seen.groups[rows])

    @property
    def _clusterings(self) -> list[Hierarchy]:
        """More clusterings make a better blend while rows are few."""
        is_welcome = len(self._study.train) <= _FEW_ROWS or self._study.settings.budget.keeps_alternatives
        return [own.tree for own in self._problem.seeds if own.origin in CLUSTERINGS and is_welcome and self._may_blend]

    @property
    def _may_blend(self) -> bool:
        return not (self._study.settings.single_tree or self._study.settings.beam)


def _sure(blend: Blend, held_out: Examples, threads: int) -> float | None:
    return blend.sure_from(held_out.x, threads) if len(blend.members) > 1 and len(held_out) >= ENOUGH_ROWS else None
