"""The examples in the README and the Python page, run as they are printed."""

import re
import shlex
from pathlib import Path

import pytest

from tests.report.conftest import TEAMS, save, tickets

ROOT = Path(__file__).parents[2]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)


def test_the_readmes_commands(command, tmp_path):
    save(tmp_path / "tickets.csv", tickets(120, 0))
    save(tmp_path / "new.csv", (row[:2] for row in tickets(5, 1)))
    save(tmp_path / "topics.csv", [("parent", "child"), *((team, topic) for team in TEAMS for topic in TEAMS[team])])
    lines = [shlex.split(line) for block in blocks("README.md", "sh") for line in block.splitlines()]
    results = {words[1]: command(*words[1:]) for words in lines if words[0] == "hiergen"}
    assert [result.stderr for result in results.values() if result.returncode] == []
    assert "Flat classifier" in results["demo"].stdout
    assert len(results["predict"].stdout.splitlines()) == 1 + 5


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_python_examples(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec("\n".join(blocks(page, "python")), names := {})
    assert names["search"].summary_["valid"]["accuracy"]["model"] > 0.85
