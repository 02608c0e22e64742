"""The `y` of a single-label estimator: one class a row, or a column for each level."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from sklearn.utils import assert_all_finite, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from hiergen.arrays import Array
from hiergen.data import Dataset
from hiergen.data.labels import as_cell, spelled_taxonomy
from hiergen.errors import InputError
from hiergen.estimators.arguments import as_taxonomy
from hiergen.tree.taxonomy import Taxonomy


@dataclass(frozen=True)
class Classes:
    values: Array  # as the user gave them, in order
    paths: list[tuple[str, ...]]
    codes: Array  # of each row

    @classmethod
    def of(cls, y: Any) -> Self:
        if y is None:
            raise InputError("this estimator requires y to be passed, but the target y is None")
        if (y := np.asarray(y)).ndim == 2 and y.shape[1] > 1:
            return cls._of_levels(y)
        assert_all_finite(y := column_or_1d(y, warn=True), input_name="y")
        check_classification_targets(y)
        values, codes = np.unique(y, return_inverse=True)
        return cls(values, [(str(value),) for value in values.tolist()], codes)

    @classmethod
    def _of_levels(cls, y: Array) -> Self:
        paths = [as_cell(row) for row in y.tolist()]
        if not all(paths) or {step for path in paths for step in path} <= {"0", "1", "True", "False"}:
            raise InputError("each row of a 2-D y must be a path from the top; for several labels a row, use BSVM")
        _, firsts, codes = np.unique(["/".join(path) for path in paths], return_index=True, return_inverse=True)
        return cls(y[firsts], [paths[row] for row in firsts], codes)

    @property
    def names(self) -> list[str]:
        return ["/".join(path) for path in self.paths]

    @property
    def row_names(self) -> Array:
        return np.array(self.names, object)[self.codes]

    def label(self, rows: Dataset, taxonomy: Any) -> Dataset:
        """Training rows, under the given taxonomy or else the one that the labels spell out."""
        rows = self._labelled(rows)
        if taxonomy is None:
            own = spelled_taxonomy(self.paths, rows.options)
        else:
            own = self._coded(as_taxonomy(taxonomy, lambda reading: rows.under(self._coded(reading))))
        return rows.under(own) if own else rows

    def label_like(self, rows: Dataset, train: Dataset) -> Dataset:
        return self._labelled(rows).spelled_as(train.taxonomy) if train.taxonomy else self._labelled(rows)

    def _labelled(self, rows: Dataset) -> Dataset:
        if len(rows) != len(self.codes):
            raise InputError(f"X and y have inconsistent numbers of samples: {len(rows):,} and {len(self.codes):,}")
        return replace(rows, labels=[(name,) for name in self.row_names])

    def _coded(self, taxonomy: Taxonomy) -> Taxonomy:
        """`cross_val_predict` replaces the labels by their ranks. The taxonomy's leaves then get the same numbers."""
        if self.values.dtype.kind not in "iu" or self.values.ndim > 1:
            return taxonomy
        leaves = sorted(set(range(len(taxonomy.names))) - set(taxonomy.parents), key=taxonomy.names.__getitem__)
        if any(taxonomy.find(name) is not None for name in self.names):
            return taxonomy
        if self.values.min() < 0 or self.values.max() != len(leaves) - 1:
            raise InputError(
                "y holds numbers that are not in the taxonomy. If cross_val_predict made them of your labels,"
                " encode y yourself, and give the taxonomy the same numbers"
            )
        ranks = {leaf: str(rank) for rank, leaf in enumerate(leaves)}
        names = tuple(ranks.get(node, name) for node, name in enumerate(taxonomy.names))
        return Taxonomy(names, taxonomy.parents, other_parents=taxonomy.other_parents)
