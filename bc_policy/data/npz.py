"""Reads the textbook's `manip_demos.npz`: `states`, `actions`, and optionally `episode_ends`."""

from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np

from bc_policy.data.episode import Matrices
from bc_policy.errors import InputError, listing
from bc_policy.files import as_matrix, read_arrays


def read_npz(path: Path) -> Matrices:
    return matrices_from(read_arrays(path, "an .npz archive", mapped=True), str(path))


def has_matrices(names: Iterable[str]) -> bool:
    found = set(map(str.lower, names))
    return {"states", "actions"} <= found or {"phi_tilde", "a"} <= found


def matrices_from(given: Mapping[str, np.ndarray], source: str) -> Matrices:
    """Check named arrays, whatever the letter case of their names."""
    arrays = {name.lower(): np.asarray(array) for name, array in given.items()}
    if len(arrays) < len(given) or not has_matrices(arrays):
        raise InputError(
            f"{source} must hold arrays named states and actions, or Phi_tilde and A, "
            f"but holds: {listing(given)}."
        )
    if "states" not in arrays or "actions" not in arrays:
        features = as_matrix(arrays["phi_tilde"], f"{source}: Phi_tilde")
        if (features[:, -1] != 1).any():
            raise InputError(f"{source}: the last column of Phi_tilde must be all ones.")
        arrays |= {"states": features[:, :-1], "actions": arrays["a"]}
    states, actions = (as_matrix(arrays[k], f"{source}: {k}") for k in ("states", "actions"))
    if len(states) != len(actions):
        raise InputError(
            f"{source}: states has {len(states)} rows and actions has {len(actions)}. "
            "Both need one row a sample."
        )
    ends = arrays.get("episode_ends", np.array([len(states)]))
    return Matrices(states, actions, checked_ends(ends, len(states), source))


def checked_ends(given: np.ndarray, rows: int, source: str) -> np.ndarray:
    """Return each episode's exclusive end row, as integers that rise to `rows`."""
    ends = given.ravel()
    whole = ends.dtype.kind in "fiu" and ends.size and (ends == np.round(ends)).all()
    if not whole or ends[-1] != rows or (np.diff(ends.astype(float), prepend=0) <= 0).any():
        raise InputError(
            f"{source}: episode_ends must be rising row counts that end at {rows}, "
            f"but is: {listing(ends.tolist(), 10)}."
        )
    return ends.astype(int)
