"""Reads robomimic's HDF5 files and robosuite's raw ones, and passes ALOHA's on."""

import json
from pathlib import Path

import h5py
import numpy as np

from bc_policy.data.aloha import QPOS, read_aloha
from bc_policy.data.arrays import assign_joints, read_clock
from bc_policy.data.bag import natural_order
from bc_policy.data.hdf5_arrays import check_arrays, opened, vectors
from bc_policy.data.options import ImportOptions
from bc_policy.data.table import EXPORT_KEY, Table
from bc_policy.errors import InputError, listing

_RAW_ACTIONS = ("joint_velocities", "gripper_actuations")  # what robosuite 0.1 plays back


def read_hdf5(path: Path, options: ImportOptions) -> Table:
    with opened(path) as file:
        if QPOS in file:
            return read_aloha(path, file, options)
        if not isinstance(file.get("data"), h5py.Group):
            raise InputError(
                "It is not a robomimic or robosuite file, which has the group data, nor one of "
                f"ALOHA or ACT, which has {QPOS}. It holds: {listing(file)}."
            )
        options.refuse(["sensors"], "the pictures in a robomimic file are not read")
        table = _read_demos(path.stem, file["data"])
        attributes = file["data"].attrs
        table.export = json.loads(attributes.get(EXPORT_KEY, "null"))
        settings = json.loads(attributes.get("env_args", "{}")).get("env_kwargs", {})
        rate = float(settings.get("control_freq") or 0)
    _assign_roles(table, rate, options)
    return table


def _read_demos(name: str, data: h5py.Group) -> Table:
    names = sorted(data, key=lambda key: natural_order(Path(key)))
    groups = [data[key] for key in names if isinstance(data.get(key), h5py.Group)]
    demos = [vectors(group, skipped=("next_obs/",)) for group in groups]
    if not any(demos):
        raise InputError("It holds no demonstration: its group data has no episodes with frames.")
    if empty := [group.name for group, demo in zip(groups, demos) if not demo]:
        raise InputError(f"Its episodes {listing(empty, 10)} have no frames. Delete them.")
    check_arrays([array for demo in demos for array in demo.values()])
    # Some writers keep the state after the last action too, and some arrays are not by frame.
    lengths = [len(d["actions"]) if "actions" in d else max(map(len, d.values())) for d in demos]
    table = Table(name, episodes=np.repeat(np.arange(len(demos)), lengths))
    for key in demos[0]:
        if all(key in d and 0 <= len(d[key]) - rows <= 1 for d, rows in zip(demos, lengths)):
            table.add(key, np.concatenate([d[key][:rows] for d, rows in zip(demos, lengths)]))
        elif key in ("actions", "states") or key.startswith("obs/"):
            raise InputError(f"In some episodes, {key} is missing or has too few or too many rows.")
    return table


def _assign_roles(table: Table, rate: float, options: ImportOptions) -> None:
    groups = table.groups
    clock = read_clock(table, options)
    if not clock and rate > 0:
        table.time, table.clock = np.arange(table.frames) / rate, f"its control_freq, {rate:g} Hz"

    # An observation of the action itself would be all that a policy learned.
    state = [key for key in groups if key.startswith("obs/") and "action" not in key]
    if not state and "states" in groups:  # MuJoCo's flat state, which starts with the time
        state, first = groups["states"], table.columns[groups["states"][0]]
        assert table.episodes is not None
        steps = np.diff(first)[np.diff(table.episodes) == 0]
        if not clock and (steps >= 0).all() and (steps > 0).sum() > len(steps) / 2:
            table.time, table.clock, state = first, "states[0], in s", state[1:]
    action = ["actions"] if "actions" in groups else [key for key in _RAW_ACTIONS if key in groups]
    state = list(options.state or state)
    table.state, table.action = table.find(state), table.find(options.action or action)
    assign_joints(table, state, options)
