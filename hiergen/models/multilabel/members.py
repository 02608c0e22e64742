"""One view's machines, whatever their learner, and the blend of several views' margins."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from hiergen.arrays import Array, Features
from hiergen.models.examples import Examples
from hiergen.models.learners import Learner
from hiergen.models.learners.libsvm import LibSvm
from hiergen.models.machines import Machines
from hiergen.models.multilabel.boosting import train_boosted
from hiergen.models.multilabel.forest import Forest
from hiergen.models.multilabel.held_out import NO_ROWS, CrossValidation, HeldOut
from hiergen.models.multilabel.hrls import OnlineRls, final_weights
from hiergen.models.multilabel.options import Options
from hiergen.models.multilabel.svm import NodeSvms, train_svms
from hiergen.solvers.least_squares import Space
from hiergen.solvers.svm_options import SvmOptions
from hiergen.storage.checks import require, require_numbers
from hiergen.storage.schema import stored


@stored("blended-margins")
@dataclass(frozen=True)
class BlendedMargins:
    members: dict[str, Machines]  # by view, the cheapest first
    shares: Array  # (views, nodes)

    @property
    def rho(self) -> Array:
        return next(iter(self.members.values())).rho

    def __call__(self, x: Features) -> Array:
        return np.einsum("vrn,vn->rn", [machines(x[view]) for view, machines in self.members.items()], self.shares)

    def check(self, width: Mapping[str, int]) -> None:
        require(list(width) == list(self.members))
        for view, machines in self.members.items():
            machines.check(width[view])
            require_numbers(self.shares, len(self.members), len(machines.rho))


def train_member(
    forest: Forest, examples: Examples, learner: Learner, options: Options, threads: int, sample: Array | None
) -> tuple[Machines, CrossValidation | None]:
    """The machines and, given a sample of the rows, their held-out margins."""
    if not isinstance(learner, LibSvm):
        return train_boosted(forest, examples, threads, NO_ROWS if sample is None else sample)
    examples = _in_double(examples)
    if options.method == "hrls":
        return _train_rls(forest, examples, learner.options, options.selective, threads), None
    return train_svms(forest, examples, learner.options, threads, bool(options.svm), options.seed, sample)


def held_out(forest: Forest, examples: Examples, learner: Learner, options: Options, threads: int) -> list[HeldOut]:
    """For a few thousand rows."""
    if not isinstance(learner, LibSvm):
        return train_boosted(forest, examples, threads, NO_ROWS)[1].families
    examples = _in_double(examples)
    if options.method == "hrls":
        return _online(forest, examples, learner.options, threads)
    return NodeSvms(examples, learner.options, threads, seed=options.seed).cross_validate(forest, NO_ROWS).families


def _train_rls(forest: Forest, examples: Examples, svm: SvmOptions, selective: bool, threads: int) -> Machines:
    x, labels = examples.x, examples.labels
    learner = OnlineRls(forest, x.shape[1], Space(svm.kernel, svm.cost), selective)
    if svm.kernel.kind == "linear" and not selective and learner.memory(labels) > learner.budget:
        return final_weights(forest, x, labels, svm.cost, threads)
    learner.learn(x, labels, threads)
    return learner.machines(threads)


def _online(forest: Forest, examples: Examples, svm: SvmOptions, threads: int) -> list[HeldOut]:
    """Each row is predicted from the names and the rows before it.

    The start says little of the end, and a group's first row gives the later ones away, so neither counts.
    """
    order, margins = np.argsort(~examples.is_name, kind="stable"), np.empty(examples.labels.shape)
    learner = OnlineRls(forest, examples.x.shape[1], Space(svm.kernel, svm.cost), budget=math.inf)
    margins[order] = learner.predict_then_learn(examples.x[order], examples.labels[order], threads)
    firsts = np.sort(np.unique(examples.groups[~examples.is_name], return_index=True)[1])
    weights = np.bincount(firsts[len(firsts) // 2 :], minlength=len(examples)).astype(float)
    return CrossValidation.of(forest, replace(examples, weights=weights), margins, NO_ROWS).families


def _in_double(examples: Examples) -> Examples:
    return replace(examples, x=examples.x.astype(np.double, copy=False))
