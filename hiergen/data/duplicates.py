"""Finding the rows that are copies of each other, whatever their labels.

Two rows are copies if their numbers and categories are equal, and their texts share three quarters of their terms.
Short texts often share that much without being copies. So unless most of the file is such variants, they must
instead be a typing error apart.

Some inputs recur without being copied, and will recur in new rows too: a blank text, a few common categories, a
form letter. Those are left as separate rows.
"""

import re
from collections.abc import Mapping, Sequence
from itertools import accumulate, chain
from typing import NamedTuple
from zlib import crc32

import numpy as np
from scipy import sparse

from hiergen.arrays import Array, Matrix, row_numbers, stack_rows
from hiergen.data import numbers
from hiergen.data.columns import Role, categories, having, needs_letters
from hiergen.data.dataset import Dataset
from hiergen.data.leaks import codes
from hiergen.data.terms import ID_LIMIT, mixed
from hiergen.parallel import in_chunks

SIMILARITY = 0.75  # Jaccard's
MOST_COPIES = 25  # an input that occurs more often is a common one

_TYPING_ERRORS, _TYPING_SHARE = 2, 0.05  # of characters; whichever is more
_BINS, _WINDOW = 32, 8  # of a row's MinHash signature, and those that one sort looks at
_ROWS = 2_000  # worked on at once, which keeps the tables small


class _Content(NamedTuple):
    cells: Array  # (rows, columns) that must be equal
    terms: Matrix  # that must be mostly the same
    words: Matrix  # from which the chance of a text is judged
    short_texts: list[str]  # empty, unless all text columns are short


def copies(datasets: Sequence[Dataset], roles: Mapping[str, str]) -> list[Array]:
    """For each data set, a number for each row that only its copies share. `roles` are those of a table's columns."""
    cells, terms, words, texts = _joined([_content(dataset, datasets[0], roles) for dataset in datasets])
    keys = _hashes(cells)
    contents = keys + in_chunks(lambda own: _sums(own, mixed(own.indices.astype(np.uint64))), terms, 1, _ROWS)
    _, distinct, exact = np.unique(contents, return_index=True, return_inverse=True)
    near = exact
    if terms.nnz:
        pairs, similarity = _candidates(keys[distinct], terms, distinct)
        is_copy = similarity >= SIMILARITY
        if texts:
            is_copy &= 2 * len(np.unique(pairs[:, is_copy])) > len(distinct)
            is_copy |= _are_misspellings(texts, distinct[pairs])
        near = _components(len(distinct), *pairs[:, is_copy])[exact]
    groups = np.where(np.bincount(near)[near] <= MOST_COPIES, len(exact) + near, exact)
    is_copied = np.bincount(groups)[groups] > 1
    if is_copied.any():
        is_copied &= (np.bincount(groups)[groups] <= MOST_COPIES) & ~_occurs_by_chance(cells, words)
    groups = np.where(is_copied, groups, -1 - np.arange(len(groups)))
    bounds = list(accumulate(map(len, datasets)))[:-1]
    if len(datasets) > 1:
        groups = _with_whole_files(groups, np.split(exact, bounds))
    return np.split(codes(groups.tolist()), bounds)


def connected(*groupings: Array) -> Array:
    """Groups of rows, such that rows which any of `groupings` puts together stay together."""
    firsts = [np.unique(own, return_index=True, return_inverse=True) for own in groupings]
    rows = np.tile(np.arange(len(groupings[0])), len(groupings))
    return _components(len(groupings[0]), rows, np.concatenate([first[inverse] for _, first, inverse in firsts]))


def _joined(parts: list[_Content]) -> _Content:
    cells, terms, words, texts = zip(*parts, strict=True)
    return _Content(np.concatenate(cells), stack_rows(terms), stack_rows(words), list(chain(*texts)))


def _content(dataset: Dataset, train: Dataset, roles: Mapping[str, str]) -> _Content:
    nothing = sparse.csr_array((len(dataset), ID_LIMIT), dtype=bool)
    if sparse.issparse(rows := dataset.inputs):
        if train.sparsity.is_full:  # every row has the same ids, so only its values tell it from others
            return _Content(_value_hashes(rows), nothing, nothing, [])
        amounts = train.sparsity.amount_ids
        cells = _value_hashes(rows, amounts) if len(amounts) else np.empty((len(dataset), 0), np.uint64)
        return _Content(cells, _present(rows), _present(rows), [])
    if not dataset.is_table:
        return _Content(_bits(rows), nothing, nothing, [])
    texts = having(roles, Role.TEXT, Role.BOTH)
    dates = [] if having(roles, Role.TEXT) else having(roles, Role.DATE)  # with no text, they tell records apart
    verbal = [_text_hashes(dataset, name) for name in (*having(roles, Role.CATEGORY), *dates)]
    cells = np.column_stack([_bits(numbers.read_numbers(dataset, having(roles, Role.NUMBER))), *verbal])
    kinds = {name: "letters" if needs_letters(train, name) else "pairs" for name in texts}
    words = sum((_present(dataset.term_counts(name, "words")) for name in texts), nothing)
    terms = sum((_present(dataset.term_counts(name, kind)) for name, kind in kinds.items()), words)
    short = [] if "pairs" in kinds.values() else list(map(" ".join, zip(*map(dataset.texts, texts), strict=True)))
    return _Content(cells, terms, words, short)


def _present(counts: Matrix) -> Matrix:
    return sparse.csr_array((np.ones(counts.nnz, bool), counts.indices, counts.indptr), (counts.shape[0], ID_LIMIT))


def _bits(values: Array) -> Array:
    return (values.astype(float) + 0.0).view(np.uint64)  # adding 0 makes -0 the same


def _value_hashes(rows: Matrix, ids: Array | None = None) -> Array:
    """One column of cells, from the values of these ids or of all."""
    hashes = mixed(mixed(rows.indices.astype(np.uint64)) + _bits(rows.data))
    return _sums(rows, hashes if ids is None else hashes * np.isin(rows.indices, ids))[:, None]


def _text_hashes(dataset: Dataset, column: str) -> Array:
    cells = categories(dataset, column) if dataset.has_column(column) else [""] * len(dataset)
    return np.array([crc32(cell.encode()) for cell in cells], np.uint64)


def _hashes(cells: Array) -> Array:
    hashes = np.zeros(len(cells), np.uint64)
    for column in cells.T:
        hashes = mixed(mixed(hashes + column))
    return hashes


def _sums(rows: Matrix, values: Array) -> Array:
    """Of the values that stand for each row's entries."""
    totals = np.cumsum(np.concatenate([np.zeros(1, values.dtype), values]))
    return totals[rows.indptr[1:]] - totals[rows.indptr[:-1]]


def _candidates(keys: Array, terms: Matrix, rows: Array) -> tuple[Array, Array]:
    """The (2, pairs) places among `rows` of those that share half their terms, and how much they share.

    Such rows have signatures that begin alike, and so are neighbours in some sort.
    """
    signatures, found = in_chunks(lambda own: _signatures(terms[own]), rows, 1, _ROWS), []
    for start in range(0, _BINS, 2):
        window = np.ascontiguousarray(np.roll(signatures, -start, axis=1)[:, :_WINDOW]).view(np.uint64).ravel()
        order = np.lexsort((window, keys))
        one, other = order[:-1], order[1:]
        is_close = (keys[one] == keys[other]) & ((signatures[one] == signatures[other]).mean(axis=1) > 0.4)
        found.append((np.minimum(one, other) * len(keys) + np.maximum(one, other))[is_close])
    pairs = np.array(np.divmod(np.unique(np.concatenate(found)), len(keys)))
    similarity = in_chunks(lambda own: _jaccard(terms[own[:, 0]], terms[own[:, 1]]), rows[pairs.T], 1, _ROWS)
    return pairs[:, similarity >= 0.5], similarity[similarity >= 0.5]


def _are_misspellings(texts: list[str], pairs: Array) -> Array:
    from rapidfuzz.distance import Levenshtein
    from rapidfuzz.process import cpdist

    these, those = ([re.sub(r"\W+", "", texts[row][:1000].casefold()) for row in rows] for rows in pairs)
    allowed = np.maximum(_TYPING_ERRORS, _TYPING_SHARE * np.array([len(text) for text in these]))
    return cpdist(these, those, scorer=Levenshtein.distance).ravel() <= allowed


def _signatures(terms: Matrix) -> Array:
    """One-permutation MinHash: a byte of the highest hash that falls in each bin."""
    hashes = mixed(mixed(terms.indices.astype(np.uint64) + np.uint64(1)))
    highest = np.zeros(terms.shape[0] * _BINS, np.uint64)
    np.maximum.at(highest, row_numbers(terms) * _BINS + (hashes >> np.uint64(32)).astype(int) % _BINS, hashes)
    return (highest >> np.uint64(40)).astype(np.uint8).reshape(-1, _BINS)


def _jaccard(these: Matrix, those: Matrix) -> Array:
    shared = np.diff(these.multiply(those).indptr)
    return shared / (np.diff(these.indptr) + np.diff(those.indptr) - shared)


def _components(count: int, these: Array, those: Array) -> Array:
    from scipy.sparse.csgraph import connected_components

    links = sparse.coo_array((np.ones(len(these), bool), (these, those)), (count, count))
    return connected_components(links, directed=False)[1]


def _occurs_by_chance(cells: Array, words: Matrix) -> Array:
    """Whether a row like this one is to be expected, were each cell and word drawn apart from the others."""
    count = len(cells)
    return (
        _sums(words, _log_shares(words.indices, count)) + sum(_log_shares(own, count) for own in cells.T)
        > -np.log(count) - 1e-6
    )


def _log_shares(values: Array, count: int) -> Array:
    _, inverse, counts = np.unique(values, return_inverse=True, return_counts=True)
    return np.log(counts / count)[inverse]


def _with_whole_files(groups: Array, files: list[Array]) -> Array:
    """A file that equals an earlier one is its copy row for row, however common its rows are."""
    rows = np.split(np.arange(len(groups)), list(accumulate(map(len, files)))[:-1])
    originals = [next(place for place, other in enumerate(files) if np.array_equal(own, other)) for own in files]
    return connected(groups, np.concatenate([rows[place] for place in originals]))
