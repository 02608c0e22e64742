"""Margins from machines that did not see the row. They calibrate the nodes, weigh the views and tune the settings."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from hiergen.arrays import Array
from hiergen.models.examples import Examples
from hiergen.models.multilabel.forest import Forest

NO_ROWS = np.empty(0, int)  # a sample, where only the families are wanted


class HeldOut(NamedTuple):
    """For a family's (rows, children), where the rows are those that have its parent, in order."""

    margins: Array
    labels: Array
    weights: Array  # of the rows

    @classmethod
    def of(cls, margins: Array, examples: Examples, rows: Array, nodes: Array) -> Self:
        """Names count for nothing."""
        return cls(margins, examples.labels[np.ix_(rows, nodes)], (examples.weights * ~examples.is_name)[rows])


class CrossValidation(NamedTuple):
    families: list[HeldOut]
    sample: Array  # the margins of every node, on the rows that were asked for

    @classmethod
    def of(cls, forest: Forest, examples: Examples, margins: Array, sample: Array) -> Self:
        """From the held-out margins of all rows at all nodes."""
        places = ((family.rows(examples.labels), family.children) for family in forest.families)
        return cls([HeldOut.of(margins[np.ix_(*own)], examples, *own) for own in places], margins[sample])

    @classmethod
    def blended(cls, forest: Forest, views: Sequence[Self], shares: Array) -> Self:
        """`shares` are (views, nodes)."""

        def total(margins: Sequence[Array], nodes: Array) -> Array:
            return np.einsum("vrn,vn->rn", margins, shares[:, nodes])

        families = [
            own[0]._replace(margins=total([view.margins for view in own], family.children))
            for family, *own in zip(forest.families, *(view.families for view in views), strict=True)
        ]
        return cls(families, total([view.sample for view in views], np.arange(len(forest))))


def some_rows(examples: Examples, count: int, seed: int) -> Array:
    """At random, and none of them a name."""
    return np.random.default_rng(seed).permutation(np.flatnonzero(~examples.is_name))[:count]


def sample_of(examples: Examples, count: int, seed: int) -> Examples:
    """Some rows, and all the names."""
    return examples.take(np.append(some_rows(examples, count, seed), np.flatnonzero(examples.is_name)))
