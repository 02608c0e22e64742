"""What a user would really pick, trained on the raw rows. Each chooses its C on a fifth of the training rows."""

import warnings
from collections.abc import Callable, Sequence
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
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC

from benchmarks.common import THREADS
from benchmarks.peers import as_matrix
from hiergen.arrays import Array, Matrix
from hiergen.data import Dataset
from hiergen.data.columns import Role, column_roles, having
from hiergen.data.dates import read_dates
from hiergen.data.numbers import read_numbers
from hiergen.features import fit_view
from hiergen.features.embeddings import Embedding, joined

_TUNING_ROWS = 5_000


def predictions(train: Dataset, test: Dataset) -> dict[str, Array]:
    warnings.simplefilter("ignore")
    y = np.array(train.single_labels())
    if sparse.issparse(train.inputs):
        counts = fit_view(train, "words")
        return _of_terms(train, counts.transform(train), counts.transform(test), y)
    texts = having(column_roles(train), Role.TEXT)
    return _of_text(train, test, texts, y) if texts else _of_table(train, test, y)


def terms(train: Dataset, test: Dataset, texts: list[str]) -> tuple[Matrix, Matrix]:
    letters = TfidfVectorizer(analyzer="char_wb", ngram_range=(1, 4), min_df=2, sublinear_tf=True, max_features=100_000)
    both = make_union(TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True, max_features=100_000), letters)
    return both.fit_transform(joined(train, texts)), both.transform(joined(test, texts))


def _of_text(train: Dataset, test: Dataset, texts: list[str], y: Array) -> dict[str, Array]:
    """The encoder is the one that hiergen chooses for the language."""
    encoder = Embedding.fit(train, texts, None)
    x, new = terms(train, test, texts)
    logistic = _tuned(lambda cost: LogisticRegression(C=cost, max_iter=300), (10, 100, 1000), encoder(train), y)
    return {"Encoder, logistic": logistic.predict(encoder(test))} | _of_terms(train, x, new, y)


def _of_terms(train: Dataset, x: Matrix, new: Matrix, y: Array) -> dict[str, Array]:
    svm = _tuned(lambda cost: LinearSVC(C=cost), (0.3, 1, 3), x, y)
    return {"Linear SVM": svm.predict(new)} | _hiclass(train, LinearSVC(C=svm.C), x, new, y)


def _hiclass(train: Dataset, learner: Any, x: Matrix, new: Matrix, y: Array) -> dict[str, Array]:
    if not (taxonomy := train.taxonomy):
        return {}
    paths = [[taxonomy.names[node] for node in taxonomy.path(taxonomy.node(name))] for name in y]
    levels = np.array([path + [""] * (max(map(len, paths)) - len(path)) for path in paths], object)
    answers = LocalClassifierPerParentNode(learner).fit(as_matrix(x), levels).predict(as_matrix(new))
    return {"HiClass": np.array([[name for name in path if name][-1] for path in answers])}


def _of_table(train: Dataset, test: Dataset, y: Array) -> dict[str, Array]:
    roles = column_roles(train)

    def frame(rows: Dataset) -> pd.DataFrame:
        table = pd.DataFrame(read_numbers(rows, having(roles, Role.NUMBER)) if rows.is_table else rows.inputs)
        for name in having(roles, Role.CATEGORY, Role.BOTH):
            table[table.shape[1]] = pd.Index(sorted(set(train.texts(name)))).get_indexer(rows.texts(name))
        for name in having(roles, Role.DATE):
            table[table.shape[1]] = read_dates(rows, name)[0]
        return table

    x, new = frame(train), frame(test)
    boosted = _tuned(
        lambda ridge: LGBMClassifier(reg_lambda=ridge, n_jobs=THREADS, verbose=-1), (0, 2), x.to_numpy(), y
    )
    forest = RandomForestClassifier(n_jobs=THREADS, random_state=0).fit(x, y)
    found = {"Random forest": forest.predict(new), "LightGBM": boosted.predict(new.to_numpy())}
    return found | _hiclass(train, make_pipeline(SimpleImputer(), StandardScaler(), SVC(C=10)), x, new, y)


def _tuned(make: Callable[[Any], Any], values: Sequence[Any], x: Matrix, y: Array) -> Any:
    held, rest = np.split(np.random.default_rng(0).permutation(len(y)), [len(y) // 5])
    rest = rest[:_TUNING_ROWS]
    return make(max(values, key=lambda value: make(value).fit(x[rest], y[rest]).score(x[held], y[held]))).fit(x, y)
