"""Counting the terms of many texts at once.

A term is a span of text and its id is a 63-bit hash of that span. Texts thus become the same thing as LIBSVM
rows, counts under huge ids, and no Python code runs for each term.
"""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np
from scipy import sparse

from hiergen.arrays import Array, Matrix

ID_LIMIT = 2**63 - 1
KINDS = ("tokens", "words", "pairs", "letters")

_BASE = 0x9E3779B97F4A7C15
_GROUP = 2**16  # characters hashed together: few enough to stay in the processor's cache
_MOST_LETTERS = 1_000_000  # of one text; its runs of letters take a few hundred bytes for each
_SPACE = ord(" ")
_IDEOGRAPH = re.compile(r"([\u3040-\u30ff\u3400-\u9fff])")  # these scripts put no spaces between words
_EMOJI = re.compile(r"([\u2300-\u23ff\u2600-\u27bf\u2b00-\u2bff\U0001f000-\U0001faff])\ufe0f?")

UNSPACED = re.compile(r"[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff]")  # Thai, Lao, Burmese and Khmer spell with letters


def count_terms(texts: Sequence[str], kind: str, symbols: bool = True) -> Matrix:
    """`kind` is "tokens" (scikit-learn's: two letters or more), "words", "pairs" of words, or "letters".

    With `symbols`, each emoji is a word, and the vowel marks of Indian and Thai scripts are parts of words.
    """
    symbols &= kind != "tokens"
    texts = [text[:_MOST_LETTERS] for text in texts] if kind == "letters" else texts
    parts = [_count(group, kind, symbols) for group in _groups([_folded(text, kind, symbols) for text in texts])]
    return parts[0] if len(parts) == 1 else sparse.vstack(parts, format="csr")


def spell(ids: Array, texts: Sequence[str], kind: str) -> list[str]:
    """The words that have these ids, as far as `texts` use them."""
    symbols = kind != "tokens"
    codes = _codes([_folded(text, kind, symbols) for text in texts])
    words = list(set(np.where(_is_letter(codes, symbols), codes, _SPACE).tobytes().decode("utf-32-le").split()))
    counts = count_terms(words, kind)
    spelling = dict(
        zip(counts.indices.tolist(), np.repeat(np.array(words, object), np.diff(counts.indptr)), strict=True)
    )
    return [spelling.get(term, "") for term in ids.tolist()]


def emoji_count(text: str) -> int:
    return len(_EMOJI.findall(text))


def _folded(text: str, kind: str, symbols: bool) -> str:
    if kind != "tokens" and not text.isascii():
        text = _IDEOGRAPH.sub(r" \1 ", unicodedata.normalize("NFKC", text))
        text = _EMOJI.sub(r" \1 ", text) if symbols else text
    return f" {text.lower()} "


def _codes(texts: list[str]) -> Array:
    return np.frombuffer("".join(texts).encode("utf-32-le", "replace"), np.uint32)


def _is_letter(codes: Array, symbols: bool) -> Array:
    return _letters(symbols and codes.max(initial=0) > 127)[np.minimum(codes, 0xFFFF)]


def _groups(texts: list[str]) -> Iterator[list[str]]:
    start = size = 0
    for end, text in enumerate(texts):
        if size > _GROUP:
            yield texts[start:end]
            start, size = end, 0
        size += len(text)
    yield texts[start:]


def _count(texts: list[str], kind: str, symbols: bool) -> Matrix:
    codes, bounds = _codes(texts), np.cumsum([0, *map(len, texts)])
    is_letter = _is_letter(codes, symbols)
    ids, starts = _letter_terms(codes, is_letter) if kind == "letters" else _word_terms(codes, is_letter, kind)
    if kind == "pairs":
        rows = np.searchsorted(bounds, starts, side="right")
        within = rows[:-1] == rows[1:]
        ids, starts = (mixed(ids[:-1]) + ids[1:])[within], starts[:-1][within]
    columns = (mixed(ids) % np.uint64(ID_LIMIT)).astype(np.int64)
    counts = sparse.csr_array(
        (np.ones(len(ids), np.float32), columns, np.searchsorted(starts, bounds)), (len(texts), ID_LIMIT)
    )
    counts.sum_duplicates()
    return counts


def _word_terms(codes: Array, is_letter: Array, kind: str) -> tuple[Array, Array]:
    edges = np.flatnonzero(is_letter[1:] != is_letter[:-1]) + 1
    starts, ends = edges[::2], edges[1::2]
    if kind == "tokens":
        starts, ends = starts[ends - starts > 1], ends[ends - starts > 1]
    return _hashes(codes, starts, ends), starts


def _letter_terms(codes: Array, is_letter: Array) -> tuple[Array, Array]:
    """Runs of two to five characters within a word and the spaces around it."""
    starts = np.repeat(np.arange(len(codes)), 4)
    ends = starts + np.tile(np.arange(2, 6), len(codes))
    starts, ends = starts[ends <= len(codes)], ends[ends <= len(codes)]
    gaps = np.cumsum(~is_letter)
    inside = (gaps[ends - 2] == gaps[starts]) & (is_letter[starts] | is_letter[starts + 1])
    return _hashes(np.where(is_letter, codes, _SPACE), starts[inside], ends[inside]), starts[inside]


def _hashes(codes: Array, starts: Array, ends: Array) -> Array:
    """The polynomial hash of each span, from the difference of two running sums, modulo 2**64."""
    powers, inverses = _powers(len(codes).bit_length())
    sums = np.zeros(len(codes) + 1, np.uint64)
    np.cumsum(codes * powers[: len(codes)], out=sums[1:])
    return (sums[ends] - sums[starts]) * inverses[starts]


def mixed(ids: Array) -> Array:
    return (ids ^ (ids >> np.uint64(29))) * np.uint64(_BASE)


@cache
def _powers(bits: int) -> tuple[Array, Array]:
    powers, inverses = (np.full(2**bits, base, np.uint64).cumprod() for base in (_BASE, pow(_BASE, -1, 2**64)))
    return powers, inverses


@cache
def _letters(symbols: bool) -> Array:
    """Which characters make up words, as in a regular expression. The last entry stands for all beyond."""
    characters = np.arange(2**16, dtype=np.uint32).view("U1")
    is_letter = np.strings.isalnum(characters) | (characters == "_")
    if symbols:
        is_letter |= [unicodedata.category(one)[0] == "M" or bool(_EMOJI.match(one)) for one in map(chr, range(2**16))]
        is_letter[-1] = True
    return is_letter
