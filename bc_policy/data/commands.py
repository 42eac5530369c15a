"""Finds the position targets that were in force at each of a recording's states."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bc_policy.control.angles import wrapped
from bc_policy.data.episode import GAP_S
from bc_policy.data.motion import POSITION, follows, whole_rows
from bc_policy.data.streams import Recording
from bc_policy.data.trajectories import sample
from bc_policy.errors import InputError, check_choice, listing

COMMANDS, TRAJECTORY = "commands", "trajectory"  # the roles of an arm controller's topics

_LAPSED, _KEPT = 0.1, 0.01  # rad that a joint strays from an old target that it has left, or not


@dataclass(frozen=True)
class States:
    """The states that commands are matched with.

    `arrival` is in ns, and `stamps` are the headers' in s. `q` and `qd` are N × joints, and
    `wraps` says of each joint whether it is continuous. `lost` is what was added to each stamp, in
    s, to make up for setbacks of the controller's clock.
    """

    joints: list[str]
    arrival: np.ndarray
    stamps: np.ndarray
    q: np.ndarray
    qd: np.ndarray
    wraps: np.ndarray
    lost: np.ndarray

    @cached_property
    def clock(self) -> np.ndarray:
        """The time of each state for the controller, which may be skewed or simulated, in s."""
        usable = self.stamps[-1] > self.stamps[0] and (np.diff(self.stamps) >= 0).all()
        return self.stamps if usable else self.arrival * 1e-9

    def on_clock(self, arrival: np.ndarray) -> np.ndarray:
        """Return the controller's time, in s, at these times of arrival in ns."""
        ours, theirs = (self.arrival - self.arrival[0]) * 1e-9, (arrival - self.arrival[0]) * 1e-9
        return np.interp(theirs, ours, self.clock) + (theirs - theirs.clip(0, ours[-1]))


def command_topics(recording: Recording, joints: list[str]) -> list[str]:
    """Return the controllers' topics that can command all these joints, and so not a gripper's."""
    arrays = [
        topic
        for topic, stream in recording.commands.items()
        if recording.plays(topic, COMMANDS) and stream.width >= len(joints)
    ]
    trajectories = [
        topic
        for topic, stream in recording.trajectories.items()
        if recording.metadata.get(TRAJECTORY, topic) == topic and set(joints) <= set(stream.names)
    ]
    return arrays + trajectories


def array_joints(recording: Recording, topic: str, given: Sequence[str]) -> list[str]:
    """Return a command array's joints as the user or the recorder named them, if either did."""
    listed = recording.metadata.get("command_joints", "").split(",")
    names, width = list(given or filter(None, listed)), recording.commands[topic].width
    if names and len(names) != width:
        raise InputError(
            f"{topic} carries {width} numbers, but {len(names)} joints are named for it: "
            f"{listing(names)}."
        )
    return names


def array_columns(
    names: list[str], joints: list[str], topic: str, commands: np.ndarray, motion: np.ndarray
) -> list[int]:
    """Return each joint's column: by `names`, or with none the one that its motion followed."""
    if names:
        for joint in joints:
            check_choice(f"joint on {topic}:", joint, names)
        return [names.index(joint) for joint in joints]
    from scipy.optimize import linear_sum_assignment

    sent, measured = whole_rows(commands, motion)
    costs = [(wrapped(sent - column[:, None]) ** 2).sum(axis=0) for column in measured.T]
    return linear_sum_assignment(np.array(costs))[1].tolist()


def position_targets(
    recording: Recording, topic: str, states: States, command_joints: Sequence[str] = ()
) -> np.ndarray | None:
    """Return a topic's targets as N × joints, or None if they are not the arm's position targets.

    The recorder's word for the controller's kind is taken. Otherwise the arm must follow them.
    """
    kind = recording.metadata.get("command_kind", "")
    if topic in recording.commands:
        if kind in ("velocity", "effort") or recording.commands[topic].width < len(states.joints):
            return None
        rows, since = held(states, *recording.commands[topic].series())
        names = array_joints(recording, topic, command_joints)
        targets = rows[:, array_columns(names, states.joints, topic, rows, states.q)]
        targets = while_in_force(targets, since, states.clock, states.q)
        declared = kind == "position" and recording.plays(topic, COMMANDS)
    else:
        columns = [named_target(recording, topic, states, i) for i in range(len(states.joints))]
        targets = np.column_stack(columns)
        declared = kind == TRAJECTORY and recording.plays(topic, TRAJECTORY)
    targets[~np.isfinite(targets).all(axis=1)] = np.nan
    if declared and np.isfinite(targets).any():
        return targets
    return targets if follows(POSITION, targets, states.q) else None


def named_target(
    recording: Recording, topic: str, states: States, column: int, stroke: float = 1.0
) -> np.ndarray:
    """Return one joint's target at each state, from a `JointTrajectory` or `JointState` topic."""
    joint, q = states.joints[column], states.q[:, column]
    stream = recording.trajectories.get(topic) or recording.joint_states[topic]
    check_choice(f"joint on {topic}:", joint, stream.names)
    if topic in recording.trajectories:
        points = recording.trajectories[topic].points(joint)
        lost = states.lost.take(np.searchsorted(states.arrival, points.came) - 1, mode="clip")
        points = points._replace(
            stamps=np.where(points.stamps == 0, 0, points.stamps + lost),
            came=states.on_clock(points.came),
            others=states.on_clock(points.others),
        )
        targets, since = sample(points, states.clock, q, bool(states.wraps[column]))
    else:
        sent, positions = recording.joint_states[topic].series(joint, "position")
        rows, since = held(states, sent, positions[:, None])
        targets = rows[:, 0]
    return while_in_force(targets[:, None], since, states.clock, q[:, None], stroke)[:, 0]


def held(states: States, sent: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the newest finite row sent before each state, and the controller's time of that."""
    finite = np.isfinite(rows).all(axis=1)
    if not finite.all():  # a controller drops the others
        sent, rows = sent[finite], rows[finite]
    newest = np.searchsorted(sent, states.arrival, side="right")
    nothing = np.full((1, rows.shape[1]), np.nan, rows.dtype)
    return np.vstack((nothing, rows))[newest], np.append(np.nan, states.on_clock(sent))[newest]


def while_in_force(
    targets: np.ndarray, since: np.ndarray, time: np.ndarray, q: np.ndarray, stroke: float = 1.0
) -> np.ndarray:
    """Put NaN where joints have left an old target, since something unheard then moves them.

    `targets` and `q` are N × joints. `since` is when each row's target was sent or last changed.
    `stroke` is a gripper's, which then stands for one rad.
    """
    old = np.flatnonzero(time - since > GAP_S)
    for rows in np.split(old, np.flatnonzero(np.diff(since[old])) + 1):
        errors = np.abs(wrapped((targets[rows] - q[rows]) / stroke))
        strayed = np.nan_to_num(errors - np.fmin.accumulate(errors)).max(axis=1)
        if len(lapsed := np.flatnonzero(strayed > _LAPSED)):
            kept = np.flatnonzero(strayed[: lapsed[0]] < _KEPT)
            targets[rows[kept[-1] + 1 :]] = np.nan
    return targets
