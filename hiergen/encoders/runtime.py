"""Running an encoder: with ONNX Runtime where it can, and else with sentence-transformers."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from hiergen.arrays import Array, blocks
from hiergen.encoders import bert, hub
from hiergen.errors import InputError
from hiergen.parallel import parallel_map

Encode = Callable[[Sequence[str], int], Array]  # from texts and a number of threads

_MOST_TOKENS = 256
_CHARACTERS_A_TOKEN = 12  # more than any text has, so that the rest of a long one need not be tokenized
_BATCH_TOKENS = 512
_SLOWER_FUSED = "SkipLayerNormFusion"  # takes four times as long as its parts
_GPU = "CUDAExecutionProvider"  # it comes with onnxruntime-gpu, and has no 8-bit product
_PROVIDERS = (_GPU, "CPUExecutionProvider")
_PLAIN_MODULES = {"Transformer", "Pooling", "Normalize"}


def open_encoder(folder: Path, exact: bool = False) -> Encode:
    """Unless it must be `exact`, a BERT or MPNet on a CPU multiplies in 8 bits, which is twice as fast."""
    if not (weights := hub.weights(folder)):
        raise InputError(f"{folder}: has neither model.safetensors nor model.onnx, so it is not an encoder")
    try:
        config, modules, pooling = (
            _json(folder / name) for name in ("config.json", "modules.json", "1_Pooling/config.json")
        )
        modes = {key for key, value in pooling.items() if key.startswith("pooling_mode_") and value}
        is_plain = {module["type"].rpartition(".")[2] for module in modules} <= _PLAIN_MODULES
        is_plain &= modes <= {"pooling_mode_mean_tokens"} or modes == {"pooling_mode_cls_token"}
        if is_plain and (weights.suffix == ".onnx" or bert.is_supported(config)):
            return _Onnx(folder, weights, config, exact, takes_first="pooling_mode_cls_token" in modes)
    except Exception as error:  # each library has errors of its own
        raise InputError(f"{folder}: is damaged, or not a sentence encoder: {str(error)[:100]}") from error
    return _with_sentence_transformers(folder)


class _Onnx:
    """Texts go in batches of one length. That wastes no time on padding, and no text depends on its neighbours."""

    def __init__(self, folder: Path, weights: Path, config: dict[str, Any], exact: bool, takes_first: bool) -> None:
        import onnxruntime
        from tokenizers import Tokenizer

        onnxruntime.disable_telemetry_events()
        limits = (
            _json(folder / "sentence_bert_config.json").get("max_seq_length"),
            config.get("max_position_embeddings"),
        )
        self._limit, self._takes_first = min(filter(None, (*limits, _MOST_TOKENS))), takes_first
        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(self._limit)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 3
        providers = [own for own in _PROVIDERS if own in onnxruntime.get_available_providers()]
        self._inputs: Callable[[Array], dict[str, Array]]
        graph, self._inputs = (
            (str(weights), self._exported_inputs)
            if weights.suffix == ".onnx"
            else bert.load(weights, config, quantised=not exact and _GPU not in providers)
        )
        self._session = onnxruntime.InferenceSession(
            graph, options, providers=providers, disabled_optimizers=[_SLOWER_FUSED]
        )

    def __call__(self, texts: Sequence[str], threads: int) -> Array:
        ids = [
            own.ids
            for own in self._tokenizer.encode_batch([text[: _CHARACTERS_A_TOKEN * self._limit] for text in texts])
        ]
        lengths = np.array(list(map(len, ids)))
        equals = {length: np.flatnonzero(lengths == length) for length in np.unique(lengths)}
        batches = [
            rows[part] for length, rows in equals.items() for part in blocks(len(rows), -(-_BATCH_TOKENS // length))
        ]
        vectors = parallel_map(lambda rows: self._pooled(np.array([ids[row] for row in rows])), batches, threads)
        return np.concatenate(vectors)[np.argsort(np.concatenate(batches))]

    def _pooled(self, ids: Array) -> Array:
        tokens = self._session.run(None, self._inputs(ids))[0]
        return tokens if tokens.ndim == 2 else tokens[:, 0] if self._takes_first else tokens.mean(axis=1)

    def _exported_inputs(self, ids: Array) -> dict[str, Array]:
        known = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        return {own.name: known[own.name] for own in self._session.get_inputs()}


def _with_sentence_transformers(folder: Path) -> Encode:
    """It uses a GPU if there is one."""
    if strays := [
        own["type"] for own in _json(folder / "modules.json") if not own["type"].startswith("sentence_transformers.")
    ]:
        raise InputError(f"{folder}: needs its own code ({strays[0]}), which hiergen does not run")
    try:
        from sentence_transformers import SentenceTransformer
    except ImportError:
        raise InputError(f'{folder}: this kind of encoder needs an extra: pip install ".[encoders]"') from None
    model = SentenceTransformer(
        str(folder), local_files_only=True, trust_remote_code=False, model_kwargs={"use_safetensors": True}
    )
    return lambda texts, threads: model.encode(list(texts), show_progress_bar=False)


def _json(path: Path) -> Any:
    return json.loads(path.read_bytes()) if path.exists() else {}
