"""The meaning of a row's text, from a pretrained sentence encoder."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Self

import numpy as np

from hiergen.arrays import Array, Matrix
from hiergen.data.dataset import Dataset
from hiergen.encoders import hub
from hiergen.encoders.cache import cached
from hiergen.encoders.runtime import open_encoder
from hiergen.errors import InputError
from hiergen.parallel import thread_count
from hiergen.storage.checks import require
from hiergen.storage.schema import stored

_SAMPLE = 500
_ENGLISH = 0.6  # the share of words that the English encoder knows whole
_READ, _LONGEST = 1_000, 4_000  # characters of a text: that an encoder reads as a rule, and at the very most

_digest, _opened = cache(hub.digest), cache(open_encoder)


@stored("embedding")
@dataclass(frozen=True)
class Embedding:
    """The text columns, read as one text. It is only ever computed with the very encoder that training used."""

    columns: tuple[str, ...]
    encoder: str  # a name on Hugging Face, or a folder
    revision: str | None
    digest: str
    width: int

    @classmethod
    def fit(cls, dataset: Dataset, columns: Sequence[str], encoder: str | None) -> Self:
        """By default the encoder suits the language of the texts."""
        encoder = encoder or _for_language(joined(dataset, columns))
        folder = hub.locate(encoder)
        name, revision = (str(folder), None) if Path(encoder).expanduser().is_dir() else (encoder, folder.name)
        width = cached(_digest(folder), [""], lambda texts: _opened(folder)(texts, 1)).shape[1]
        return cls(tuple(columns), name, revision, _digest(folder), width)

    def check_stored(self) -> None:
        require(self.columns and re.fullmatch("[0-9a-f]{64}", self.digest))

    @property
    def names(self) -> list[str]:
        return [""] * self.width

    @property
    def folder(self) -> Path:
        if _digest(folder := hub.locate(self.encoder, self.revision)) != self.digest:
            raise InputError(f"{self.encoder}: is not the encoder that this model was trained with; see --encoder")
        return folder

    def __call__(self, dataset: Dataset) -> Matrix:
        return self.of_texts(joined(dataset, self.columns), thread_count(dataset.jobs))

    def of_texts(self, texts: list[str], threads: int, known: Mapping[str, Array] | None = None) -> Matrix:
        """`known` is what the encoder gave elsewhere."""

        def encode(some: list[str]) -> Matrix:
            if known and all(text in known for text in some):
                return np.array([known[text] for text in some])
            return _opened(self.folder)(some, threads)

        vectors = cached(self.digest, texts, encode)
        if vectors.shape[1] != self.width:
            raise InputError(f"the model is damaged: {self.encoder} does not give {self.width} numbers")
        return vectors.astype(np.float32)


def joined(dataset: Dataset, columns: Sequence[str]) -> list[str]:
    rows = zip(*map(dataset.texts, columns), strict=True)
    return [". ".join(dict.fromkeys(cell[:_LONGEST].strip() for cell in row if cell.strip())) for row in rows]


def characters_read(text: str) -> int:
    """About how much of it an encoder reads, to which its work is proportional."""
    return min(len(text), _READ)


def _for_language(texts: list[str]) -> str:
    """The English encoder is the smaller, faster and better one for English."""
    words = [
        word for text in texts[:: 1 + len(texts) // _SAMPLE] for word in re.findall(r"[^\W\d_]{3,}", text[:300].lower())
    ]
    known = set((hub.locate(hub.ENGLISH) / "vocab.txt").read_text("utf-8").split())
    return hub.ENGLISH if sum(word in known for word in words) >= _ENGLISH * len(words) else hub.MULTILINGUAL
