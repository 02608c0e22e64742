"""The shared evaluator and the paper's classifier, against plain LibSVM."""

from random import Random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.preprocessing import normalize

from hiergen.errors import InputError
from hiergen.models.examples import Examples
from hiergen.models.voting import VotingTree
from hiergen.search.evolution.trials import Trial
from hiergen.search.fitness.cache import Cache, merge_memos
from hiergen.search.fitness.validation import ValidationEvaluator
from hiergen.solvers.binary import KERNEL_BUDGET, BinarySolver, pairs_of
from hiergen.solvers.libsvm import LibSvmRows
from hiergen.solvers.smo import SharedKernel
from hiergen.solvers.svm_options import SvmOptions
from hiergen.tree.operators import random_tree
from tests.planted import blobs, documents, names
from tests.reference import plain_predict

OPTIONS = [
    "", "-t 0", "-t 0 -c 10", "-c 8 -g 0.5", "-t 1 -d 2 -r 1", "-t 3 -g 0.05", "-s 1 -n 0.05",
    "-t 0 -w0 3 -w2 0.5", "-h 0 -e 0.1 -m 1 -b 1",
]  # fmt: skip


def halves(x, y):
    rows = np.arange(len(y))
    return Examples(x, y).take(rows[: len(y) * 2 // 3]), Examples(x, y).take(rows[len(y) * 2 // 3 :])


def trials(classes, count):
    return [Trial(random_tree(names(classes), Random(seed))) for seed in range(count)]


def evaluator(train, valid, options, threads=1, budget=KERNEL_BUDGET):
    return ValidationEvaluator(train, valid, SvmOptions.parse(options, train.x.shape[1]), threads, budget)


@pytest.mark.parametrize("budget", [KERNEL_BUDGET, 0], ids=["precomputed", "native"])
@pytest.mark.parametrize("data", [blobs(12, 150), documents(12, 150)], ids=["dense", "sparse"])
@pytest.mark.parametrize("options", OPTIONS)
def test_counts_and_predictions_are_plain_libsvms(options, data, budget):
    train, valid = halves(*data)
    solver = BinarySolver(train.x, SvmOptions.parse(options, train.x.shape[1]), budget=budget)
    scores = evaluator(train, valid, options, 2, budget).score(trials(12, 5))
    for trial, score in zip(trials(12, 5), scores, strict=True):
        expected = plain_predict(trial.tree, train.x, train.labels, valid.x, options)
        assert score.fitness == np.mean(expected == valid.labels)
        assert (VotingTree.train(trial.tree, solver, train.x, train.labels, 2).predict(valid.x) == expected).all()


def test_rows_that_share_no_word_tie_as_in_libsvm():
    x, y = documents(classes=40, rows=60, words=5000, length=3)
    x, y = normalize(x), np.concatenate([np.arange(40), y[40:]])
    train, valid = halves(x, y)
    for trial, score in zip(trials(40, 8), evaluator(train, valid, "-t 0 -c 10").score(trials(40, 8)), strict=True):
        assert score.fitness == np.mean(
            plain_predict(trial.tree, train.x, train.labels, valid.x, "-t 0 -c 10") == valid.labels
        )


@settings(max_examples=150)
@given(
    st.sampled_from([*OPTIONS[:6], "-t 0 -c 1000 -h 0", "-t 0 -c 300", "-c 0.01 -e 0.00001"]),
    st.sampled_from([2, 3, 9, 70, 600]),
    st.sampled_from([2, 12]),
    st.floats(0, 1),
    st.booleans(),
    st.integers(0, 99),
)
def test_the_shared_kernel_gives_libsvms_solution_to_the_bit(options, rows, length, share, has_twins, seed):
    x, _ = documents(rows=600, length=length, seed=seed)
    x, options = normalize(x[np.arange(600) % 350] if has_twins else x), SvmOptions.parse(options, 400)
    sides = np.split(np.random.default_rng(seed).permutation(600)[:rows], [1 + int(share * (rows - 2))])
    problem = np.concatenate(sides), np.array([0, len(sides[0]), rows]), np.array([2.0, 1.0]), pairs_of(2)
    ours, theirs = SharedKernel(x, options, 1), LibSvmRows(x, options, 1, KERNEL_BUDGET)
    assert all(map(np.array_equal, ours.solve(*problem), theirs.solve(*problem)))


def test_pruning_drops_only_trees_below_the_cutoff():
    train, valid = halves(*documents(20, 300))
    exact = [score.fitness for score in evaluator(train, valid, "-t 0").score(trials(20, 30))]
    cutoff = sorted(exact)[15]
    pruned = [score.fitness for score in evaluator(train, valid, "-t 0").score(trials(20, 30), cutoff)]
    assert None in pruned
    assert pruned == [fitness if fitness >= cutoff else None for fitness in exact]


def test_a_memo_spares_the_work_but_only_for_the_same_data(monkeypatch):
    train, valid = halves(*blobs())
    first, same, other = (evaluator(train, valid, options) for options in ("-t 0", "-t 0", "-t 0 -c 0.01"))
    scores, others = first.score(trials(8, 9)), evaluator(train, valid, "-t 0 -c 0.01").score(trials(8, 9))
    other.recall(merge_memos([first.learned()]))
    assert other.score(trials(8, 9)) == others != scores
    same.recall(merge_memos([first.learned()]))
    monkeypatch.delattr(BinarySolver, "solve_pairs")
    assert same.score(trials(8, 9)) == scores


def test_the_cache_is_bounded_and_keeps_what_is_used():
    cache = Cache(budget=20_000)
    for number in range(1000):
        cache.get(b"%d" % number, lambda: bytes(100), share=False)
        assert cache.peek(b"0", share=False)
    assert cache.peek(b"1", share=False) is None


@pytest.mark.parametrize("options", ["-s 3", "-t 9", "-c 0", "-c", "-v 5", "-g nan", "-w 1", "linear"])
def test_bad_options_are_named(options):
    with pytest.raises(InputError, match=options.split()[0]):
        SvmOptions.parse(options, 1)


def test_an_infeasible_nu_is_explained():
    solver = BinarySolver(blobs()[0], SvmOptions.parse("-s 1 -n 0.9", 6))
    with pytest.raises(InputError, match="infeasible for 2 rows against 50"):
        solver.solve(np.arange(2), np.arange(2, 52))
