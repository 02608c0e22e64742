import csv

import numpy as np
import pytest
from scipy import sparse

from hiergen.models.examples import UNSEEN, Examples
from hiergen.report.naming import name_nodes
from hiergen.search.audit import misfits, tally
from hiergen.tree.hierarchy import Hierarchy
from hiergen.tree.taxonomy import Taxonomy


def test_errors_are_charged_to_the_node_where_paths_part():
    tree = Hierarchy.parse("(a b) c")
    counts = tally(tree, np.array([0, 0, 1, 2, 2, UNSEEN]), np.array([0, 1, 2, 2, 0, 0]))
    assert counts.rows.tolist() == [2, 1, 2, 3, 5]
    assert counts.right.tolist() == [1, 0, 1, 1, 2]
    assert counts.lost.tolist() == [0, 0, 0, 1, 2]


@pytest.mark.parametrize("seed", range(5))
def test_misplaced_classes_are_sent_home_first(seed):
    random = np.random.default_rng(seed)
    homes, labels = np.repeat(np.arange(5), 6), np.repeat(np.arange(30), 10)
    centres = random.normal(size=(5, 60))[homes] + random.normal(size=(30, 60))
    moved, filed = random.choice(30, 3, replace=False), homes.copy()
    filed[moved] = (homes[moved] + 1) % 5
    tree = Hierarchy.from_parents([*(filed + 30).tolist(), *[-1] * 5], list(map(str, range(30))))
    edits = list(misfits(tree, Examples(centres[labels] + random.normal(size=(300, 60)), labels)))
    assert {edit.node for edit in edits} == set(moved)
    for edit in edits:
        assert np.median(homes[tree.children[edit.host]]) == homes[edit.node]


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
        "fruit: sweet",
        "green",
        "tools",
        "all classes",
    )
    for few in (train.take(np.arange(24)), Examples(train.x, train.labels, train.labels)):
        assert name_nodes(tree, taxonomy, few, ["the", "sweet", "green"])[6:8] == ("fruit: a, b", "c, f")
    assert name_nodes(tree, None)[6:9] == ("a, b", "c, f", "d, e")


def test_names_are_distinct():
    tree = Hierarchy.parse("A (A/B A/C)")
    taxonomy = Taxonomy(("A", "x", "A/B", "A/C"), (-1, -1, 1, 1), ("A", "A", "B", "C"))
    assert name_nodes(tree, taxonomy)[:4] == ("A", "A/B", "A/C", "A (2)")
