"""Reads MATLAB files: the textbook's `manip_demos.mat`, or any matrices with a row a sample."""

import math
import zlib
from pathlib import Path

from scipy.io import loadmat, whosmat
from scipy.io.matlab import MatReadError

from bc_policy.data.arrays import check_shapes
from bc_policy.data.episode import Matrices
from bc_policy.data.npz import has_matrices, matrices_from
from bc_policy.data.options import ImportOptions
from bc_policy.data.table import Table, check_size
from bc_policy.errors import InputError, listing

_DAMAGED = (MatReadError, ValueError, TypeError, IndexError, OSError, zlib.error)
_NUMERIC = ("double", "single", "int", "uint", "logical")


def variables(path: Path) -> dict[str, tuple[int, ...]]:
    """The shape of each matrix of numbers."""
    try:
        with path.open("rb") as file:
            return {name: shape for name, shape, kind in whosmat(file) if kind.startswith(_NUMERIC)}
    except NotImplementedError as error:
        raise InputError("It is a MATLAB 7.3 file. Save it again with save(…, '-v7').") from error
    except _DAMAGED as error:
        raise InputError(f"It is not a MATLAB file, or is cut short ({error}).") from error


def read_mat(path: Path, options: ImportOptions) -> Matrices | Table:
    shapes = variables(path)
    check_size(sum(math.prod(shape) for shape in shapes.values()))
    try:
        with path.open("rb") as file:
            loaded = loadmat(file, variable_names=list(shapes))
        arrays = {name: loaded[name] for name in shapes}
    except (*_DAMAGED, KeyError) as error:
        raise InputError(f"It is damaged or cut short ({error}).") from error
    if has_matrices(arrays):
        return matrices_from(arrays, "It")
    if not options.state or not arrays:
        held = listing(f"{name} ({'×'.join(map(str, shape))})" for name, shape in shapes.items())
        raise InputError(
            f"It has no Phi_tilde and A, but holds: {held}. Choose variables, or columns counted "
            "from 1, with --state and --action, as in --state 1-21 --action 22-28."
        )
    table, rows = Table(path.stem, anonymous=True), max(map(len, arrays.values()))
    for name, array in arrays.items():
        if len(array) == rows and array.size and array.dtype.kind != "c":
            check_shapes([(name, array.shape)])
            table.add(name, array)
    table.state, table.action = table.find(options.state), table.find(options.action)
    table.joints = table.state
    if options.time:
        table.time = table.matrix(table.find([options.time]))[:, 0]
        table.clock = f"{options.time}, in s"
    return table
