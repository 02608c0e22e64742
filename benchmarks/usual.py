"""What a user would really pick, trained on the raw rows. Each chooses its C on a fifth of the training rows."""

import warnings
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from hiclass import LocalClassifierPerParentNode
from lightgbm import LGBMClassifier
from scipy import sparse
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import StandardScaler, normalize
from sklearn.svm import SVC, LinearSVC

from benchmarks.common import THREADS
from benchmarks.peers import as_matrix
from hiergen.arrays import Array, Matrix
from hiergen.data import Dataset
from hiergen.data.columns import Role, column_roles, having
from hiergen.data.dates import read_dates
from hiergen.data.numbers import read_numbers
from hiergen.encoders.runtime import open_encoder
from hiergen.features import fit_view
from hiergen.features.embeddings import Embedding, joined

_TUNING_ROWS = 5_000
_COSTS = (0.3, 1, 3)

Peer = Callable[[Dataset], Array]  # trained: from raw rows to their labels
Features = Callable[[Dataset], Matrix]


def peers(train: Dataset) -> dict[str, Callable[[], Peer]]:
    """How to train each that suits these rows. The encoder is already open."""
    warnings.simplefilter("ignore")
    if sparse.issparse(train.inputs):
        found = _of_terms(train, lambda: fit_view(train, "words").transform)
    elif texts := having(column_roles(train), Role.TEXT):
        logistic = partial(_logistic, train, embeddings(train, texts))
        found = {"Encoder, logistic": logistic} | _of_terms(train, lambda: terms(train, texts))
    else:
        found = _of_table(train)
    return {who: fit for who, fit in found.items() if train.taxonomy or who != "HiClass"}


def terms(train: Dataset, texts: list[str]) -> Features:
    letters = TfidfVectorizer(analyzer="char_wb", ngram_range=(1, 4), min_df=2, sublinear_tf=True, max_features=100_000)
    both = make_union(TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True, max_features=100_000), letters)
    x = both.fit_transform(joined(train, texts))
    return lambda rows: x if rows is train else both.transform(joined(rows, texts))


def embeddings(train: Dataset, texts: list[str]) -> Features:
    """From the encoder that hiergen chooses for the language, in full precision. A repeated text is encoded once."""
    encode = open_encoder(Embedding.fit(train, texts, None).folder, exact=True)

    def features(rows: Dataset) -> Array:
        positions, distinct = pd.factorize(np.array(joined(rows, texts), object))
        return normalize(encode(list(distinct), THREADS))[positions]

    return features


def untuned_logistic(x: Array, train: Dataset) -> LogisticRegression:
    return LogisticRegression(C=100, max_iter=300).fit(x, train.single_labels())


def _logistic(train: Dataset, features: Features) -> Peer:
    return _tuned_peer(lambda cost: LogisticRegression(C=cost, max_iter=300), (10, 100, 1000), train, features)


def _of_terms(train: Dataset, fit_features: Callable[[], Features]) -> dict[str, Callable[[], Peer]]:
    def svm(cost: float) -> LinearSVC:
        return LinearSVC(C=cost)

    def hiclass() -> Peer:
        features = fit_features()
        return _hiclass(svm(_best(svm, _COSTS, features(train), train)), train, features)

    return {"Linear SVM": lambda: _tuned_peer(svm, _COSTS, train, fit_features()), "HiClass": hiclass}


def _hiclass(learner: Any, train: Dataset, features: Features) -> Peer:
    taxonomy = train.taxonomy
    paths = [[taxonomy.names[node] for node in taxonomy.path(taxonomy.node(name))] for name in train.single_labels()]
    levels = np.array([path + [""] * (max(map(len, paths)) - len(path)) for path in paths], object)
    model = LocalClassifierPerParentNode(learner).fit(as_matrix(features(train)), levels)
    return lambda rows: np.array([[*filter(None, path)][-1] for path in model.predict(as_matrix(features(rows)))])


def _of_table(train: Dataset) -> dict[str, Callable[[], Peer]]:
    roles = column_roles(train)
    values = {name: pd.Index(sorted(set(train.texts(name)))) for name in having(roles, Role.CATEGORY, Role.BOTH)}

    def features(rows: Dataset) -> Array:
        numbers = read_numbers(rows, having(roles, Role.NUMBER)) if rows.is_table else rows.inputs
        codes = (own.get_indexer(rows.texts(name)) for name, own in values.items())
        return np.column_stack([numbers, *codes, *(read_dates(rows, name)[0] for name in having(roles, Role.DATE))])

    def boosted(ridge: float) -> LGBMClassifier:
        return LGBMClassifier(reg_lambda=ridge, n_jobs=THREADS, verbose=-1)

    forest = RandomForestClassifier(n_jobs=THREADS, random_state=0)
    return {
        "Random forest": lambda: _peer(forest.fit(features(train), train.single_labels()), features),
        "LightGBM": lambda: _tuned_peer(boosted, (0, 2), train, features),
        "HiClass": lambda: _hiclass(make_pipeline(SimpleImputer(), StandardScaler(), SVC(C=10)), train, features),
    }


def _peer(learner: Any, features: Features) -> Peer:
    return lambda rows: learner.predict(features(rows))


def _tuned_peer(make: Callable[[Any], Any], values: Sequence[Any], train: Dataset, features: Features) -> Peer:
    x = features(train)
    return _peer(make(_best(make, values, x, train)).fit(x, train.single_labels()), features)


def _best(make: Callable[[Any], Any], values: Sequence[Any], x: Matrix, train: Dataset) -> Any:
    y = np.array(train.single_labels())
    held, rest = np.split(np.random.default_rng(0).permutation(len(y)), [len(y) // 5])
    rest = rest[:_TUNING_ROWS]
    return max(values, key=lambda value: make(value).fit(x[rest], y[rest]).score(x[held], y[held]))
