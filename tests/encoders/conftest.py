"""A tiny BERT with random weights stands in for a real encoder, so that no test needs a network."""

import json

import numpy as np
import pytest
from safetensors.numpy import save_file
from tokenizers import Tokenizer, models, pre_tokenizers, processors

from tests.encoders.language import TOPICS, WORDS

WIDTH = 32


def save_encoder(folder, seed):
    """The words of one topic get similar vectors, which is all that this encoder knows."""
    rng, vocabulary = np.random.default_rng(seed), ["[UNK]", "[CLS]", *WORDS]
    topics = rng.normal(size=(len(TOPICS), WIDTH))
    meanings = np.vstack([np.zeros((2, WIDTH)), np.repeat(topics, len(WORDS) // len(TOPICS), axis=0)])
    weights = {"embeddings.word_embeddings.weight": meanings + rng.normal(0, 0.5, meanings.shape)}
    weights |= {
        f"embeddings.{kind}_embeddings.weight": rng.normal(0, 0.1, (64, WIDTH)) for kind in ("position", "token_type")
    }
    for layer in ("encoder.layer.0", "encoder.layer.1"):
        sizes = {f"attention.self.{own}": (WIDTH, WIDTH) for own in ("query", "key", "value")}
        sizes |= {
            "attention.output.dense": (WIDTH, WIDTH),
            "intermediate.dense": (48, WIDTH),
            "output.dense": (WIDTH, 48),
        }
        for name, size in sizes.items():
            weights |= {
                f"{layer}.{name}.weight": rng.normal(0, 0.1, size),
                f"{layer}.{name}.bias": rng.normal(0, 0.1, size[0]),
            }
    for name in (
        "embeddings",
        *(f"encoder.layer.{n}.{part}" for n in (0, 1) for part in ("attention.output", "output")),
    ):
        weights |= {
            f"{name}.LayerNorm.weight": rng.normal(1, 0.1, WIDTH),
            f"{name}.LayerNorm.bias": rng.normal(0, 0.1, WIDTH),
        }
    folder.mkdir(exist_ok=True)
    save_file({name: value.astype(np.float32) for name, value in weights.items()}, folder / "model.safetensors")
    config = {"model_type": "bert", "hidden_size": WIDTH, "num_hidden_layers": 2, "num_attention_heads": 4}
    (folder / "config.json").write_text(json.dumps(config | {"layer_norm_eps": 1e-12, "max_position_embeddings": 64}))
    tokenizer = Tokenizer(models.WordLevel({word: place for place, word in enumerate(vocabulary)}, "[UNK]"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.post_processor = processors.TemplateProcessing(single="[CLS] $A", special_tokens=[("[CLS]", 1)])
    tokenizer.save(str(folder / "tokenizer.json"))
    return str(folder)


@pytest.fixture(scope="session")
def encoder(tmp_path_factory):
    return save_encoder(tmp_path_factory.mktemp("encoder"), 0)


@pytest.fixture(scope="session")
def other_encoder(tmp_path_factory):
    return save_encoder(tmp_path_factory.mktemp("encoder"), 1)


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
