"""Generated support tickets, whose topics share vocabulary within a team, and one finished run on them."""

import csv
import io
from contextlib import redirect_stdout
from pathlib import Path
from random import Random
from types import SimpleNamespace

import pytest

from hiergen.cli import app

TEAMS = {
    "billing": ["refund", "invoice", "=1+1", "007"],
    "shipping": ["late", "lost", "<script>x</script>", "café"],
    "account": ["password", "locked", "NA", 'say "hi"'],
}
MISPLACED = "locked"  # filed under billing in the taxonomy


def save(path, rows):
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(rows)
    return path


def tickets(count, seed):
    random = Random(seed)
    yield "id", "text", "label"
    for number in range(count):
        team, place = list(TEAMS)[number % 3], number // 3 % 4
        vocabularies = [team] * 3 + [team[:3] + "wxyz"[place]] * 2 + ["any"] * 3 + [random.choice(list(TEAMS))]
        text = " ".join(f"{name}{random.choice('abcdefghijklmnop')}" for name in vocabularies)
        yield f"T-{number}", text, TEAMS[team][place]


@pytest.fixture(scope="session")
def hiergen():
    """Run a command, and return what it prints."""

    def run(*arguments):
        with redirect_stdout(io.TextIOWrapper(io.BytesIO(), "utf-8")) as output:
            app(list(map(str, arguments)), standalone_mode=False)
        output.seek(0)
        return output.read()

    return run


@pytest.fixture(scope="session")
def files(tmp_path_factory, hiergen):
    folder: Path = tmp_path_factory.mktemp("tickets")
    edges = [("billing" if topic == MISPLACED else team, topic) for team in TEAMS for topic in TEAMS[team]]
    files = SimpleNamespace(
        train=save(folder / "train.csv", tickets(240, 0)),
        test=save(folder / "test.csv", tickets(120, 1)),
        taxonomy=save(folder / "taxonomy.csv", [("parent", "child"), *edges]),
        run=folder / "a,b $(X) <i>",
    )
    options = ["--taxonomy", files.taxonomy, "--test", files.test, "--generations", 2, "--jobs", 1]
    hiergen("evolve", files.train, "--out", files.run, *options)
    return files
