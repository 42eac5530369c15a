"""Finds a gripper's state and action in a recording."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from bc_policy.control.setting import Gripper
from bc_policy.data.actions import pair
from bc_policy.data.commands import (
    COMMANDS,
    States,
    array_columns,
    array_joints,
    command_topics,
    held,
    named_target,
    while_in_force,
)
from bc_policy.data.manifest import gripper_from, parse_json
from bc_policy.data.messages import ACTION_TOPIC
from bc_policy.data.motion import whole_rows
from bc_policy.data.streams import Recording
from bc_policy.errors import check_choice

GRIPPER_COMMANDS = "gripper_commands"  # the role of a gripper's own topic

# As shares of the full stroke:
_TRAVEL = 0.1  # less than this shows no intent
_SQUEEZE = 0.15  # how far past an object the fingers are told to go
_ASTRAY = 0.5  # an unnamed column that is usually farther than this from the gripper is not its

_LEAD_S = 0.25  # by which an inferred command is ahead of the fingers
_ALIKE = 0.7  # the least correlation between a gripper and an unnamed column that commands it


def recorded_gripper(recording: Recording) -> Gripper | None:
    """The gripper that the recorder was told of."""
    return recording.setting("gripper", lambda text: gripper_from(parse_json(text)))


def gripper_columns(
    recording: Recording,
    gripper: Gripper | None,
    topic: str,
    action_topic: str,
    states: States,
    command_joints: Sequence[str] = (),
) -> np.ndarray:
    """Return the measured and the commanded closure at each of the arm's states, as N × 2.

    The command is the one that was sent, wherever one was heard, and else is inferred.
    """
    arrival = states.arrival
    if gripper is None:
        return np.empty((len(arrival), 0))
    stream = recording.joint_states[topic]
    check_choice(f"gripper joint on {topic}:", gripper.joint, stream.names)
    times, positions = stream.series(gripper.joint, "position")
    newest = np.searchsorted(times, arrival, side="right") - 1
    q = np.where(newest >= 0, positions[newest], np.nan)
    measured = np.asarray(gripper.closure(q))
    commanded = inferred_commands((arrival - arrival[0]) * 1e-9, measured)
    if np.isfinite(q).any():
        hand = replace(states, joints=[gripper.joint], q=q[:, None], wraps=np.zeros(1, bool))
        stroke = abs(gripper.open - gripper.closed)
        for told in (
            *_in_arrays(recording, action_topic, hand, stroke, states, command_joints),
            *_by_name(recording, action_topic, hand, stroke),
        ):
            commanded = np.where(np.isnan(told), commanded, gripper.closure(told))
    return np.column_stack((measured, commanded))


def _in_arrays(
    recording: Recording,
    action_topic: str,
    hand: States,
    stroke: float,
    arm: States,
    command_joints: Sequence[str],
) -> Iterator[np.ndarray]:
    """The gripper's target at each state, or NaN, from each command array that has it."""
    of_arm = {action_topic, *command_topics(recording, arm.joints)}
    positions = recording.metadata.get("command_kind") not in ("velocity", "effort")
    for topic, stream in recording.commands.items():
        own = recording.plays(topic, GRIPPER_COMMANDS)
        if not (positions if topic in of_arm else own or recording.plays(topic, COMMANDS)):
            continue
        rows, since = held(hand, *stream.series())
        names = list(hand.joints) if own and stream.width == 1 else []
        if topic in of_arm:
            names = array_joints(recording, topic, command_joints if topic == action_topic else ())
            if not names:
                rows = np.delete(rows, array_columns([], arm.joints, topic, rows, arm.q), axis=1)
        rows /= stream.scale  # a gripper is never in degrees
        if names:
            columns = [column for column, name in enumerate(names) if name in hand.joints]
        else:
            columns = _followed(rows, hand.q, stroke)
        for column in columns:
            yield while_in_force(rows[:, [column]], since, hand.clock, hand.q, stroke)[:, 0]


def _by_name(
    recording: Recording, action_topic: str, hand: States, stroke: float
) -> Iterator[np.ndarray]:
    """The same from each topic whose messages name the gripper's joint, the executor's last."""
    (joint,) = hand.joints
    for topic, trajectories in recording.trajectories.items():
        if joint in trajectories.names:
            yield named_target(recording, topic, hand, 0, stroke)
    actions = recording.joint_states.get(action_topic)
    if actions and joint in actions.names:
        if recording.plays(action_topic, ACTION_TOPIC):
            sent, positions = actions.series(joint, "position")
            yield pair(hand.arrival, sent, positions[:, None])[0][:, 0]
        else:
            yield named_target(recording, action_topic, hand, 0, stroke)


def _followed(commands: np.ndarray, q: np.ndarray, stroke: float) -> list[int]:
    """The column of an unnamed array that the gripper followed, if there is one."""
    sent, measured = whole_rows(commands, q)
    if not sent.size or np.ptp(measured) < _TRAVEL * stroke:
        return []
    misses = np.abs(sent - measured).mean(axis=0)
    column = int(misses.argmin())
    if misses[column] > _ASTRAY * stroke or not np.ptp(sent[:, column]):
        return []
    return [column] if np.corrcoef(sent[:, column], measured[:, 0])[0, 1] > _ALIKE else []


def inferred_commands(time: np.ndarray, closures: np.ndarray) -> np.ndarray:
    """Return commands that would repeat these measured closures, whose times are in s.

    Each is a little ahead of the fingers, and an opening ends where theirs did. A closing goes
    a little farther, since fingers that are told to stop at an object do not grip it.
    """
    commands = np.full(len(closures), np.nan)
    known = np.flatnonzero(np.isfinite(closures))
    if not len(known):
        return commands
    closing = _is_closing(closures[known])
    starts = np.flatnonzero(np.diff(closing, prepend=~closing[0]))
    for rows, closes in zip(np.split(known, starts[1:]), closing[starts]):
        reached = (np.maximum if closes else np.minimum).accumulate(closures[rows])
        ahead = reached[np.searchsorted(time[rows], time[rows] + _LEAD_S, side="right") - 1]
        commands[rows] = np.maximum(ahead, np.minimum(ahead + _SQUEEZE, 1)) if closes else ahead
    return commands


def _is_closing(closures: np.ndarray) -> np.ndarray:
    """Whether the gripper last moved to close. One that starts partly closed may hold something."""
    flags = np.empty(len(closures), bool)
    turning_point = closures[0]
    moved = closures[np.abs(closures - turning_point) > _TRAVEL]
    closing = bool(turning_point > 2 * _TRAVEL and not (moved[:1] > turning_point).any())
    for row, closure in enumerate(closures.tolist()):
        if (closure > turning_point) == closing:
            turning_point = closure
        elif abs(closure - turning_point) > _TRAVEL:
            closing, turning_point = not closing, closure
        flags[row] = closing
    return flags
