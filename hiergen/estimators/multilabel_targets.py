"""The forms that `y` may take, and the way from each to a matrix of nodes and back."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from os import PathLike
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.utils import assert_all_finite, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from hiergen.arrays import Array
from hiergen.data.labels import JOINER, are_joined
from hiergen.errors import InputError
from hiergen.estimators.arguments import as_taxonomy, edges, level_paths
from hiergen.estimators.classes import Classes
from hiergen.models.multilabel.evaluation import with_paths
from hiergen.models.multilabel.forest import Forest
from hiergen.tree.hierarchy import NO_PARENT, Hierarchy
from hiergen.tree.taxonomy import Taxonomy


@dataclass(frozen=True)
class Targets:
    """What was learnt from the training `y`, so that predictions come back in its form and its spelling."""

    form: str  # "indicator", "lists", "joined", or "single" for one class a row
    forest: Forest
    classes: Array  # the columns of an indicator matrix and of `predict_proba`
    nodes: Array  # the node of each class
    dtype: Any = None  # of an indicator matrix
    levels: Array | None = None  # each class's path, if `y` has a column for each level

    @classmethod
    def of(cls, y: Any, taxonomy: Any = None, classes: Iterable[Any] | None = None) -> Self:
        if level_paths(y):
            own = Classes.of(y)
            forest = Forest(Taxonomy.from_paths(own.paths) if taxonomy is None else as_taxonomy(taxonomy))
            return cls("single", forest, np.array(own.names), _nodes(forest, own.names), levels=own.values)
        given = as_taxonomy(taxonomy) if isinstance(taxonomy, str | PathLike | Hierarchy | Taxonomy | Mapping) else None
        form, rows = _parse(y, None, lambda name: given is not None and given.find(name) is not None)
        if form == "indicator":
            return cls._of_columns(rows, _column_names(y), taxonomy)
        seen = _sorted({label for row in rows for label in row}.union(() if classes is None else classes))
        forest, known = _forest(taxonomy, seen)
        if form == "single":
            return cls(form, forest, np.array(seen), _nodes(forest, seen))
        spellings = dict(zip(_nodes(forest, known + seen).tolist(), known + seen, strict=True))
        return cls(form, forest, _array(list(spellings.values())), np.array(list(spellings)))

    @classmethod
    def _of_columns(cls, on: Array, names: list[str] | None, taxonomy: Any) -> Self:
        forest, known = _forest(taxonomy, names or list(range(on.shape[1])))
        classes = names or known
        if len(classes) != on.shape[1]:
            raise InputError(f"y has {on.shape[1]} columns, and the taxonomy has {len(classes)} nodes")
        return cls("indicator", forest, _array(classes), _nodes(forest, classes), on.dtype)

    def encode(self, y: Any, forest: Forest | None = None) -> Array:
        """The legal (rows, nodes) matrix, over `forest` if `extended` has made one."""
        forest = forest or self.forest
        form, rows = _parse(y, self.form)
        if form != "indicator":
            return forest.encode(rows)
        columns = _nodes(forest, _column_names(y) or self.classes)
        if len(columns) != rows.shape[1]:
            raise InputError(f"y has {rows.shape[1]} columns, and there are {len(columns)} classes")
        on = np.zeros((len(rows), len(forest)), bool)
        on[:, columns] = rows
        return forest.with_ancestors(on)

    def extended(self, *ys: Any) -> Forest:
        """The forest, and after its nodes the labels that it lacks."""
        parsed = [rows for form, rows in (_parse(y, self.form) for y in ys) if form != "indicator"]
        labels = {str(label) for rows in parsed for row in rows for label in row}
        taxonomy = self.forest.taxonomy
        return Forest(with_paths(taxonomy, sorted(name for name in labels if taxonomy.find(name) is None)))

    def decode(self, on: Array) -> Any:
        on = on[:, self.nodes]
        if self.form == "indicator":
            return on.astype(self.dtype)
        rows = [self.classes[row].tolist() for row in on]
        return rows if self.form == "lists" else _array([JOINER.join(map(str, row)) for row in rows])

    def class_probabilities(self, conditionals: Array) -> Array:
        """Of each class being on. With one class a row: of its being the one at which the path ends."""
        on = self.forest.path_products(conditionals)
        if self.form != "single":
            return self.forest.through_other_parents(on)[:, self.nodes]
        for parent, children in self.forest.families[1:]:
            on[:, parent] *= (1 - conditionals[:, children]).prod(axis=1)
        ends = on[:, self.nodes] + np.finfo(float).tiny
        return ends / ends.sum(axis=1, keepdims=True)

    def node_probabilities(self, probabilities: Array, forest: Forest) -> Array:
        """From the columns of `predict_proba` back to nodes, including those that are no class."""
        on = np.zeros((len(probabilities), len(forest)))
        on[:, self.nodes] = probabilities
        for parent, children in reversed(forest.families[1:]):
            below = on[:, children]
            is_single = self.form == "single"
            on[:, parent] = on[:, parent] + below.sum(1) if is_single else np.fmax(on[:, parent], below.max(1))
        return on


def labels_in(y: Any, taxonomy: Any) -> set[Any] | None:
    """Where there is no taxonomy, those that help to spell one out."""
    form, rows = _parse(y)
    return None if form == "indicator" or taxonomy is not None else {label for row in rows for label in row}


def _parse(
    y: Any, expected: str | None = None, is_known: Callable[[str], bool] = lambda name: False
) -> tuple[str, Any]:
    """The form of `y`, and its matrix or else the labels of each row.

    Equally long lists of 0 and 1 are a matrix, unless the training rows showed that lists are labels.
    """
    if y is None:
        raise InputError("this estimator requires y to be passed, but the target y is None")
    if expected in (None, "single") and (paths := level_paths(y)):
        return "single", [("/".join(path),) for path in paths]
    if not hasattr(y, "__array__") and not sparse.issparse(y) and all(map(_is_collection, y)):
        is_matrix = len({len(row) for row in y}) == 1 and all(isinstance(row, list | np.ndarray) for row in y)
        if expected == "lists" or not (is_matrix and _is_indicator(np.array(y))):
            return "lists", y
    y = y.toarray() if sparse.issparse(y) else np.asarray(y)
    if y.ndim == 2 and y.shape[1] > 1:
        if y.dtype.kind == "f" and not _is_indicator(y):
            raise InputError("a matrix y must hold only 0 and 1")
        return ("indicator", y) if _is_indicator(y) else ("lists", y.tolist())
    y = column_or_1d(y, warn=True)
    if y.dtype == object and all(map(_is_collection, y)):
        return "lists", y
    assert_all_finite(y, input_name="y")
    if y.dtype.kind in "OU" and (expected in ("joined", "lists") or are_joined(y.tolist(), is_known)):
        return "joined", [[label for label in str(cell).split(JOINER) if label] for cell in y]
    if y.dtype.kind != "U":
        check_classification_targets(y)
    return "single", [(label,) if label != "" else () for label in y.tolist()]


def _is_collection(row: Any) -> bool:
    return isinstance(row, Collection) and not isinstance(row, str | bytes)


def _is_indicator(y: Array) -> bool:
    return y.ndim == 2 and y.shape[1] > 1 and bool(np.isin(y, (0, 1)).all())


def _column_names(y: Any) -> list[str] | None:
    names = list(getattr(y, "columns", []))
    return names if names and all(isinstance(name, str) for name in names) else None


def _forest(taxonomy: Any, labels: list[Any]) -> tuple[Forest, list[Any]]:
    """The forest, and its nodes as the user ordered and spelled them."""
    if taxonomy is None:
        taxonomy = with_paths(None, [str(label) for label in labels])
        spellings = {str(label): label for label in labels}
        return Forest(taxonomy), [spellings.get(name, name) for name in taxonomy.names]
    if isinstance(taxonomy, str | PathLike | Hierarchy | Taxonomy):
        return Forest(named := as_taxonomy(taxonomy)), list(named.names)
    if not isinstance(taxonomy, Mapping):
        taxonomy = _parents_by_number(taxonomy)
    known = {
        str(node): node
        for node in [*(child for _, child in edges(taxonomy)), *(up for up, _ in edges(taxonomy))]
        if node is not None
    }
    return Forest(as_taxonomy(taxonomy)), list(known.values())


def _parents_by_number(parents: Any) -> dict[int, int | None]:
    if not all(np.isscalar(parent) and parent in range(NO_PARENT, len(parents)) for parent in parents):
        raise InputError(
            "taxonomy must be a file, a mapping from child to parent, or each node's parent by number (-1 for a root)"
        )
    return {node: None if parent == NO_PARENT else int(parent) for node, parent in enumerate(parents)}


def _nodes(forest: Forest, labels: Iterable[Any]) -> Array:
    return np.array([forest.node(label) for label in labels], int)


def _sorted(labels: set[Any]) -> list[Any]:
    return sorted(labels, key=lambda label: (isinstance(label, str), label))


def _array(labels: list[Any]) -> Array:
    """NumPy would turn a mixture of numbers and names into names."""
    return np.array(labels, object if any(isinstance(label, str) for label in labels) else None)
