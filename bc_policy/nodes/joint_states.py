"""Follows `joint_states`: picks an arm's joints by name, from whichever messages carry them."""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache
from operator import itemgetter

from bc_policy.control.inputs import Inputs
from bc_policy.control.states import StateFilter
from bc_policy.data.messages import JointLayout, JointLayouts
from bc_policy.errors import InputError, listing

_DIFFERENCE_S = 0.02  # velocities that are not measured are taken over this long

Picker = Callable[[Sequence[float]], Sequence[float]]


def _picker(columns: list[int]) -> Picker:
    return itemgetter(*columns) if len(columns) > 1 else lambda row: [row[c] for c in columns]


class JointTracker:
    """Keeps `inputs` up to date. A state is as old as the oldest reading of any of its joints.

    With a filter in `states`, `inputs` only gets the positions and velocities that it believes.
    """

    def __init__(self, joints: list[str], states: StateFilter | None = None) -> None:
        self._joints, self.states = joints, states
        self._q, self._qd = [math.nan] * len(joints), [0.0] * len(joints)  # as they came
        self.inputs = Inputs(self._q, self._qd)
        self._layouts = JointLayouts()
        self._plan = lru_cache(maxsize=64)(self._make_plan)
        self._stamps: dict[tuple[int, ...], tuple[float, ...]] = {}
        self._times = [-math.inf] * len(joints)
        self._earlier = self._q, -math.inf
        self.names_seen: dict[str, None] = {}
        self.count = 0  # of messages that carried the first joint

    def _make_plan(self, layout: JointLayout) -> tuple[tuple[int, ...], Picker, Picker | None]:
        """Which of the arm's joints a layout carries, and how to pick out their numbers."""
        self.names_seen.update(dict.fromkeys(layout.names))
        positions, velocities = layout.columns["position"], layout.columns["velocity"]
        carried = [joint for joint in self._joints if joint in positions]
        measured = all(joint in velocities for joint in carried)
        return (
            tuple(map(self._joints.index, carried)),
            _picker([positions[joint] for joint in carried]),
            _picker([velocities[joint] for joint in carried]) if measured else None,
        )

    def add(self, now: float, data: bytes) -> bool:
        """Whether the message had news of these joints."""
        try:
            layout = self._layouts.of(data)
        except InputError:
            return False  # an unreadable message refreshes nothing, so a run of them stops the arm
        indices, positions, velocities = self._plan(layout)
        values = layout.values.unpack_from(data)
        stamp = values[:2]
        if not indices or (stamp == self._stamps.get(indices) and stamp != (0, 0)):
            return False  # someone else's joints, or a frozen driver that repeats itself
        self._stamps[indices] = stamp
        self.count += indices[0] == 0

        inputs, count = self.inputs, len(self._joints)
        q = [*positions(values)]
        qd = [*velocities(values)] if velocities else [math.nan] * len(q)
        if len(indices) == count:
            self._q, inputs.state_time, self._times = q, now, [now] * count
        else:
            self._q, part, qd = list(self._q), qd, list(self._qd)
            for index, position, velocity in zip(indices, q, part):
                self._q[index], qd[index], self._times[index] = position, velocity, now
            inputs.state_time = min(self._times)
        self._qd = qd if math.isfinite(sum(qd)) else self._differences(now)
        if self.states is None:
            inputs.q, inputs.qd = self._q, self._qd
            return True
        if inputs.state_time > -math.inf:  # every joint has been heard of
            self.states.add(now, self._q, self._qd)
        _, inputs.q, inputs.qd = self.states.reading
        return True

    def believe_only(self, states: StateFilter) -> None:
        """From now on, pass every state through this filter."""
        self.states = states
        _, self.inputs.q, self.inputs.qd = states.reading
        self.inputs.state_time, self._times = -math.inf, [-math.inf] * len(self._joints)

    @property
    def stamp(self) -> float:
        """The newest header stamp, in seconds."""
        return max(
            (seconds + nanoseconds * 1e-9 for seconds, nanoseconds in self._stamps.values()),
            default=0.0,
        )

    def _differences(self, now: float) -> list[float]:
        q, (earlier, then) = self._q, self._earlier
        if now - then < _DIFFERENCE_S:
            return self._qd
        self._earlier = q, now
        steps = [a - b for a, b in zip(q, earlier)]
        return [
            math.remainder(d, math.tau) / (now - then) if math.isfinite(d) else 0.0 for d in steps
        ]

    def missing(self, topic: str, now: float, timeout: float) -> list[str]:
        """Which joints have no recent reading, in words."""
        silent = [j for j, time in zip(self._joints, self._times) if now - time > timeout]
        if not silent:
            return []
        if self.names_seen and not set(silent) <= set(self.names_seen):
            return [f"{listing(silent)} on {topic}, which only has {listing(self.names_seen)}"]
        return [f"fresh joint states on {topic}"]
