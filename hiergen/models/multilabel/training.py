"""From labelled rows and options to a classifier."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import expit

from hiergen.arrays import Array, Matrix
from hiergen.errors import InputError
from hiergen.models.assurance import Assurance
from hiergen.models.examples import Examples
from hiergen.models.multilabel import svm as node_svms
from hiergen.models.multilabel.calibration import Calibrated, platt_slopes, pooled_platt, uncalibrated
from hiergen.models.multilabel.classifier import MultilabelClassifier, unit_rows
from hiergen.models.multilabel.decoders import best_threshold
from hiergen.models.multilabel.forest import Forest
from hiergen.models.multilabel.hrls import OnlineRls, final_weights
from hiergen.models.multilabel.losses import Costs, node_costs
from hiergen.models.multilabel.svm import HeldOut, NodeSvms, train_svms, train_svms_in_parts
from hiergen.models.multilabel.tuning import choose
from hiergen.models.tuning import Point
from hiergen.solvers.kernels import squared_norms
from hiergen.solvers.least_squares import Space
from hiergen.solvers.svm_options import SvmOptions
from hiergen.tree.taxonomy import Taxonomy

METHODS = {"hsvm": "H-SVM", "bsvm": "B-SVM", "hrls": "H-RLS"}
KERNELS = ("linear", "polynomial", "rbf", "sigmoid")


@dataclass(frozen=True)
class Options:
    """Whichever of `kernel`, `cost` and `gamma` is None is chosen on the training rows."""

    method: str = "bsvm"
    kernel: str | None = None
    cost: float | None = None
    gamma: float | None = None
    svm: SvmOptions | None = None  # LibSVM with exactly these options, in place of the three above
    published: bool = False  # B-SVM: calibrate a slope alone, and by default decode for normalised costs
    costs: Costs | None = None  # B-SVM: the costs to decode for; by default it decodes for hierarchical F1
    selective: bool = False  # H-RLS
    seed: int = 0

    def __post_init__(self) -> None:
        if self.method not in METHODS:
            raise InputError(f"the method must be one of {', '.join(METHODS)}, not {self.method!r}")
        if self.kernel not in (None, *KERNELS):
            raise InputError(f"the kernel must be one of {', '.join(KERNELS)}, not {self.kernel!r}")
        for name, value in (("C", self.cost), ("gamma", self.gamma)):
            if value is not None and not (isinstance(value, Real) and 0 < float(value) < math.inf):
                raise InputError(f"{name} must be a number above 0, not {value!r}")
        if self.method != "bsvm" and (self.published or self.costs not in (None, "unit")):
            raise InputError(f"{METHODS[self.method]} decodes top-down: costs and 'published' are for bsvm")
        if self.selective and self.method != "hrls":
            raise InputError("only hrls has a selective form")
        if self.svm and self.svm.weights:
            raise InputError("--svm: -wi names a child by its place, and multilabel nodes are each on their own")

    @property
    def given(self) -> dict[str, Any]:
        return {axis: value for axis in ("gamma", "cost") if (value := getattr(self, axis)) is not None}


def train(
    candidates: Sequence[Matrix],
    labels: Sequence[Collection[str]],
    taxonomy: Taxonomy,
    options: Options,
    threads: int = 1,
    groups: Array | None = None,
    weights: Array | None = None,
) -> tuple[int, MultilabelClassifier]:
    """`candidates` are feature matrices of the same rows. Returns which one was best, and its classifier."""
    forest = Forest(taxonomy)
    on = forest.encode(labels)
    chosen, classifier = train_encoded(forest.fitted_to(on), candidates, on, options, threads, groups, weights)
    is_multilabel = forest.path_ends(on).sum(axis=1).max() > 1
    names_are_paths = taxonomy.names != taxonomy.titles and not taxonomy.ids
    return chosen, replace(classifier, lists_ancestors=bool(is_multilabel and not names_are_paths))


def train_encoded(
    forest: Forest,
    candidates: Sequence[Matrix],
    labels: Array,
    options: Options,
    threads: int = 1,
    groups: Array | None = None,
    weights: Array | None = None,
) -> tuple[int, MultilabelClassifier]:
    if not labels.any():
        raise InputError("no training row has a label")
    if weights is not None and options.method == "hrls":
        raise InputError("H-RLS cannot weigh rows")
    candidates = [x.astype(np.double, copy=False) for x in candidates]
    if options.method == "bsvm":
        _decoding_costs(forest, options)  # so that a bad cost is refused before the work
    tried = candidates + _directions(candidates[0], options)
    views = [Examples(x, labels, groups, weights) for x in tried]
    chosen, svm = choose_settings(forest, views, options, threads)
    classifier = (_train_rls if options.method == "hrls" else _train_svms)(forest, views[chosen], svm, options, threads)
    classifier = replace(classifier, recipe=_settled(options, svm))
    if chosen < len(candidates):
        return chosen, classifier
    return 0, replace(classifier, unit_rows=True, description=f"{classifier.description}, on rows of length 1")


def choose_settings(forest: Forest, views: list[Examples], options: Options, threads: int) -> tuple[int, SvmOptions]:
    if options.svm:
        return 0, options.svm
    kernels = [[options.kernel] if options.kernel else _affordable_kernels(forest, own, options) for own in views]
    starts = [Point(view, kernel) for view, own in enumerate(kernels) for kernel in own]
    loss = partial(_online_mistakes if options.method == "hrls" else _held_out_loss, options, threads)
    return choose(forest, views, starts, options.given, loss, options.seed)


def rls_classifier(learner: OnlineRls, threads: int = 1) -> MultilabelClassifier:
    svm = SvmOptions(learner.space.kernel, learner.space.cost)
    description = _describe("selective H-RLS" if learner.selective else "H-RLS", svm)
    machines, calibration = learner.machines(threads), uncalibrated(learner.is_ever_on)
    return MultilabelClassifier(learner.forest.taxonomy, machines, calibration, None, description)


def _train_svms(
    forest: Forest, examples: Examples, svm: SvmOptions, options: Options, threads: int
) -> MultilabelClassifier:
    seed = options.seed if options.method == "bsvm" else None
    if len(examples) > node_svms.KERNEL_ROWS and svm.kernel.kind != "linear" and not options.svm:
        machines, held_out = train_svms_in_parts(forest, examples, svm, threads, seed)
    else:
        machines, held_out = train_svms(forest, examples, svm, threads, bool(options.svm), seed)
    description = _describe("B-SVM as published" if options.published else METHODS[options.method], svm)
    if not held_out:
        return MultilabelClassifier(
            forest.taxonomy, machines, uncalibrated(examples.labels.max(axis=0)), None, description
        )
    calibration, costs = _calibrate(forest, held_out.families, options).calibration, _decoding_costs(forest, options)
    classifier = MultilabelClassifier(forest.taxonomy, machines, calibration, costs, description)
    log_odds, truth = calibration.log_odds(forest, held_out.sample.margins), held_out.sample.labels
    if costs is None:
        threshold = best_threshold(forest.through_other_parents(forest.path_products(expit(log_odds))), truth)
        classifier = replace(classifier, threshold=threshold, always_labels=bool(examples.labels.any(axis=1).all()))
    is_right = (classifier.decode(log_odds) == truth).all(axis=1)
    return replace(
        classifier, assurance=Assurance.of(classifier.confidences_of(log_odds), is_right, np.arange(len(truth)))
    )


def _train_rls(
    forest: Forest, examples: Examples, svm: SvmOptions, options: Options, threads: int
) -> MultilabelClassifier:
    x, labels = examples.x, examples.labels
    learner = OnlineRls(forest, x.shape[1], Space(svm.kernel, svm.cost), options.selective)
    if svm.kernel.kind == "linear" and not options.selective and learner.memory(labels) > learner.budget:
        machines, calibration = final_weights(forest, x, labels, svm.cost, threads), uncalibrated(labels.max(axis=0))
        return MultilabelClassifier(forest.taxonomy, machines, calibration, None, _describe("H-RLS", svm))
    learner.learn(x, labels, threads)
    return rls_classifier(learner, threads)


def _settled(options: Options, svm: SvmOptions) -> dict[str, Any]:
    chosen = {} if options.svm else {"kernel": svm.kernel.kind, "cost": svm.cost, "gamma": svm.kernel.gamma}
    return vars(options) | chosen | ({"costs": dict(options.costs)} if isinstance(options.costs, Mapping) else {})


def _directions(x: Matrix, options: Options) -> list[Matrix]:
    """One more candidate, where rows differ in length: often only their direction says anything."""
    squares = squared_norms(x)
    lengths_differ = ((squares > 0) & (squares < 0.9 * squares.max())).any()
    return [unit_rows(x)] if lengths_differ and not (options.svm or options.given) else []


def _affordable_kernels(forest: Forest, examples: Examples, options: Options) -> list[str]:
    x, labels = examples.x, examples.labels
    if options.method == "hrls":
        learner = OnlineRls(forest, x.shape[1], Space(SvmOptions().kernel), form="dual")
        is_too_large = learner.memory(labels) > learner.budget
    else:  # on text, all the rows with a linear kernel beat parts of them with any other
        is_too_large = len(labels) > node_svms.KERNEL_ROWS and sparse.issparse(x) and x.shape[1] > 1000
    return ["linear"] if is_too_large else ["linear", "rbf"]


def _held_out_loss(options: Options, threads: int, forest: Forest, examples: Examples, svm: SvmOptions) -> float:
    """B-SVM needs good probabilities, and H-SVM the right signs."""
    held_out = NodeSvms(forest, examples, svm, threads).cross_validate(options.seed).families
    if options.method == "bsvm":
        return _calibrate(forest, held_out, options).log_loss
    return sum((weights @ ((margins >= 0) != truth)).sum() for margins, truth, weights in held_out)


def _online_mistakes(options: Options, threads: int, forest: Forest, examples: Examples, svm: SvmOptions) -> float:
    """Only the first row of a group counts, since it gives the later ones away."""
    x, labels, firsts = examples.x, examples.labels, np.unique(examples.groups, return_index=True)[1]
    learner = OnlineRls(forest, x.shape[1], Space(svm.kernel, svm.cost), budget=math.inf)
    is_wrong = (learner.predict_then_learn(x, labels, threads) > 0) != labels
    later = np.sort(firsts)[len(firsts) // 2 :]  # the start says little of the end
    return (is_wrong & forest.of_parent(labels))[later].sum()


def _calibrate(forest: Forest, held_out: list[HeldOut], options: Options) -> Calibrated:
    return (platt_slopes if options.published else pooled_platt)(forest, held_out)


def _decoding_costs(forest: Forest, options: Options) -> Array | None:
    """None, to decode for hierarchical F1."""
    costs = "normalised" if options.costs is None and options.published else options.costs
    return None if costs is None else node_costs(forest, costs)


def _describe(name: str, svm: SvmOptions) -> str:
    gamma = "" if svm.kernel.kind in ("linear", "precomputed") else f", gamma {svm.kernel.gamma:.3g}"
    return f"{name}, {svm.kernel.kind} kernel{gamma}, " + (f"nu {svm.nu:g}" if svm.nu else f"C {svm.cost:.3g}")
