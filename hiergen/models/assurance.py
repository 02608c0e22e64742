"""What confidence it takes for answers to be right as often as a user asks."""

from dataclasses import dataclass
from math import inf
from typing import Self

import numpy as np

from hiergen.arrays import Array
from hiergen.models.metrics import wilson_interval
from hiergen.storage.checks import require, require_numbers
from hiergen.storage.schema import stored

_USUAL = (0.8, 0.9, 0.95, 0.98, 0.99)
_MOST_ROWS = 20_000
_Z = 1.645  # for a bound that holds 19 times in 20
_UNFAMILIAR = 0.01  # the share of ordinary rows that are taken to be unlike the training rows


@stored("assurance")
@dataclass(frozen=True)
class Assurance:
    """A model's record on rows that it did not learn from, the most confident answer first."""

    confidences: Array
    is_right: Array
    least_familiarity: float = -inf  # see Blend.familiarity

    @classmethod
    def of(cls, confidences: Array, is_right: Array, groups: Array, familiarity: Array | None = None) -> Self:
        """One row stands for each group, since the bound is for independent rows."""
        rows = np.unique(groups, return_index=True)[1]
        rows = np.random.default_rng(0).permutation(rows)[:_MOST_ROWS]
        rows = rows[np.argsort(-confidences[rows], kind="stable")]
        least = -inf if familiarity is None else float(np.quantile(familiarity, _UNFAMILIAR))
        return cls(confidences[rows].astype(np.float32), is_right[rows], least)

    def check_stored(self) -> None:
        require_numbers(self.confidences, len(self.is_right))
        require(self.is_right.dtype == bool and self.is_right.ndim == 1 and len(self.is_right))

    def threshold(self, precision: float) -> float:
        """The lowest confidence from which the rows are right at least this often, by Wilson's bound."""
        bounds, _ = wilson_interval(np.cumsum(self.is_right), np.arange(len(self.is_right)) + 1, _Z)
        ends_a_tie = np.append(np.diff(self.confidences) < 0, True)
        return float(self.confidences[(bounds >= precision) & ends_a_tie].min(initial=inf))

    def coverage(self, precision: float) -> float:
        """The share of the rows that need no review."""
        return float(np.mean(self.confidences >= self.threshold(precision)))


def coverages(assurance: Assurance | None) -> list[dict[str, float]]:
    """At the precisions that people ask for."""
    return [{"precision": own, "coverage": assurance.coverage(own)} for own in _USUAL] if assurance else []
