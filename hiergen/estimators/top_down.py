"""The single-label estimators: a top-down classifier over a given tree, and the search for a better tree."""

from dataclasses import fields, replace
from numbers import Integral
from pathlib import Path
from tempfile import mkdtemp
from typing import Any, Literal, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from hiergen.arrays import Array, Matrix
from hiergen.data import Dataset, ReadOptions
from hiergen.errors import InputError
from hiergen.estimators.arguments import as_groups, as_taxonomy, canonical
from hiergen.model import Model
from hiergen.parallel import thread_count
from hiergen.report.summary import read_summary
from hiergen.run import coordinator, launch
from hiergen.run.execution import Execution, read_site
from hiergen.run.folder import RunFolder
from hiergen.run.study import Inputs, make_inputs
from hiergen.search import fixed
from hiergen.search.settings import Settings

_FLOATS = [np.float64, np.float32]


class _TopDown(ClassifierMixin, BaseEstimator):
    model_: Any

    def predict(self, X: Any) -> Array:
        x = self._features(X)
        return self.classes_[self._places[self.model_.classifier.predict(x, thread_count(self.n_jobs))]]

    @available_if(lambda self: self.preset != "paper")
    def predict_proba(self, X: Any) -> Array:
        """(rows, classes), in the order of `classes_`."""
        x = self._features(X)
        return self.model_.classifier.probabilities(x, thread_count(self.n_jobs))[:, self._places.argsort()]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _inputs(self, X: Any, y: Any, groups: Any, valid: tuple[Any, Any] | None = None) -> Inputs:
        x, y = validate_data(self, X, y, accept_sparse="csr", dtype=_FLOATS)
        check_classification_targets(y)
        self.classes_ = np.unique(y)
        if self.estimator is not None and (self.svm is not None or self.preset == "paper"):
            raise InputError("estimator, and svm or preset='paper', each name a node learner; give one")
        reading = ReadOptions(
            spellings=tuple(map(str, self.classes_.tolist())), first_column=0, matrix_width=x.shape[1]
        )
        train = replace(_labelled(x, y), groups=as_groups(groups, x), options=reading)
        if self.taxonomy is not None:
            train = train.under(as_taxonomy(self.taxonomy))
        held = (
            _labelled(*validate_data(self, *valid, accept_sparse="csr", dtype=_FLOATS, reset=False)) if valid else None
        )
        recipe = self.features or (None if self.estimator is None else "raw")
        inputs = make_inputs(self._settings(), train, held, recipe=recipe, pins=_names(getattr(self, "pin", ())))
        place = {str(label): place for place, label in enumerate(self.classes_.tolist())}
        self._places = np.array([place[name] for name in inputs.study.classes])
        return replace(inputs, study=replace(inputs.study, estimator=self.estimator))

    def _settings(self) -> Settings:
        own = self.get_params(deep=False)
        values = {field.name: own[field.name] for field in fields(Settings) if field.name in own}
        for key in values.keys() & {"start", "operators"}:
            values[key] = _names(values[key])
        seed = self.random_state
        seed = seed if isinstance(seed, Integral) else check_random_state(seed).randint(2**31)
        return Settings(**values, cost=self.C, seed=int(seed))

    def _features(self, X: Any) -> Matrix:
        if not self._is_plainly_valid(X):  # scikit-learn's checks take longer than predicting one row does
            check_is_fitted(self)
            X = canonical(validate_data(self, X, accept_sparse="csr", dtype=_FLOATS, reset=False))
        return self.model_.features.transform(Dataset(X))

    def _is_plainly_valid(self, X: Any) -> bool:
        is_csr = sparse.issparse(X) and X.format == "csr" and X.dtype in _FLOATS and X.has_canonical_format
        has_shape = is_csr and X.shape[0] and X.shape[1:] == (getattr(self, "n_features_in_", None),)
        return bool(has_shape and np.isfinite(X.data).all())


class TopDownClassifier(_TopDown):
    """A classifier at each node of a tree that you give. `hiergen fit` as an estimator.

    Parameters
    ----------
    taxonomy : Hierarchy, its notation, a file, or a mapping from child to parent, optional
        The tree over the labels, which match it by their text. By default the tree is flat.
    estimator : scikit-learn classifier, optional
        Trained for each child against its siblings, on `X` as it is. By default an SVM whose kernel, gamma
        and C are chosen on the training rows.
    svm : str, optional
        LibSVM's options, such as "-t 0 -c 10", to use LibSVM instead.
    preset : "default" or "paper"
        "paper" is LibSVM's one-against-one vote, which has no probabilities.
    features : str, optional
        How to scale `X`: "raw", "words", "standard", "normal" or "plain". By default it is chosen.
    kernel, C, gamma : optional
        Fix the default SVM's kernel ("linear" or "rbf") and settings, instead of choosing them.
    beam : int, optional
        The nodes kept at each level; 1 is greedy. By default decoding is exact.
    n_jobs : int, optional
        Threads; every core by default. Results do not depend on it.
    random_state : int, RandomState or None

    Attributes
    ----------
    classes_ : ndarray of shape (classes,)
    hierarchy_ : Hierarchy
    model_ : Model
        `model_.save(path)` writes a file for `hiergen predict`.
    """

    def __init__(
        self,
        taxonomy: Any = None,
        estimator: Any = None,
        *,
        svm: str | None = None,
        preset: str = "default",
        features: str | None = None,
        kernel: str | None = None,
        C: float | None = None,
        gamma: float | None = None,
        beam: int | None = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.taxonomy, self.estimator = taxonomy, estimator
        self.svm, self.preset, self.features, self.beam = svm, preset, features, beam
        self.kernel, self.C, self.gamma = kernel, C, gamma
        self.n_jobs, self.random_state = n_jobs, random_state

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Rows with equal `groups`, such as one customer's, are left out together in cross-validation."""
        inputs = self._inputs(X, y, groups)
        view, classifier = fixed.fit(inputs.study, thread_count(self.n_jobs))
        self.model_, self.hierarchy_ = inputs.model(view, classifier, classifier.tree), classifier.tree
        return self


class HierarchySearch(_TopDown):
    """Find the hierarchy that classifies best, and predict with it. `hiergen evolve` as an estimator.

    Parameters
    ----------
    taxonomy, estimator, svm, preset, features, kernel, C, gamma, beam, n_jobs, random_state
        As for TopDownClassifier. The taxonomy is a tree to start from, and to beat.
    search, start, operators, population, generations, exhaustive, max_children, max_depth, pin, single_tree,
    time_limit, backend, batch, site
        As the options of `hiergen evolve`.
    out : path, optional
        A run folder, which keeps the journal and the report and lets the run resume. Pools need one, and make
        one in the current folder by default.
    verbose : bool

    Attributes
    ----------
    classes_, model_
        As for TopDownClassifier.
    hierarchy_ : Hierarchy
        The best single tree.
    summary_ : dict
        How the model compares with a flat classifier and the taxonomy, on rows that the search never saw.
    history_ : list of dict
        A record for each generation.
    """

    def __init__(
        self,
        taxonomy: Any = None,
        estimator: Any = None,
        *,
        svm: str | None = None,
        preset: str = "default",
        features: str | None = None,
        kernel: str | None = None,
        C: float | None = None,
        gamma: float | None = None,
        beam: int | None = None,
        search: str | None = None,
        start: Any = (),
        operators: Any = (),
        population: int | None = None,
        generations: int | None = None,
        exhaustive: bool = False,
        max_children: int | None = None,
        max_depth: int | None = None,
        pin: Any = (),
        single_tree: bool = False,
        time_limit: float | None = None,
        backend: Literal["local", "condor", "dagman"] = "local",
        batch: int | None = None,
        site: str | None = None,
        out: Any = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
        verbose: bool = False,
    ) -> None:
        self.taxonomy, self.estimator = taxonomy, estimator
        self.svm, self.preset, self.features, self.beam = svm, preset, features, beam
        self.kernel, self.C, self.gamma = kernel, C, gamma
        self.search, self.start, self.operators, self.exhaustive = search, start, operators, exhaustive
        self.population, self.generations, self.time_limit = population, generations, time_limit
        self.max_children, self.max_depth, self.pin, self.single_tree = (
            max_children,
            max_depth,
            pin,
            single_tree,
        )
        self.backend, self.batch, self.site, self.out = backend, batch, site, out
        self.n_jobs, self.random_state, self.verbose = n_jobs, random_state, verbose

    def fit(self, X: Any, y: Any, X_val: Any = None, y_val: Any = None, groups: Any = None) -> Self:
        """`X_val` and `y_val` are the rows to choose on; by default a fifth of `X` is held out, in whole `groups`."""
        inputs = self._inputs(X, y, groups, None if X_val is None else (X_val, y_val))
        if self.backend == "local" and self.out is None:
            outcome, self.history_ = coordinator.evolve(inputs.study, self.n_jobs, self.verbose)
            self.model_, self.summary_ = (
                inputs.model(outcome.view, outcome.classifier, outcome.tree),
                outcome.summary,
            )
        else:
            folder = self._run_in_folder(inputs)
            self.model_, self.history_ = Model.load(folder), RunFolder(folder).records
            self.summary_ = read_summary(folder)
        self.hierarchy_ = self.model_.tree
        return self

    def _run_in_folder(self, inputs: Inputs) -> Path:
        if self.estimator is not None:
            raise InputError("a scikit-learn node learner is code, which neither a run folder nor a job may hold")
        execution = Execution(backend=self.backend, jobs=self.n_jobs, batch=self.batch, site=read_site(self.site))
        folder = Path(self.out or mkdtemp(prefix="hiergen-run-", dir="."))
        if not launch.start(folder, inputs, execution):
            launch.wait(folder)
        return folder


def _names(value: Any) -> tuple[str, ...]:
    return (value,) if isinstance(value, str) else tuple(map(str, value))


def _labelled(x: Matrix, y: Array) -> Dataset:
    return Dataset(canonical(x), [(str(label),) for label in y.tolist()])
