"""Reads the textbook's `Phi_tilde.txt` and `A.txt`, with an optional `episode_ends.txt`."""

import warnings
from pathlib import Path

import numpy as np

from bc_policy.data.episode import Matrices
from bc_policy.data.npz import matrices_from
from bc_policy.errors import InputError

FILES = ("Phi_tilde.txt", "A.txt", "episode_ends.txt")
MAX_TEXT_BYTES = 2**29


def is_text_matrix(file: Path) -> bool:
    """Whether this is one of the files. Only beside `Phi_tilde.txt` does a name like A.txt tell."""
    return file.name.lower() in map(str.lower, FILES) and "phi_tilde" in _files_in(file.parent)


def _files_in(folder: Path) -> dict[str, Path]:
    names = [name.lower() for name in FILES]
    return {file.stem.lower(): file for file in folder.iterdir() if file.name.lower() in names}


def read_text_matrices(folder: Path) -> Matrices:
    files = _files_in(folder)
    if "a" not in files:
        raise InputError("Phi_tilde.txt needs the actions too, as A.txt in the same folder.")
    return matrices_from({name: _read(file) for name, file in files.items()}, "It")


def _read(file: Path) -> np.ndarray:
    if file.stat().st_size > MAX_TEXT_BYTES:
        raise InputError(f"{file.name} is larger than the limit, {MAX_TEXT_BYTES >> 20} MiB.")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("error")  # NumPy only warns of an empty file
            return np.loadtxt(file, ndmin=2, encoding="utf-8-sig", comments=("#", "%"))
    except (ValueError, UserWarning) as error:
        raise InputError(
            f"{file.name} must be UTF-8 text of numbers with decimal points, separated by spaces, "
            f"with as many in every row ({str(error).partition(';')[0]})."
        ) from error
