"""From labelled rows and options to a classifier."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from scipy.special import expit

from hiergen.arrays import Array, Matrix, squared_norms
from hiergen.errors import InputError
from hiergen.models import cascade
from hiergen.models.assurance import Assurance
from hiergen.models.examples import Examples
from hiergen.models.learners import Learner, Recipe
from hiergen.models.learners.libsvm import LibSvm
from hiergen.models.multilabel.calibration import platt_slopes, pooled_platt, uncalibrated, view_shares
from hiergen.models.multilabel.classifier import MultilabelClassifier, unit_rows
from hiergen.models.multilabel.decoders import best_threshold
from hiergen.models.multilabel.doubts import Doubts
from hiergen.models.multilabel.forest import Forest
from hiergen.models.multilabel.held_out import CrossValidation, sample_of, some_rows
from hiergen.models.multilabel.hrls import OnlineRls
from hiergen.models.multilabel.losses import node_costs
from hiergen.models.multilabel.members import BlendedMargins, held_out, train_member
from hiergen.models.multilabel.options import Options
from hiergen.models.multilabel.routing import Routing
from hiergen.models.multilabel.tuning import SAMPLE_ROWS, tune
from hiergen.solvers.svm_options import SvmOptions
from hiergen.tree.hierarchy import Hierarchy

_RECORDED = 4_000  # rows, on which B-SVM's threshold and its record are found
_DOUBTED_CELLS = 50_000_000  # rows times nodes
_DIRECTIONS = "directions"  # the first view, with rows of length 1


def fit(
    forest: Forest, examples: Examples, options: Options, threads: int = 1, partners: Sequence[str] = ()
) -> MultilabelClassifier:
    """Tune and train. `examples` have a matrix for each view, and the classifier's recipe names those that it takes."""
    check(forest, examples, options)
    first, x = next(iter(examples.x.items()))
    views = examples.x | (
        {_DIRECTIONS: unit_rows(x)} if _lengths_differ(x) and not (options.svm or options.given) else {}
    )
    members, _, name_weight = tune(forest, replace(examples, x=views), partners, options, threads)
    learners = {first if view == _DIRECTIONS else view: learner for view, learner in members.items()}
    examples = examples.with_name_weight(name_weight)
    return train(forest, examples, learners, options, threads, takes_directions=_DIRECTIONS in members)


def check(forest: Forest, examples: Examples, options: Options) -> None:
    """Refuse before the work."""
    if not examples.labels.any():
        raise InputError("no training row has a label")
    if options.method == "hrls" and (examples.weights != 1).any():
        raise InputError("H-RLS cannot weigh rows")
    if options.costs is not None:
        node_costs(forest, options.costs)


def train(
    forest: Forest,
    examples: Examples,
    learners: dict[str, Learner],
    options: Options,
    threads: int,
    tree: Hierarchy | None = None,
    takes_directions: bool = False,
) -> MultilabelClassifier:
    """With nothing left to choose. Given a tree, B-SVM predicts the forest's labels through that."""
    sample = some_rows(examples, _RECORDED, options.seed)
    return _train(forest, examples, learners, options, threads, tree, sample, takes_directions)[0]


def train_and_doubt(
    forest: Forest, examples: Examples, learners: dict[str, Learner], options: Options, threads: int, tree: Hierarchy
) -> tuple[MultilabelClassifier, Doubts]:
    """B-SVM, and what it makes of its training rows when each is left out."""
    sample = np.sort(some_rows(examples, max(_DOUBTED_CELLS // tree.root, _RECORDED), options.seed))
    classifier, log_odds = _train(forest, examples, learners, options, threads, tree, sample)
    return classifier, Doubts.of(classifier, sample, examples.labels[sample], log_odds)


def _train(
    forest: Forest,
    examples: Examples,
    learners: dict[str, Learner],
    options: Options,
    threads: int,
    tree: Hierarchy | None,
    sample: Array,
    takes_directions: bool = False,
) -> tuple[MultilabelClassifier, Array]:
    """The classifier and, from B-SVM, the sample's held-out log odds."""
    routing = Routing(tree, forest) if tree else None
    nodes = routing.forest if routing else forest
    own = replace(
        examples,
        x=unit_rows(examples.x) if takes_directions else examples.x,
        labels=routing.encode(examples.labels) if routing else examples.labels,
    )
    is_calibrated, members, by_view = options.method == "bsvm", {}, []
    for view, learner in learners.items():
        members[view], margins = train_member(
            nodes, own.under(view), learner, options, threads, sample if is_calibrated else None
        )
        by_view += [margins] if margins and is_calibrated else []
    shares = _shares(nodes, own, learners, by_view, options, threads)
    classifier = MultilabelClassifier(
        forest.taxonomy,
        BlendedMargins(members, shares) if len(members) > 1 else members.popitem()[1],
        uncalibrated(own.labels.max(axis=0)),
        None if options.decoding_costs is None or not is_calibrated else node_costs(forest, options.decoding_costs),
        "; ".join(describe(learner, options) for learner in learners.values())
        + ", on rows of length 1" * takes_directions,
        lists_ancestors=_lists_ancestors(forest, examples.labels),
        unit_rows=takes_directions,
        options=vars(options) | ({"costs": dict(options.costs)} if isinstance(options.costs, Mapping) else {}),
        recipe=Recipe(learners, examples.name_weight),
        tree=tree,
    )
    if not by_view:
        return classifier, np.empty(0)
    return _calibrated(classifier, nodes, by_view, shares, examples.labels, sample, options)


def describe(learner: Learner, options: Options) -> str:
    return options.describe(learner.options) if isinstance(learner, LibSvm) else str(learner)


def rls_classifier(learner: OnlineRls, threads: int = 1) -> MultilabelClassifier:
    svm, options = SvmOptions(learner.space.kernel, learner.space.cost), Options("hrls", selective=learner.selective)
    machines, calibration = learner.machines(threads), uncalibrated(learner.is_ever_on)
    return MultilabelClassifier(learner.forest.taxonomy, machines, calibration, None, options.describe(svm))


def _shares(
    forest: Forest,
    examples: Examples,
    learners: dict[str, Learner],
    by_view: list[CrossValidation],
    options: Options,
    threads: int,
) -> Array:
    """The methods that have no other use for held-out margins find them on a sample."""
    if len(learners) == 1:
        return np.ones((1, len(forest)))
    if by_view:
        return view_shares(forest, [own.families for own in by_view])[0]
    sample = sample_of(examples, SAMPLE_ROWS, options.seed)
    on_sample = [held_out(forest, sample.under(view), own, options, threads) for view, own in learners.items()]
    return view_shares(forest, on_sample)[0]


def _calibrated(
    classifier: MultilabelClassifier,
    nodes: Forest,
    by_view: list[CrossValidation],
    shares: Array,
    labels: Array,
    sample: Array,
    options: Options,
) -> tuple[MultilabelClassifier, Array]:
    """With all that held-out margins decide, and the sample's log odds."""
    calibrate, forest = platt_slopes if options.published else pooled_platt, classifier.forest
    families, margins = CrossValidation.blended(nodes, by_view, shares)
    classifier = replace(classifier, calibration=calibrate(nodes, families).calibration)
    log_odds, truth = classifier.log_odds(margins), labels[sample]
    if classifier.costs is None:
        threshold = best_threshold(forest.through_other_parents(forest.path_products(expit(log_odds))), truth)
        classifier = replace(classifier, threshold=threshold, always_labels=bool(labels.any(axis=1).all()))
    confidences, is_right = classifier.confidences_of(log_odds), (classifier.decode(log_odds) == truth).all(axis=1)
    classifier = replace(classifier, assurance=Assurance.of(confidences, is_right, np.arange(len(truth))))
    if cascade.COSTLY not in getattr(classifier.machines, "members", ()) or len(sample) < cascade.ENOUGH_ROWS:
        return classifier, log_odds
    classifier = replace(classifier, first_calibration=calibrate(nodes, by_view[0].families).calibration)
    first = classifier.first_alone.log_odds(by_view[0].sample)
    loss = np.mean(confidences - classifier.confidences_of(log_odds, classifier.decode(first)))
    return replace(classifier, sure=cascade.sure_from(classifier.confidences_of(first), loss)), log_odds


def _lists_ancestors(forest: Forest, labels: Array) -> bool:
    names_are_paths = forest.taxonomy.names != forest.taxonomy.titles and not forest.taxonomy.ids
    return bool(forest.path_ends(labels).sum(axis=1).max() > 1 and not names_are_paths)


def _lengths_differ(x: Matrix) -> bool:
    """Then often only a row's direction says anything."""
    squares = squared_norms(x)
    return bool(((squares > 0) & (squares < 0.9 * squares.max())).any())
