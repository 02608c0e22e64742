import shutil

import numpy as np
import pandas as pd

import hiergen
from hiergen.search.grafting import grafted
from tests.interface.test_saved import SAVED


def test_new_classes_join_their_neighbours_and_lost_ones_leave():
    tree = hiergen.Hierarchy.parse("(a b) (c d) e")
    assert str(grafted(tree, list("abcexy"), {"x": "a", "y": "e"})) == "(a b x) c e y"


def test_the_same_rows_give_the_same_model(command, work, tmp_path):
    assert command("refit", work.run, work.files["train"], "--out", "new").returncode == 0
    old, new = (hiergen.load(path).predict_proba(work.test) for path in (work.run, tmp_path / "new"))
    assert abs(old - new).max() < 1e-4


def test_more_rows_help_and_new_classes_are_placed(command, work, tmp_path):
    rows = pd.concat([work.train, work.test[:1000]], ignore_index=True)
    for label, new in (("team1/topic7", "team1/fresh"), ("team0/topic0", "loose")):
        rows.loc[rows.index[rows.label == label][-3:], "label"] = new
    rows.to_csv(tmp_path / "more.csv", index=False)
    work.test[1000:].to_csv(tmp_path / "test.csv", index=False)
    output = command("refit", work.run, "more.csv", "--out", "new", "--test", "test.csv").stdout
    assert "New class team1/fresh: in team1, beside team1/topic7" in output
    assert "New class loose: in team0, beside team0/topic0" in output
    old, new = (hiergen.load(path) for path in (work.run, tmp_path / "new"))
    before, after = (np.mean(own.predict(work.test[1000:]) == work.test.label[1000:]) for own in (old, new))
    assert after > before
    assert f"right {after:.1%} of the time, and the old one {before:.1%}" in output
    assert new.taxonomy.category(new.taxonomy.node("loose")).parents == ("team0",)


def test_a_failed_model_replaces_none(command, work, tmp_path):
    before = shutil.copy(work.run / "model.npz", tmp_path / "live").read_bytes()
    work.train.assign(label=work.train.label[::-1].to_numpy()).to_csv(tmp_path / "shuffled.csv", index=False)
    assert "not replaced" in command("refit", "live", "shuffled.csv", "--out", "live").stderr
    assert (tmp_path / "live").read_bytes() == before


def test_a_model_of_the_first_format_is_refitted(command, tmp_path):
    rows = pd.read_csv(SAVED / "rows.csv", keep_default_na=False)
    rows.assign(label=hiergen.load(SAVED / "run").predict(rows)).to_csv(tmp_path / "rows.csv", index=False)
    assert command("refit", SAVED / "run", "rows.csv", "--out", "new").returncode == 0
    assert np.mean(hiergen.load(tmp_path / "new").predict(rows) == hiergen.load(SAVED / "run").predict(rows)) > 0.8
