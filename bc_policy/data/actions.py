"""Finds a recording's actions, and pairs them with its states."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from bc_policy.control.setting import NOTHING
from bc_policy.control.step import CORRECTION, TELEOP
from bc_policy.data.commands import (
    States,
    array_columns,
    array_joints,
    command_topics,
    held,
    position_targets,
)
from bc_policy.data.episode import CORRECTED, DEMONSTRATED, GAP_S, gap_threshold
from bc_policy.data.messages import ACTION_TOPIC
from bc_policy.data.motion import POSITION, TORQUE, VELOCITY, follows
from bc_policy.data.streams import Recording
from bc_policy.errors import InputError, check_choice, listing

MEASURED = "measured"  # in place of a topic: the action is the measured motion

_UNHEARD_SHARE = 0.25  # of the motion; with more than this, the targets cannot serve as actions
_AT_REST = 0.02  # rad/s


@dataclass
class Actions:
    """An action and its author for each state, where they came from, and `Episode.target`."""

    values: np.ndarray
    source: np.ndarray
    origin: str
    gaps: int = 0
    space: str = VELOCITY
    targets: np.ndarray = field(default_factory=lambda: NOTHING)


def choose_action_topic(recording: Recording, requested: str, joints: list[str]) -> str:
    """The executor's own report if there is one, else a controller's commands, else the motion."""
    requested = requested or recording.metadata.get("action_topic", "")
    if requested:
        topics = [*recording.commands, *recording.trajectories, *recording.joint_states]
        check_choice("action topic", requested, [*topics, MEASURED])
        return requested
    found = [topic for topic in recording.joint_states if recording.plays(topic, ACTION_TOPIC)]
    found = found or command_topics(recording, joints)
    if len(found) > 1:
        raise InputError(
            f"{recording.name} has several command topics. "
            f"Choose one with --action-topic: {listing([*found, MEASURED])}."
        )
    return found[0] if found else MEASURED


def find_actions(
    recording: Recording, topic: str, states: States, space: str, command_joints: Sequence[str]
) -> Actions:
    """Return the action for each state, and the position targets if any topic has them.

    `space` is the dataset's. Position targets become the action only if it is theirs, or empty.
    """
    everywhere = np.full(len(states.arrival), DEMONSTRATED, np.int8)
    measured = Actions(states.qd, everywhere, "the measured joint velocities")
    if topic == MEASURED or recording.plays(topic, ACTION_TOPIC):
        actions = measured if topic == MEASURED else _executors(recording, topic, states)
        topics = command_topics(recording, states.joints)
        found = (position_targets(recording, t, states, command_joints) for t in topics)
        return replace(actions, targets=next((t for t in found if t is not None), NOTHING))

    targets = position_targets(recording, topic, states, command_joints)
    if targets is not None:
        measured.targets = targets
        if space not in ("", POSITION):
            return measured
        if _is_mostly_commanded(states, targets):
            # The next state's target is the first that was chosen with this state known.
            following = np.vstack((targets[1:], targets[-1:]))
            return Actions(
                following, everywhere, f"position targets on {topic}", 0, POSITION, targets
            )
    elif topic not in recording.trajectories:
        values, gaps = _paired_commands(recording, topic, states, command_joints)
        if topic in recording.commands and recording.metadata.get("command_kind") == "effort":
            return Actions(values, everywhere, f"torques on {topic}", gaps, TORQUE)
        if follows(VELOCITY, values, states.qd):
            return Actions(values, everywhere, f"velocities on {topic}", gaps)
    return replace(measured, origin=f"{measured.origin}, which {topic} does not match")


def _executors(recording: Recording, topic: str, states: States) -> Actions:
    values, _ = _paired_commands(recording, topic, states, ())
    sent, authors = recording.joint_states[topic].frame_ids(states.joints[0])
    codes = DEMONSTRATED * (authors == TELEOP) + CORRECTED * (authors == CORRECTION)
    paired, gaps = pair(states.arrival, sent, codes[:, None])
    source = np.nan_to_num(paired[:, 0]).astype(np.int8)
    return Actions(values, source, f"velocities on {topic}", gaps)


def _is_mostly_commanded(states: States, targets: np.ndarray) -> bool:
    """An arm may also be moved by what cannot be overheard, such as a trajectory action's goals."""
    speeds = np.nan_to_num((states.qd**2).sum(axis=1))
    return bool(speeds[np.isnan(targets[:, 0])].sum() <= _UNHEARD_SHARE * speeds.sum())


def _paired_commands(
    recording: Recording, topic: str, states: States, command_joints: Sequence[str]
) -> tuple[np.ndarray, int]:
    """The velocities or torques sent after each state, and the number of gaps in them."""
    if stream := recording.joint_states.get(topic):
        for joint in states.joints:
            check_choice(f"joint on {topic}:", joint, stream.names)
        series = (stream.series(joint, "velocity") for joint in states.joints)
        columns, gaps = zip(*(pair(states.arrival, sent, rows[:, None]) for sent, rows in series))
        return np.hstack(columns), gaps[0]
    sent, rows = recording.commands[topic].series()
    names = array_joints(recording, topic, command_joints)
    if not names and rows.shape[1] < len(states.joints):
        return np.full_like(states.qd, np.nan), 0
    values, gaps = pair(states.arrival, sent, rows)
    order = array_columns(names, states.joints, topic, values, states.qd)
    values = values[:, order]
    if recording.metadata.get("command_kind") != "effort" and np.isnan(values).any():
        # A forward controller keeps its last velocity, which a driver need not send again.
        last = held(states, sent, rows)[0][:, order]
        missed = np.linalg.norm(last - states.qd, axis=1)
        kept = np.isnan(values[:, 0]) & (missed < np.linalg.norm(last, axis=1) / 2 + _AT_REST)
        values[kept] = last[kept]
        if np.isfinite(values[states.arrival > sent[0]]).all():
            gaps = 0
    return values, gaps


def pair(time: np.ndarray, sent: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, int]:
    """For each state, the first row sent after it; and the number of gaps between rows.

    The action never precedes its state, which would show the policy the action's own result.
    """
    following = np.searchsorted(sent, time).clip(max=len(sent) - 1)
    wait = (sent[following] - time) * 1e-9
    paired = np.where(((wait >= 0) & (wait <= 1.5 * GAP_S))[:, None], rows[following], np.nan)
    seconds = (sent - sent[0]) * 1e-9
    return paired, int((np.diff(seconds) > gap_threshold(seconds)).sum())
