"""Finds a recording's actions, and pairs them with its states."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bc_policy.control.step import CORRECTION, TELEOP
from bc_policy.data.episode import CORRECTED, DEMONSTRATED, GAP_S, gap_threshold
from bc_policy.data.messages import ACTION_TOPIC
from bc_policy.data.motion import POSITION, TORQUE, VELOCITY, follows, whole_rows
from bc_policy.data.streams import Recording
from bc_policy.errors import InputError, check_choice, listing

MEASURED = "measured"  # in place of a topic: the action is the measured motion


@dataclass
class Actions:
    """An action and its author for each state, and where they were taken from."""

    values: np.ndarray
    source: np.ndarray
    origin: str
    gaps: int = 0
    space: str = VELOCITY


def choose_action_topic(recording: Recording, requested: str) -> str:
    """The executor's own report if there is one, else a controller's commands, else the motion."""
    requested = requested or recording.metadata.get("action_topic", "")
    if requested:
        check_choice(
            "action topic", requested, [*recording.commands, *recording.joint_states, MEASURED]
        )
        return requested
    found = [topic for topic in recording.joint_states if recording.plays(topic, ACTION_TOPIC)]
    found = found or [topic for topic in recording.commands if recording.plays(topic, "commands")]
    if len(found) > 1:
        raise InputError(
            f"{recording.name} has several command topics. "
            f"Choose one with --action-topic: {listing([*found, MEASURED])}."
        )
    return found[0] if found else MEASURED


def find_actions(
    recording: Recording,
    topic: str,
    joints: list[str],
    time: np.ndarray,
    motion: dict[str, np.ndarray],
    command_joints: Sequence[str],
) -> Actions:
    """The action for each state. `time` is the states' time of arrival in ns.

    `motion` holds the measured velocities, and the positions if position targets may be taken.
    """
    everywhere = np.full(len(time), DEMONSTRATED, np.int8)
    measured = "the measured joint velocities"
    if topic == MEASURED:
        return Actions(motion[VELOCITY], everywhere, measured)

    if stream := recording.joint_states.get(topic):
        for joint in joints:
            check_choice(f"joint on {topic}:", joint, stream.names)
        offered = {}
        for space in motion:
            series = (stream.series(joint, space.removeprefix("joint_")) for joint in joints)
            offered[space] = np.hstack(
                [pair(time, sent, rows[:, None])[0] for sent, rows in series]
            )
        sent, authors = stream.frame_ids(joints[0])
        codes = DEMONSTRATED * (authors == TELEOP) + CORRECTED * (authors == CORRECTION)
        paired, gaps = pair(time, sent, codes[:, None])
        if recording.plays(topic, ACTION_TOPIC):
            source = np.nan_to_num(paired[:, 0]).astype(np.int8)
            return Actions(offered[VELOCITY], source, f"velocities on {topic}", gaps)
    else:
        commands, gaps = pair(time, *recording.commands[topic].series())
        listed = recording.metadata.get("command_joints", "").split(",")
        if names := command_joints or [name for name in listed if name]:
            ordered = _order_by_name(commands, names, joints, topic)
            if recording.metadata.get("command_kind") == "effort":
                return Actions(ordered, everywhere, f"torques on {topic}", gaps, TORQUE)
            offered = dict.fromkeys(motion, ordered)
        else:
            offered = {space: _order_by_motion(commands, motion[space]) for space in motion}

    for space, values in offered.items():
        if follows(space, values, motion[space]):
            what = "position targets" if space == POSITION else "velocities"
            return Actions(values, everywhere, f"{what} on {topic}", gaps, space)
    return Actions(motion[VELOCITY], everywhere, f"{measured}, which {topic} does not match")


def pair(time: np.ndarray, sent: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, int]:
    """For each state, the first row sent after it; and the number of gaps between rows.

    The action never precedes its state, which would show the policy the action's own result.
    """
    following = np.searchsorted(sent, time).clip(max=len(sent) - 1)
    wait = (sent[following] - time) * 1e-9
    paired = np.where(((wait >= 0) & (wait <= 1.5 * GAP_S))[:, None], rows[following], np.nan)
    seconds = (sent - sent[0]) * 1e-9
    return paired, int((np.diff(seconds) > gap_threshold(seconds)).sum())


def _order_by_name(
    commands: np.ndarray, names: Sequence[str], joints: list[str], topic: str
) -> np.ndarray:
    if len(names) != commands.shape[1]:
        raise InputError(
            f"{topic} carries {commands.shape[1]} numbers, but {len(names)} joints are named "
            f"for it: {listing(names)}."
        )
    for joint in joints:
        check_choice(f"joint on {topic}:", joint, names)
    return commands[:, [names.index(joint) for joint in joints]]


def _order_by_motion(commands: np.ndarray, motion: np.ndarray) -> np.ndarray:
    """An array names no joints: give each joint the column that its motion followed."""
    from scipy.optimize import linear_sum_assignment

    if commands.shape[1] < motion.shape[1]:
        return np.full_like(motion, np.nan)
    sent, measured = whole_rows(commands, motion)
    _, columns = linear_sum_assignment((sent**2).sum(axis=0) - 2 * measured.T @ sent)
    return commands[:, columns]
