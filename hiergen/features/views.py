"""From raw rows to a feature matrix, by a recipe fitted on the training rows."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, Protocol, Self, runtime_checkable

import numpy as np
from scipy import sparse

from hiergen.arrays import Array, Matrix, row_numbers
from hiergen.data import columns, numbers
from hiergen.data.columns import Role, having
from hiergen.data.dataset import Dataset
from hiergen.data.sparsity import FULL, Sparsity
from hiergen.errors import InputError
from hiergen.features.embeddings import Embedding
from hiergen.features.scaling import Standardise, TfIdf, Unskew
from hiergen.features.sources import Categories, Dates, Ids, Numbers, Ranks, Terms, Vectors
from hiergen.storage.checks import require, require_numbers
from hiergen.storage.schema import stored

RECIPES = {
    "raw": "numbers as they are, and text as term counts",
    "words": "TF-IDF of words",
    "phrases": "TF-IDF of words, word pairs and, in short texts, runs of letters",
    "mixed": "sparse counts or indicators, beside standardised amounts",
    "standard": "standardised numbers",
    "normal": "numbers with their skew removed, standardised",
    "plain": "centred numbers on one common scale",
    "encoder": "the meaning of the text, from a sentence encoder",
    "vectors": "your own embeddings",
    "trees": "numbers as they are, and categories by indicator, rank and frequency",
}

_FOREIGN = 0.1
_SHORTEST_VECTOR = 16
_BESIDE_TEXT = 0.5  # the length of a row's numbers, and of its categories, where its text has length 1


@runtime_checkable
class Source(Protocol):
    """A part of the rows as a matrix. A new kind is any stored dataclass with these members."""

    @property
    def width(self) -> int: ...

    @property
    def names(self) -> list[str]: ...

    def __call__(self, dataset: Dataset) -> Matrix: ...


@stored("block")
@dataclass(frozen=True)
class Block:
    """Some columns of the feature matrix: a source, and the steps that scale it."""

    source: Source
    steps: tuple[TfIdf | Standardise | Unskew, ...] = ()
    weight: float = 1.0

    def check_stored(self) -> None:
        require(np.isfinite(self.weight))
        for step in self.steps:
            for field in fields(step):
                require_numbers(values := getattr(step, field.name), self.source.width)
                require(field.name in ("centres", "medians") or (values > 0).all())

    def __call__(self, dataset: Dataset) -> Matrix:
        values = self.source(dataset)
        for step in self.steps:
            values = step(values)
        return values if self.weight == 1 else values * self.weight


@stored("view")
@dataclass(frozen=True)
class View:
    recipe: str
    blocks: tuple[Block, ...]
    roles: dict[str, str]  # of each column of a table

    def transform(self, dataset: Dataset) -> Matrix:
        dtype = np.float64 if self.recipe == "raw" else np.float32
        parts = [block(dataset) for block in self.blocks]
        if not any(map(sparse.issparse, parts)):
            return np.ascontiguousarray(np.hstack(parts), dtype)
        if len(parts) > 1:
            parts = [sparse.hstack([sparse.csr_array(part) for part in parts], format="csr")]
        joined = parts[0].astype(dtype, copy=False)
        is_mostly_filled = self.recipe == "trees" or (
            self.recipe != "raw" and self._dense_columns * 4 > joined.shape[1]
        )
        return joined.toarray() if is_mostly_filled else joined

    def check_stored(self) -> None:
        require(self.recipe in RECIPES and self.blocks)

    @property
    def columns(self) -> int:
        return sum(block.source.width for block in self.blocks)

    @property
    def names(self) -> list[str]:
        """A name for each column of the matrix; empty where it has none that a reader would know."""
        return [name for block in self.blocks for name in block.source.names]

    @property
    def words(self) -> list[str]:
        """Like `names`, but empty for every column that does not count a word."""
        sources = (block.source for block in self.blocks)
        return [name if isinstance(source, Terms) else "" for source in sources for name in source.names]

    @property
    def width(self) -> int:
        """What LibSVM would take for the number of features."""
        source = self.blocks[0].source
        if self.recipe == "raw" and isinstance(source, Ids):
            return int(source.ids.max(initial=1))
        return self.columns

    @property
    def embeddings(self) -> list[Embedding]:
        return [block.source for block in self.blocks if isinstance(block.source, Embedding)]

    def describe(self) -> list[str]:
        """Which columns were used and how, a line for each way."""
        encoders = (f" ({own.encoder})" for own in self.embeddings)
        return [
            f"{self.columns:,} features: {RECIPES[self.recipe]}{''.join(encoders)}",
            *columns.describe_roles(self.roles),
        ]

    def is_foreign(self, dataset: Dataset) -> Array:
        """For each row, whether the view reads words, and the row has next to none that a training row had."""
        sources = [own for block in self.blocks if isinstance(own := block.source, Terms) and own.kind == "words"]
        known = total = np.zeros(len(dataset))
        for source in sources:
            known = known + source(dataset).sum(axis=1)
            total = total + dataset.term_counts(source.column, source.kind, source.symbols).sum(axis=1)
        return (known <= _FOREIGN * total) & bool(sources)

    def refitted(self, dataset: Dataset) -> Self:
        """By the same recipe and with the same encoder, but with the words and scales of these rows."""
        if self.recipe == "encoder":
            return self
        new, encoded = fit_view(dataset, self.recipe), (own for own in self.blocks if isinstance(own.source, Embedding))
        return replace(self, blocks=(*new.blocks, *encoded), roles=new.roles)

    def with_encoder(self, folder: str, digest: str | None) -> Self:
        """With the encoder of this digest, or any, found in this folder."""

        def moved(block: Block) -> Block:
            is_meant = isinstance(own := block.source, Embedding) and digest in (None, own.digest)
            return replace(block, source=replace(own, encoder=folder)) if is_meant else block  # type: ignore[type-var]

        return replace(self, blocks=tuple(map(moved, self.blocks)))

    @property
    def _dense_columns(self) -> int:
        last_steps = (step for block in self.blocks for step in block.steps[-1:])
        return sum(len(step.centres) for step in last_steps if isinstance(step, Standardise))


def identity_view(x: Matrix) -> View:
    """Leaves a matrix as it is."""
    return View("raw", (Block(Ids(np.arange(x.shape[1])) if sparse.issparse(x) else Vectors(x.shape[1])),), {})


def recipes(dataset: Dataset) -> tuple[str, ...]:
    """The recipes worth trying on these rows, the most promising first."""
    if sparse.issparse(dataset.inputs):
        if dataset.sparsity.is_full:
            return _numeric_recipes(Ids(dataset.sparsity.used_ids)(dataset).toarray())
        return ("mixed", "words") if len(dataset.sparsity.amount_ids) else ("words",)
    if not dataset.is_table:
        return _numeric_recipes(dataset.inputs)
    roles = columns.column_roles(dataset)
    names = having(roles, Role.NUMBER)
    if having(roles, Role.TEXT) or (having(roles, Role.BOTH) and not names):
        return ("phrases", "words")
    numeric = _numeric_recipes(numbers.read_numbers(dataset, names)) if names else ("standard",)
    return (*numeric[:2], "phrases") if having(roles, Role.BOTH) else numeric


def vector_columns(roles: Mapping[str, str]) -> list[str]:
    """Many numeric columns that differ only by a number in their names are an embedding."""
    stems = {name: re.sub(r"\d+", "", name) for name in having(roles, Role.NUMBER)}
    sizes = Counter(stems.values())
    return [name for name, stem in stems.items() if sizes[stem] >= _SHORTEST_VECTOR]


def fit_view(dataset: Dataset, recipe: str, encoder: str | None = None) -> View:
    if recipe not in RECIPES:
        raise InputError(f"the recipe {recipe!r} is not one of {', '.join(RECIPES)}")
    if recipe == "mixed" and not sparse.issparse(dataset.inputs):
        raise InputError("the recipe 'mixed' is for LIBSVM rows or a sparse matrix")
    roles = columns.column_roles(dataset)
    if recipe == "encoder":
        texts = having(roles, Role.TEXT)
        blocks = [Block(Embedding.fit(dataset, texts, encoder))] if texts else []
    else:
        blocks = list(_table_blocks(dataset, roles, recipe) if dataset.is_table else _matrix_blocks(dataset, recipe))
    features = View(recipe, tuple(blocks), {name: str(role) for name, role in roles.items()})
    if not (any(features.names) or (blocks and recipe == "encoder")):
        causes = "".join(f"; {line}" for line in features.describe()[1:])
        raise InputError(
            f"{dataset.source}: has nothing to learn from{causes}; see --text, --numeric and --categorical"
        )
    return features


def _numeric_recipes(values: Matrix) -> tuple[str, ...]:
    if (values >= 0).all() and np.count_nonzero(values) < FULL * values.size:
        has_amounts = len(Sparsity(sparse.csr_array(values)).amount_ids)
        return ("standard", "plain", "words") if has_amounts else ("words", "plain", "standard")
    if np.allclose(np.linalg.norm(values, axis=1), 1, atol=0.01):
        return ("plain", "standard")
    return ("standard", "normal", "plain")


def _matrix_blocks(dataset: Dataset, recipe: str) -> Iterator[Block]:
    def block(source: Source, recipe: str, weight: float = 1.0) -> Block:
        return Block(source, _scaling(source(dataset), recipe) if source.width else (), weight)

    if not sparse.issparse(dataset.inputs):
        yield block(Vectors(dataset.inputs.shape[1]), recipe)
    elif recipe == "mixed":
        amounts = dataset.sparsity.amount_ids
        yield block(Ids(np.setdiff1d(dataset.sparsity.used_ids, amounts)), "words")
        if len(amounts):
            yield block(Ids(amounts), "normal", _BESIDE_TEXT / len(amounts) ** 0.5)
    else:
        yield block(Ids(dataset.sparsity.used_ids, recipe == "raw"), recipe)


def _table_blocks(dataset: Dataset, roles: dict[str, Role], recipe: str) -> Iterator[Block]:
    texts, verbal = (having(roles, role, Role.BOTH) for role in (Role.TEXT, Role.CATEGORY))
    numeric, vectors = having(roles, Role.NUMBER), vector_columns(roles)
    if recipe == "vectors":
        source, values = Numbers.fit(dataset, vectors or numeric)
        yield Block(source, _scaling(values, "plain"))
        return
    if recipe == "trees":
        yield from _tree_blocks(dataset, numeric, verbal, having(roles, Role.DATE))
        return
    beside_text = recipe != "raw" and bool(having(roles, Role.TEXT) or (texts and recipe in ("words", "phrases")))
    text_blocks = [block for name in texts for block in _text_blocks(dataset, name, recipe)]
    for block in text_blocks:
        yield block if recipe == "raw" else replace(block, weight=len(text_blocks) ** -0.5)
    if numeric:
        source, values = Numbers.fit(dataset, numeric)
        steps = _scaling(values, "normal" if beside_text else recipe)
        yield Block(source, steps, _BESIDE_TEXT / len(numeric) ** 0.5 if beside_text else 1)
    for name in verbal:
        yield Block(Categories.fit(dataset, name), (), _BESIDE_TEXT / len(verbal) ** 0.5 if beside_text else 1)
    for name in (dated := having(roles, Role.DATE)):
        yield Block(Dates.fit(dataset, name), (), _BESIDE_TEXT**2 / len(dated) ** 0.5 if beside_text else 1)


def _tree_blocks(dataset: Dataset, numeric: list[str], verbal: list[str], dated: list[str]) -> Iterator[Block]:
    yield from [Block(Numbers.fit(dataset, numeric)[0])] if numeric else []
    for name in verbal:
        yield from (Block(Categories.fit(dataset, name, most=100, least_rows=5)), Block(Ranks.fit(dataset, name)))
    yield from (Block(Dates.fit(dataset, name)) for name in dated)


def _text_blocks(dataset: Dataset, column: str, recipe: str) -> Iterator[Block]:
    kinds = {"raw": ["tokens"], "phrases": ["words", "pairs"]}.get(recipe, ["words"])
    if recipe == "phrases" and columns.needs_letters(dataset, column):
        kinds.append("letters")
    for kind in kinds:
        source, rows_with = Terms.fit(dataset, column, kind)
        yield Block(source, () if recipe == "raw" else (TfIdf.of(rows_with, len(dataset)),))


def _scaling(values: Matrix, recipe: str) -> tuple[Any, ...]:
    if recipe in ("words", "phrases"):
        return () if _is_weighted(sparse.csr_array(values)) else (TfIdf.fit(values),)
    if recipe == "normal":
        unskew = Unskew.fit(values)
        return unskew, Standardise.fit(unskew(values))
    return () if recipe in ("raw", "trees") else (Standardise.fit(values, together=recipe == "plain"),)


def _is_weighted(rows: Matrix) -> bool:
    """Whether these are no longer counts: some are negative, or every row has length one."""
    squares = np.bincount(row_numbers(rows), rows.data**2)
    return bool((rows.data < 0).any() or np.allclose(squares[squares > 0], 1, atol=0.02))
