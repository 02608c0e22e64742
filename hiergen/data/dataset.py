"""Rows as they were read, with their labels."""

import json
from collections import Counter
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from hiergen.arrays import Array, Matrix
from hiergen.data.labels import as_cell
from hiergen.data.sparsity import Sparsity
from hiergen.data.terms import count_terms
from hiergen.errors import InputError
from hiergen.options.reading import ReadOptions, column_key
from hiergen.tree.taxonomy import Taxonomy


@dataclass(frozen=True)
class Dataset:
    """`inputs` is an Arrow table, a NumPy matrix, or a CSR matrix whose columns are LIBSVM feature ids."""

    inputs: Any
    labels: list[tuple[str, ...]] | None = None
    taxonomy: Taxonomy | None = None
    options: ReadOptions = field(default_factory=ReadOptions)  # read later files with these
    source: str = "the data"
    places: Array | None = None  # the line on which each row starts, or words that say where it is
    decimal: str = "."
    groups: Array | None = None  # given in Python, where a table would name a column
    weights: Array | None = None  # likewise
    jobs: int | None = None  # the threads that may encode its texts
    label_columns: dict[str, list[Any]] = field(default_factory=dict)  # of rows to predict, as they stand
    roles: dict[str, Any] = field(default_factory=dict, init=False, repr=False)  # remembered by `column_roles`
    numbers: dict[str, Array] = field(default_factory=dict, init=False, repr=False)  # and by `parsed`
    _term_counts: dict[tuple[str, str, bool], Matrix] = field(default_factory=dict, init=False, repr=False)

    def __len__(self) -> int:
        return int(self.inputs.shape[0])

    @property
    def is_table(self) -> bool:
        return hasattr(self.inputs, "column_names")

    @property
    def is_multilabel(self) -> bool:
        return max(map(len, self.labels or []), default=0) > 1

    @cached_property
    def sparsity(self) -> Sparsity:
        """Of sparse `inputs`."""
        return Sparsity(self.inputs)

    def single_labels(self) -> list[str]:
        for row, labels in enumerate(self.labels or []):
            if len(labels) != 1:
                raise InputError(
                    f"{self.where(row)}: the row has {len(labels)} labels, and a top-down tree gives one;"
                    " for multilabel data use `hiergen evolve`, or `hiergen fit` with --method bsvm, hsvm or hrls"
                )
        return [label for (label,) in self.labels or []]

    def take(self, rows: Array | slice) -> Self:
        """`rows` are row numbers, a mask or a slice."""
        rows = np.arange(len(self))[rows]
        return replace(
            self,
            inputs=self.inputs.take(rows) if self.is_table else self.inputs[rows],
            labels=None if self.labels is None else [self.labels[row] for row in rows],
            groups=None if self.groups is None else self.groups[rows],
            weights=None if self.weights is None else self.weights[rows],
            places=None if self.places is None else self.places[rows],
        )

    def under(self, taxonomy: Taxonomy) -> Self:
        """These training rows with their taxonomy, whose categories take the labels' spelling."""
        spellings: dict[int, str] = {}
        for label, row in self._first_rows().items():
            if (node := taxonomy.find(label)) is None:
                strays = [name for name in self._first_rows() if taxonomy.find(name) is None]
                more = f", nor are {len(strays) - 1:,} more" if len(strays) > 1 else ""
                raise InputError(
                    f"{self.where(row)}: the label {label!r} is not in the taxonomy{more}; correct either file"
                )
            if spellings.setdefault(node, label) != label:
                raise InputError(
                    f"{self.where(row)}: the labels {spellings[node]!r} and {label!r} both mean the taxonomy's"
                    f" {taxonomy.names[node]!r}; spell them alike, or give each a category of its own"
                )
        return self.spelled_as(taxonomy.spelled_like(spellings))

    def spelled_as(self, taxonomy: Taxonomy) -> Self:
        """Spell labels as `taxonomy` does, and drop those that a deeper one implies. Unknown labels stay."""
        if self.labels is None:
            return replace(self, taxonomy=taxonomy)
        nodes = {label: taxonomy.find(label) for label in self._first_rows()}
        claims = Counter(nodes.values())  # of two labels that mean one category, only its own name does
        nodes = {label: node if claims[node] == 1 else taxonomy.index.get(label) for label, node in nodes.items()}
        deepest = {labels: _deepest({name: nodes[name] for name in labels}, taxonomy) for labels in set(self.labels)}
        return replace(self, labels=[deepest[labels] for labels in self.labels], taxonomy=taxonomy)

    def column(self, name: str) -> Any:
        number = self._column_numbers.get(name, self._column_numbers.get(column_key(name)))
        if number is None:
            raise InputError(f"{self.source}: has no column {name!r}")
        return self.inputs.column(number)

    def has_column(self, name: str) -> bool:
        return name in self._column_numbers or column_key(name) in self._column_numbers

    def term_counts(self, column: str, kind: str, symbols: bool = True) -> Matrix:
        """Remembered, because fitting, transforming and every recipe all start from them."""
        if (key := (column, kind, symbols)) not in self._term_counts:
            self._term_counts[key] = count_terms(self.texts(column), kind, symbols)
        return self._term_counts[key]

    def texts(self, column: str) -> list[str]:
        return [cell or "" for cell in self.column(column).cast("string").to_pylist()]

    def cells(self, column: str) -> list[str]:
        """Any column of rows to predict as text, the label's included. A folder's rows have "file"."""
        if column == "file" and not self.has_column(column) and Path(self.source).is_dir():
            return np.asarray(self.places).tolist()
        for name, cells in self.label_columns.items():
            if column_key(name) == column_key(column):
                return [_as_text(cell) for cell in cells]
        return self.texts(column)

    def where(self, row: int) -> str:
        place = f"row {row + 1}" if self.places is None else self.places[row]
        return f"{self.source}, {place}" if isinstance(place, str) else f"{self.source}, line {place}"

    @cached_property
    def _column_numbers(self) -> dict[str, int]:
        names = self.inputs.column_names if self.is_table else []
        exact = {name: place for place, name in enumerate(names)}
        return {column_key(name): place for name, place in exact.items()} | exact

    def _first_rows(self) -> dict[str, int]:
        first: dict[str, int] = {}
        for row, labels in enumerate(self.labels or []):
            for label in labels:
                first.setdefault(label, row)
        return first


def _deepest(nodes: dict[str, int | None], taxonomy: Taxonomy) -> tuple[str, ...]:
    implied = {above for node in nodes.values() if node is not None for above in taxonomy.ancestors(node)}
    kept = (label if node is None else taxonomy.names[node] for label, node in nodes.items() if node not in implied)
    return tuple(dict.fromkeys(kept))


def _as_text(value: Any) -> str:
    cell = value if isinstance(value, str) else as_cell(value)
    return cell if isinstance(cell, str) else json.dumps(cell, ensure_ascii=False)
