"""The default search: few changes that a person can name, or a tree to browse by."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import log_softmax
from sklearn.metrics import adjusted_rand_score

from hiergen import Hierarchy
from hiergen.errors import InputError
from hiergen.models.choice import Chooser, Figures, Front, best_tree
from hiergen.models.examples import Examples
from hiergen.options.effort import EFFORTS
from hiergen.report.verdict import advice
from hiergen.run.coordinator import evolve
from hiergen.search.misfiling import LIKELY, misfits
from hiergen.search.steps import prepare
from hiergen.search.strategies.default import Final
from hiergen.tree.edits import Edit, apply
from tests.planted import blobs, documents, names
from tests.search.test_searches import asked, study

HOMES = np.arange(30) // 6


def filed(homes):
    return Hierarchy.from_parents([*(homes + len(homes)).tolist(), *[-1] * (homes.max() + 1)], names(len(homes)))


def misfiled(seed):
    homes = HOMES.copy()
    moved = np.random.default_rng(seed).choice(30, 3, replace=False)
    homes[moved] = (homes[moved] + 1) % 5
    return filed(homes), set(moved)


def topics(seed=0):
    return documents(30, 900, words=1500, length=20, group=6, seed=seed)


@pytest.mark.parametrize(
    ("edit", "result"),
    [
        (Edit("join", 7, 8), "(0 1 2 3 4 5) 6"),
        (Edit("split", 7, leaving=(0, 1)), "(0 1) (2 3) (4 5) 6"),
        (Edit("split", 9, leaving=(6, 8)), "(0 1 2 3) ((4 5) 6)"),
    ],
)
def test_joins_and_splits(edit, result):
    assert str(apply(Hierarchy.parse("(0 1 2 3) (4 5) 6"), [edit])) == result


@given(st.data())
def test_any_changes_leave_a_tree_with_every_class(data):
    tree = Hierarchy.parse("((0 1) (2 3 4)) (5 (6 7)) 8")
    groups, nodes = st.sampled_from(tree.inner_nodes[:-1]), st.integers(0, tree.root - 1)
    edits = st.one_of(
        st.builds(Edit, st.just("move"), nodes, groups),
        st.builds(Edit, st.just("join"), groups, groups),
        st.builds(Edit, st.just("dissolve"), groups),
        st.builds(Edit, st.just("split"), groups, leaving=st.tuples(nodes, nodes)),
    )
    changed = apply(tree, data.draw(st.lists(edits, max_size=8)))
    assert sorted(changed.leaves(changed.root)) == list(range(9))


@pytest.mark.parametrize("seed", range(4))
def test_only_the_misfiled_classes_are_doubted(seed):
    (tree, moved), examples = misfiled(seed), Examples(*topics(seed))
    likely = [misfit.edit for misfit in misfits(tree, examples) if misfit.probability > LIKELY]
    assert {edit.node for edit in likely} == moved
    assert apply(tree, likely) == filed(HOMES)
    assert misfits(filed(HOMES), examples) == []


def test_a_sound_taxonomy_is_kept():
    outcome, _ = evolve(study(topics(), filed(HOMES)))
    assert (outcome.tree, outcome.summary["changes"], outcome.findings.moves) == (filed(HOMES), 0, ())


@pytest.mark.parametrize(("tree", "warns"), [(0.4, True), (0.49, False)])
def test_a_tree_to_browse_by_that_classifies_clearly_worse_is_said_to(tree, warns):
    valid = {"accuracy": {"model": 0.5, "evolved": tree}, "interval": {"evolved": (tree - 0.02, tree + 0.02)}}
    assert ("40.0% of the held-out rows right, against 50.0%" in advice({"valid": valid})) == warns
    assert bool(advice({"valid": valid})) == warns


def test_a_run_says_when_its_tree_alone_classifies_worse():
    """Classes that share no words fall into no groups, so any tree of them loses rows."""
    summary = evolve(study(documents(60, 900, words=1500, length=12, group=1)))[0].summary
    figures = "{evolved:.1%} of the held-out rows right, against {model:.1%}".format(**summary["valid"]["accuracy"])
    assert figures in advice(summary)
    assert not advice(evolve(study(topics()))[0].summary)


def test_misfiled_classes_go_home_and_the_changes_lead_to_the_tree():
    tree, moved = misfiled(0)
    outcome, _ = evolve(study(topics(), tree))
    assert (outcome.tree, outcome.summary["changes"]) == (filed(HOMES), len(moved))
    assert "to correct misfiled classes" in advice(outcome.summary)
    assert apply(tree, [change.edit for change in outcome.findings.changes]) == outcome.tree
    assert evolve(study(topics(), tree, generations=0))[0].tree == tree


@pytest.mark.parametrize("most", [0, 1, 2])
def test_the_changes_are_bounded(most):
    _, evolution = asked(study(topics(), misfiled(0)[0], max_changes=most))
    assert len(evolution.front[-1].changes) == most


def test_a_bound_on_changes_needs_something_to_change():
    with pytest.raises(InputError, match="--max-changes needs a taxonomy"):
        evolve(study(topics(), max_changes=3))


def test_groups_that_cost_accuracy_are_changed_and_the_front_rises():
    given = Hierarchy.parse("(0 2 4 6 8 10) (1 3 5 7 9 11)")
    outcome, _ = evolve(study(blobs(12, 1600, features=3, noise=0.5), given, kernel="linear"))
    accuracy, front = outcome.summary["test"]["accuracy"], outcome.summary["front"]
    assert accuracy["evolved"] > accuracy["given"] + 0.05
    for figure in ("changes", "fitness"):
        assert (np.diff([point[figure] for point in front]) > 0).all()


@pytest.mark.parametrize(("mended", "winner"), [((0, 1, 2), 0), ((0, 40, 100, 103), 2), ((0, 100, 60), 1)])
def test_the_fewest_changes_that_are_as_good_as_the_best_win(mended, winner):
    """Each tree gets so many more of 1,000 rows right, and ten others than the tree before."""
    rights = [np.roll(np.arange(1000) < 700 + count, 10 * place) for place, count in enumerate(mended)]
    tables = [np.log(np.where(own[:, None], [0.9, 0.1], [0.1, 0.9])) for own in rights]
    rows = Examples(np.zeros((1000, 1)), np.zeros(1000, int))
    assert Chooser(tables, len(tables), np.zeros(2), rows, False, Front(False)).cross_fit(1)[0].winner == winner


def test_a_gain_too_small_for_the_held_out_rows_is_borne_out_by_more_rows():
    def figures(rows):
        errors = np.array([np.arange(rows) % 100 < 10, (np.arange(rows) + 97) % 100 < 9], float)
        return Figures(errors, errors, np.ones(rows), np.arange(rows))

    assert [best_tree(figures(1000), Front(False, more)) for more in (None, figures(4000))] == [0, 1]


def test_only_rows_that_the_search_never_saw_join_the_held_out_ones(monkeypatch):
    monkeypatch.setitem(EFFORTS, "normal", EFFORTS["normal"]._replace(search_rows=200))
    problem = prepare(study(topics(), misfiled(0)[0]), 1)
    more = Final(problem, 1)._on_unsearched_rows([misfiled(0)[0], filed(HOMES)])
    used = problem.study.train.groups[np.append(problem.sample, problem.held_out)]
    assert sorted([*more.groups, *used]) == sorted(problem.study.train.groups)
    assert 0 < more.errors[1].mean() < more.errors[0].mean()


def test_with_no_taxonomy_the_tree_can_be_browsed():
    own = study(documents(64, 1600, words=3000, length=20, group=8), generations=2)
    tree = evolve(replace(own, test=None))[0].tree
    assert tree.degree <= 14
    assert min(tree.depths[:64]) > 1
    assert adjusted_rand_score(np.arange(64) // 8, [tree.path(leaf)[1] for leaf in range(64)]) > 0.9


def test_a_blend_takes_the_trees_that_add_something_and_no_others():
    rng, truth = np.random.default_rng(0), np.arange(2000) % 50
    one, other, noise = (np.eye(50)[truth] * signal + rng.normal(size=(2000, 50)) for signal in (2, 2, 0))
    tables = [log_softmax(2 * own).astype(np.float32) for own in (one, one + noise / 10, noise, other)]
    choice = Chooser(tables, 1, np.zeros(50), Examples(None, truth), may_blend=True).cross_fit(1)[0]
    assert np.flatnonzero(choice.weights).tolist() == [0, 3]
