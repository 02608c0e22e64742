"""H-SVM, B-SVM and H-RLS as scikit-learn estimators, and the scorers that judge them.

`y` is an indicator matrix, a list of labels for each row, labels joined by `@`, one class a row, or a column
for each level. Ancestors may be left out. Predictions come back in the same form.
"""

from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, check_consistent_length, check_random_state
from sklearn.utils.validation import check_is_fitted

from hiergen.arrays import Array, Features, Matrix, row_count, take_rows
from hiergen.data import Dataset
from hiergen.data.read import learnt_options
from hiergen.errors import InputError, in_python
from hiergen.estimators.arguments import (
    COLUMN_OPTIONS,
    given_options,
    later_rows,
    row_weights,
    training_rows,
    with_parameters,
)
from hiergen.estimators.classes import Classes
from hiergen.estimators.multilabel_targets import Targets, labels_in
from hiergen.features import View, fit_view, identity_view, recipes
from hiergen.models.examples import Examples
from hiergen.models.learners.libsvm import LibSvm
from hiergen.models.model import Model
from hiergen.models.multilabel import losses
from hiergen.models.multilabel.classifier import MultilabelClassifier
from hiergen.models.multilabel.forest import Forest
from hiergen.models.multilabel.hrls import OnlineRls
from hiergen.models.multilabel.losses import Costs, node_costs
from hiergen.models.multilabel.options import Options
from hiergen.models.multilabel.training import rls_classifier
from hiergen.models.multilabel.tuning import tune
from hiergen.options.declaration import options as declared
from hiergen.options.settings import Settings
from hiergen.parallel import thread_count
from hiergen.run.fitting import fit_multilabel
from hiergen.solvers.least_squares import Space

_MEANING = [option for option in declared(Settings) if option.name in ("encoder", "names")]


@with_parameters(COLUMN_OPTIONS)
class _MultilabelEstimator(ClassifierMixin, BaseEstimator):
    taxonomy: Any = None
    _: KW_ONLY
    kernel: str = "auto"
    C: float | str = "auto"
    gamma: float | str = "auto"
    n_jobs: int | None = None
    random_state: Any = 0

    def predict(self, X: Any) -> Any:
        """Legal multilabels or, if every training row had one class, the most probable class."""
        x = self._rows(X)
        if self.targets_.form == "single":
            return self.classes_[self._probabilities(x).argmax(axis=1)]
        return self.targets_.decode(self.classifier_.multilabels(x, self._threads))

    def predict_proba(self, X: Any) -> Array:
        """(rows, classes), in the order of `classes_`. A row sums to 1 only for single-label `y`."""
        return self._probabilities(self._rows(X))

    def margins(self, X: Any) -> Array:
        """(rows, classes): what each node's own machine says, before calibration and decoding."""
        x = self._rows(X)
        return self.classifier_.margins(take_rows(x, np.arange(row_count(x))), self._threads)[:, self.targets_.nodes]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Minus the H-loss, so that more is better; or accuracy, for single-label `y`."""
        check_is_fitted(self)
        if self.targets_.form == "single":
            is_right = Classes.of(y).row_names == Classes.of(self.predict(X)).row_names
            return float(np.average(is_right, weights=sample_weight))
        costs = getattr(self, "costs", None) or "unit"
        return -h_loss(y, self.predict(X), self.targets_, costs, sample_weight=sample_weight)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.classifier_tags.multi_label = True
        return tags

    def _start(self, rows: Dataset, y: Any, classes: Any = None) -> tuple[Dataset, Array]:
        """The rows with their labels and taxonomy, and the labels as a matrix."""
        self.targets_ = Targets.of(y, self.taxonomy, classes)
        self.classes_, labels = self.targets_.classes, self.targets_.encode(y)
        forest = self.targets_.forest.fitted_to(labels)
        self.targets_ = replace(self.targets_, forest=forest)
        if self.targets_.levels is not None:
            self.classes_ = self.targets_.levels
        check_consistent_length(range(len(rows)), labels)
        reading = replace(learnt_options(rows), multilabel=True, spellings=forest.taxonomy.names)
        return replace(
            rows, labels=forest.names(forest.path_ends(labels)), taxonomy=forest.taxonomy, options=reading
        ), labels

    def _fixed_view(self, rows: Dataset) -> View | None:
        """A setting that the user gives presumes its own scale."""
        if (self.kernel, self.C, self.gamma) == ("auto", "auto", "auto"):
            return None
        if not rows.is_table:
            return identity_view(rows.inputs)
        return fit_view(rows, "raw" if len(rows.options.numeric) == rows.inputs.num_columns else recipes(rows)[0])

    def _options(self, method: str, **more: Any) -> Options:
        given: tuple[Any, ...] = (self.kernel, self.C, self.gamma)
        kernel, cost, gamma = (None if value == "auto" else value for value in given)
        seed = int(check_random_state(self.random_state).randint(2**31))
        return Options(method, "polynomial" if kernel == "poly" else kernel, cost, gamma, seed=seed, **more)

    def _rows(self, X: Any) -> Features:
        check_is_fitted(self)
        with in_python():
            return self._features(X)

    def _features(self, X: Any) -> Features:
        raise NotImplementedError

    def _probabilities(self, x: Features) -> Array:
        return self.targets_.class_probabilities(self.classifier_.conditionals(x, self._threads))

    @property
    def _threads(self) -> int:
        return thread_count(self.n_jobs)


@with_parameters(_MEANING)
class _SvmEstimator(_MultilabelEstimator):
    _: KW_ONLY

    @property
    def classifier_(self) -> MultilabelClassifier:
        assert isinstance(self.model_.classifier, MultilabelClassifier)
        return self.model_.classifier

    def _fit(self, X: Any, y: Any, sample_weight: Any, groups: Any, options: Options) -> Self:
        with in_python():
            rows, _ = self._start(training_rows(self, X, groups), y)
            if sample_weight is not None:
                rows = replace(rows, weights=(weights := row_weights(sample_weight, len(rows)))).take(weights > 0)
            settings = Settings(**given_options(self, _MEANING))
            self.model_ = fit_multilabel(rows, settings, vars(options), self._threads, self._fixed_view(rows)).model
        return self

    def _features(self, X: Any) -> Features:
        return self.model_.features(
            replace(later_rows(self, X, self.model_.reading, self.model_.roles), jobs=self.n_jobs)
        )


class HSVM(_SvmEstimator):
    """An SVM at each node, trained on the rows of its parent, and decoded from the top down.

    Parameters
    ----------
    taxonomy : path, Taxonomy, mapping from child to parent, or each node's parent by number (-1 for a root)
        By default, labels such as `a/b` spell out their own.
    kernel : "auto", "linear", "rbf", "poly" or "sigmoid"
    C, gamma : "auto" or float
        Whatever is "auto" is chosen on the training rows. If all three are, so is the scaling of `X`.
    n_jobs : int, optional
        Threads; every core by default. Results do not depend on it.
    random_state : int, RandomState or None
        Decides the folds.
    text, numeric, categorical, ignore
        Set the roles of a table's columns.
    encoder, names
        As in `TopDownClassifier`. They are used if `kernel`, `C` and `gamma` are all "auto".

    Attributes
    ----------
    model_ : Model
        `model_.save(path)` writes a file for `hiergen predict` and `hiergen.load`.
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        return self._fit(X, y, sample_weight, groups, self._options("hsvm"))


@dataclass(eq=False, repr=False, kw_only=True)
class BSVM(_SvmEstimator):
    """The SVMs of `HSVM`, calibrated by cross-validation, and decoded for hierarchical F1 or for H-loss.

    Parameters
    ----------
    costs : "unit", "normalised" or mapping from node to cost, optional
        Decode for the least expected H-loss under these costs. By default, decode for hierarchical F1, or
        for normalised costs if `published`.
    published : bool
        Calibrate only a slope at each node, as Cesa-Bianchi, Gentile and Zaniboni do.

    The other parameters are those of `HSVM`.
    """

    costs: Costs | None = None
    published: bool = False

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        return self._fit(X, y, sample_weight, groups, self._options("bsvm", costs=self.costs, published=self.published))


@dataclass(eq=False, repr=False, kw_only=True)
class HRLS(_MultilabelEstimator):
    """Online regularised least squares at each node, decoded from the top down.

    Parameters
    ----------
    kernel, C, gamma : as in `HSVM`
        Fixed by default, so that the model is the same however the rows are split between calls.
        "auto" chooses on the first call's rows.
    fit_intercept : bool
        Append a constant feature. Without it, and with C = 1, this is the published algorithm.
    selective : bool
        Store only the rows on which a node is unsure.
    form : "auto", "primal" or "dual"
    max_memory : float
        Megabytes. Rows that would need more are refused, and what was learnt before is kept.

    The other parameters are those of `HSVM`, but for `encoder` and `names`.
    """

    kernel: str = "linear"
    C: float | str = 1.0
    fit_intercept: bool = True
    selective: bool = False
    form: str = "auto"
    max_memory: float = 2048

    def fit(self, X: Any, y: Any) -> Self:
        self.__dict__.pop("learner_", None)
        return self.partial_fit(X, y)

    def partial_fit(self, X: Any, y: Any, classes: Any = None) -> Self:
        """The first call fixes the nodes: the taxonomy's or, without one, those in `y` and `classes`."""
        x, labels = self._batch(X, y, classes)
        self.learner_.learn(x, labels, self._threads)
        return self

    def margins(self, X: Any) -> Array:
        """(rows, classes): x'(A + x x')^-1 b."""
        x = self._rows(X)
        return self.learner_.margins(x, self._threads)[:, self.targets_.nodes]

    @property
    def classifier_(self) -> MultilabelClassifier:
        return rls_classifier(self.learner_, self._threads)

    @property
    def model_(self) -> Model:
        return Model(self.reading_, {self.view_.recipe: self.view_}, self.classifier_, self.classifier_.taxonomy)

    def _features(self, X: Any) -> Matrix:
        return self.view_.transform(later_rows(self, X, self.reading_, self.view_.roles)).astype(np.double)

    def _batch(self, X: Any, y: Any, classes: Any) -> tuple[Matrix, Array]:
        if hasattr(self, "learner_"):
            x, labels = self._rows(X), self.targets_.encode(y)
            check_consistent_length(x, labels)
            return x, labels
        rows, labels = self._start(training_rows(self, X), y, classes)
        forest, fixed = self.targets_.forest, self._fixed_view(rows)
        views = {view.recipe: view for view in ([fixed] if fixed else (fit_view(rows, name) for name in recipes(rows)))}
        matrices = {name: view.transform(rows).astype(np.double) for name, view in views.items()}
        ((name, learner),) = tune(
            forest, Examples(matrices, labels), (), self._options("hrls"), self._threads
        ).members.items()
        assert isinstance(learner, LibSvm)
        x, space = matrices[name], Space(learner.options.kernel, learner.options.cost, self.fit_intercept)
        self.view_, self.reading_ = views[name], rows.options
        self.learner_ = OnlineRls(forest, x.shape[1], space, self.selective, self.form, self.max_memory * 2**20)
        return x, labels


def h_loss(
    y_true: Any,
    y_pred: Any,
    taxonomy: Any = None,
    costs: Costs = "unit",
    *,
    depth: int | None = None,
    sample_weight: Any = None,
) -> float:
    """The mean H-loss or, given `depth` (0 for the roots), the part of it that falls there."""
    forest, truth, predicted = _encoded(y_true, y_pred, taxonomy)
    charged = node_costs(forest, costs) * (True if depth is None else forest.depths == depth)
    return float(np.average(losses.first_mistakes(forest, truth, predicted) @ charged, weights=sample_weight))


@dataclass(frozen=True)
class HierarchicalScorer:
    """A `scoring` for scikit-learn. More is better, so the H-loss is negated.

    `measure` is "h_loss" (which heeds `costs` and `depth`), "precision", "recall", "f1" or "au_prc".
    `taxonomy` is needed only for an estimator from another library.
    """

    measure: str = "h_loss"
    costs: Costs = "unit"
    depth: int | None = None
    taxonomy: Any = None

    def __post_init__(self) -> None:
        if self.measure not in (measures := ("h_loss", *_OVERLAPS, "au_prc")):
            raise InputError(f"the measure must be one of {', '.join(measures)}, not {self.measure!r}")

    def __call__(self, estimator: Any, X: Any, y: Any) -> float:
        inner = _innermost(estimator)
        is_ours = isinstance(inner, _MultilabelEstimator)
        targets = inner.targets_ if is_ours else Targets.of(y, self.taxonomy, _single_classes(inner, y))
        if self.measure == "h_loss":
            return -h_loss(y, estimator.predict(X), targets, self.costs, depth=self.depth)
        if self.measure in _OVERLAPS:
            return _OVERLAPS[self.measure](*_encoded(y, estimator.predict(X), targets)[1:])
        forest = targets.extended(y)
        probabilities = targets.node_probabilities(estimator.predict_proba(X), forest)
        return losses.pooled_au_prc(targets.encode(y, forest), probabilities)


_OVERLAPS = {
    "precision": losses.hierarchical_precision,
    "recall": losses.hierarchical_recall,
    "f1": losses.hierarchical_f1,
}


def _encoded(y_true: Any, y_pred: Any, taxonomy: Any) -> tuple[Forest, Array, Array]:
    targets = taxonomy if isinstance(taxonomy, Targets) else Targets.of(y_true, taxonomy, labels_in(y_pred, taxonomy))
    forest = targets.extended(y_true, y_pred)
    truth, predicted = targets.encode(y_true, forest), targets.encode(y_pred, forest)
    check_consistent_length(truth, predicted)
    return forest, truth, predicted


def _single_classes(estimator: Any, y: Any) -> Any:
    return estimator.classes_.tolist() if np.ndim(y) == 1 else None


def _innermost(estimator: Any) -> Any:
    if isinstance(estimator, Pipeline):
        return _innermost(estimator[-1])
    return _innermost(estimator.best_estimator_) if hasattr(estimator, "best_estimator_") else estimator
