import json

import numpy as np
import pandas as pd
import pytest

from hiergen import HSVM
from hiergen.data import ReadOptions, read_dataset, read_like, read_taxonomy
from hiergen.errors import InputError
from hiergen.tree.taxonomy import Taxonomy

AWKWARD = ["007", "7", "NA", "None", "9007199254740993", "a b", "(x)", 'say "hi"', "café", "<script>x</script>", "=1+1"]


def jsonl(labels):
    return "".join(json.dumps({"text": "some words", "label": label}) + "\n" for label in labels)


def tree_of(dataset):
    return str(dataset.taxonomy.hierarchy(sorted({label for (label,) in dataset.labels})))


@pytest.mark.parametrize("writer", ["csv", "parquet", "json"])
def test_labels_come_back_as_given(tmp_path, writer):
    path, options = tmp_path / f"t.{writer}", {"orient": "records"} if writer == "json" else {}
    getattr(pd.DataFrame({"text": "some words", "label": AWKWARD}), f"to_{writer}")(path, **options)
    dataset = read_dataset(path)
    assert dataset.labels == [(label,) for label in AWKWARD]
    assert dataset.taxonomy is None


def test_integer_labels_are_exact_and_match_a_quoted_taxonomy(write):
    taxonomy = read_taxonomy(write("tree.json", '{"odd": ["1", "9007199254740993"], "even": ["2"]}'))
    dataset = read_dataset(write("t.jsonl", jsonl([1, 2, 9007199254740993])), taxonomy=taxonomy)
    assert tree_of(dataset) == "(1 9007199254740993) 2"


def test_names_that_look_the_same_are_one_class(write):
    assert set(read_dataset(write("t.jsonl", jsonl(["un café", "un\xa0cafe\u0301 "]))).labels) == {("un café",)}


@pytest.mark.parametrize(
    ("labels", "tree"),
    [
        (["a", "b/c", "b/d"], "a (b/c b/d)"),
        (["A", "A/B", "A/C", "Z"], "(A A/B A/C) Z"),
        (["a/other", "a/x", "b/other", "b/y"], "(a/other a/x) (b/other b/y)"),
        (["a > x", "a > y", "b > I/O"], '("a > x" "a > y") "b > I/O"'),
        ([["a", "x"], ["a", "y"], ["b"]], "(a/x a/y) b"),
    ],
)
def test_paths_spell_out_a_taxonomy(write, labels, tree):
    assert tree_of(read_dataset(write("t.jsonl", jsonl(labels)))) == tree


@pytest.mark.parametrize(("header", "label"), [("Level 1,Level 2", ()), ("team,topic", ("team", "topic"))])
def test_one_column_for_each_level(write, header, label):
    dataset = read_dataset(write("t.csv", f"{header},text\na,x,hi\na,y,ho\nb,,hu\n"), ReadOptions(label=label))
    assert tree_of(dataset) == "(a/x a/y) b"
    assert dataset.inputs.column_names == ["text"]


def test_several_labels(write):
    expected = [("a", "b"), ("b",), (), ("b", "a")]
    for labels in (["a@b", "b", "", "b @ a"], [["a", "b"], ["b"], [], ["b", "a"]]):
        dataset = read_dataset(write("t.jsonl", jsonl(labels)))
        assert dataset.is_multilabel
        assert dataset.labels == expected
    later = read_like(write("later.jsonl", jsonl([["a", "b"], []])), dataset.options, None)
    assert later.labels == [("a", "b"), ()]


def test_an_address_is_one_label(write):
    assert not read_dataset(write("t.jsonl", jsonl(["help@example.com", "sales@example.com"]))).is_multilabel


def test_listed_ancestors_are_dropped(write):
    taxonomy = read_taxonomy(write("tree.csv", "parent,child\nall,a\nall,b\na,x\n"))
    dataset = read_dataset(write("t.svm", "a,x 1:1\nb 2:1\n"), taxonomy=taxonomy)
    assert dataset.labels == [("x",), ("b",)]


@pytest.mark.parametrize("labels", [["x", "y", "z"], ["a/x", "a/y", "b/z"], ["a > x", "a > y", "b > z"]])
@pytest.mark.parametrize("tree", ["a/x\na/y\nb/z\nc/unused\n", "parent,child\na,x\na,y\nb,z\n"])
def test_the_taxonomy_takes_the_spelling_of_the_labels(write, labels, tree):
    dataset = read_dataset(write("t.jsonl", jsonl(labels)), taxonomy=read_taxonomy(write("tree.txt", tree)))
    assert dataset.labels == [(label,) for label in labels]
    assert dataset.taxonomy.hierarchy(labels).parents == (3, 3, 4, 4, -1)


@pytest.mark.parametrize(
    ("label", "message"), [("q", "line 2: the label 'q' is not in"), ("other", "'a/other' or 'b/other'")]
)
def test_a_label_that_the_taxonomy_cannot_place(write, label, message):
    taxonomy = read_taxonomy(write("tree.txt", "a/other\na/x\nb/other\n"))
    with pytest.raises(InputError, match=message):
        read_dataset(write("t.jsonl", jsonl(["x", label])), taxonomy=taxonomy)


def test_test_rows_may_have_new_labels(write):
    train = read_dataset(write("train.jsonl", jsonl(["a/x", "a/y"])))
    test = read_like(write("test.jsonl", jsonl(["a/x", "b/new"])), train.options, train.taxonomy)
    assert test.labels == [("a/x",), ("b/new",)]


@pytest.mark.parametrize(
    "labels",
    [
        ["work @ home", *["late", "lost"] * 9],
        ["work @ home", "work @ office", "late"],
        ["I/O error", "I/O timeout", "A/B test", "N/A", "billing"],
        ["Fire/Rescue Captain", "Fire/Rescue Lieutenant", "Bus Operator", "Librarian", "Fire", *"abc"],
        ["TCP/IP", "IP", "DNS", "1", "1.0", "+1"],
    ],
)
def test_a_label_is_split_only_if_the_file_shows_it(write, labels):
    dataset = read_dataset(write("t.jsonl", jsonl(labels)))
    assert (dataset.labels, dataset.taxonomy) == ([(label,) for label in labels], None)
    assert read_like(write("later.jsonl", jsonl(labels[:1])), dataset.options, None).labels == [(labels[0],)]
    x = np.repeat(np.eye(len(set(labels))), 3, axis=0)
    assert HSVM().fit(x, np.repeat(sorted(set(labels)), 3)).classifier_.taxonomy.parents == (-1,) * len(set(labels))


def test_options_and_the_taxonomy_say_what_the_file_does_not(write):
    path = write("t.jsonl", jsonl(["a/x@b", "c", "d"]))
    dataset = read_dataset(path, ReadOptions(joiner="@", path_separator="/"))
    assert (dataset.labels[0], dataset.taxonomy.names) == (("a/x", "b"), ("a", "a/x", "b", "c", "d"))
    for names, first in ((["a/x", "b", "c", "d"], ("a/x", "b")), (["a/x@b", "a/x", "b", "c", "d"], ("a/x@b",))):
        assert read_dataset(path, taxonomy=Taxonomy.from_edges((None, name) for name in names)).labels[0] == first


@pytest.mark.parametrize(
    ("labels", "message"), [(["TCP/IP", "IP"], "'IP' is not in"), (["1", "1.0"], "'1' and '1.0' both mean")]
)
def test_two_labels_never_merge(write, labels, message):
    taxonomy = read_taxonomy(write("tree.csv", "parent,child\nnet,TCP/IP\nnet,1\n"))
    with pytest.raises(InputError, match=message):
        read_dataset(write("t.jsonl", jsonl(labels)), taxonomy=taxonomy)


def test_libsvm_labels_are_numbers_in_every_file(write):
    train = read_dataset(write("train.svm", "+1 1:1\n1.0 1:2\n-1 2:1\n9007199254740993 1:1\n9007199254740992 1:1\n"))
    assert [label for (label,) in train.labels] == ["+1", "+1", "-1", "9007199254740993", "9007199254740992"]
    assert read_like(write("test.svm", "1 1:1\n-1.0 2:1\n"), train.options, None).labels == [("+1",), ("-1",)]


@pytest.mark.parametrize(
    "spell",
    [*(mark.join for mark in (",", ", ", "|", ";", "; ")), str, json.dumps, lambda names: str(np.array(names))],
)
def test_lists_of_labels_in_a_cell(tmp_path, spell):
    lists = [["a b", "c"], ["c"], [], ["c", "d"], ["d", "a b"], ["a b"]]
    pd.DataFrame({"text": "some words", "label": map(spell, lists)}).to_csv(path := tmp_path / "t.csv", index=False)
    dataset = read_dataset(path)
    assert dataset.labels == read_like(path, dataset.options, None).labels == list(map(tuple, lists))


@pytest.mark.parametrize(
    "labels",
    [
        ["Manager, Sales", "Manager, IT", "Director, Sales", "Director, IT"],
        ["1,5", "2,5", "3,5"],
        ["[bug]", "[idea]"],
        [f"http://example.org/a/{name}" for name in "xyz"],
    ],
)
def test_names_with_marks_stay_whole(write, labels):
    dataset = read_dataset(write("t.jsonl", jsonl(labels)))
    assert (dataset.labels, dataset.taxonomy) == ([(label,) for label in labels], None)


def test_uris_are_parted_by_spaces(write):
    assert read_dataset(write("t.jsonl", jsonl(["<http://a.org/1> <http://a.org/2>"]))).labels == [
        ("<http://a.org/1>", "<http://a.org/2>")
    ]


@pytest.mark.parametrize(("yes", "no"), [("1", "0"), ("TRUE", "FALSE"), ("x", ""), ("1.0", "0.0")])
def test_a_column_of_flags_for_each_label(write, yes, no):
    path = write("t.csv", f"text,a,b\nhi,{yes},{no}\nho,{no},{no}\nhu,{no},{yes}\n")
    dataset = read_dataset(path, ReadOptions(label=("a", "b")))
    assert (dataset.labels, dataset.options.multilabel) == ([("a",), (), ("b",)], True)


@pytest.mark.parametrize("tree", [None, "parent,child\na,x\na,y\nb,z\n"])
def test_a_list_may_start_at_the_leaf(write, tree):
    taxonomy = tree and read_taxonomy(write("tree.csv", tree))
    assert (
        tree_of(read_dataset(write("t.jsonl", jsonl([["x", "a"], ["y", "a"], ["z", "b"]])), None, taxonomy))
        == "(a/x a/y) b/z"
    )
