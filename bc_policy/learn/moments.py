"""All that least squares needs of any number of rows, from one pass over them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from threading import Event

import numpy as np

from bc_policy.control.network import Layer
from bc_policy.large import blocks
from bc_policy.learn.ridge import ridge_path
from bc_policy.learn.threads import on_threads

_WORTH_A_THREAD = 150_000  # numbers
# BLAS's threads gain nothing on a narrow table, so there we have our own, and give it slabs of
# rows that are too small for it to share out.
_NARROW, _SLAB, _LEAST_SLABS = 64, 128, 16
_BLOCK = 210_000  # numbers, which then stay in the cache
_FAR = 30.0  # a column this many times its range from zero would lose digits unless it is shifted
_GLANCED = 2**15  # rows, of which a few are looked at for that
_ABREAST = 64  # rows that NumPy is shown as one, as it is slow on short ones


class _Room:
    """Holds a block of rows `[x, y, 1]` at a time, and the ranges of `_ABREAST` rows in a line."""

    def __init__(self, first: np.ndarray, origin: np.ndarray, rows: int) -> None:
        self.capacity = max(_BLOCK // len(first) // _SLAB, _LEAST_SLABS) * _SLAB
        self._first, self._rows = first, np.empty((min(self.capacity, rows + _SLAB), len(first)))
        lines = np.empty((3, _ABREAST, len(first)))
        lines[:2], lines[2] = first, origin
        self.low, self.high, self._origins = lines.reshape(3, -1)
        self._shifted = origin.any()

    def products(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        (count, width), size = x.shape, len(self._first)
        block = self._rows[: count - count % -_SLAB]
        block[:count, :width], block[:count, width:-1], block[count:] = x, y, self._first
        block[:, -1], wide = 1, block.reshape(-1, len(self.low))
        np.minimum(self.low, wide.min(axis=0), out=self.low)
        np.maximum(self.high, wide.max(axis=0), out=self.high)
        if self._shifted:
            wide -= self._origins
        block[count:] = 0
        if size > _NARROW:
            return block.T @ block
        slabs, cut, sums = block.reshape(-1, _SLAB, size), size * 2 // 5, np.empty((size, size))
        turned = slabs.swapaxes(1, 2)
        (turned[:, :cut] @ slabs).sum(axis=0, out=sums[:cut])
        sums[cut:, cut:] = (turned[:, cut:] @ slabs[..., cut:]).sum(axis=0)
        sums[cut:, :cut] = sums[:cut, cut:].T
        return sums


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
        some = slice(0, _GLANCED, min(len(x), _GLANCED) // 32 + 1)
        glance = np.concatenate((encode(x[some]), y[some], np.zeros((len(y[some]), 1))), axis=1)
        first, size, parts = glance[0], glance.shape[1], parts or [slice(0, len(x))]
        shifted = bool((np.abs(first) > _FAR * np.abs(glance - first).max(axis=0)).any())
        width, origin = size - y.shape[1] - 1, first * shifted

        def summed(run: slice, abandoned: Event) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            sums, room = (
                np.zeros((len(parts), size, size)),
                _Room(first, origin, run.stop - run.start),
            )
            with np.errstate(over="ignore", invalid="ignore"):  # callers check the ranges
                for total, part in zip(sums, parts):
                    own = slice(max(part.start, run.start), min(part.stop, run.stop))
                    for rows in blocks(own, room.capacity, x, y):
                        if abandoned.is_set():
                            break
                        total += room.products(encode(x[rows]), y[rows])
            return sums, room.low, room.high

        least = _WORTH_A_THREAD // size if size <= _NARROW else len(x)
        sums, low, high = map(np.array, zip(*on_threads(summed, len(x), least)))
        low, high = low.reshape(-1, size).min(axis=0), high.reshape(-1, size).max(axis=0)
        return cls(sums.sum(axis=0), origin[:-1], width, low[:-1], high[:-1])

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
