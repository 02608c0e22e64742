"""What a run says of itself, against what then happens on new rows."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from hiergen import HierarchySearch, TopDownClassifier
from hiergen.data import Dataset, ReadOptions
from hiergen.data.duplicates import copies
from hiergen.errors import InputError
from hiergen.options.settings import Settings
from hiergen.report.verdict import caption, verdict
from hiergen.run.coordinator import evolve
from hiergen.run.inputs import make_inputs
from hiergen.search.steps import choose_learner, evaluator_of, prepare
from hiergen.search.strategies.default import Final
from tests.planted import blobs, indicators_and_amount, sentences


def rows(texts, labels, options=None, **columns):
    return Dataset(
        pa.table({"text": texts, **columns}), [(str(label),) for label in labels], None, options or ReadOptions()
    )


def misspelt(text, rng):
    place = rng.integers(len(text))
    return rng.choice([text.upper() + "!", f"{text[:place]}x{text[place + 1 :]}", f"re: {text}"])


def summary_of(train, valid=None, test=None, **settings):
    return evolve(
        make_inputs(Settings(**{"generations": 1, "population": 12} | settings), train, valid, test).study, jobs=1
    )[0].summary


def small_problem(seed):
    """Training rows and new rows. The seed decides on shuffled labels, unequal classes, blanks and duplicates."""
    rng = np.random.default_rng(seed)
    classes, count = int(rng.choice([3, 10, 20])), int(rng.choice([100, 200]))
    shares = 1 / np.arange(1, classes + 1) if seed % 2 else np.ones(classes)
    equal = np.arange(count + 1000) % classes
    labels = rng.choice(classes, len(equal), p=shares / shares.sum()) if seed % 2 else equal
    texts = sentences(rng.permutation(labels) if seed % 5 < 2 else labels, seed)
    texts = ["" if seed % 3 == 0 and rng.random() < 0.3 else text for text in texts]
    again = {2: texts[:count], 3: [text and misspelt(text, rng) for text in texts[:count]]}.get(seed // 2 % 4, [])
    return rows(texts[:count] + again, [*labels[:count], *labels[: len(again)]]), rows(texts[count:], labels[count:])


def test_the_forecasts_interval_holds_the_true_accuracy():
    summaries = [summary_of(train, test=test) for train, test in map(small_problem, range(50))]
    found = [(own["valid"]["interval"]["model"], own["test"]["accuracy"]["model"]) for own in summaries]
    assert sum(low <= accuracy <= high for (low, high), accuracy in found) >= 45
    assert (
        abs(np.mean([own["valid"]["accuracy"]["model"] - own["test"]["accuracy"]["model"] for own in summaries])) < 0.04
    )


@pytest.mark.parametrize(("texts", "chance"), [(["same words"] * 6, 1 / 6), (["disk drive", "money back"] * 2, 1 / 2)])
def test_rows_that_cannot_be_told_apart_are_forecast_at_chance(texts, chance):
    forecast = summary_of(rows(texts * 50, list(range(len(texts))) * 50))["valid"]["accuracy"]["model"]
    assert forecast == pytest.approx(chance, abs=0.12)


@pytest.mark.parametrize("has_valid", [False, True])
def test_a_held_out_rows_label_has_no_part_in_its_prediction(has_valid):
    labels = np.arange(150) % 10
    data = rows(sentences(labels, telling=0.1), labels)
    parts = (data.take(np.arange(120)), data.take(np.arange(120, 150))) if has_valid else (data,)
    problem = prepare(make_inputs(Settings(), *parts).study, 1)
    evolution = problem.start()
    evolution.tell(round := evolution.ask(), evaluator_of(problem, 1).score(round.trials))
    before, moved = Final(problem, 1).among(evolution.finalists).on_valid, False
    part = "valid" if has_valid else "train"
    for place, row in enumerate(range(30) if has_valid else problem.held_out):
        own = getattr(problem.study, part)
        changed = replace(own, labels=np.where(np.arange(len(own)) == row, (own.labels + 1) % 10, own.labels))
        after = Final(replace(problem, study=replace(problem.study, **{part: changed})), 1).among(evolution.finalists)
        assert {name: own[place] for name, own in after.on_valid.items()} == {
            name: own[place] for name, own in before.items()
        }
        moved |= any((after.on_valid[name] != before[name]).any() for name in before)
    assert moved  # the label does count for other rows


def test_a_beam_is_forecast_as_it_decodes():
    labels = np.arange(900) % 30
    data = rows(sentences(labels, telling=0.1), labels)
    train, valid = data.take(np.arange(300)), data.take(np.arange(300, 900))
    settings = {"start": ("random",), "population": 2, "max_children": 2, "single_tree": True}
    greedy, exact = (
        summary_of(train, valid, beam=beam, **settings)["valid"]["accuracy"]["model"] for beam in (1, None)
    )
    assert greedy < exact


def test_copies_are_found_and_counted():
    rng, labels = np.random.default_rng(0), np.arange(300) % 10
    texts = sentences(labels)
    data = rows(texts + [misspelt(text, rng) for text in texts], [*labels, *labels])
    (groups,) = copies([data], {"text": "text"})
    assert len(set(groups[:300])) == 300
    assert np.mean(groups[:300] == groups[300:]) > 0.95
    problem = choose_learner(make_inputs(Settings(), data).study, 1)
    assert problem.study.train.duplicates == 600 - len(set(groups))
    assert set(groups[problem.held_out]).isdisjoint(np.delete(groups, problem.held_out))


def test_inputs_that_recur_by_chance_are_not_copies():
    rng = np.random.default_rng(0)
    table = pa.table(
        {"colour": rng.choice(list("abcde"), 200), "size": rng.choice(list("sml"), 200), "text": [""] * 200}
    )
    (groups,) = copies([Dataset(table)], {"colour": "categories", "size": "categories", "text": "text"})
    assert len(set(groups)) == 200


def test_sparse_rows_with_other_amounts_are_not_copies():
    x, _ = indicators_and_amount(scale=100)
    (groups,) = copies([Dataset(x[np.append(np.arange(600), 0)])], {})
    assert len(set(groups)) == 600 and groups[0] == groups[600]


@pytest.mark.parametrize("learner", [{}, {"svm": "-t 2 -g 1"}])
def test_copies_do_not_make_the_probabilities_overconfident(learner):
    x, y = blobs(rows=2300, noise=1.5)
    model = TopDownClassifier(**learner).fit(np.tile(x[:300], (2, 1)), np.tile(y[:300], 2))
    assert model.predict_proba(x[300:]).max(axis=1).mean() < model.score(x[300:], y[300:]) + 0.06


def test_groups_stay_together():
    """Each customer has a class, and rows that are like each other and like no other customer's."""
    rng, customers = np.random.default_rng(0), np.arange(400) % 80
    x, y = rng.normal(size=(80, 20))[customers] + 0.1 * rng.normal(size=(400, 20)), customers % 4
    parted, whole = (
        HierarchySearch(generations=0).fit(x, y, groups=own).summary_["valid"] for own in (None, customers)
    )
    assert parted["accuracy"]["model"] > 0.9
    low, high = whole["interval"]["model"]
    assert low < 1 / 4 < high and high - low > 0.3


@pytest.mark.parametrize("spelling", ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d %b %Y %H:%M", "%Y%m%d"])
def test_the_latest_rows_are_held_out(spelling):
    order = np.random.default_rng(0).permutation(100)
    dates = pd.date_range("2023-12-01", periods=100)[order].strftime(spelling).tolist()
    data = rows(sentences(order % 4), order % 4, ReadOptions(time="opened"), opened=dates)
    inputs = make_inputs(Settings(), data)
    assert sorted(order[choose_learner(inputs.study, 1).held_out]) == list(range(80, 100))
    assert inputs.features["words"].roles["opened"].startswith("left out")


@pytest.mark.parametrize(
    ("dates", "cause"),
    [
        (["01/02/2024", "02/01/2024"], "day or the month"),
        (["2024-01-02", "soon"], "row 2: 'soon'"),
        (["7", "7"], "same time"),
    ],
)
def test_times_that_give_no_order_are_refused(dates, cause):
    with pytest.raises(InputError, match=cause):
        make_inputs(Settings(), rows(["one text", "another"], [0, 1], ReadOptions(time="opened"), opened=dates))


def test_the_command_takes_a_group_and_says_what_files_share(command, tmp_path):
    labels = np.arange(200) % 4
    table = pd.DataFrame(
        {"text": sentences(labels), "customer": [f"c{row % 40}" for row in range(200)], "label": labels}
    )
    table[:160].to_csv(tmp_path / "train.csv", index=False)
    table[160:].assign(customer="new").to_csv(tmp_path / "other.csv", index=False)
    files = ["--valid", "other.csv", "--test", "other.csv"]
    output = command("evolve", "train.csv", "--out", "run", "--group", "customer", "--generations", 0, *files).stdout
    summary = json.loads((tmp_path / "run/summary.json").read_text())
    assert (summary["valid"]["shared"], summary["test"]["shared"]) == ({}, {"validation": 40})
    assert "nothing else" not in caption(summary["test"])
    assert "40 of these 40 rows are shared with the validation rows" in " ".join(output.split())
    assert "only split the rows: customer" in output


def test_the_verdict_says_when_test_rows_disagree_with_the_forecast():
    labels = np.arange(400) % 4
    texts = sentences(labels, telling=0.5)
    train, alike, unlike = (
        rows(texts[:200], labels[:200]),
        rows(texts[200:], labels[200:]),
        rows(texts[200:], labels[:199:-1]),
    )
    assert "disagree" in verdict(summary_of(train, test=unlike))
    assert "disagree" not in verdict(summary_of(train, test=alike))


def test_test_rows_that_beat_the_forecast_are_not_said_to_be_drawn_otherwise():
    labels = np.arange(400) % 4
    train, easy = (rows(sentences(labels, telling=telling), labels) for telling in (0.04, 0.8))
    text = verdict(summary_of(train, test=easy))
    assert "learning from all the rows" in text and "not drawn like" not in text
