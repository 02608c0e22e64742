"""Putting features on a scale that suits a support vector machine."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from hiergen.arrays import Array, Matrix, dense, squared_norms
from hiergen.errors import InputError
from hiergen.storage.schema import stored

_POWERS = (1.0, 0.5, 1.5, 0.01, 1.99)  # none, a root and a logarithm, for a tail on either side
_SAMPLE_ROWS = 2000
_FAR = 1e6  # standard deviations; squares of much more would overflow single precision
_DENSE_CELLS = 2**29


@stored("tf-idf")
@dataclass(frozen=True)
class TfIdf:
    """Counts damped by a logarithm and weighted by rarity, in rows of length one."""

    rarity: Array

    @classmethod
    def fit(cls, counts: Matrix) -> Self:
        counts = sparse.csr_array(counts)
        return cls.of(np.bincount(counts.indices[counts.data > 0], minlength=counts.shape[1]), counts.shape[0])

    @classmethod
    def of(cls, rows_with: Array, rows: int) -> Self:
        return cls((1 + np.log((1 + rows) / (1 + rows_with))).astype(np.float32))

    def __call__(self, counts: Matrix) -> Matrix:
        counts = counts if sparse.issparse(counts) else sparse.csr_array(counts)
        values = np.log(np.maximum(counts.data, 1), dtype=float)  # from here on in place, as there may be billions
        values += np.minimum(counts.data, 1)
        values *= self.rarity[counts.indices]
        weighted = sparse.csr_array((values, counts.indices, counts.indptr), counts.shape)
        lengths = np.sqrt(squared_norms(weighted))
        weighted.data /= np.repeat(np.where(lengths > 0, lengths, 1), np.diff(counts.indptr))
        return weighted


@stored("standardise")
@dataclass(frozen=True)
class Standardise:
    """Mean zero, and variance one: in each column, or with `together` on average over them."""

    centres: Array
    scales: Array

    @classmethod
    def fit(cls, values: Matrix, together: bool = False) -> Self:
        values = _dense(values)
        variances = np.where(np.ptp(values, axis=0) > 0, values.var(axis=0, dtype=float), 0)
        scales = np.sqrt(np.full_like(variances, variances.mean()) if together else variances)
        return cls(values.mean(axis=0, dtype=float), np.where(scales > 0, scales, 1))

    def __call__(self, values: Matrix) -> Array:
        return np.clip((_dense(values) - self.centres) / self.scales, -_FAR, _FAR)


@stored("unskew")
@dataclass(frozen=True)
class Unskew:
    """The Yeo-Johnson transform about each column's median, with the power that leaves the least skew."""

    medians: Array
    spreads: Array
    powers: Array

    @classmethod
    def fit(cls, values: Matrix) -> Self:
        sample = _dense(values[:: 1 + values.shape[0] // _SAMPLE_ROWS]).astype(float)
        medians = np.median(sample, axis=0)
        deviations = np.ma.masked_equal(np.abs(sample - medians), 0)
        spreads = np.ma.median(deviations, axis=0).filled(1)
        skews = [_skew(_yeo_johnson((sample - medians) / spreads, power)) for power in _POWERS]
        return cls(medians, spreads, np.array(_POWERS)[np.abs(skews).round(6).argmin(axis=0)])

    def __call__(self, values: Matrix) -> Array:
        return _yeo_johnson((_dense(values) - self.medians) / self.spreads, self.powers)


def _yeo_johnson(values: Array, power: Array | float) -> Array:
    powers = np.where(values >= 0, power, 2 - power)
    return np.sign(values) * np.expm1(powers * np.log1p(np.abs(values))) / powers


def _skew(values: Array) -> Array:
    centred = values - values.mean(axis=0)
    squares = centred * centred
    return (squares * centred).mean(axis=0) / np.maximum(squares.mean(axis=0), 1e-12) ** 1.5


def _dense(values: Matrix) -> Array:
    if sparse.issparse(values) and values.shape[0] * values.shape[1] > _DENSE_CELLS:
        raise InputError("these rows are too many and too sparse to centre; use --features words or raw")
    return dense(values)
