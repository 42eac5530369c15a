"""Exports a dataset. Every format holds the same states and actions, and says what they are."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from bc_policy.control.sensors import cameras_of
from bc_policy.data import folder
from bc_policy.data.angles import unwrapped
from bc_policy.data.episode import Dataset, Matrices
from bc_policy.data.table import EXPORT_KEY
from bc_policy.data.text_matrices import FILES
from bc_policy.errors import listing
from bc_policy.export import FOLDER_FORMATS
from bc_policy.export.earlier import MARKER, file_sizes
from bc_policy.files import staged
from bc_policy.learn.samples import lesson_of, setting_of, taught_rows, usable_episodes


def export_dataset(data: Dataset | Matrices, format: str, path: Path) -> list[str]:
    """Write an export over whatever is at `path`, whole or not at all, and say what it holds."""
    left_out = []
    if isinstance(data, Dataset) and (cameras := cameras_of(data.sensors)):
        data = replace(data, sensors=[sensor for sensor in data.sensors if sensor not in cameras])
        left_out.append(f"The cameras are left out: {listing(c.topic for c in cameras)}.")
    flat = _flattened(data)
    description = folder.describe(data) | {
        "urdf": data.urdf if isinstance(data, Dataset) else "",
        "timed": flat.time is not None,
        "state_columns": flat.state_names,
        "action_columns": flat.action_names,
    }
    if format == "robomimic":
        from bc_policy.export.robomimic import write_robomimic

        remarks = write_robomimic(flat, path, json.dumps(description))
    else:
        with staged(path, over_folder=format in FOLDER_FORMATS) as draft:
            if format == "lerobot":
                from bc_policy.export.lerobot import write_lerobot

                remarks = write_lerobot(flat, draft, _environment_columns(data, flat))
            else:
                remarks = _write_matrices(flat, format, draft, json.dumps(description))
            if draft.is_dir():
                described = json.dumps(description | {"files": file_sizes(draft)}, indent=2)
                (draft / MARKER).write_text(described + "\n", encoding="utf-8")
    units = "in SI units" if isinstance(data, Dataset) else "in the data's own units"
    return [
        f"Wrote {len(flat.episodes)} episodes, {flat.frames} frames, to {path}.",
        f"The state, {units}: {listing(flat.state_names)}.",
        f"The action: {listing(flat.action_names)}.",
        *flat.notes,
        *left_out,
        *remarks,
    ]


def _flattened(data: Dataset | Matrices) -> Matrices:
    """The rows that are whole and were demonstrated, as `[q, q̇, goal − tip, closure, sensors]`."""
    if isinstance(data, Matrices):
        names = folder.describe(data)
        return replace(data, state_names=names["states"], action_names=names["actions"])
    as_read, data = data, unwrapped(data)
    episodes, notes = usable_episodes(data)
    if any(old.q is not new.q for old, new in zip(as_read.episodes, data.episodes)):
        notes.append("Continuous joints are unwrapped, so their angles may lie beyond ±π.")
    setting = setting_of(data, episodes)
    setting.goal_size = setting.given_goal_size
    parts = []
    for episode in episodes:
        lesson = lesson_of(data, setting, episode, every_row=True)
        time = episode.time[taught_rows(episode)]
        arrays = lesson.states, lesson.actions, np.array([len(time)])
        parts.append(Matrices(*arrays, setting.inputs, setting.outputs, time - time[0]))
    flat = Matrices.joined(parts)
    if missing := sum(len(episode.time) for episode in episodes) - flat.frames:
        notes.append(f"{missing} frames are left out: they lack a value or a demonstrated action.")
    return replace(flat, notes=notes)


def _environment_columns(data: Dataset | Matrices, flat: Matrices) -> list[int]:
    """The columns of `flat`'s state that hold the goal and the sensors, if they are known."""
    if isinstance(data, Matrices):
        return []
    after_joints = range(2 * len(data.joints), len(flat.state_names))
    return [column for column in after_joints if flat.state_names[column] != "gripper.closure"]


def _write_matrices(data: Matrices, format: str, draft: Path, described: str) -> list[str]:
    arrays: dict[str, Any] = {"episode_ends": data.episode_ends, EXPORT_KEY: described}
    if format == "npz":
        with draft.open("wb") as file:
            np.savez(file, states=data.states, actions=data.actions, **arrays)
        return ["Its arrays are states, actions and episode_ends."]
    features = np.column_stack((data.states, np.ones(data.frames)))
    if format == "mat":
        from scipy.io import savemat

        with draft.open("wb") as file:
            savemat(file, {"Phi_tilde": features, "A": data.actions, **arrays})
    else:
        draft.mkdir()
        for name, matrix in zip(FILES, (features, data.actions, data.episode_ends)):
            np.savetxt(draft / name, matrix, fmt="%.17g")
    return ["Phi_tilde is the state with a last column of ones, and A is the action."]
