import csv

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.metrics import roc_auc_score

from hiergen.models.examples import UNSEEN, Examples
from hiergen.report.changes import marks
from hiergen.report.naming import name_nodes
from hiergen.run.coordinator import evolve
from hiergen.search.audit import tally
from hiergen.search.boundaries import _auc, divisions
from hiergen.tree.hierarchy import Hierarchy
from hiergen.tree.taxonomy import Taxonomy
from tests.planted import documents
from tests.search.test_searches import study


def test_errors_are_charged_to_the_node_where_paths_part():
    tree = Hierarchy.parse("(a b) c")
    counts = tally(tree, np.array([0, 0, 1, 2, 2, UNSEEN]), np.array([0, 1, 2, 2, 0, 0]))
    assert counts.rows.tolist() == [2, 1, 2, 3, 5]
    assert counts.right.tolist() == [1, 0, 1, 1, 2]
    assert counts.lost.tolist() == [0, 0, 0, 1, 2]


def test_a_class_with_two_names_is_to_be_merged():
    x, y = documents(12, 1000, words=1500, length=20, telling=0.35)
    halved = np.where((y == 3) & (np.arange(len(y)) % 2 == 0), 12, y)
    for labels, pairs in ((y, []), (halved, [(3, 12)])):
        found = evolve(study((x, labels), generations=0, start=("flat",)))[0].findings.merges
        assert [(merge.first, merge.second) for merge in found] == pairs


def test_a_class_of_two_populations_is_to_be_split():
    x, y = documents(24, 1200, words=1500, length=30, telling=0.35)
    assert divisions(Examples(x, y)) == []
    (found,) = divisions(Examples(x, np.where(y == 23, 0, y)))
    assert found.leaf == 0
    assert {tuple(y[list(half)]) for half in found.rows} == {(0, 0, 0), (23, 23, 23)}


def test_the_changes_are_listed_with_their_gains(files):
    with (files.run / "changes.csv").open(encoding="utf-8-sig") as file:
        (change,) = csv.DictReader(file)
    assert [change[key] for key in ("change", "category", "from", "to")] == ["move", "locked", "billing", "account"]
    assert float(change["fitness_gain"]) > 0


def test_differences_are_marked_once():
    before, after = Hierarchy.parse("(a b c) (d e) (f g)"), Hierarchy.parse("(a b) (c d e) f g")
    names = [*"abcdefg", "X", "Y", "Z", "root"]
    found = marks(before, names, after, [*"abcdefg", "X", "Y", "root"], "gone", "to")
    assert {name: mark for name, mark in zip(names, found, strict=True) if mark} == {"c": "to Y", "Z": "gone"}


def test_the_audit_of_a_run_measures_a_clear_gain(files):
    with (files.run / "audit.csv").open(encoding="utf-8-sig") as file:
        best, *_ = csv.DictReader(file)
    assert (best["class"], best["from"], best["to"]) == ("locked", "billing", "account")
    assert float(best["fitness_gain"]) > float(best["fitness_margin"]) > 0


def test_groups_are_named_by_category_and_by_words():
    taxonomy = Taxonomy.from_edges(
        [*(("fruit", name) for name in "abc"), *(("tools", name) for name in "de"), (None, "f")]
    )
    tree = Hierarchy.parse("(a b) (c f) (d e)")
    counts = [[1, 1, 0], [1, 1, 0], [1, 0, 1], [1, 0, 0], [1, 0, 0], [1, 0, 1]]
    train = Examples(sparse.csr_array(counts * 5, dtype=float), np.arange(30) % 6)
    assert name_nodes(tree, taxonomy, train, ["the", "sweet", "green"])[6:] == (
        "fruit",
        "green",
        "tools",
        "all classes",
    )
    for few in (train.take(np.arange(24)), Examples(train.x, train.labels, train.labels)):
        assert name_nodes(tree, taxonomy, few, ["the", "sweet", "green"])[6:8] == ("fruit", "c, f")
    assert name_nodes(tree, None)[6:9] == ("a, b", "c, f", "d, e")


def test_names_are_distinct():
    tree = Hierarchy.parse("A (A/B A/C)")
    taxonomy = Taxonomy(("A", "x", "A/B", "A/C"), (-1, -1, 1, 1), ("A", "A", "B", "C"))
    assert name_nodes(tree, taxonomy)[:4] == ("A", "A/B", "A/C", "A (2)")


def test_new_groups_are_named_by_what_their_titles_share():
    tree = Hierarchy.parse("(top_up_failed top_up_limit) (card_lost cards_and_pins new_card pin_blocked pin_lost) age")
    assert name_nodes(tree, None)[-3:-1] == ("card and pin", "top up")


@given(*[st.lists(st.integers(0, 5), min_size=1, max_size=20)] * 2)
def test_the_area_under_the_curve_is_that_of_scikit_learn(higher, lower):
    expected = roc_auc_score([1] * len(higher) + [0] * len(lower), higher + lower)
    assert _auc(np.array(higher), np.array(lower)) == pytest.approx(expected)
