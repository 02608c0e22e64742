from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hiergen import Hierarchy
from hiergen.errors import InputError
from hiergen.tree.edits import Edit, apply
from hiergen.tree.enumeration import all_trees
from hiergen.tree.limits import Limits
from hiergen.tree.operators import CROSSOVERS, MUTATIONS, random_tree, structural_crossover, swap_crossover
from tests.planted import names

FIGURE_3 = Hierarchy.parse("(1 2 5) ((3 6) 4)")

seeds, sizes = st.integers(0, 10**6), st.integers(2, 30)


def groups(tree):
    return {frozenset(tree.leaves(node)) for node in tree.inner_nodes}


def assert_canonical(tree, count):
    assert sorted(tree.leaves(tree.root)) == list(range(count))
    for node in tree.inner_nodes:
        smallest = [min(tree.leaves(child)) for child in tree.children[node]]
        assert len(smallest) > 1
        assert smallest == sorted(smallest)


@pytest.mark.parametrize("text", ["(2 1 5) ((3 6) 4)", "(4(6 3))(2 1 5)", "((((1) 2 5)) () ((3 6) 4))"])
def test_trimming_and_sibling_order(text):
    assert str(Hierarchy.parse(text)) == "(1 2 5) ((3 6) 4)"


def test_numbers_sort_by_value():
    assert str(Hierarchy.parse("10 (9 100)")) == "(9 100) 10"


@pytest.mark.parametrize(
    ("text", "cause"),
    [("a (b c", "open"), ("a b) c", "never opened"), ("a b b c", "more than once"), ("a b", "lacks"),
     ("a b c d", "not a class"), ("", "empty"), ('a b "c', "not closed")],
)  # fmt: skip
def test_bad_notation_names_its_cause(text, cause):
    with pytest.raises(InputError, match=cause):
        Hierarchy.parse(text, ("a", "b", "c"))


@given(st.sets(st.text() | st.sampled_from(["007", "7", "NA", "a (b)", '"', "é"]), min_size=2), seeds)
def test_any_names_survive_the_notation(labels, seed):
    tree = random_tree(sorted(labels), Random(seed))
    assert "\n" not in str(tree)
    assert Hierarchy.parse(str(tree), tree.classes) == tree


def test_counts_of_distinct_trees():
    for leaves, count in enumerate([1, 1, 4, 26, 236, 2752, 39208], 1):
        trees = list(all_trees(names(leaves)))
        assert len(trees) == len(set(trees)) == count


@given(sizes, seeds)
def test_operators_keep_each_leaf_once(count, seed):
    rng = Random(seed)
    first, second = random_tree(names(count), rng), random_tree(names(count), rng)
    children = [mutate(first, rng) for mutate in MUTATIONS.values()]
    for tree in [first, *children, *(cross(first, second, rng) for cross in CROSSOVERS.values())]:
        assert_canonical(tree, count)


@given(st.integers(2, 6), seeds)
def test_trees_are_equal_when_their_groups_are(count, seed):
    first, second = (random_tree(names(count), Random(seed + offset)) for offset in (0, 1))
    assert (first == second) == (groups(first) == groups(second))


@pytest.mark.parametrize(
    ("operator", "figure"),
    [
        ("promotion", "(1 2) ((3 6) 4) 5"),
        ("grouping", "(1 (2 5)) ((3 6) 4)"),
        ("switching", "(1 2 6) ((3 5) 4)"),
    ],
)
def test_mutations_can_make_the_papers_figures(operator, figure):
    assert figure in {str(MUTATIONS[operator](FIGURE_3, Random(seed))) for seed in range(300)}


def test_crossovers():
    other = Hierarchy.parse("(1 6) (2 3) (4 5)")
    assert str(structural_crossover(FIGURE_3, other, Random(0))) == "(1 2 6) ((3 4) 5)"
    assert "(1 2) 3 (4 5) 6" in {str(swap_crossover(FIGURE_3, other, Random(seed))) for seed in range(99)}


def test_a_tree_as_deep_as_it_has_classes():
    count = 5000
    tree = Hierarchy.parse("".join(f"({leaf} " for leaf in range(count)) + ")" * count)
    assert tree.depth == count - 1
    assert Hierarchy.parse(str(tree)) == tree
    for mutate in MUTATIONS.values():
        assert sorted(token for token in mutate(tree, Random(0)).tokens() if token >= 0) == [*range(count)]
    assert Limits(4, 7).enforce(tree).depth <= 7


@given(sizes, seeds)
def test_any_edits_together_make_a_tree(count, seed):
    rng = Random(seed)
    tree = random_tree(names(count), rng)
    edits = []
    for kind in rng.choices(["move", "pair", "switch", "dissolve"], k=8):
        node = rng.choice(tree.inner_nodes if kind == "dissolve" else range(tree.root))
        edits.append(Edit(kind, node, rng.choice(tree.inner_nodes if kind == "move" else range(tree.root))))
    assert_canonical(apply(tree, edits), count)


@given(st.integers(4, 6), st.none() | st.integers(2, 4), st.none() | st.integers(1, 4), st.booleans(), seeds)
def test_limits_are_refused_just_when_no_tree_meets_them(count, children, depth, is_pinned, seed):
    rng = Random(seed)
    source = random_tree(names(count), rng)
    limits = Limits(children, depth, (tuple(source.tokens(rng.choice(source.inner_nodes))),) * is_pinned)
    if any(map(limits.allows, all_trees(names(count)))):
        limits.check(names(count))
        assert limits.allows(limits.enforce(random_tree(names(count), rng)))
    else:
        with pytest.raises(InputError, match="--max-"):
            limits.check(names(count))


@given(st.integers(8, 60), st.none() | st.integers(4, 9), st.none() | st.integers(4, 6), seeds)
def test_enforced_limits_hold(count, children, depth, seed):
    limits = Limits(children, depth, ((1, -1, 3, 5, -2),))
    tree = limits.enforce(random_tree(names(count), Random(seed)))
    assert_canonical(tree, count)
    assert tree.degree <= (children or count)
    assert tree.depth <= (depth or count)
    assert "(1 (3 5))" in str(tree)
    assert limits.enforce(tree) == tree
