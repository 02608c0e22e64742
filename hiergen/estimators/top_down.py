"""The single-label estimators: a top-down classifier over a given tree, and the search for a better tree."""

from dataclasses import KW_ONLY, replace
from numbers import Integral
from pathlib import Path
from tempfile import mkdtemp
from typing import Any, Literal, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_random_state, compute_class_weight
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from hiergen.arrays import Array, Features, Matrix, row_count
from hiergen.data import Dataset, memory
from hiergen.data.read import learnt_options
from hiergen.errors import InputError, in_python
from hiergen.estimators.arguments import (
    COLUMN_OPTIONS,
    FLOATS,
    given_options,
    later_rows,
    row_weights,
    training_rows,
    with_parameters,
)
from hiergen.estimators.classes import Classes
from hiergen.models.model import Model
from hiergen.options.declaration import options
from hiergen.options.settings import LEARNING, Settings
from hiergen.parallel import thread_count
from hiergen.report.summary import read_summary
from hiergen.run import coordinator, launch
from hiergen.run.execution import Execution, read_site
from hiergen.run.folder import RunFolder
from hiergen.run.inputs import Inputs, make_inputs
from hiergen.run.results import read_findings
from hiergen.search import steps
from hiergen.search.study import Study

_SETTINGS = [option for option in options(Settings) if option.name not in ("seed", "costs")]


@with_parameters([*(option for option in _SETTINGS if option.help.panel == LEARNING), *COLUMN_OPTIONS])
class _TopDown(ClassifierMixin, BaseEstimator):
    """
    Parameters
    ----------
    taxonomy : Hierarchy, its notation, a file, or a mapping to parents or to children, optional
        The tree over the labels, which match it by their text. By default, the one that the labels spell out.
    estimator : scikit-learn classifier, optional
        The node learner, trained for each child against its siblings. It gets numbers and texts as they are, unless
        `features` is named. By default an SVM whose kernel, gamma and C are chosen on the training rows.
    class_weight : "balanced" or mapping from class to weight, optional
        Scales each class's probability, which gives the least weighted error.
    n_jobs : int, optional
        Threads; every core by default. Results do not depend on it.
    random_state : int, RandomState or None

    Attributes
    ----------
    classes_ : ndarray of shape (classes,), or (classes, levels) if `y` has a column for each level
    hierarchy_ : Hierarchy
        The tree, or the best single tree of a search.
    model_ : Model
        `model_.save(path)` writes a file for `hiergen predict` and `hiergen.load`.
    """

    taxonomy: Any = None
    estimator: Any = None
    _: KW_ONLY
    class_weight: Any = None
    n_jobs: int | None = None
    random_state: Any = 0

    def predict(self, X: Any) -> Array:
        x = self._features(X)
        return self.classes_[self._places[self.model_.classifier.predict(x, thread_count(self.n_jobs))]]

    @available_if(lambda self: self.preset != "paper")
    def predict_proba(self, X: Any) -> Array:
        """(rows, classes), in the order of `classes_`."""
        x = self._features(X)
        probabilities = np.zeros((row_count(x), len(self.classes_)))
        probabilities[:, self._places] = self.model_.classifier.probabilities(x, thread_count(self.n_jobs))
        return probabilities

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy. With a column for each level, a row is right if its whole path is."""
        predicted = self.predict(X)
        if predicted.ndim == 1:
            return float(super().score(X, y, sample_weight))
        return float(
            np.average(np.equal(Classes.of(y).row_names, Classes.of(predicted).row_names), weights=sample_weight)
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _inputs(
        self,
        X: Any,
        y: Any,
        sample_weight: Any,
        groups: Any,
        valid: tuple[Any, Any] | None = None,
        encodes: bool = True,
    ) -> Inputs:
        settings, classes = self._settings(X), Classes.of(y)
        train = self._weighted(classes.label(training_rows(self, X, groups), self.taxonomy), sample_weight)
        train = replace(train, options=learnt_options(train))
        held = valid and Classes.of(valid[1]).label_like(later_rows(self, valid[0], train.options, train.roles), train)
        is_text = classes.values.ndim == 1 and isinstance(classes.values[0], str)
        inputs = make_inputs(settings, train, held, jobs=self.n_jobs, new_classes=is_text, encodes=encodes)
        self.classes_ = (
            np.union1d(classes.values, inputs.study.classes).astype(classes.values.dtype.kind)
            if is_text
            else classes.values
        )
        place = {name: place for place, name in enumerate(self.classes_ if is_text else classes.names)}
        self._places = np.array([place[name] for name in inputs.study.classes])
        study = replace(inputs.study, estimator=self.estimator)
        return replace(inputs, study=study, class_weights=self._class_weights(classes, study))

    def _settings(self, X: Any) -> Settings:
        seed = self.random_state
        seed = seed if isinstance(seed, Integral) else check_random_state(seed).randint(2**31)
        settings = Settings(**given_options(self, _SETTINGS), seed=int(seed))
        if self.estimator is None:
            return settings
        if settings.uses_libsvm:
            raise InputError("estimator, and svm or preset='paper', each name a node learner; give one")
        return replace(settings, features=settings.features or "raw", names=False)

    def _weighted(self, train: Dataset, sample_weight: Any) -> Dataset:
        """A row of no weight is left out."""
        if sample_weight is None:
            return train
        weights = row_weights(sample_weight, len(train))
        return replace(train, weights=weights).take(weights > 0)

    def _class_weights(self, classes: Classes, study: Study) -> Array | None:
        if self.class_weight is None:
            return None
        if study.settings.preset == "paper":
            raise InputError("class_weight needs probabilities, which preset='paper' does not have")
        names = np.array(classes.names) if classes.values.ndim > 1 else classes.values
        weights = compute_class_weight(self.class_weight, classes=names, y=names[classes.codes])
        by_name = dict(zip(classes.names, weights, strict=True))
        return np.array([by_name.get(name, 1) for name in study.classes])

    def _features(self, X: Any) -> Features:
        if self._is_plainly_valid(X):  # scikit-learn's checks take longer than predicting one row does
            return self.model_.features(Dataset(X))
        check_is_fitted(self, "model_")
        with in_python():
            rows = later_rows(self, X, self.model_.reading, self.model_.roles)
            return _texts(rows) if self._passes_texts else self.model_.features(replace(rows, jobs=self.n_jobs))

    def _is_plainly_valid(self, X: Any) -> bool:
        is_csr = sparse.issparse(X) and X.format == "csr" and X.dtype in FLOATS and X.has_canonical_format
        has_shape = (
            is_csr and X.shape[0] and hasattr(self, "model_") and X.shape[1:] == (self.model_.reading.matrix_width,)
        )
        return bool(has_shape and np.isfinite(X.data).all())


class TopDownClassifier(_TopDown):
    __doc__ = (
        f"""A classifier at each node of a tree that you give: `hiergen fit` as an estimator.\n{_TopDown.__doc__}"""
    )

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Rows with equal `groups`, such as one customer's, are left out together in cross-validation."""
        self._passes_texts = self.estimator is not None and not self.features and memory.are_texts(X)
        with in_python():
            inputs = self._inputs(X, y, sample_weight, groups)
            study = inputs.study
            if self._passes_texts:
                texts = _texts(self._weighted(training_rows(self, X), sample_weight))
                study = replace(study, train=replace(study.train, views={"raw": texts}))
            view, classifier = steps.fit(study, thread_count(self.n_jobs))
        self.model_, self.hierarchy_ = inputs.model(view, classifier, classifier.tree), classifier.tree
        return self


@with_parameters(option for option in _SETTINGS if option.help.panel != LEARNING)
class HierarchySearch(_TopDown):
    """Find the hierarchy that classifies best, and predict with it: `hiergen evolve` as an estimator.

    It also has the parameters and attributes of TopDownClassifier. The taxonomy is a tree to start from, and to beat.

    Parameters
    ----------
    backend, batch, site
        As the options of `hiergen evolve`.
    out : path, optional
        A run folder, which keeps the journal and the report and lets the run resume. Pools need one, and make
        one in the current folder by default.
    verbose : bool

    Attributes
    ----------
    summary_ : dict
        How the model compares with a flat classifier and the taxonomy, on rows that the search never saw.
    history_ : list of dict
        A record for each generation.
    out_of_fold_ : sparse array of shape (rows, classes), or None under preset="paper"
        Each training row's probabilities as if it had been left out: the ten largest, and that of its label.
    """

    _: KW_ONLY
    backend: Literal["local", "condor", "dagman"] = "local"
    batch: int | None = None
    site: str | None = None
    out: Any = None
    verbose: bool = False

    _passes_texts = False  # seeds are made from features

    def fit(
        self, X: Any, y: Any, X_val: Any = None, y_val: Any = None, sample_weight: Any = None, groups: Any = None
    ) -> Self:
        """`X_val` and `y_val` are the rows to choose on; by default a fifth of `X` is held out, in whole `groups`."""
        with in_python():
            is_in_memory = self.backend == "local" and self.out is None
            valid = None if X_val is None else (X_val, y_val)
            inputs = self._inputs(X, y, sample_weight, groups, valid, encodes=is_in_memory)
            if is_in_memory:
                outcome, self.history_ = coordinator.evolve(inputs.study, self.n_jobs, self.verbose)
                self.model_ = inputs.model(outcome.view, outcome.classifier, outcome.tree)
                self.summary_, findings = outcome.summary, outcome.findings
            else:
                folder = self._run_in_folder(inputs)
                self.model_, self.history_ = Model.load(folder), RunFolder(folder).records
                self.summary_, findings = read_summary(folder), read_findings(folder)
        self.out_of_fold_ = findings.answers and self._by_class(findings.answers.probabilities)
        self.hierarchy_ = self.model_.tree
        return self

    def _by_class(self, probabilities: Matrix) -> Matrix:
        columns = self._places[probabilities.indices]
        shape = probabilities.shape[0], len(self.classes_)
        return sparse.csr_array((probabilities.data, columns, probabilities.indptr), shape).sorted_indices()

    def _run_in_folder(self, inputs: Inputs) -> Path:
        if self.estimator is not None:
            raise InputError("a scikit-learn node learner is code, which neither a run folder nor a job may hold")
        execution = Execution(backend=self.backend, jobs=self.n_jobs, batch=self.batch, site=read_site(self.site))
        folder = Path(self.out or mkdtemp(prefix="hiergen-run-", dir="."))
        if not launch.start(folder, inputs, execution):
            launch.wait(folder)
        return folder


def _texts(rows: Dataset) -> Array:
    return np.array(rows.texts("text"), object)
