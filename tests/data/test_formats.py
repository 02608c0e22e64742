import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.datasets import dump_svmlight_file
from sklearn.metrics import euclidean_distances

from hiergen.data import ReadOptions, read_chunks, read_dataset, read_like
from hiergen.errors import InputError
from hiergen.features import fit_view


def raw(train, test=None):
    matrix = fit_view(train, "raw").transform(test or train)
    return matrix.toarray() if sparse.issparse(matrix) else matrix


@pytest.mark.parametrize("name", ["t.svm", "t.txt", "t"])
def test_libsvm_in_all_its_dialects(write, name):
    text = "# about\n1 3:1 2:5\n+1 0:2 # note: 7:7\n\n2 qid:4 4294967296:3\n1, 2 3:1e0\t\n3\n 2:4\n"
    dataset = read_dataset(write(name, text))
    assert dataset.labels == [("1",), ("1",), ("2",), ("1", "2"), ("3",), ()]
    assert raw(dataset)[:, :-1].tolist() == [
        [0, 5, 1, 0],
        [2, 0, 0, 0],
        [0, 0, 0, 3],
        [0, 0, 1, 0],
        [0] * 4,
        [0, 4, 0, 0],
    ]
    assert fit_view(dataset, "raw").width == 4294967296


@pytest.mark.parametrize("word", ["2:nan", "2:inf", "2:", "x:1", "-2:1", "2:1:3", "7", "2:1,5", f"{2**70}:1"])
def test_a_bad_libsvm_feature_is_named_with_its_line(write, word):
    with pytest.raises(InputError, match=f"t.svm, line 3: '{word}' is not"):
        read_dataset(write("t.svm", f"1 1:1\n\n2 1:1 {word} 9:1\n"))


def test_a_repeated_libsvm_feature_is_refused(write):
    with pytest.raises(InputError, match="line 1: a feature id occurs twice"):
        read_dataset(write("t.svm", "1 2:1 1:1 2:3\n"))


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.booleans())
def test_distances_count_features_that_training_lacks(tmp_path_factory, seed, zero_based):
    rows = sparse.random_array((12, 40), density=0.1, rng=seed).toarray()
    folder = tmp_path_factory.mktemp("rows")
    for name, part in (("train.svm", rows[:6]), ("test.svm", rows[6:])):
        dump_svmlight_file(part, np.arange(6), str(folder / name), zero_based=zero_based)
    train, test = read_dataset(folder / "train.svm"), read_dataset(folder / "test.svm")
    assert np.allclose(euclidean_distances(raw(train, test), raw(train)), euclidean_distances(rows[6:], rows[:6]))


ARFF = """% about
@RELATION r
@ATTRIBUTE 'leaf size' numeric
@attribute colour {green,'dark red'}
@ATTRIBUTE class hierarchical b/c,a,b,b/unused
@DATA
1.5,green,b@b/c
% aside
?,'dark red',a
{0 2.5, 2 b}
"""


def test_clus_arff(write):
    dataset = read_dataset(write("t.arff", ARFF))
    assert dataset.labels == [("b/c",), ("a",), ("b",)]
    assert set(dataset.taxonomy.names) == {"a", "b", "b/c", "b/unused"}
    assert raw(dataset).tolist() == [[1.5, 0, 1], [2, 1, 0], [2.5, 0, 1]]
    with pytest.raises(InputError, match="line 11: does not have one value for each"):
        read_dataset(write("t.arff", ARFF + "1,a\n"))


def test_plain_arff_is_labelled_by_its_last_attribute(write):
    text = "@relation r\n@attribute x real\n@attribute kind {p,q}\n@data\n1,p\n2,q\n"
    assert read_dataset(write("t.arff", text)).labels == [("p",), ("q",)]


def test_arrays(write, tmp_path):
    x, labels = np.array([[0, 1.5], [2, 0]], np.float32), [("a",), ("b",)]
    np.savez(tmp_path / "both.npz", X=x, y=["a", "b"])
    np.save(tmp_path / "t.npy", x)
    wide = sparse.csr_array(x)
    wide.indices, wide.indptr = wide.indices.astype(np.int64), wide.indptr.astype(np.int64)
    sparse.save_npz(tmp_path / "t.npz", wide)
    with pytest.raises(InputError, match=r"has no labels.*t\.labels\.txt"):
        read_dataset(tmp_path / "t.npy")
    write("t.labels.txt", "a\r\nb\r\n")
    for name in ("both.npz", "t.npy", "t.npz"):
        dataset = read_dataset(tmp_path / name)
        assert (raw(dataset)[:, :2].tolist(), dataset.labels) == (x.tolist(), labels)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"x": [[1, 2], [3, np.nan]], "y": [0, 1]}, "row 2: a feature is NaN"),
        ({"x": [[1, 2]], "y": [0, 1]}, "1 rows, but 2 labels"),
        ({"x": [[1, 2]], "y": np.array([{}], object)}, "Python objects"),
        ({"y": [1]}, "one matrix"),
    ],
)
def test_bad_arrays(tmp_path, arrays, message):
    np.savez(tmp_path / "t.npz", **arrays)
    with pytest.raises(InputError, match=message):
        read_dataset(tmp_path / "t.npz")


def test_a_folder_of_documents(write, tmp_path):
    for name in ("news/art/1.txt", "news/sport/2.txt", "mail/3.txt", "mail/.DS_Store", "README"):
        write(f"docs/{name}", f"about {name}")
    dataset = read_dataset(tmp_path / "docs")
    assert dataset.labels == [("mail",), ("news/art",), ("news/sport",)]
    (chunk,) = read_chunks(tmp_path / "docs/mail")
    assert chunk.column("text").to_pylist() == ["about mail/3.txt"]


FLAGS = "@attribute sweet {0,1}\n@attribute\tsour\t{0, 1} % a comment\n"
OTHERS = "@attribute kind {1,2,3}\n@attribute note string\n"


@pytest.mark.parametrize("has_xml", [False, True])
def test_meka_and_mulan_say_which_attributes_are_labels(write, has_xml):
    relation = "@relation taste" if has_xml else "@relation 'taste: -C -2'"
    path = write("t.arff", f"{relation}\n{OTHERS}{FLAGS}@data\n1,\"a, b\",1,1\n2,'50% c',0,1 % aside\n{{0 3, 1 d}}\n")
    if has_xml:
        with pytest.raises(InputError, match=r"last 2 attributes .* t\.xml"):
            read_dataset(path)
        write("t.xml", '<labels xmlns="urn:x"><label name="sweet"/><label name="sour"/></labels>')
    dataset = read_dataset(path)
    assert (dataset.labels, dataset.texts("note")) == ([("sweet", "sour"), ("sour",), ()], ["a, b", "50% c", "d"])
    assert fit_view(dataset, "standard").roles["kind"] == "categories"


def test_clus_lists_the_edges_of_a_graph(write):
    text = "@relation r\n@attribute x real\n@attribute c hierarchical root/A,root/B,A/C,B/C\n@data\n1,C@B\n2,A\n"
    dataset = read_dataset(write("t.arff", text))
    assert (dataset.labels, dataset.taxonomy.category(2).parents) == ([("C",), ("A",)], ("A", "B"))


@pytest.mark.parametrize(
    ("name", "line"),
    [
        ("t.txt", "__label__{1} {0}"),
        ("t", "{0} __label__{1}"),
        ("t.tsv", "{0}\t{1}"),
        ("t.txt", "{1}\t{0}"),
        ("t.csv", '{1},"{0}"'),
    ],
)
def test_text_and_label_with_no_header(write, name, line):
    rows = [(f"well, word{row} and word{2 * row}", "ab"[row % 2]) for row in range(6)]
    dataset = read_dataset(write(name, "".join(line.format(*row) + "\n" for row in rows)))
    assert list(zip(dataset.texts("text"), dataset.single_labels(), strict=True)) == rows
    assert read_like(write(name, line.format(*rows[1])), dataset.options, None).labels == [("b",)]
    for later in (
        write(name, '"one, two"\nthree\n' if ".csv" in name else "one, two\nthree\n"),
        write("new.csv", 'text\n"one, two"\nthree\n'),
    ):
        assert next(read_chunks(later, dataset.options)).texts("text") == ["one, two", "three"]


def test_a_header_is_never_taken_for_a_row(write):
    path = write(
        "t.csv", "What went wrong this time?,team\n" + "".join(f"word{row} here {row},{row % 2}x\n" for row in range(9))
    )
    for options, cure in ((ReadOptions(), "with --label"), (ReadOptions(label=("2",)), "--no-header")):
        with pytest.raises(InputError, match=cure):
            read_dataset(path, options)
    assert len(read_dataset(path, ReadOptions(label=("2",), header=False))) == 10
