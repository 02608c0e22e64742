import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file
from scipy.special import erf, softmax
from tokenizers import Tokenizer

from hiergen.encoders import bert, cache, hub
from hiergen.encoders.runtime import open_encoder
from hiergen.errors import InputError
from tests.encoders.language import texts


def plain_bert(folder, text):
    w = load_file(f"{folder}/model.safetensors")
    ids = Tokenizer.from_file(f"{folder}/tokenizer.json").encode(text).ids[:64]

    def dense(name, x):
        return x @ w[f"{name}.weight"].T + w[f"{name}.bias"]

    def norm(name, x):
        x = (x - x.mean(1, keepdims=True)) / x.std(1, keepdims=True)
        return x * w[f"{name}.LayerNorm.weight"] + w[f"{name}.LayerNorm.bias"]

    words, places, kinds = (w[f"embeddings.{kind}_embeddings.weight"] for kind in ("word", "position", "token_type"))
    x = norm("embeddings", words[ids] + places[: len(ids)] + kinds[0])
    for layer in ("encoder.layer.0", "encoder.layer.1"):
        q, k, v = (np.split(dense(f"{layer}.attention.self.{own}", x), 4, axis=1) for own in ("query", "key", "value"))
        heads = np.hstack([softmax(q[h] @ k[h].T / 8**0.5, axis=1) @ v[h] for h in range(4)])
        x = norm(f"{layer}.attention.output", x + dense(f"{layer}.attention.output.dense", heads))
        wide = dense(f"{layer}.intermediate.dense", x)
        x = norm(f"{layer}.output", x + dense(f"{layer}.output.dense", wide * (1 + erf(wide / 2**0.5)) / 2))
    return x.mean(axis=0)


def test_the_graph_computes_bert(encoder):
    sample = [*texts(range(6)), "", "apple", "fig " * 500, "berry cherry unknown"]
    found = open_encoder(Path(encoder))(sample, 2)
    np.testing.assert_allclose(found, [plain_bert(encoder, text) for text in sample], atol=1e-4)


def test_each_text_is_encoded_once_for_each_encoder(tmp_path, monkeypatch):
    asked = []

    def encode(some):
        asked.extend(some)
        return np.array([[len(text), 1.0] for text in some])

    first = cache.cached("one", ["a", "secret", "a"], encode)
    assert (cache.cached("one", ["ccc", "secret"], encode)[1] == first[1]).all()
    cache.cached("two", ["a"], encode)
    assert asked == ["a", "secret", "ccc", "a"]
    (file,) = tmp_path.rglob("*.sqlite")
    assert b"secret" not in file.read_bytes() and not file.parent.stat().st_mode & 0o077
    file.write_bytes(b"damaged")
    assert (cache.cached("one", ["a"], encode)[0] == first[0]).all()


def test_a_folder_that_is_no_encoder_is_named(encoder, tmp_path):
    with pytest.raises(InputError, match="is not a folder"):
        hub.locate(str(tmp_path / "missing"))
    with pytest.raises(InputError, match="not an encoder"):
        open_encoder(tmp_path)
    shutil.copytree(encoder, copy := tmp_path / "copy")
    (copy / "modules.json").write_text(json.dumps([{"type": "custom.Module"}]))
    with pytest.raises(InputError, match="needs its own code"):
        open_encoder(copy)
    (copy / "modules.json").unlink()
    (copy / "model.safetensors").write_bytes(b"damaged")
    with pytest.raises(InputError, match="is damaged"):
        open_encoder(copy)


def test_mpnets_buckets_are_those_of_its_formula():
    """Song et al. take them from T5: 16 for each direction, half of them exact, and the rest logarithmic up to 128."""
    distances = np.arange(1, 256)
    coarse = np.minimum(8 + (np.log(distances / 8) / np.log(128 / 8) * 8 + 1e-9).astype(int), 15)
    expected, buckets = np.where(distances < 8, distances, coarse), bert._distance_buckets(256)
    assert (buckets[1:, 0] == expected).all() and (buckets[0, 1:] == 16 + expected).all() and not buckets.trace()
