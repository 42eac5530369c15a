"""Closed-form least squares."""

from collections.abc import Sequence

import numpy as np

from bc_policy.control.network import Layer

FOLDS = 5


def textbook_ridge(features: np.ndarray, actions: np.ndarray, l2: float, biased: bool) -> Layer:
    """Solve `(ΦᵀΦ + NλI)·X = ΦᵀA` for `Φ = [features, 1]`: no scaling, and the bias penalised."""
    phi = np.column_stack((features, np.full(len(features), float(biased))))
    if l2:
        gram = phi.T @ phi + len(phi) * l2 * np.eye(phi.shape[1])
        solution = np.linalg.solve(gram, phi.T @ actions)
    else:
        solution = np.linalg.lstsq(phi, actions, rcond=None)[0]
    return np.ascontiguousarray(solution[:-1].T), solution[-1]


def ridge_path(gram: np.ndarray, cross: np.ndarray, l2s: Sequence[float]) -> list[np.ndarray]:
    """`W` for each λ, from one factorisation. `gram` is `XᵀX / N` and `cross` is `XᵀA / N`."""
    values, vectors = np.linalg.eigh(gram)
    kept = values > 1e-13 * max(values[-1], 0.0)
    values, vectors = values[kept], vectors[:, kept]
    projected = cross.T @ vectors
    return [(projected / (values + l2)) @ vectors.T for l2 in l2s]


def strongest_adequate(errors: np.ndarray) -> int:
    """The first candidate whose error is within one standard error of the least.

    `errors` has a row for each held-out part and a column for each candidate, simplest first.
    """
    excess = errors - errors[:, [errors.mean(axis=0).argmin()]]
    return int(np.argmax(excess.mean(axis=0) <= excess.std(axis=0) / np.sqrt(len(errors))))
