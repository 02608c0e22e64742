"""One run on noisy texts, some of whose labels are wrong, and fresh rows to try it on."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from hiergen.cli import app
from tests.planted import sentences

CLASSES, ROWS, WRONG = 8, 800, 30


def table(labels, texts):
    return pd.DataFrame({"text": texts, "label": [f"team{label // 4}/topic{label}" for label in labels]})


@pytest.fixture(scope="session")
def work(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("work"), np.random.default_rng(0)
    labels = rng.integers(CLASSES, size=ROWS + 2000)
    rows = table(labels, sentences(labels, telling=0.2))
    train, test, wrong = rows[:ROWS].copy(), rows[ROWS:], rng.choice(ROWS, WRONG, replace=False)
    train.loc[wrong, "label"] = table((labels[wrong] + 1) % CLASSES, "").label.to_numpy()
    train.to_csv(folder / "train.csv", index=False)
    test.to_csv(folder / "test.csv", index=False)
    app(
        ["evolve", str(folder / "train.csv"), "--out", str(folder / "run"), "--generations", "0"], standalone_mode=False
    )
    files = {name: folder / f"{name}.csv" for name in ("train", "test")}
    return SimpleNamespace(run=folder / "run", train=train, test=test, wrong=wrong, files=files, truth=labels)
