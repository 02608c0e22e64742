import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse, stats
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer

from hiergen import TopDownClassifier
from hiergen.data import Dataset
from hiergen.data.terms import count_terms
from hiergen.features import View, fit_view, recipes
from hiergen.storage import archive
from tests.planted import documents, indicators_and_amount

TEXTS = st.lists(st.text("abAB é_1,\n'ß", max_size=30), min_size=1, max_size=8)


def table(**columns):
    return Dataset(pa.table(columns))


def by_name(features, dataset):
    return features.transform(dataset).toarray()[:, np.argsort(features.names)]


@settings(max_examples=50, deadline=None, derandomize=True)
@given(TEXTS, TEXTS)
def test_raw_text_equals_scikit_learns_counts(train, test):
    train = [*train, "ab ba"]
    features, reference = fit_view(table(text=train), "raw"), CountVectorizer().fit(train)
    assert sorted(features.names) == list(reference.get_feature_names_out())
    assert (by_name(features, table(text=test)) == reference.transform(test).toarray()).all()


@settings(max_examples=50, deadline=None, derandomize=True)
@given(TEXTS, TEXTS)
def test_words_equal_scikit_learns_tf_idf(train, test):
    train = [*train, "ab ba"]
    reference = TfidfVectorizer(sublinear_tf=True, token_pattern=r"\w+").fit(train)
    ours = by_name(fit_view(table(text=train), "words"), table(text=test))
    assert np.allclose(ours, reference.transform(test).toarray(), atol=1e-6)


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("pairs", {"ngram_range": (2, 2), "token_pattern": r"\w+"}),
        ("letters", {"ngram_range": (2, 5), "analyzer": "char_wb"}),
    ],
)
def test_longer_terms_equal_scikit_learns(kind, options):
    words = np.random.default_rng(0).choice(["pay", "payment", "repay", "card", "cards"], (3000, 7))
    texts = [" ".join(row) for row in words]
    ours, reference = count_terms(texts, kind), CountVectorizer(**options).fit_transform(texts)
    ours = sparse.csr_array((ours.data, np.unique(ours.indices, return_inverse=True)[1], ours.indptr))
    assert sorted(ours.toarray().T.tolist()) == sorted(reference.toarray().T.tolist())


def test_text_without_spaces_is_cut_into_characters():
    assert sorted(fit_view(table(text=["退款申请"]), "words").names) == sorted("退款申请")


def mixed():
    random = np.random.default_rng(0)
    return table(
        text=[" ".join(row) for row in random.choice(["late", "parcel", "card", "pay"], (60, 5))],
        size=random.lognormal(size=60),
        kind=random.choice(["p", "q"], 60),
    )


@pytest.mark.parametrize("recipe", ["raw", "words", "phrases", "standard"])
def test_a_saved_recipe_gives_each_row_the_same_features_alone(tmp_path, recipe):
    dataset = mixed()
    whole = sparse.csr_array((features := fit_view(dataset, recipe)).transform(dataset))
    archive.save(tmp_path / "features", features)
    alone = archive.load(tmp_path / "features", View).transform(dataset.take(np.array([7])))
    assert (sparse.csr_array(alone) != whole[[7]]).nnz == 0
    assert whole.shape[1] == len(features.names)
    assert (whole.dtype, whole.indices.dtype) == (np.float64 if recipe == "raw" else np.float32, np.int32)
    assert whole.has_sorted_indices


def test_phrases_have_length_one():
    dataset = table(text=mixed().column("text"))
    assert np.allclose(sparse.linalg.norm(fit_view(dataset, "phrases").transform(dataset), axis=1), 1)


def test_numeric_recipes():
    random = np.random.default_rng(0)
    dataset = Dataset(np.column_stack([random.lognormal(size=999), random.normal(5, 9, 999), np.full(999, 0.1)]))
    standard, normal, plain = (fit_view(dataset, recipe).transform(dataset) for recipe in recipes(dataset))
    assert np.allclose([standard.std(axis=0), normal.std(axis=0)], [1, 1, 0], atol=1e-4)
    assert abs(stats.skew(normal[:, 0])) < 0.5 < 3 < stats.skew(standard[:, 0])
    assert (np.argsort(normal[:, 0]) == np.argsort(standard[:, 0])).all()
    assert np.isclose(plain[:, 0].std() / plain[:, 1].std(), np.divide(*dataset.inputs.std(axis=0)[:2]))


def test_sparse_rows_are_counts_unless_they_are_weighted_or_full():
    counts = sparse.random_array((50, 300), density=0.05, rng=0, format="csr").ceil() * 3
    weighted = fit_view(Dataset(counts), *recipes(Dataset(counts))).transform(Dataset(counts))
    assert np.allclose(sparse.linalg.norm(weighted, axis=1), 1)
    assert (fit_view(Dataset(weighted), "words").transform(Dataset(weighted)) != weighted).nnz == 0
    assert recipes(Dataset(sparse.csr_array(np.arange(12.0).reshape(4, 3))))[0] == "standard"


@pytest.mark.parametrize(("scale", "offset"), [(100, 0), (1e4, 0), (1e4, 1e5), (5, 2000)])
def test_an_amount_among_sparse_indicators_neither_drowns_them_nor_is_lost(scale, offset):
    x, y = indicators_and_amount(1000, scale, offset)
    assert TopDownClassifier().fit(x[::2], y[::2]).score(x[1::2], y[1::2]) > 0.95


def test_the_counts_of_common_words_are_not_amounts():
    x, _ = documents()
    common = np.random.default_rng(0).geometric(0.1, (x.shape[0], 3))
    assert recipes(Dataset(sparse.hstack([x, sparse.csr_array(common)], format="csr"))) == ("words",)


def test_quick_effort_does_not_take_a_year_among_dense_indicators_for_a_count():
    x, y = indicators_and_amount(1000, 5, 2000)
    assert TopDownClassifier(effort="quick").fit(x[::2].toarray(), y[::2]).score(x[1::2].toarray(), y[1::2]) > 0.95
