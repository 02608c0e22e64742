"""The examples in the README and the Python page, run as they are printed."""

import re
import shlex
from pathlib import Path

import pytest

from tests.report.conftest import TEAMS, save, tickets

ROOT = Path(__file__).parents[2]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)


@pytest.fixture
def files(tmp_path):
    save(tmp_path / "tickets.csv", tickets(120, 0))
    save(tmp_path / "new.csv", (row[:2] for row in tickets(5, 1)))
    save(tmp_path / "topics.csv", [("parent", "child"), *((team, topic) for team in TEAMS for topic in TEAMS[team])])


def test_the_tutorial(process, files, tmp_path, monkeypatch):
    for line in "".join(blocks("docs/tutorial.md", "sh")).splitlines():
        assert process(*shlex.split(line)[1:]).returncode == 0
    assert (tmp_path / "answers.csv").read_text("utf-8").startswith("id,label,label_1,probability_1,label_2,")
    monkeypatch.chdir(tmp_path)
    exec("".join(blocks("docs/tutorial.md", "python")), names := {})
    assert len(names["labels"]) == 1


def test_the_readmes_commands(process, files):
    lines = [shlex.split(line) for block in blocks("README.md", "sh") for line in block.splitlines()]
    results = {words[1]: process(*words[1:]) for words in lines if words[0] == "hiergen"}
    assert [result.stderr for result in results.values() if result.returncode] == []
    assert "Flat classifier" in results["demo"].stdout
    assert len(results["predict"].stdout.splitlines()) == 1 + 5


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_python_examples(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec("\n".join(blocks(page, "python")), names := {})
    assert names["search"].summary_["valid"]["accuracy"]["model"] > 0.85
