"""Gives plain matrices their arm back, where a state is `[q, q̇, goal − tip, closure, sensors]`."""

from dataclasses import replace

import numpy as np

from bc_policy.control.angles import wrapped
from bc_policy.control.sensors import sensor_names
from bc_policy.control.setting import NOTHING
from bc_policy.data.episode import Dataset, Episode, Matrices
from bc_policy.data.motion import POSITION
from bc_policy.errors import InputError, listing


def on_arm(data: Matrices, arm: Dataset) -> Dataset:
    """The goal's error has three columns, six for a pose, or none. `data` must have its time."""
    assert data.time is not None
    count, grips = len(arm.joints), int(arm.gripper is not None)
    goal_size = data.states.shape[1] - 2 * count - grips - len(sensor_names(arm.sensors))
    action_size = (6 if arm.action_space == "twist" else count) + grips
    if goal_size not in ((0, 3, 6) if arm.urdf else (0,)) or data.actions.shape[1] != action_size:
        raise InputError(
            f"For the joints {listing(arm.joints)}, [q, q̇, goal − tip] has "
            f"{2 * count + 3 + grips} columns and an action {action_size}, but the matrices have "
            f"{data.states.shape[1]} and {data.actions.shape[1]}. Check --urdf and --tip-link."
        )
    ends = np.cumsum((count, count, goal_size, grips))
    q, qd, errors, closure, sensors = np.split(data.states, ends, axis=1)
    action, commanded = np.split(data.actions, [action_size - grips], axis=1)
    whole = replace(
        Episode.of_motion("", data.time, q, qd, action),
        goal=_goals(arm, q, errors),
        gripper=np.hstack((closure, commanded)),
        sensors=sensors,
        target=action if arm.action_space == POSITION else NOTHING,
    )
    episodes = [
        replace(whole.part(rows), name=str(number))
        for number, rows in enumerate(data.episodes, start=1)
    ]
    return replace(arm, episodes=episodes)


def _goals(arm: Dataset, q: np.ndarray, errors: np.ndarray) -> np.ndarray:
    from scipy.spatial.transform import Rotation

    goals, size = np.full((len(q), 6), np.nan), errors.shape[1]
    if arm.robot and size:
        for row, position in enumerate(q):
            arm.robot.update(position.copy())
            goals[row, :size] = arm.robot.pose()[:size]
        goals[:, :3] += errors[:, :3]
    if size == 6:
        turned = Rotation.from_rotvec(errors[:, 3:]) * Rotation.from_rotvec(goals[:, 3:])
        goals[:, 3:] = turned.as_rotvec()
    return goals


def ends_at_jumps(q: np.ndarray, qd: np.ndarray, rate: float) -> np.ndarray:
    """Episode ends for matrices that have none: where q moves far more than q̇ accounts for."""
    possible = 3 * np.maximum(np.abs(qd[1:]), np.abs(qd[:-1])).max(axis=1) / rate + 0.05
    steps = np.abs(wrapped(np.diff(q, axis=0))).max(axis=1)
    return np.append(np.flatnonzero(steps > possible) + 1, len(q))
