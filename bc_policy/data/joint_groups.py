"""Joins the joint states of publishers that share a topic, such as two arms and a gripper."""

from collections.abc import Iterator

import numpy as np

from bc_policy.control.angles import wrapped
from bc_policy.data.episode import GAP_S, gap_threshold, newest_rows
from bc_policy.data.motion import fill_velocities
from bc_policy.data.options import is_gripper
from bc_policy.data.streams import JointStream

_SILENT_S = 0.5  # joint states that end this long before the recording does were cut short
_JUMP, _JUMP_SPEED = 0.05, 10.0  # rad and rad/s; a step that is beyond both is no motion
_TURNS = 10  # rows within which a second publisher of the same joints has its turn
_SAMPLE_ROWS = 20_000


def arm_joints(stream: JointStream) -> list[str]:
    """Return the joints of every publisher but a gripper's own, and one that is mostly silent."""
    groups = sorted(stream.groups(stream.names), key=lambda group: (-len(group), group))
    arms = [group for group in groups if not all(map(is_gripper, group))] or groups
    if len(arms) > 1:
        spans = [np.ptp(stream.arrivals(group[0])) for group in arms]
        arms = [group for group, span in zip(arms, spans) if 10 * span >= max(spans)]
    return [joint for group in arms for joint in group]


def joined_states(stream: JointStream, joints: list[str]) -> tuple[np.ndarray, ...]:
    """Return N arrivals in ns, N stamps in s, and positions and velocities as N × joints.

    There is a row for each message of the first joint. Joints that come in other messages have
    their newest reading, or NaN where that is stale.
    """
    arrival, stamps, q, qd = stream.read(joints)
    live = slice(_live_rows(arrival, stamps, q))
    arrival, stamps, q, qd = arrival[live], stamps[live], q[live], qd[live]
    for group in stream.groups(joints)[1:]:
        times, _, positions, velocities = stream.read(group)
        fill_velocities((times - times[0]) * 1e-9, positions, velocities)
        # A publisher's first message may come just after the first row.
        starting = (arrival < times[0]) & (times[0] - arrival[0] <= GAP_S * 1e9)
        newest, fresh = newest_rows(times, np.where(starting, times[0], arrival))
        columns = [joints.index(joint) for joint in group]
        q[:, columns] = np.where(fresh[:, None], positions[newest], np.nan)
        qd[:, columns] = np.where(fresh[:, None], velocities[newest], np.nan)
    return arrival, stamps, q, qd


def _live_rows(arrival: np.ndarray, stamps: np.ndarray, q: np.ndarray) -> int:
    """The number of rows before a driver froze, and only repeated its last message."""
    news = np.flatnonzero(stamps[1:] != stamps[:-1]) + 1
    if not len(news) or arrival[-1] - arrival[news[-1]] <= _SILENT_S * 1e9:
        return len(stamps)
    tail = np.nan_to_num(q[news[-1] :])
    return int(news[-1]) + 1 if (tail == tail[0]).all() else len(stamps)


def early_ends(
    stream: JointStream, joints: list[str], arrival: np.ndarray, end: int
) -> Iterator[tuple[list[str], float]]:
    """Yield each publisher's joints that fell silent before `end`, and by how many seconds.

    `arrival` has the times of the first joint's messages. It and `end` are in ns.
    """
    for index, group in enumerate(stream.groups([j for j in joints if j in stream.names])):
        times = stream.arrivals(group[0]) if index else arrival
        silence = (end - int(times[-1])) * 1e-9
        if silence > _SILENT_S and silence > gap_threshold((times - times[0]) * 1e-9):
            yield group, silence


def jumps(joints: list[str], before: np.ndarray, after: np.ndarray, period: float) -> np.ndarray:
    """Return whether no arm gets from each row of positions to the other in `period` seconds."""
    return _distances(joints, before, after) > max(_JUMP, _JUMP_SPEED * period)


def alternates(joints: list[str], time: np.ndarray, q: np.ndarray) -> bool:
    """Return whether N × joints positions keep jumping away and back, as two mixed motions do."""
    period = time[-1] / len(time)
    rows = np.arange(0, len(q) - _TURNS, max(len(q) // _SAMPLE_ROWS, 1))
    away = rows[jumps(joints, q[rows], q[rows + 1], period)]
    distances = np.array([_distances(joints, q[away], q[away + k]) for k in range(1, _TURNS + 1)])
    returns = int((5 * distances[1:].min(axis=0) < distances[0]).sum())
    return returns > max(len(rows) / 10, _TURNS)


def _distances(joints: list[str], before: np.ndarray, after: np.ndarray) -> np.ndarray:
    steps = (after - before)[:, [not is_gripper(joint) for joint in joints]]
    return abs(wrapped(np.nan_to_num(steps, posinf=0, neginf=0))).max(axis=1, initial=0.0)
