import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from onnxruntime import InferenceSession
from safetensors.numpy import load_file
from scipy.special import erf, softmax
from tokenizers import Tokenizer

from hiergen.encoders import bert, cache, hub
from hiergen.encoders.graph import QuantisedGraph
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


SAMPLE = [*texts(range(6)), "", "apple", "fig " * 500, "berry cherry unknown"]


@pytest.mark.parametrize(("exact", "tolerance"), [(True, 1e-4), (False, 0.05)])
def test_the_graph_computes_bert(encoder, exact, tolerance):
    found = open_encoder(Path(encoder), exact)(SAMPLE, 2)
    np.testing.assert_allclose(found, [plain_bert(encoder, text) for text in SAMPLE], atol=tolerance)


def test_no_text_depends_on_its_batch(encoder):
    encode = open_encoder(Path(encoder))
    assert (encode(SAMPLE, 2) == np.vstack([encode([text], 1) for text in SAMPLE])).all()


@given(st.integers(0, 2**32 - 1), st.integers(1, 70), st.integers(1, 20))
def test_a_quantised_product_is_off_by_rounding_alone(seed, width, columns):
    """Whatever the size of each token and each column, 0 included."""
    rng, sizes = np.random.default_rng(seed), [0, 1e-4, 1, 1e4]
    x = (rng.normal(size=(2, 5, width)) * rng.choice(sizes, (2, 5, 1))).astype(np.float32)
    matrix, graph = rng.normal(size=(width, columns)) * rng.choice(sizes, columns), QuantisedGraph()
    (found,) = InferenceSession(graph.serialised(["x"], *graph.products("x", matrix))).run(None, {"x": x})
    x_error, matrix_error = abs(x).max(axis=2, keepdims=True) / 254, abs(matrix).max(axis=0) / 128
    bound = (abs(x) + x_error) @ (abs(matrix) + matrix_error) - abs(x) @ abs(matrix)
    assert (abs(found - x @ matrix) <= 1.01 * bound).all()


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
