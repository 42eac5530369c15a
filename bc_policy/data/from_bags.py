"""Makes a dataset of bags, with an episode for each. The first one decides the joints."""

import math
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from bc_policy.control.spaces import SPACES
from bc_policy.data.align import Aligned, align, choose_state_topic
from bc_policy.data.episode import Dataset, Episode
from bc_policy.data.gripper import recorded_gripper
from bc_policy.data.joint_groups import alternates, arm_joints, jumps
from bc_policy.data.messages import ACTION_TOPIC
from bc_policy.data.options import (
    RADIAN_RANGE,
    Imported,
    ImportOptions,
    from_degrees,
    missing_joints,
    widest_reading,
)
from bc_policy.data.sensors import recorded_sensors
from bc_policy.data.streams import CHANNELS, JointStream, Recording, TrajectoryStream
from bc_policy.errors import InputError, check_choice, listing


def import_bags(recordings: Iterable[Recording], options: ImportOptions) -> Imported:
    options.refuse(
        ["time", "time_unit", "rate", "episode", "layout", "action_kind", "max_speed"],
        "a bag has its own times and kinds of message",
    )
    if options.units == "other" or options.of_servos:
        raise InputError("A bag's joints must be in radians or degrees: give --units rad or deg.")
    dataset, taken = None, []
    for recording in recordings:
        topic = choose_state_topic(recording, options.topic)
        joints = _convert(recording, topic, options)
        dataset = dataset or _arm(recording, topic, joints, options)
        aligned = align(recording, dataset, topic, options.action_topic, options.action)
        _check(recording, aligned, dataset, options)
        dataset.action_space = aligned.action_space
        is_first, takes = not dataset.episodes, _takes(aligned, dataset.joints)
        dataset.episodes += [replace(take, origin=recording.name) for take in takes]
        units = "degrees, converted to radians" if options.units == "deg" else "rad and m"
        taken.append(
            f"{recording.name}: the time is {aligned.clock}; the state is {topic}, in {units}; "
            f"the action is {aligned.action_origin}."
        )
        remarks = list(recording.remarks)
        if len(takes) > 1:
            remarks.append("a new episode starts wherever the arm jumps as the clock goes back")
        used = [*dataset.joints, dataset.gripper.joint] if dataset.gripper else dataset.joints
        unused = [name for name in recording.joint_states[topic].names if name not in used]
        if unused and not options.state:
            remarks.append(
                f"these joints are left out: {listing(unused)}. To take them, see --state, "
                "--tip-link and --gripper"
            )
        taken += [f"{recording.name}: {remark}." for remark in remarks]
        topics = (*recording.commands, *recording.trajectories, *recording.joint_states)
        others = [t for t in topics if t != topic and not t.startswith(CHANNELS)]
        if others and not options.action_topic and aligned.action_origin.endswith("velocities"):
            taken.append(f"For commands as the action, give --action-topic: {listing(others)}.")
        offered = sorted(recording.offered - set(recording.goals))
        if offered and is_first and not dataset.sensors:
            taken.append(f"For the policy to see them too, give --sensors: {listing(offered)}.")
    assert dataset is not None
    return Imported(dataset, taken)


def _takes(aligned: Aligned, joints: list[str]) -> list[Episode]:
    """Divide a recording where the clock and the arm both start again, as in a simulator."""
    whole = aligned.episode
    rows = np.array([row for row in aligned.setbacks if 0 < row < len(whole.time)], int)
    period = whole.duration / len(whole.time)
    starts = rows[jumps(joints, whole.q[rows - 1], whole.q[rows], period)].tolist()
    if not starts:
        return [whole]
    bounds = zip([0, *starts], [*starts, len(whole.time)])
    return [whole.part(slice(start, end)) for start, end in bounds if start < end]


def _convert(recording: Recording, topic: str, options: ImportOptions) -> list[str]:
    """Apply the options' names and units to the recording, and return the state's joints."""
    state = recording.joint_states[topic]
    for joint in options.state:
        check_choice(f"joint on {topic}:", joint, state.names)
    names = list(options.state or arm_joints(state))
    if not names:
        raise InputError(f"{recording.name}: the messages on {topic} name no joints.")
    joints = options.renamed(names)
    streams: list[JointStream | TrajectoryStream]
    streams = [*recording.joint_states.values(), *recording.trajectories.values()]
    for stream in streams:
        stream.rename(dict(zip(names, joints)))
        if options.units == "deg":
            stream.scale = from_degrees
    if options.units == "deg":
        for commands in recording.commands.values():
            commands.scale = math.pi / 180
    return joints


def _arm(recording: Recording, topic: str, joints: list[str], options: ImportOptions) -> Dataset:
    names, metadata = recording.joint_states[topic].names, recording.metadata
    options = replace(options, gripper=options.gripper or recorded_gripper(recording))
    among = joints if options.state else names
    arm = options.arm(joints, among, recording.urdf, metadata.get("tip_link", ""))
    if not set(arm.joints) <= set(names):
        raise missing_joints(arm, names)
    arm.sensors = recorded_sensors(recording, options.sensors)
    arm.action_space = metadata.get("action_space", "")
    if arm.action_space:
        check_choice("action space", arm.action_space, SPACES)
    return arm


def _check(recording: Recording, aligned: Aligned, arm: Dataset, options: ImportOptions) -> None:
    episode, own_log = aligned.episode, ACTION_TOPIC in recording.metadata
    if recording.cut_short and not (options.salvage or own_log):
        raise InputError(
            f"{recording.name} is cut short or damaged. To import its first "
            f"{episode.duration:.1f} s, which are whole, add --salvage."
        )
    if not episode.moves:
        raise InputError(
            f"{recording.name} holds no demonstration: the arm never moves in its "
            f"{episode.duration:.1f} s."
        )
    if not episode.duration:
        raise InputError(f"{recording.name} has no times: all its messages have the same stamps.")
    widest = widest_reading(arm.joints, episode.q)
    if widest > RADIAN_RANGE and not (options.units or own_log):
        raise InputError(
            f"{recording.name} has joint positions of up to {widest:.4g}, which is a lot for "
            "radians. Choose with --units: rad, deg."
        )
    if alternates(arm.joints, episode.time, episode.q):
        raise InputError(
            f"{recording.name}: the positions on {aligned.state_topic} jump back and forth between "
            "two motions. Two arms or publishers use the same joint names, or the bag was sorted "
            "after its clock was set back. Record each arm under its own joint names or topic."
        )
