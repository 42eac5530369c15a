"""Finds a gripper's state and action in a recording."""

import json

import numpy as np

from bc_policy.control.setting import Gripper
from bc_policy.data.actions import pair
from bc_policy.data.streams import Recording
from bc_policy.errors import InputError, check_choice

_TRAVEL = 0.1  # of the full stroke; less than this shows no intent


def recorded_gripper(recording: Recording) -> Gripper | None:
    """The gripper that the recorder was told of."""
    try:
        given = json.loads(recording.metadata.get("gripper", "null"))
        return Gripper(**given) if given else None
    except (ValueError, TypeError) as error:
        raise InputError(f"{recording.name} has damaged metadata ({error}).") from error


def gripper_columns(
    recording: Recording,
    gripper: Gripper | None,
    topic: str,
    action_topic: str,
    arrival: np.ndarray,
) -> np.ndarray:
    """The measured and the commanded closure at each of the arm's states."""
    if gripper is None:
        return np.empty((len(arrival), 0))
    stream = recording.joint_states[topic]
    check_choice(f"gripper joint on {topic}:", gripper.joint, stream.names)
    times, positions = stream.series(gripper.joint, "position")
    newest = np.searchsorted(times, arrival, side="right") - 1
    closures = np.asarray(gripper.closure(positions))
    measured = np.where(newest >= 0, closures[newest], np.nan)
    commanded = intent(closures)[newest.clip(min=0)]

    actions = recording.joint_states.get(action_topic)
    if actions and gripper.joint in actions.names:
        sent, positions = actions.series(gripper.joint, "position")
        told = gripper.closure(pair(arrival, sent, positions[:, None])[0][:, 0])
        commanded = np.where(np.isnan(told), commanded, told)
    return np.column_stack((measured, commanded))


def intent(closures: np.ndarray) -> np.ndarray:
    """Fully open or fully closed, by the way that the gripper last moved.

    The measured position would make a poor command: fingers told to stop at an object do not grip.
    """
    closed = np.empty(len(closures))
    turning_point = closures[0]
    closing = bool(turning_point > 2 * _TRAVEL)
    for row, closure in enumerate(closures.tolist()):
        if (closure > turning_point) == closing or np.isnan(turning_point):
            turning_point = closure
        elif abs(closure - turning_point) > _TRAVEL:
            closing, turning_point = not closing, closure
        closed[row] = closing
    return closed
