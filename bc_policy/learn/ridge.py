"""Closed-form least squares."""

from collections.abc import Sequence

import numpy as np

FOLDS = 5
_WELL_POSED = 1e-7  # a λ above this share of the greatest variance leaves no direction undecided


def ridge_path(gram: np.ndarray, cross: np.ndarray, l2s: Sequence[float]) -> np.ndarray:
    """`W` for each λ, from one factorisation. `gram` is `XᵀX / N` and `cross` is `XᵀA / N`.

    They may be stacks of problems, whose axis then comes before that of λ.
    """
    if len(l2s) == 1 and _WELL_POSED * gram.max() < l2s[0] < np.inf:
        solved = np.linalg.solve(gram + l2s[0] * np.eye(gram.shape[-1]), cross)
        return solved.swapaxes(-1, -2)[..., None, :, :]
    values, vectors = np.linalg.eigh(gram)
    values = np.where(values > 1e-13 * values[..., -1:].clip(min=0), values, np.inf)
    projected = (cross.swapaxes(-1, -2) @ vectors)[..., None, :, :]
    shrunk = projected / (values[..., None, None, :] + np.reshape(l2s, (-1, 1, 1)))
    return shrunk @ vectors.swapaxes(-1, -2)[..., None, :, :]


def strongest_adequate(errors: np.ndarray) -> int:
    """The first candidate whose error is within one standard error of the least.

    `errors` has a row for each held-out part and a column for each candidate, simplest first.
    """
    excess = errors - errors[:, [errors.mean(axis=0).argmin()]]
    return int(np.argmax(excess.mean(axis=0) <= excess.std(axis=0) / np.sqrt(len(errors))))
