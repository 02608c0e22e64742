"""What an encoder and the classes' names add to a model."""

import json
import shutil
from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import hiergen
from hiergen import BSVM, HierarchySearch, TopDownClassifier
from hiergen.errors import HiergenWarning, InputError
from hiergen.features import embeddings
from hiergen.run import partners
from tests.encoders.language import TOPICS, WORDS, texts

Y = np.arange(600) % 6
NAMES = np.array(TOPICS)


def test_an_encoder_knows_words_that_training_never_saw(encoder):
    x = texts(Y)
    words, both = (
        TopDownClassifier(encoder=own).fit(x[:60], Y[:60]).score(x[60:], Y[60:]) for own in ("none", encoder)
    )
    assert words < 0.5 < 0.9 < both


def test_an_encoder_that_adds_nothing_is_dropped(encoder):
    x = [f"{text} word{label}" for text, label in zip(texts(np.arange(600) // 100), Y % 2, strict=True)]
    labels = (Y % 2) ^ (np.random.default_rng(0).random(600) < 0.2)
    assert "encoder" not in TopDownClassifier(encoder=encoder).fit(x, labels).model_.views


def test_only_doubtful_rows_are_encoded(encoder):
    y = np.arange(1800) % 6
    x = np.where(np.arange(1800) % 4 == 0, texts(y, variety=216), texts(y, variety=5)).tolist()
    x = [f"{text} {row}" for row, text in enumerate(x)]
    model = HierarchySearch(encoder=encoder, generations=0).fit(x[:900], y[:900]).model_
    with patch.object(embeddings, "cached", wraps=embeddings.cached) as encoded:
        predicted = model.predict(x[900:])
    assert 20 < sum(len(call.args[1]) for call in encoded.call_args_list) < 450
    always = replace(model, classifier=replace(model.classifier, sure=None)).predict(x[900:])
    assert np.mean(predicted == always) > 0.99
    assert (model.classes_[model.predict_proba(x[900:]).argmax(axis=1)] == predicted).all()


def test_a_model_never_predicts_with_another_encoder(encoder, other_encoder, tmp_path, process):
    shutil.copytree(encoder, tmp_path / "mine")
    TopDownClassifier(encoder=str(tmp_path / "mine")).fit(texts(Y[:60]), Y[:60]).model_.save(tmp_path / "model")
    shutil.copytree(other_encoder, tmp_path / "mine", dirs_exist_ok=True)
    pd.DataFrame({"text": texts(Y[:6], 1)}).to_csv(tmp_path / "new.csv", index=False)
    assert "is not the encoder that this model was trained with" in process("predict", "model", "new.csv").stderr
    assert process("predict", "model", "new.csv", "--encoder", encoder).stdout.split() == ["label", *"012345"]


def test_with_no_network_training_says_so_and_uses_words(monkeypatch):
    monkeypatch.delenv("HIERGEN_ENCODER")
    with (
        patch("huggingface_hub.snapshot_download", side_effect=OSError),
        pytest.warns(HiergenWarning, match="words alone"),
    ):
        assert "encoder" not in TopDownClassifier().fit(texts(Y[:60]), Y[:60]).model_.views


def test_a_category_with_no_rows_is_predicted_and_names_are_not_counted(encoder):
    x, taxonomy = np.array(texts(Y)), {"first": TOPICS[:3], "second": TOPICS[3:]}
    train = np.flatnonzero(Y[:120] != 5)
    search = HierarchySearch(taxonomy, encoder=encoder, generations=0).fit(x[train].tolist(), NAMES[Y[train]])
    assert np.mean(search.predict(x[Y == 5].tolist()) == "fig") > 0.2
    assert search.summary_["valid"]["rows"] in (20, 21)
    assert "fig" not in TopDownClassifier(taxonomy, names=False).fit(x[train].tolist(), NAMES[Y[train]]).classes_


def test_a_name_that_only_a_held_out_row_supplies_is_not_known(encoder):
    """Each class has one row, so a new row would be of a new class."""
    names = WORDS[::10]
    search = HierarchySearch(encoder=encoder, generations=0).fit([*names, *texts([0] * 5)], [*names, *["apple"] * 5])
    assert search.summary_["valid"]["accuracy"]["model"] < 0.2


def test_rows_that_are_labelled_by_group_gain_only_other_groups():
    taxonomy = {"first": TOPICS[:2], "second": TOPICS[2:4], "third": TOPICS[4:]}
    model = TopDownClassifier(taxonomy).fit(texts(Y[:24]), ["first", "second"] * 12)
    assert model.classes_.tolist() == ["first", "second", "third"]


def test_titles_alone_give_a_first_model(encoder, tmp_path, command):
    lines = [f"{1 + place // 3}{1 + place},{topic}" for place, topic in enumerate(TOPICS)]
    (tmp_path / "codes.csv").write_text("\n".join(["code,title", "1,early", "2,late", *lines]))
    (tmp_path / "empty.csv").write_text("text,label\n")
    assert "has no rows" in command("evolve", "empty.csv", "--taxonomy", "codes.csv", "--out", "run").stderr
    assert (
        "from 0 rows"
        in command("fit", "empty.csv", "--taxonomy", "codes.csv", "--encoder", encoder, "--out", "model").stdout
    )
    assert np.mean(hiergen.load(tmp_path / "model").predict(texts(Y)) == np.array([own[:2] for own in lines])[Y]) > 0.7


def test_misleading_names_are_weighted_down(encoder):
    x, wrong = texts(Y), NAMES[(Y + 1) % 6]
    named, plain = (
        TopDownClassifier(encoder=encoder, names=own).fit(x[:24], wrong[:24]).score(x[24:], wrong[24:])
        for own in (True, False)
    )
    assert named > plain - 0.05


def test_embedding_columns_are_a_view_of_their_own():
    vectors = np.random.default_rng(0).normal(size=(6, 20))[Y] + np.random.default_rng(1).normal(size=(600, 20))
    rows = pd.DataFrame(vectors).add_prefix("emb_").assign(text=texts(np.arange(600) // 100))
    model = TopDownClassifier().fit(rows[:120], Y[:120])
    assert "vectors" in model.model_.views and model.score(rows[120:], Y[120:]) > 0.9


def two_topics(variety=216):
    others = np.arange(600) // 7 % 6
    joined = map(" ".join, zip(texts(Y, 0, variety), texts(others, 1, variety), strict=True))
    return pd.DataFrame({"text": joined, "label": map("@".join, zip(NAMES[Y], NAMES[others], strict=True))})


@pytest.mark.parametrize("method", ["bsvm", "hsvm", "hrls"])
def test_the_multilabel_methods_use_the_encoder(encoder, tmp_path, command, method):
    two_topics()[:100].to_csv(tmp_path / "train.csv", index=False)
    two_topics()[100:].to_csv(tmp_path / "test.csv", index=False)
    command("fit", "train.csv", "--encoder", encoder, "--method", method, "--out", "model")
    assert json.loads(command("evaluate", "model", "test.csv", "--json").stdout)["f1"] > 0.85


def test_a_label_with_no_rows_is_ranked_by_its_name(encoder):
    rows = two_topics()
    has_fig = rows.label.str.contains("fig")
    train = rows[~has_fig][:120]
    named, plain = (
        BSVM({"fruit": TOPICS}, encoder=encoder, names=own).fit(train.text.tolist(), train.label)
        for own in (True, False)
    )
    fig = named.classes_.tolist().index("fig")
    assert roc_auc_score(has_fig, named.predict_proba(rows.text.tolist())[:, fig]) > 0.75
    assert not plain.predict_proba(rows.text.tolist())[:, fig].any()
    assert len(named.model_.assurance.is_right) == len(train)


def test_a_multilabel_model_encodes_only_doubtful_rows(encoder):
    y = np.arange(1200) % 6
    x = np.where(np.arange(1200) % 5 == 0, texts(y, variety=216), texts(y, variety=5)).tolist()
    x = [f"{text} {row}" for row, text in enumerate(x)]
    model = BSVM(encoder=encoder).fit(x[:600], [{name, "fruit"} for name in NAMES[y[:600]]]).model_
    with patch.object(embeddings, "cached", wraps=embeddings.cached) as encoded:
        predicted = model.predict(x[600:])
    assert 10 < sum(len(call.args[1]) for call in encoded.call_args_list) < 500
    always = replace(model, classifier=replace(model.classifier, sure=None)).predict(x[600:])
    assert np.mean([one == other for one, other in zip(predicted, always, strict=True)]) > 0.99


def test_the_papers_preset_takes_no_encoder(encoder):
    with pytest.raises(InputError, match="encoder"):
        TopDownClassifier(preset="paper", encoder=encoder).fit(texts(Y[:12]), Y[:12])


def test_effort_decides_the_encoders_and_each_is_found_again(encoder, other_encoder, tmp_path, monkeypatch):
    monkeypatch.delenv("HIERGEN_ENCODER")
    monkeypatch.setattr(embeddings, "_for_language", lambda _: encoder)
    monkeypatch.setattr(partners, "ENGLISH", encoder)
    monkeypatch.setattr(partners, "LARGE", large := str(shutil.copytree(other_encoder, tmp_path / "large")))
    x = texts(Y)
    models = [TopDownClassifier(effort=own).fit(x[:90], Y[:90]).model_ for own in ("quick", "normal", "thorough")]
    assert [[own.encoder for own in model.embeddings] for model in models] == [[], [encoder], [encoder, large]]
    shutil.rmtree(large)
    assert np.mean(models[2].with_encoder(other_encoder).predict(x[90:]) == Y[90:].astype(str)) > 0.9
