"""Everything that is settled before the first generation: rows, features, node learner and seeds."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace

import numpy as np

from hiergen.arrays import Array, Matrix
from hiergen.models.examples import Examples
from hiergen.models.learners import Learner
from hiergen.options.settings import Settings
from hiergen.search.evolution import genetic, guided
from hiergen.search.evolution.base import Evolution
from hiergen.search.evolution.revision import Revision
from hiergen.search.evolution.trials import Trial
from hiergen.search.misfiling import Misfit
from hiergen.search.study import Study
from hiergen.storage.schema import stored

_OFFSPRING, _OFFSPRING_ROWS = 320, 640_000  # the most trees in a guided generation, and of trees times rows
_OFFSPRING_CELLS = 20_000_000  # and of a line's trees times rows times children


@stored("problem")
@dataclass(frozen=True)
class Problem:
    study: Study  # with only the chosen views
    view: str  # that trees are scored on during the search
    learner: Learner
    held_out: Array  # training rows that the search never sees; none, if there are validation rows
    singletons: int  # rows that were drawn for holding out, but are the only one of their class
    sample: Array  # training rows that trees are trained on during the search
    seeds: list[Trial]
    confusion: Matrix
    likeness: Array | None = None  # cosines between classes, for regrouping the user's taxonomy
    members: dict[str, Learner] = field(default_factory=dict)  # the model's, by view; by default just the search's
    misfits: list[Misfit] = field(default_factory=list)

    @property
    def learners(self) -> dict[str, Learner]:
        return self.members or {self.view: self.learner}

    @property
    def train(self) -> Examples:
        return self.study.train[self.view]

    @property
    def valid(self) -> Examples:
        return self.split(self.view)[1]

    @property
    def seen(self) -> Examples:
        """The training rows that are not held out."""
        return self.split(self.view)[0]

    def split(self, view: str | Collection[str]) -> tuple[Examples, Examples]:
        """The seen and the validation rows, under one view or several."""
        train = self.study.train[view]
        valid = self.study.valid[view] if self.study.valid else train.take(self.held_out)
        return train.take(np.delete(np.arange(len(train)), self.held_out)), valid

    def start(self) -> Evolution:
        settings, limits, method = self.study.settings, self.study.limits, self.study.method
        if settings.exhaustive:
            return genetic.Exhaustive(settings=settings, limits=limits, seeds=self.seeds)
        if method == "genetic":
            return genetic.Genetic(settings=settings, limits=limits, seeds=self.seeds)
        if method != "haa" and settings.generations is None:
            settings = replace(settings, generations=settings.budget.generations)
        offspring = settings.population or min(
            4 * len(self.study.classes), _OFFSPRING, _OFFSPRING_ROWS // len(self.sample) + 2
        )
        if method == "revise":
            return self._revision(settings, offspring)
        kind = guided.Greedy if method == "haa" else guided.Guided
        return kind(
            settings=settings,
            limits=limits,
            seeds=self.seeds,
            confusion=self.confusion,
            offspring=offspring,
            effort=offspring * len(self.study.classes) if settings.population else _OFFSPRING_CELLS // len(self.sample),
            likeness=self.likeness,
            widest=self.study.widest,
        )

    def _revision(self, settings: Settings, offspring: int) -> Revision:
        """With no taxonomy, the tree to revise is one to browse by, and it has to stay so."""
        limits, start = self.study.limits, self.study.given
        kinds: tuple[str, ...] = ("dissolve", "join", "split", "move")
        if not start:
            start, kinds = next(seed.tree for seed in self.seeds if seed.origin == "meaning"), ("move",)
            limits = replace(limits, max_children=limits.max_children or start.degree + 2)
        return Revision(
            settings=settings,
            limits=limits,
            seeds=self.seeds,
            start=start,
            kinds=kinds,
            confusion=self.confusion,
            offspring=settings.population or min(offspring, settings.budget.changes * len(kinds)),
            misfits=self.misfits,
        )
