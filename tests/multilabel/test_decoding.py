import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hiergen.errors import InputError
from hiergen.models.multilabel import losses
from hiergen.models.multilabel.decoders import bottom_up, top_down
from hiergen.models.multilabel.forest import Forest
from hiergen.models.multilabel.synthetic import generate
from hiergen.tree.taxonomy import Taxonomy

FOREST = Forest(Taxonomy.from_paths([["a", "b", "c"], ["a", "d"], ["e"]]))


@st.composite
def problems(draw):
    size = draw(st.integers(1, 7))
    parents = tuple(draw(st.integers(-1, node - 1)) for node in range(size))
    random = np.random.default_rng(draw(st.integers(0, 10**6)))
    conditionals = np.clip(random.uniform(-0.1, 1.1, size), 0, 1)
    costs = random.exponential(size=size) * (random.random(size) < 0.9)
    return Forest(Taxonomy(tuple("abcdefg"[:size]), parents)), conditionals, costs


def legal_multilabels(forest):
    everything = itertools.product([False, True], repeat=len(forest))
    return [v for v in everything if all(v[j] for i in np.flatnonzero(v) for j in forest.taxonomy.path(i))]


def plain_h_loss(forest, truth, predicted, costs):
    def is_first_mistake(i):
        return truth[i] != predicted[i] and all(truth[j] == predicted[j] for j in forest.taxonomy.path(i)[:-1])

    return sum(cost for i, cost in enumerate(costs) if is_first_mistake(i))


def plain_risk(forest, p, predicted, costs):
    def chance(v):
        parents = enumerate(forest.taxonomy.parents)
        return np.prod([p[i] if v[i] else 1 - p[i] for i, parent in parents if parent < 0 or v[parent]])

    return sum(chance(v) * plain_h_loss(forest, v, predicted, costs) for v in legal_multilabels(forest))


@settings(max_examples=300, deadline=None, derandomize=True)
@given(problems())
def test_bottom_up_has_the_least_expected_loss_of_all_multilabels(problem):
    forest, p, costs = problem
    risks = {v: plain_risk(forest, p, v, costs) for v in legal_multilabels(forest)}
    decoded = bottom_up(forest, p[None], costs)
    assert risks[tuple(decoded[0])] == pytest.approx(min(risks.values()))
    assert losses.expected_h_loss(forest, p[None], decoded, costs)[0] == pytest.approx(min(risks.values()))


@settings(max_examples=50, deadline=None, derandomize=True)
@given(problems())
def test_h_loss_follows_its_definition_and_its_depths_add_up(problem):
    forest, _, costs = problem
    truth = np.array(legal_multilabels(forest))
    predicted = np.random.default_rng(0).permutation(truth)
    expected = np.mean([plain_h_loss(forest, *pair, costs) for pair in zip(truth, predicted, strict=True)])
    assert losses.h_loss(forest, truth, predicted, costs) == pytest.approx(expected)
    assert losses.h_loss_by_depth(forest, truth, predicted, costs).sum() == pytest.approx(expected)


def test_top_down_stops_at_the_first_negative_margin():
    assert FOREST.names(top_down(FOREST, np.array([[1, -1, 5, 0, -1]]))) == [("a", "a/d")]


def test_ancestors_are_filled_in_and_a_path_may_end_anywhere():
    on = FOREST.encode([["a/b/c", "e"], ["a/b"], []])
    assert FOREST.names(on) == [("a", "a/b", "a/b/c", "e"), ("a", "a/b"), ()]
    assert FOREST.names(FOREST.path_ends(on)) == [("a/b/c", "e"), ("a/b",), ()]


def test_costs():
    assert losses.node_costs(FOREST, "normalised").tolist() == [0.5, 0.25, 0.25, 0.25, 0.5]
    assert losses.node_costs(FOREST, {"a/d": 3}).tolist() == [1, 1, 1, 3, 1]


@pytest.mark.parametrize("costs", ["cheap", {"z": 1}, {"a": -1}, {"a": float("nan")}, {"a": "1"}, [1, 2]])
def test_bad_costs_are_refused(costs):
    with pytest.raises(InputError):
        losses.node_costs(FOREST, costs)


def test_overlap_measures():
    truth, predicted = FOREST.encode([["a/b/c", "e"]]), FOREST.encode([["a/d"]])
    assert losses.hierarchical_precision(truth, predicted) == 1 / 2
    assert losses.hierarchical_recall(truth, predicted) == 1 / 4
    assert losses.hierarchical_f1(truth, predicted) == 1 / 3


@pytest.mark.parametrize(("preset", "paths"), [("synth1", 2.66), ("synth2", 1.28)])
def test_presets_have_the_published_shape(preset, paths):
    forest, _, labels, _ = generate(preset)
    assert labels.shape == (40_000, 39)
    assert forest.path_ends(labels).sum(axis=1).mean() == pytest.approx(paths, abs=0.03)
