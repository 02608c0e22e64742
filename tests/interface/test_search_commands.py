import json
from random import Random

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import dump_svmlight_file

from hiergen.tree.operators import random_tree
from tests.planted import blobs, documents, names
from tests.reference import plain_predict


@pytest.fixture
def table(tmp_path):
    x, y = blobs(6, 120)
    labels = np.array(["cat", "big dog", "007", "NA", "é (x)", "<b>"])[y]
    pd.DataFrame(x).add_prefix("x").assign(label=labels).to_csv(tmp_path / "train.csv", index=False)
    (tmp_path / "taxonomy.csv").write_text("parent,child\npets,cat\npets,big dog\nx,007\nx,NA\nx,é (x)\nx,<b>\n")
    return "train.csv"


@pytest.mark.parametrize("options", ["", "-t 0 -c 10"])
@pytest.mark.parametrize("data", [blobs(12, 150), documents(12, 150, words=3000)], ids=["dense", "sparse"])
def test_score_prints_plain_libsvms_counts(command, tmp_path, data, options):
    """The sparse validation rows have words that training lacks, which count in an RBF distance."""
    x, y = data
    for name, rows in (("train", slice(100)), ("valid", slice(100, None))):
        dump_svmlight_file(x[rows], y[rows], str(tmp_path / name), zero_based=False)
    trees = [random_tree(names(12), Random(seed)) for seed in range(6)]
    (tmp_path / "trees").write_text("\n\n".join(map(str, trees)))
    result = command("score", "train", "--valid", "valid", "--trees", "trees", "--preset", "paper", "--svm", options)
    width = x[:100].nonzero()[1].max() + 1
    counts = [(plain_predict(tree, x[:100], y[:100], x[100:], options, width) == y[100:]).sum() for tree in trees]
    assert result.stdout.splitlines() == [f"{tree}\t{count}\t50" for tree, count in zip(trees, counts, strict=True)]


def test_a_precomputed_kernel_scores_like_its_features(command, tmp_path):
    x, y = blobs(5, 90)
    kernel = np.column_stack([np.arange(1, 91), x @ x[:60].T])
    dump_svmlight_file(kernel[:60], y[:60], str(tmp_path / "train"))
    dump_svmlight_file(kernel[60:], y[60:], str(tmp_path / "valid"))
    (tmp_path / "trees").write_text(str(tree := random_tree(names(5), Random(3))))
    result = command("score", "train", "--valid", "valid", "--trees", "trees", "--svm", "-t 4")
    assert int(result.stdout.split("\t")[1]) == (plain_predict(tree, x[:60], y[:60], x[60:], "-t 0") == y[60:]).sum()


def test_evolve_leaves_the_promised_files(command, tmp_path, table):
    (tmp_path / "options.toml").write_text('max-children = 3\ngenerations = 7\npin = "pets"\ntaxonomy = "taxonomy.csv"')
    result = command("evolve", table, "--out", "run", "--test", table, "--config", "options.toml", "--generations", 1)
    assert "Flat classifier" in result.stdout
    assert "Generation 1" in result.stderr
    assert '("big dog" cat)' in (tmp_path / "run/tree.txt").read_text()
    summary = json.loads((tmp_path / "run/summary.json").read_text())
    assert summary["tree"]["degree"] <= 3
    assert set(summary["test"]["accuracy"]) == {"model", "evolved", "flat", "given", "majority"}
    assert pd.read_csv(tmp_path / "run/history.csv")["generation"].tolist() == [0, 1]
    assert (
        json.loads(command("evaluate", "run", table, "--json").stdout)["accuracy"]
        == summary["test"]["accuracy"]["model"]
    )


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--svm", "-t 7"], "-t must be"),
        (["--population", "0"], "--population"),
        (["--operators", "shuffle"], "'shuffle' is not one of"),
        (["--max-children", "2", "--max-depth", "2"], "room for 4 classes"),
        (["--pin", "pets"], "--taxonomy"),
        (["--valid", "missing.csv"], "missing.csv"),
        (["--config", "train.csv"], "train.csv"),
    ],
)
def test_bad_options_get_one_line_and_no_run(command, tmp_path, table, arguments, cause):
    result = command("evolve", table, "--out", "run", *arguments)
    (line,) = result.stderr.splitlines()
    assert result.returncode == 1
    assert cause in line
    assert not (tmp_path / "run").exists()


def test_a_bad_tree_is_named_with_its_line(command, tmp_path, table):
    (tmp_path / "trees").write_text("\n(cat 007)")
    assert "trees, line 2: the tree lacks" in command("score", table, "--valid", table, "--trees", "trees").stderr


def test_help_shows_no_type_beside_a_flag(command):
    shown = command("evolve", "--help").stdout
    assert "--single-tree" in shown
    assert "bool" not in shown
