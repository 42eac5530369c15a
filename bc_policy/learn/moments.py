"""All that least squares needs of any number of rows, from one pass over them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bc_policy.control.network import Layer
from bc_policy.large import blocks
from bc_policy.learn.ridge import ridge_path

_BLOCK = 2048  # rows, which then stay in the cache
_FAR = 30.0  # a column this many times its range from zero would lose digits unless it is shifted
_GLANCED = 2**15  # rows, of which a few are looked at for that
_ABREAST = 32  # rows that NumPy is shown as one, as it is slow on short ones


@dataclass(frozen=True)
class Moments:
    """`sums` is `Σ z·zᵀ` over each part of the rows, where `z` is `[x, y, 1]` less `origin`.

    `x` has `width` columns. `low` and `high` are the ranges of `x` and `y` over all parts.
    """

    sums: np.ndarray
    origin: np.ndarray
    width: int
    low: np.ndarray
    high: np.ndarray

    @classmethod
    def of(
        cls,
        x: np.ndarray,
        y: np.ndarray,
        parts: Sequence[slice] = (),
        encode: Callable[[np.ndarray], np.ndarray] = lambda rows: rows,
    ) -> "Moments":
        """With no `parts`, all rows are one. `encode` makes the features of some rows of `x`."""
        some = slice(0, _GLANCED, min(len(x), _GLANCED) // _ABREAST + 1)
        glance = np.concatenate((encode(x[some]), y[some], np.zeros((len(y[some]), 1))), axis=1)
        first, size, parts = glance[0], glance.shape[1], parts or [slice(0, len(x))]
        shifted = bool((np.abs(first) > _FAR * np.abs(glance - first).max(axis=0)).any())
        width, origin = size - y.shape[1] - 1, first * shifted
        bounds = np.empty((3, _ABREAST, size))
        bounds[:2], bounds[2] = first, origin
        low, high, origins = bounds.reshape(3, -1)
        sums = np.zeros((len(parts), size, size))
        room = np.empty((min(_BLOCK, len(x) + _ABREAST), size))
        with np.errstate(over="ignore", invalid="ignore"):  # callers check the ranges
            for total, part in zip(sums, parts):
                for rows in blocks(part, _BLOCK, x, y):
                    count = rows.stop - rows.start
                    block = room[:count]
                    block[:, :width], block[:, width:-1], block[:, -1] = encode(x[rows]), y[rows], 1
                    wide = room[: count - count % -_ABREAST]
                    wide[count:], wide = first, wide.reshape(-1, len(origins))
                    np.minimum(low, wide.min(axis=0), out=low)
                    np.maximum(high, wide.max(axis=0), out=high)
                    if shifted:
                        wide -= origins
                    total += block.T @ block
        return cls(sums, origin[:-1], width, bounds[0, :, :-1].min(0), bounds[1, :, :-1].max(0))

    def with_sums(self, sums: np.ndarray) -> "Moments":
        return Moments(sums, self.origin, self.width, self.low, self.high)

    def joined(self) -> "Moments":
        return self.with_sums(self.sums.sum(axis=0, keepdims=True))

    def others(self) -> "Moments":
        """For each part, all rows but its own."""
        return self.with_sums(self.sums.sum(axis=0) - self.sums)

    @cached_property
    def centred(self) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the covariance of `[x, y]`, in each part."""
        means = self.sums / self.sums[:, -1:, -1:]
        mean = means[:, -1, :-1]
        return mean + self.origin, means[:, :-1, :-1] - mean[:, :, None] * mean[:, None]

    def spread(self) -> np.ndarray:
        """The standard deviation of each column of `[x, y]`, in the first part."""
        return np.sqrt(self.centred[1][0].diagonal().clip(min=0))

    def ridge(self, l2s: Sequence[float], gain: np.ndarray | float = 1.0) -> Layer:
        """`W` and `b` for each part and each λ. The penalty is on the weights of `x·gain`."""
        (mean, covariance), width = self.centred, self.width
        scaled = covariance[:, :width] * np.reshape(gain, (-1, 1))
        weights = ridge_path(scaled[..., :width] * gain, scaled[..., width:], l2s) * gain
        return weights, mean[:, None, width:] - (weights @ mean[:, None, :width, None])[..., 0]

    def squares(self, weights: np.ndarray, biases: np.ndarray) -> np.ndarray:
        """Each output's mean squared error, for each λ, with each part under its own weights."""
        origin, size = self.origin, biases.shape[-1]
        terms = np.empty((*biases.shape, len(origin) + 1))
        terms[..., : self.width], terms[..., self.width : -1] = weights, -np.eye(size)
        terms[..., -1] = biases + terms[..., :-1] @ origin
        flat = terms.reshape(len(terms), -1, len(origin) + 1)
        summed = ((flat @ self.sums) * flat).sum(axis=(0, 2)).reshape(-1, size)
        return summed.clip(min=0) / self.sums[:, -1, -1].sum()
