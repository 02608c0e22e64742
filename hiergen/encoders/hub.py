"""Finding an encoder's files, in a folder or on Hugging Face. Only weights and settings are fetched, never code."""

import hashlib
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from hiergen.errors import InputError

ENGLISH = "sentence-transformers/all-MiniLM-L6-v2"
LARGE = "sentence-transformers/all-mpnet-base-v2"  # for English too, and six times slower
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"

ONNX_FILES = ("onnx/model.onnx", "model.onnx")

_SETTINGS = ["*.json", "vocab.txt", "merges.txt", "*.model"]


class Unreachable(InputError):
    """There is no copy here, and none can be fetched."""


def locate(name: str, revision: str | None = None) -> Path:
    """The folder of this name, or else a copy of this model from Hugging Face."""
    if (folder := Path(name).expanduser()).is_dir():
        return folder.resolve()
    if not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", name):
        raise InputError(f"--encoder: {name!r} is not a folder, a name such as {ENGLISH}, or none")
    import huggingface_hub
    from huggingface_hub import errors, utils

    def fetch(patterns: Sequence[str], offline: bool) -> Path:
        with utils.disable_progress_bars():
            wanted = [*_SETTINGS, *patterns]
            return Path(
                huggingface_hub.snapshot_download(
                    name, revision=revision, allow_patterns=wanted, local_files_only=offline
                )
            )

    kinds = (["model.safetensors", "[0-9]*/model.safetensors"], ONNX_FILES)
    for patterns in kinds:
        with suppress(OSError):
            if weights(folder := fetch(patterns, offline=True)) and (folder / "tokenizer.json").exists():
                return folder
    try:
        for patterns in kinds:
            if weights(folder := fetch(patterns, offline=False)):
                return folder
    except (errors.RepositoryNotFoundError, errors.RevisionNotFoundError):
        raise InputError(f"--encoder: Hugging Face has no public model {name!r}") from None
    except Exception as error:  # the hub passes on the errors of its HTTP client
        raise Unreachable(f"the encoder {name} is not on this machine, and could not be fetched") from error
    raise InputError(f"--encoder: {name} has neither model.safetensors nor model.onnx")


def weights(folder: Path) -> Path | None:
    return next((folder / name for name in ("model.safetensors", *ONNX_FILES) if (folder / name).exists()), None)


def digest(folder: Path) -> str:
    """Of all that decides an embedding."""
    total = hashlib.sha256()
    deciding = ("tokenizer.json", "config.json", "sentence_bert_config.json", "[0-9]*/*")
    for path in filter(None, [weights(folder), *(path for own in deciding for path in sorted(folder.glob(own)))]):
        with path.open("rb") as file:
            total.update(hashlib.file_digest(file, "sha256").digest())
    return total.hexdigest()
