"""Adds recorded episodes to a dataset folder, one new log at a time."""

import json
import time
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from bc_policy.control.goals import goal_quaternion
from bc_policy.control.sensors import Sensor
from bc_policy.data import folder, messages
from bc_policy.data.camera_messages import frame_message
from bc_policy.data.episode import Dataset
from bc_policy.data.log import LogWriter
from bc_policy.data.messages import make
from bc_policy.data.sensors import channel_of
from bc_policy.errors import InputError

# A log's channels for the robot's description, and for the goal as it was placed in the root frame.
_DESCRIPTION_CHANNEL, _GOAL_CHANNEL = "/bc_policy/robot_description", "/bc_policy/root_goal"
_SYNC_PERIOD_S = 0.5  # bounds what a crash loses


class Appender:
    """`log` is the open episode, if there is one. Other processes may append at the same time."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.log: LogWriter | None = None
        self._last: Path | None = None
        self._synced = 0.0
        messages.typestore()  # slow to load, so not at the start of an episode

    def existing(self) -> Dataset | None:
        if folder.is_dataset(self.path):
            return folder.read_manifest(self.path)
        if not folder.is_vacant(self.path):
            raise InputError(f"{self.path} exists and is not a dataset. Choose a new folder.")
        return None

    @property
    def episodes(self) -> int:
        return len(folder.episode_files(self.path))

    def check_fits(self, arm: Dataset) -> None:
        """Refuse to add to a dataset of anything else."""
        if (existing := self.existing()) is None:
            return
        difference = "it has no URDF"
        if existing.robot and arm.robot:
            difference = arm.robot.difference(existing.robot)
        for name in ("action_space", "gripper", "sensors"):
            if getattr(existing, name) != getattr(arm, name):
                difference = f"its {name} is {getattr(existing, name)}, not {getattr(arm, name)}"
        if difference:
            raise InputError(f"{self.path} holds another arm: {difference}. Choose a new folder.")

    def begin(self, arm: Dataset, metadata: dict[str, str], goal: np.ndarray | None) -> str:
        """Open a new episode. Goals never expire, so the one in force is its first."""
        if self.existing() is None:
            folder.write_dataset(arm, self.path)
        self.check_fits(arm)
        metadata = metadata | {
            "robot_description": _DESCRIPTION_CHANNEL,
            "goal": _GOAL_CHANNEL,
            "tip_link": arm.tip_link,
            "action_space": arm.action_space,
            "gripper": json.dumps(arm.gripper and asdict(arm.gripper)),
            "sensors": json.dumps([asdict(sensor) for sensor in arm.sensors]),
        }
        while self.log is None:
            try:
                self.log = LogWriter(folder.next_log_path(self.path), metadata)
            except FileExistsError:
                continue  # another recorder took that number first
        self._synced = time.monotonic()
        now = time.time_ns()
        self._write(_DESCRIPTION_CHANNEL, make(messages.STRING, arm.urdf), now)
        if goal is not None:
            self.write_goal(goal, now)
        return f"Recording {self.log.path}."

    def write_goal(self, goal: np.ndarray, time_ns: int) -> None:
        pose = make(
            "geometry_msgs/msg/Pose",
            make("geometry_msgs/msg/Point", *goal[:3].tolist()),
            make("geometry_msgs/msg/Quaternion", *goal_quaternion(goal)),
        )
        self._write(_GOAL_CHANNEL, make(messages.POSE, messages.header(time_ns), pose), time_ns)

    def write_frame(self, camera: Sensor, frame: np.ndarray, time_ns: int) -> None:
        if self.log:
            message = frame_message(camera.kind, frame, time_ns)
            self.log.write(channel_of(camera), *message, time_ns, time_ns)

    def write_sensor(self, sensor: Sensor, values: Sequence[float], time_ns: int) -> None:
        if self.log:
            data = messages.encode_floats(values)
            self.log.write(channel_of(sensor), messages.FLOAT_ARRAY, data, time_ns, time_ns)

    def _write(self, topic: str, message: Any, time_ns: int) -> None:
        if self.log:
            self.log.write(topic, message.__msgtype__, messages.encode(message), time_ns, time_ns)

    def sync_if_due(self) -> None:
        if self.log and time.monotonic() - self._synced >= _SYNC_PERIOD_S:
            self._synced = time.monotonic()
            self.log.sync()

    def close(self) -> None:
        """End the open episode, if there is one."""
        if self.log:
            log, self.log = self.log, None
            self._last = log.path
            log.close(time.time_ns())

    def end(self) -> str:
        """End the open episode, and say what it holds when it is read back as for training."""
        if self.log is None:
            return "Not recording."
        path = self.log.path
        self.close()
        try:
            episode = folder.read_log(path, folder.read_manifest(self.path))
        except InputError as error:
            return f"Saved {path}, but it cannot be used. {error}"
        notes = "".join(f" Note: {note}." for note in episode.notes)
        return f"Saved {path} ({episode.duration:.1f} s).{notes}"

    def discard(self) -> str:
        """Set aside the open episode, or else the last one that was recorded here."""
        self.close()
        if self._last is None:
            raise InputError("Nothing to discard: only the newest episode of this run can be.")
        moved, self._last = folder.discard(self._last), None
        return f"Discarded the episode. It is kept as {moved}."
