"""The messages of a recording, gathered by topic into arrays. Times are those of arrival, in ns."""

from array import array
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from bc_policy.data import messages
from bc_policy.data.messages import JointLayout, JointLayouts


class JointStream:
    """A `JointState` topic."""

    def __init__(self) -> None:
        self._layouts = JointLayouts()
        self._rows: dict[JointLayout, tuple[array, array]] = {}

    def add(self, time: int, data: bytes) -> None:
        layout = self._layouts.of(data)
        if layout not in self._rows:
            self._rows[layout] = array("q"), array("d")
        times, values = self._rows[layout]
        times.append(time)
        values.extend(layout.values.unpack_from(data))

    @property
    def names(self) -> list[str]:
        """Every joint, in order of appearance."""
        return list(dict.fromkeys(name for layout in self._rows for name in layout.names))

    @property
    def main_names(self) -> list[str]:
        """The joints of the widest message, which is the arm's where a gripper sends its own."""
        return max((layout.names for layout in self._rows), key=len)

    def series(
        self, joint: str, fields: Sequence[str]
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """One joint's times, rows of `[header stamp in s, *fields]`, and frame ids, by time."""
        all_times, all_rows, frames = [], [], []
        for layout, (times, values) in self._rows.items():
            if joint in layout.names:
                table = np.frombuffer(values).reshape(len(times), -1)
                rows = np.full((len(times), 1 + len(fields)), np.nan)
                rows[:, 0] = table[:, 0] + table[:, 1] * 1e-9
                for column, name in enumerate(fields, start=1):
                    if joint in layout.columns[name]:
                        rows[:, column] = table[:, layout.columns[name][joint]]
                all_times.append(np.frombuffer(times, np.int64))
                all_rows.append(rows)
                frames.append(np.full(len(times), layout.frame_id, dtype=object))
        order = np.argsort(np.concatenate(all_times), kind="stable")
        time, rows, frame = (
            np.concatenate(parts)[order] for parts in (all_times, all_rows, frames)
        )
        return time, rows, frame


class ArrayStream:
    """A `Float64MultiArray` topic."""

    def __init__(self) -> None:
        self._rows: dict[int, tuple[array, array]] = {}

    def add(self, time: int, data: bytes) -> None:
        numbers = messages.decode_floats(data)
        times, values = self._rows.setdefault(len(numbers), (array("q"), array("d")))
        times.append(time)
        values.extend(numbers)

    def series(self) -> tuple[np.ndarray, np.ndarray]:
        """Times and rows of the messages of the usual length."""
        width = max(self._rows, key=lambda size: len(self._rows[size][0]))
        times, values = (np.array(part) for part in self._rows[width])
        order = np.argsort(times, kind="stable")
        return times[order], values.reshape(len(times), width)[order]


@dataclass
class Recording:
    """What a bag holds that a demonstration can be made of."""

    name: str
    metadata: dict[str, str] = field(default_factory=dict)
    joint_states: dict[str, JointStream] = field(default_factory=dict)
    commands: dict[str, ArrayStream] = field(default_factory=dict)
    goals: dict[str, list[tuple[int, bytes]]] = field(default_factory=dict)
    topics: set[str] = field(default_factory=set)
    urdf: str = ""
    cut_short: bool = False

    def add(self, topic: str, message_type: str, time: int, data: bytes) -> None:
        self.topics.add(topic)
        if message_type == messages.JOINT_STATE:
            if topic not in self.joint_states:
                self.joint_states[topic] = JointStream()
            self.joint_states[topic].add(time, data)
        elif message_type == messages.FLOAT_ARRAY:
            self.commands.setdefault(topic, ArrayStream()).add(time, data)
        elif message_type == messages.POSE and self.plays(topic, "goal"):
            self.goals.setdefault(topic, []).append((time, data))
        elif message_type == messages.STRING and self.plays(topic, "robot_description"):
            self.urdf = messages.decode(data, message_type).data

    def plays(self, topic: str, role: str) -> bool:
        """Whether a topic has a role: by the recorder's word if it gave one, else by its name."""
        if role in self.metadata:
            return topic == self.metadata[role]
        return f"/{topic}".endswith(f"/{role}")
