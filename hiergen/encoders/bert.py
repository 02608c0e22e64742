"""A BERT or MPNet encoder's published weights as an ONNX graph, which needs neither PyTorch nor an export."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from hiergen.arrays import Array

_MPNET_NAMES = {  # and BERT's for the same weights
    "attn.q.": "self.query.",
    "attn.k.": "self.key.",
    "attn.v.": "self.value.",
    "attn.o.": "output.dense.",
    "attention.LayerNorm.": "attention.output.LayerNorm.",
}
_BY_DISTANCE = "encoder.relative_attention_bias.weight"


def is_supported(config: dict[str, Any]) -> bool:
    wanted = {"hidden_act": "gelu", "position_embedding_type": "absolute", "relative_attention_num_buckets": 32}
    is_plain = all(config.get(key, value) == value for key, value in wanted.items())
    return is_plain and config.get("model_type") in ("bert", "mpnet")


def load(path: Path, config: dict[str, Any], quantised: bool) -> tuple[bytes, Callable[[Array], dict[str, Array]]]:
    """The graph, and what makes its input from (texts, tokens) ids. It has no mask, so no text may be padded.

    The table of words stays outside the graph, since it is most of a multilingual model, and is only looked up.
    """
    from safetensors.numpy import load_file

    weights = {_bert_name(name): value for name, value in load_file(path).items()}
    words, places = (weights[f"embeddings.{own}_embeddings.weight"] for own in ("word", "position"))
    is_mpnet = _BY_DISTANCE in weights
    places = places[2:] if is_mpnet else places + weights["embeddings.token_type_embeddings.weight"][0]

    def inputs(ids: Array) -> dict[str, Array]:
        texts, tokens = ids.shape
        own = {"words": words[ids], "places": np.tile(places[:tokens], (texts, 1, 1))}
        own |= {"biases": weights[_BY_DISTANCE].T[None, :, _distance_buckets(tokens)]} if is_mpnet else {}
        return {name: np.ascontiguousarray(value, np.float32) for name, value in own.items()}

    return _graph(weights, config, quantised), inputs


def _bert_name(name: str) -> str:
    for own, berts in _MPNET_NAMES.items():
        name = name.replace(own, berts)
    return name.removeprefix("bert.").removeprefix("mpnet.")


def _distance_buckets(tokens: int) -> Array:
    """MPNet biases attention by how far ahead or behind a token is: exactly up to 8, and then ever more coarsely."""
    ahead = np.arange(tokens) - np.arange(tokens)[:, None]
    coarse = np.minimum(2 + np.log2(np.maximum(ahead**2, 1)).astype(int), 15)
    return 16 * (ahead > 0) + np.where(abs(ahead) < 8, abs(ahead), coarse)


def _graph(weights: dict[str, Array], config: dict[str, Any], quantised: bool) -> bytes:
    from hiergen.encoders.graph import Graph, QuantisedGraph  # onnx is slow to import

    graph = QuantisedGraph() if quantised else Graph()

    def products(x: str, *names: str) -> list[str]:
        return graph.products(x, *(weights[f"{name}.weight"].T for name in names))

    def normalised(name: str, x: str, skipped: str) -> str:
        scale, shift = (weights[f"{name}.LayerNorm.{part}"] for part in ("weight", "bias"))
        total = graph.node("Add", x, skipped)
        return graph.node("LayerNormalization", total, scale, shift, epsilon=config["layer_norm_eps"])

    def residual(name: str, x: str, skipped: str) -> str:
        dense = graph.node("Add", *products(x, f"{name}.dense"), weights[f"{name}.dense.bias"])
        return normalised(name, dense, skipped)

    x, biases = normalised("embeddings", "words", "places"), ["", "biases"] * (_BY_DISTANCE in weights)
    for name in (f"encoder.layer.{layer}" for layer in range(config["num_hidden_layers"])):
        parts = [f"{name}.attention.self.{own}" for own in ("query", "key", "value")]
        bias, heads = np.concatenate([weights[f"{own}.bias"] for own in parts]), config["num_attention_heads"]
        attended = graph.node("MultiHeadAttention", *products(x, *parts), bias, *biases, num_heads=heads)
        x, widening = residual(f"{name}.attention.output", attended, x), f"{name}.intermediate.dense"
        wide = graph.node("BiasGelu", *products(x, widening), weights[f"{widening}.bias"])
        x = residual(f"{name}.output", wide, x)
    return graph.serialised(["words", "places", *biases[-1:]], x)
