from dataclasses import replace
from typing import get_args
from unittest.mock import patch

import libsvm.svm
import numpy as np
import pytest

from hiergen import Hierarchy
from hiergen.errors import InputError
from hiergen.options.settings import Settings, Start
from hiergen.report.verdict import verdict
from hiergen.run.coordinator import evolve
from hiergen.search.conclusion import conclude
from hiergen.search.evolution.base import Evolution
from hiergen.search.evolution.clustering import centred_cosines, regroupings
from hiergen.search.steps import evaluator_of, prepare
from hiergen.search.study import Split, Study
from hiergen.storage import archive
from hiergen.tree.enumeration import all_trees
from tests.planted import blobs, documents, names
from tests.reference import plain_predict

PAPER = {"preset": "paper", "svm": "-t 0", "population": 12}
SCRAMBLED = Hierarchy.parse("(0 1 2 11) (4 5 6 3) (8 9 10 7)")


def study(data, given=None, pins=(), **settings):
    x, y = data
    x = x.astype(np.float64 if settings.get("preset") else np.float32)
    train, test = (Split({"x": x[rows]}, y[rows], rows) for rows in np.array_split(np.arange(len(y)), 2))
    return Study(Settings(**settings), names(y.max() + 1), train, None, test, given, pins)


def asked(study):
    """Every trial of a search, and the search at its end."""
    problem = prepare(study, 1)
    evolution, evaluator, trials = problem.start(), evaluator_of(problem, 1), []
    while round := evolution.ask():
        evolution.tell(round, evaluator.score(round.trials, round.cutoff))
        trials += round.trials
    return trials, evolution


def test_exhaustive_search_finds_the_true_optimum():
    own = study(blobs(4, 120, noise=2), preset="paper", exhaustive=True)
    outcome, (record,) = evolve(replace(own, valid=own.test))
    train, valid = own.train["x"], own.test["x"]
    plain = {
        tree: np.mean(plain_predict(tree, train.x, train.labels, valid.x, "") == valid.labels)
        for tree in all_trees(own.classes)
    }
    assert record["evaluated"] == 26
    assert record["best_fitness"] == plain[outcome.tree] == max(plain.values()) > min(plain.values())


def test_exhaustive_search_refuses_many_classes():
    with pytest.raises(InputError, match="reaches 8 classes"):
        evolve(study(blobs(9), exhaustive=True))


@pytest.mark.parametrize(
    ("rows", "classes", "words"), [(30_000, 30_000, "about 27 GB"), (6_000_000, 2, "15 GB. Train")]
)
def test_sizes_past_the_limits_are_refused_with_an_estimate(rows, classes, words):
    with pytest.raises(InputError, match=words):
        evolve(Study(Settings(), names(classes), Split({}, np.arange(rows) % classes)))


def test_the_confusion_seed_is_refused_where_no_flat_classifier_fits():
    with pytest.raises(InputError, match="try centroids"):
        evolve(Study(Settings(start=("confusion",)), names(1000), Split({}, np.arange(100_000) % 1000)))


def test_the_papers_search_improves_and_stops_when_the_top_five_stand_still():
    _, records = evolve(study(documents(20, 600), **PAPER))
    best = [record["best_fitness"] for record in records]
    assert records[0]["evaluated"] == 12
    assert best == sorted(best)
    assert best[-1] == best[-2] > best[0]
    assert not records[-1]["parent_ranks"]
    assert all(record["parent_ranks"] for record in records[1:-1])


@pytest.mark.parametrize(
    "settings", [PAPER, {"search": "guided"}, {"search": "haa"}, {"search": "genetic", "generations": 2}]
)
def test_no_tree_is_evaluated_twice_and_threads_change_nothing(settings):
    own = study(documents(rows=300), SCRAMBLED, **settings)
    trials, _ = asked(own)
    assert len({trial.tree for trial in trials}) == len(trials) > 12
    (one, history), (two, again) = evolve(own, jobs=1), evolve(own, jobs=2)
    assert (one.tree, one.summary) == (two.tree, two.summary)
    assert [record | {"seconds": 0} for record in history] == [record | {"seconds": 0} for record in again]


def test_threads_do_not_change_a_revision():
    one, two = (evolve(study(documents(rows=300), SCRAMBLED), jobs=jobs)[0] for jobs in (1, 2))
    assert archive.fingerprint(one) == archive.fingerprint(two)


def test_pruning_does_not_change_the_search():
    runs = [asked(study(documents(20, 400), **PAPER, prune=prune)) for prune in (True, False)]
    assert runs[0][0] == runs[1][0]
    assert runs[0][1].population == runs[1][1].population


def test_only_the_chosen_operators_breed():
    trials, _ = asked(study(blobs(), **PAPER, operators=("grouping", "swap")))
    assert {trial.origin for trial in trials} == {"random", "grouping", "swap"}


@pytest.mark.parametrize("settings", [PAPER, {}])
def test_every_tree_honours_limits_and_pins(settings):
    pin = tuple(Hierarchy.parse("0 (5 9)", None).tokens())
    trials, _ = asked(study(documents(rows=300), SCRAMBLED, (pin,), **settings, max_children=3, max_depth=4))
    assert len(trials) > 12
    for trial in trials:
        assert trial.tree.degree <= 3
        assert trial.tree.depth <= 4
        assert "(0 (1 2))" in str(trial.tree)


def test_impossible_limits_are_refused_with_the_reason():
    with pytest.raises(InputError, match="room for 9 classes, but 12"):
        evolve(study(documents(), max_children=3, max_depth=2))


@pytest.mark.parametrize("start", get_args(Start))
def test_each_seed_is_a_baseline(start):
    given = Hierarchy.parse("((0 1) (2 3)) ((4 5) (6 7))")
    outcome, records = evolve(study(blobs(), given, start=(start,), generations=0, single_tree=True))
    assert len(records) == 1
    assert outcome.summary["test"]["accuracy"]["model"] == outcome.summary["test"]["accuracy"]["evolved"] > 0.5


@pytest.mark.parametrize("start", ["centroids", "confusion", "projection", "kmeans"])
def test_clusterings_find_planted_groups(start):
    (seed,) = prepare(study(documents(9, 1800, length=30, group=3), start=(start,)), 1).seeds
    assert str(seed.tree) == "(0 1 2) (3 4 5) (6 7 8)"


def test_the_search_mends_a_scrambled_taxonomy():
    x, y = blobs(12, 1600, features=3, noise=0.5)
    given = Hierarchy.parse("(0 2 4 6 8 10) (1 3 5 7 9 11)")
    outcome, _ = evolve(study((x, y), given, svm="-t 0", start=("given",)))
    accuracy = outcome.summary["test"]["accuracy"]
    assert accuracy["evolved"] > accuracy["given"] + 0.1


def test_regrouping_takes_from_the_taxonomy_what_the_data_cannot_tell():
    given = Hierarchy.parse("(0 1 2 7) (4 5 6 3) (8 9 10 11) (12 13 14 15)")
    alike = np.eye(16)
    alike[:4, :4] = alike[4:8, 4:8] = 1
    cosines = centred_cosines(alike)
    assert "(0 1 2 3) (4 5 6 7) (8 9 10 11) (12 13 14 15)" in map(str, regroupings(given, cosines, 16))


def test_a_regrouped_taxonomy_founds_a_line_of_its_own():
    trials, evolution = asked(study(documents(rows=300), SCRAMBLED, operators=("regroup",), start=("given",)))
    assert {trial.origin for trial in trials} == {"given", "regroup"}
    assert {lineage.founder.origin for lineage in evolution.lineages} == {"given", "regroup"}


def test_the_search_never_sees_held_out_or_test_rows():
    own = study(documents(rows=400), SCRAMBLED)
    x = own.train.views["x"].tolil()
    x[prepare(own, 1).held_out] = 1
    spoilt = replace(own, train=Split({"x": x.tocsr()}, own.train.labels), test=None)
    assert asked(spoilt)[0] == asked(own)[0]


def test_test_rows_choose_nothing():
    own = study(blobs(rows=300))
    first, second = evolve(own)[0], evolve(replace(own, test=None))[0]
    assert archive.fingerprint(first.classifier) == archive.fingerprint(second.classifier)


def test_pure_noise_is_not_reported_as_skill():
    rng = np.random.default_rng(0)
    outcome, _ = evolve(study((rng.normal(size=(1600, 10)), rng.integers(8, size=1600))))
    low, high = outcome.summary["valid"]["interval"]["model"]
    assert low < 1 / 8 < high


def test_a_saved_search_continues_alike(tmp_path):
    problem = prepare(study(documents(rows=300), SCRAMBLED), 1)
    evolution, evaluator = problem.start(), evaluator_of(problem, 1)
    while round := evolution.ask():
        archive.save(tmp_path / "search", evolution)
        assert archive.load(tmp_path / "search", Evolution).ask() == round
        evolution.tell(round, evaluator.score(round.trials))
    assert evolution.generation > 1


def test_edits_that_gain_no_more_than_noise_are_not_kept():
    rng = np.random.default_rng(0)
    trials, evolution = asked(
        study((rng.normal(size=(800, 10)), rng.integers(12, size=800)), SCRAMBLED, start=("given",))
    )
    assert sum(trial.edit is not None for trial in trials) > 50
    assert [lineage.leader.tree for lineage in evolution.lineages] == [
        lineage.founder.tree for lineage in evolution.lineages
    ]


def test_the_blend_beats_the_best_single_tree():
    outcome, _ = evolve(study(documents(40, 2400, words=2000, telling=0.15), generations=0))
    assert len(outcome.summary["model"]) > 1
    assert outcome.summary["test"]["accuracy"]["model"] > outcome.summary["test"]["accuracy"]["evolved"]


def test_libsvm_itself_confirms_the_count_of_the_papers_winner():
    problem = prepare(study(blobs(rows=300), preset="paper", population=4, generations=0), 1)
    evolution = problem.start()
    evolution.tell(round := evolution.ask(), evaluator_of(problem, 1).score(round.trials))
    winner = evolution.finalists[0]
    with patch("hiergen.solvers.libsvm.svm.toPyModel", wraps=libsvm.svm.toPyModel) as trained:
        summary = conclude(problem, [winner], 1).summary
    assert trained.call_count >= len(winner.tree.inner_nodes)
    assert summary["libsvm"] == {"correct": int(np.rint(winner.fitness * len(problem.valid))), "confirms": True}
    assert "LibSVM's count" in verdict(conclude(problem, [replace(winner, fitness=0.01)], 1).summary)
