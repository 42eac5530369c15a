"""Finds a recording's actions, and pairs them with its states."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bc_policy.control.step import CORRECTION, TELEOP
from bc_policy.data.episode import CORRECTED, DEMONSTRATED, GAP_S, gap_threshold
from bc_policy.data.streams import Recording
from bc_policy.errors import InputError, check_choice, listing

ACTION_TOPIC = "executor_node/action"
MEASURED = "measured"  # in place of a topic: the action is the measured motion

_FOLLOWED = 0.5  # commands are velocities if they miss the measured ones by less than this share


@dataclass
class Actions:
    """An action and its author for each state, and where they were taken from."""

    values: np.ndarray
    source: np.ndarray
    origin: str
    gaps: int = 0
    are_velocities: bool = True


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
    qd: np.ndarray,
    command_joints: Sequence[str],
) -> Actions:
    """The action for each state. `time` is the states' time of arrival in ns."""
    everywhere = np.full(len(time), DEMONSTRATED, np.int8)
    if topic in recording.joint_states:
        stream = recording.joint_states[topic]
        for joint in joints:
            check_choice(f"joint on {topic}:", joint, stream.names)
        series = [stream.series(joint, ["velocity"]) for joint in joints]
        columns = [pair(time, sent, rows[:, 1:])[0] for sent, rows, _ in series]
        sent, _, authors = series[0]
        if not recording.plays(topic, ACTION_TOPIC):
            authors = np.full(len(sent), TELEOP)
        codes = DEMONSTRATED * (authors == TELEOP) + CORRECTED * (authors == CORRECTION)
        paired, gaps = pair(time, sent, codes[:, None])
        source = np.nan_to_num(paired[:, 0]).astype(np.int8)
        return Actions(np.hstack(columns), source, f"velocities on {topic}", gaps)
    if topic == MEASURED:
        return Actions(qd, everywhere, "the measured joint velocities")

    commands, gaps = pair(time, *recording.commands[topic].series())
    names = command_joints or [
        n for n in recording.metadata.get("command_joints", "").split(",") if n
    ]
    if names:
        if len(names) != commands.shape[1]:
            raise InputError(
                f"{topic} carries {commands.shape[1]} numbers, but {len(names)} joints are named "
                f"for it: {listing(names)}."
            )
        for joint in joints:
            check_choice(f"joint on {topic}:", joint, names)
        ordered = commands[:, [names.index(joint) for joint in joints]]
    else:
        ordered = _order_by_motion(commands, qd)
    if names and recording.metadata.get("command_kind") == "effort":
        return Actions(ordered, everywhere, f"torques on {topic}", gaps, are_velocities=False)
    if not _followed(ordered, qd):
        return Actions(
            qd, everywhere, f"the measured joint velocities, which {topic} does not match"
        )
    return Actions(ordered, everywhere, f"velocities on {topic}", gaps)


def pair(time: np.ndarray, sent: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, int]:
    """For each state, the first row sent after it; and the number of gaps between rows.

    The action never precedes its state, which would show the policy the action's own result.
    """
    following = np.searchsorted(sent, time).clip(max=len(sent) - 1)
    wait = (sent[following] - time) * 1e-9
    paired = np.where(((wait >= 0) & (wait <= 1.5 * GAP_S))[:, None], rows[following], np.nan)
    seconds = (sent - sent[0]) * 1e-9
    return paired, int((np.diff(seconds) > gap_threshold(seconds)).sum())


def _known_rows(commands: np.ndarray, qd: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    known = np.isfinite(commands).all(axis=1) & np.isfinite(qd).all(axis=1)
    return commands[known], qd[known]


def _followed(commands: np.ndarray, qd: np.ndarray) -> bool:
    commands, qd = _known_rows(commands, qd)
    return bool(np.linalg.norm(commands - qd) < _FOLLOWED * np.linalg.norm(qd))


def _order_by_motion(commands: np.ndarray, qd: np.ndarray) -> np.ndarray:
    """An array names no joints: give each joint the column that its motion followed."""
    from scipy.optimize import linear_sum_assignment

    if commands.shape[1] < qd.shape[1]:
        return np.full_like(qd, np.nan)
    sent, measured = _known_rows(commands, qd)
    _, columns = linear_sum_assignment((sent**2).sum(axis=0) - 2 * measured.T @ sent)
    return commands[:, columns]
