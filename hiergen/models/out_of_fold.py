"""A blend's answers for its own training rows, each as if it had been left out, and what they say of the labels."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from hiergen.arrays import Array, Features, Matrix, blocks, row_numbers, take_rows
from hiergen.models.assurance import Assurance
from hiergen.models.blend import Blend
from hiergen.models.doubts import doubts
from hiergen.models.examples import UNSEEN, Examples
from hiergen.models.sampling import at_most, group_counts
from hiergen.models.training import TreeTrainer
from hiergen.storage.checks import require_indices, require_numbers
from hiergen.storage.schema import stored

KEPT = 10  # probabilities of a row, besides that of its label

_CELLS = 20_000_000
_SAMPLE, _FOR_FAMILIARITY = 4_000, 1_000  # rows


@stored("out-of-fold")
@dataclass(frozen=True)
class OutOfFold:
    probabilities: Matrix  # rows by classes, with only the largest and the label's
    labels: Array
    doubts: Array  # from 0 to 1: of each label being wrong

    def check_stored(self) -> None:
        require_numbers(self.probabilities, len(self.labels), None)
        require_numbers(self.doubts, len(self.labels))
        require_indices(self.labels, len(self.labels), self.probabilities.shape[1])

    @cached_property
    def predictions(self) -> Array:
        return self.probabilities.argmax(axis=1)

    @property
    def rivals(self) -> Array:
        """For each row, the likeliest class but its label."""
        return _without_labels(self.probabilities, self.labels).argmax(axis=1)


def likeliest(blend: Blend, x: Features, labels: Array, threads: int) -> Matrix:
    """(rows, classes) probabilities, with only the largest and the label's."""
    parts = []
    for part in blocks(len(labels), 1 + _CELLS // len(blend.classes)):
        table = blend.probabilities(take_rows(x, part), threads).astype(np.float32)
        kept = np.argpartition(table, -min(KEPT, table.shape[1]), axis=1)[:, -KEPT:]
        is_kept, firsts = np.zeros(table.shape, bool), table.argmax(axis=1)
        np.put_along_axis(is_kept, np.column_stack([kept, firsts, np.maximum(labels[part], 0)]), True, axis=1)
        parts.append(sparse.csr_array(table * is_kept))
    return sparse.vstack(parts, format="csr")


def answered(blend: Blend, rows: Examples, threads: int) -> tuple[Assurance, Matrix]:
    """The record of a blend on rows that it did not learn from, and their likeliest classes."""
    probabilities = likeliest(blend, rows.x, rows.labels, threads)
    some = slice(None, None, 1 + len(rows) // _FOR_FAMILIARITY)
    is_right = probabilities.argmax(axis=1) == rows.labels
    familiarity = blend.familiarity(take_rows(rows.x, some), threads)
    return Assurance.of(largest(probabilities), is_right, rows.groups, familiarity), probabilities


def with_record(
    blend: Blend, trainer: TreeTrainer, threads: int, rows: Array | None = None
) -> tuple[Blend, OutOfFold | None]:
    """The trainer's blend as it is kept, with its record on a sample of its rows, or on these and with its answers."""
    blend, examples, is_sample = blend.reduced(threads), trainer.examples, rows is None
    if rows is None:
        rows = at_most(np.flatnonzero(~examples.is_name), _SAMPLE)
    if not len(rows):
        return blend, None
    assurance, probabilities = answered(trainer.leaving_out(blend), _numbered(examples, rows), threads)
    blend, labels = replace(blend, assurance=assurance), examples.labels[rows]
    if is_sample:
        return blend, None
    by_model = _log_odds_against(probabilities, labels)
    return blend, OutOfFold(probabilities, labels, doubts(by_model, trainer, rows, threads))


def largest(probabilities: Matrix) -> Array:
    return probabilities.max(axis=1).toarray().ravel()


def _log_odds_against(probabilities: Matrix, labels: Array) -> Array:
    own, rival = probabilities[np.arange(len(labels)), labels], largest(_without_labels(probabilities, labels))
    return np.log(rival + 1e-30, dtype=float) - np.log(own + 1e-30, dtype=float)


def _without_labels(probabilities: Matrix, labels: Array) -> Matrix:
    others = probabilities.copy()
    others.data[others.indices == labels[row_numbers(others)]] = 0
    return others


def _numbered(examples: Examples, rows: Array) -> Examples:
    """These training rows, for a blend that leaves them out.

    A class's only row can never be right, as a new class could not: its name is known only because of that row.
    That is, unless the taxonomy has named classes with no rows.
    """
    counts = group_counts(examples.labels[~examples.is_name], examples.groups[~examples.is_name])
    sizes = np.pad(counts, (0, examples.labels.max() + 1 - len(counts)))
    labels = np.where((sizes[examples.labels[rows]] == 1) & sizes.all(), UNSEEN, examples.labels[rows])
    return Examples(rows, labels, examples.groups[rows])
