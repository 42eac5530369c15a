"""Users' own feature functions.

A policy file only names its function. The code comes from files that the user lists in
`BC_POLICY_PLUGINS`, or has run already, so that loading a policy never runs what it names.
"""

import os
import runpy
from collections.abc import Callable
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from bc_policy.errors import InputError, listing

VARIABLE = "BC_POLICY_PLUGINS"

Function = Callable[[np.ndarray], ArrayLike]
_registered: dict[str, Function] = {}


def feature(function: Function) -> Function:
    """Register, under its own name, a function from one state to a few more inputs."""
    _registered[function.__name__] = function
    return function


@cache
def _run(file: Path) -> None:
    try:
        runpy.run_path(str(file))
    except Exception as error:
        raise InputError(f"{file}, named in {VARIABLE}, failed: {error!r}.") from error


def custom_features(name: str, states: np.ndarray) -> np.ndarray:
    """A row for each state."""
    if name not in _registered:
        for file in filter(None, os.environ.get(VARIABLE, "").split(os.pathsep)):
            _run(Path(file).expanduser().resolve())
    if name not in _registered:
        raise InputError(
            f"The feature function {name!r} is not known; these are: {listing(_registered)}. "
            f"Set {VARIABLE} to the Python file that marks it with @bc_policy.feature."
        )
    try:
        return np.array([np.ravel(_registered[name](row.copy())) for row in states], dtype=float)
    except Exception as error:
        raise InputError(f"The feature function {name!r} failed: {error!r}.") from error
