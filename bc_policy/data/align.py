"""Makes an episode of a recording, whether the recorder wrote it or anyone else."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from bc_policy.control.spaces import SPACES
from bc_policy.data.actions import choose_action_topic, find_actions
from bc_policy.data.angles import wrapping
from bc_policy.data.commands import States
from bc_policy.data.episode import Dataset, Episode
from bc_policy.data.gripper import gripper_columns
from bc_policy.data.joint_groups import early_ends, joined_states
from bc_policy.data.messages import ACTION_TOPIC
from bc_policy.data.motion import VELOCITY, fill_velocities
from bc_policy.data.sensors import sensed
from bc_policy.data.setbacks import lost_time
from bc_policy.data.streams import Recording
from bc_policy.errors import InputError, check_choice, listing

if TYPE_CHECKING:
    from bc_policy.control.robot import Robot


@dataclass(frozen=True)
class Aligned:
    """An episode, and what was taken as its time, its state and its action."""

    episode: Episode
    state_topic: str
    action_origin: str
    action_space: str
    clock: str
    setbacks: list[int]  # the first row after each time that the clock was set back


def choose_state_topic(recording: Recording, requested: str = "") -> str:
    topics = [t for t in recording.joint_states if not recording.plays(t, ACTION_TOPIC)]
    if not topics:
        cut = " It is cut short or damaged." if recording.cut_short else ""
        raise InputError(
            f"{recording.name} holds no demonstration: it has no JointState messages.{cut} "
            f"Its topics: {listing(sorted(recording.topics))}."
        )
    if requested:
        check_choice("joint state topic", requested, topics)
        return requested
    named = [topic for topic in topics if recording.plays(topic, "joint_states")]
    topics = ["/joint_states"] if "/joint_states" in named else named or topics
    topics = [topic for topic in topics if topic not in recording.wanted] or topics
    if len(topics) > 1:
        raise InputError(
            f"{recording.name} has several JointState topics. "
            f"Choose one with --topic: {listing(topics)}."
        )
    return topics[0]


def align(
    recording: Recording,
    arm: Dataset,
    topic: str = "",
    action_topic: str = "",
    command_joints: Sequence[str] = (),
) -> Aligned:
    """Give each joint state the goal in force at its arrival, and the next action sent.

    Where `arm.action_space` is empty, the actions stay in the space that they were sent in.
    """
    topic, joints, robot = choose_state_topic(recording, topic), arm.joints, arm.robot
    stream = recording.joint_states[topic]
    if missing := [joint for joint in joints if joint not in stream.names]:
        raise InputError(
            f"{recording.name}: {topic} lacks {listing(missing)}. It has: {listing(stream.names)}."
        )
    arrival, stamps, q, qd = joined_states(stream, joints)
    time, clock = (arrival - arrival[0]) * 1e-9, "each message's arrival"
    lost = np.broadcast_to(0.0, len(stamps))
    if (stamps[1:] < stamps[:-1]).any():
        lost = lost_time(((stamps - stamps[0]) * 1e9).astype(np.int64)) * 1e-9
        stamps += lost
    states = States(joints, arrival, stamps, q, qd, wrapping(arm, [q]), lost)
    if recording.metadata.get("clock") == "simulated" or not time[-1]:
        time, clock = np.maximum.accumulate(stamps - stamps[0]), "the header stamps"
    # Arrival times jitter, so velocities come from the header stamps if those rise throughout.
    fill_velocities(stamps - stamps[0] if (stamps[1:] > stamps[:-1]).all() else time, q, qd)
    action_topic = choose_action_topic(recording, action_topic, joints)
    actions = find_actions(recording, action_topic, states, arm.action_space, command_joints)
    space = arm.action_space or actions.space

    notes = []
    if recording.cut_short:
        notes.append(f"the file is cut short; its first {time[-1]:.1f} s are whole")
    watched = [*joints, arm.gripper.joint] if arm.gripper else joints
    for silent, seconds in early_ends(stream, watched, arrival, recording.end):
        which = "" if set(joints) <= set(silent) else f" of {listing(silent)}"
        notes.append(
            f"it is cut short: the joint states{which} stop {seconds:.1f} s before the recording "
            "does, as when a driver dies. Drop it, unless the task was done by then"
        )
    if recording.setbacks:
        moments = listing((f"{(t - arrival[0]) * 1e-9:.2f}" for t in recording.setbacks), 5)
        notes.append(f"the clock was set back at {moments} s; its time runs on from there")
    if actions.gaps:
        notes.append(f"{actions.gaps} gaps in {action_topic}; states in them have no action")
    rows = _thin(time, recording.setting("rate", float, 0.0))
    action = actions.values[rows]
    if actions.space == VELOCITY:
        action = SPACES[space].of_velocities(robot, q[rows], qd[rows], action)
    elif actions.space != space:
        raise InputError(f"{recording.name} holds torques, but the dataset's actions are {space}.")
    goal = _goals(recording, robot, arrival[rows], q[rows])
    gripper = gripper_columns(recording, arm.gripper, topic, action_topic, states, command_joints)[
        rows
    ]
    sensors, footage = sensed(recording, arm.sensors, robot, arrival[rows], time[rows], q[rows])
    episode = Episode(
        recording.name,
        time[rows],
        q[rows],
        qd[rows],
        action,
        goal,
        gripper,
        sensors,
        actions.source[rows],
        notes,
        footage=footage,
        target=actions.targets[rows] if actions.targets.size else actions.targets,
    )
    setbacks = np.searchsorted(arrival[rows], recording.setbacks).tolist()
    return Aligned(episode, topic, actions.origin, space, clock, setbacks)


def _thin(time: np.ndarray, rate: float) -> np.ndarray | slice:
    """The rows to keep so that there are at most `rate` a second. None is ever made up."""
    if not rate or len(time) <= 1.1 * rate * time[-1]:
        return slice(None)
    return np.unique(np.floor(time * rate), return_index=True)[1]


def _goals(
    recording: Recording, robot: "Robot | None", arrival: np.ndarray, q: np.ndarray
) -> np.ndarray:
    if robot is None or not recording.goals:
        return np.broadcast_to(np.nan, (len(arrival), 6))
    if len(recording.goals) > 1:
        raise InputError(f"{recording.name} has several goal topics: {listing(recording.goals)}.")
    from bc_policy.control.goals import goal_in_root

    (received,) = recording.goals.values()
    received.sort(key=lambda timed: timed[0])
    goals = np.full((len(arrival), 6), np.nan)
    starts = np.searchsorted(arrival, [time for time, _ in received]).tolist()
    for (_, goal), start, end in zip(received, starts, [*starts[1:], len(arrival)]):
        if start < end:
            robot.update(q[start].astype(float))
            frame = robot.link_pose(goal.header.frame_id)
            goals[start:end] = goal_in_root(goal.pose, *frame, identity_counts=False)
    return goals
