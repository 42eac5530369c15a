"""What can be told from joint positions over time: velocities, pauses, and what was commanded."""

import numpy as np

from bc_policy.control.angles import wrapped
from bc_policy.control.spaces import JointPosition, JointTorque, JointVelocity
from bc_policy.data.episode import gap_threshold

POSITION, VELOCITY, TORQUE = JointPosition.name, JointVelocity.name, JointTorque.name

_BLOCK = 2**15  # rows worked on at once, so that a long recording needs little memory
_SMOOTHING_S = 0.02  # smooths an encoder's steps
_FOLLOWED = 0.5  # a command was followed if the arm missed it by less than this share of its motion
_USUAL_OFFSET = 0.2  # rad; most joints keep closer than this to targets that they follow


def fill_velocities(time: np.ndarray, q: np.ndarray, qd: np.ndarray) -> None:
    """Put velocities from positions where `qd` has none: looking back, and never across a gap.

    Some drivers send zeros for velocities that they do not measure, so all zeros count as none.
    """
    if not qd.any():
        qd[:] = np.nan
    gap = 0.0
    for start in range(0, len(time), _BLOCK):
        block = qd[start : start + _BLOCK]
        if not np.isfinite(block).all():
            gap = gap or gap_threshold(time)
            first = max(int(np.searchsorted(time, time[start] - _SMOOTHING_S)) - 1, 0)
            rows = slice(first, start + _BLOCK)
            found = _differentiate(time[rows], q[rows].astype(float), gap)[start - first :]
            np.copyto(block, found, where=~np.isfinite(block))


def _differentiate(time: np.ndarray, q: np.ndarray, gap: float) -> np.ndarray:
    steps = np.diff(q, axis=0, prepend=q[:1])
    breaks = (np.diff(time, prepend=time[0]) > gap) | ~np.isfinite(steps).all(axis=1)
    travelled = np.cumsum(np.where(breaks[:, None], 0.0, wrapped(steps)), axis=0)
    earlier = np.searchsorted(time, time - _SMOOTHING_S, side="right") - 1
    earlier = np.maximum(earlier, np.maximum.accumulate(np.where(breaks, np.arange(len(time)), 0)))
    span = np.where(time > time[earlier], time - time[earlier], np.nan)
    return (travelled - travelled[earlier]) / span[:, None]


def whole_rows(commands: np.ndarray, measured: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A sample of the rows in which both are known."""
    step = max(len(commands) // 2**17, 1)
    commands, measured = commands[::step], measured[::step]
    known = np.isfinite(commands).all(axis=1) & np.isfinite(measured).all(axis=1)
    return commands[known], measured[known]


def follows(space: str, commands: np.ndarray, measured: np.ndarray) -> bool:
    """Whether the measured positions, or velocities, are those that were commanded."""
    commands, measured = whole_rows(commands, measured)
    missed = commands - measured
    if space == POSITION and len(measured):
        missed, measured = wrapped(missed), np.unwrap(measured, axis=0)
        measured -= measured.mean(axis=0)
        offsets = missed.mean(axis=0)
        if np.median(np.abs(offsets)) < _USUAL_OFFSET:  # a joint or two may be calibrated apart
            missed -= offsets
    return bool(np.linalg.norm(missed) < _FOLLOWED * np.linalg.norm(measured))


def between_pauses(time: np.ndarray, q: np.ndarray, pause: float, still: float) -> list[slice]:
    """Cut where, for `pause` seconds, there are no rows or no column moves by more than `still`."""
    starts = np.flatnonzero(np.diff(np.floor(time / (pause / 8)), prepend=-1))
    ends = np.append(starts[1:], len(time)) - 1
    ranges = np.fmax.reduceat(q, starts) - np.fmin.reduceat(q, starts)
    # A slow motion shows only over the whole pause, so look that far both ways.
    ahead = np.searchsorted(time, time[starts] + pause).clip(max=len(time) - 1)
    behind = np.searchsorted(time, time[starts] - pause)
    drifts = [(np.abs(q[other] - q[starts]) > still).any(axis=1) for other in (ahead, behind)]
    busy = (ranges > still).any(axis=1) | (drifts[0] & drifts[1] & (ranges > still / 8).any(axis=1))
    cuts = [0]
    for last, first in zip(ends[busy], starts[busy][1:]):
        if time[first] - time[last] >= pause:
            intervals = np.diff(time[last : first + 1])
            silent = intervals.max() > pause / 2
            cuts.append(int(last + 1 + (intervals.argmax() if silent else len(intervals) // 2)))
    return [slice(start, end) for start, end in zip(cuts, [*cuts[1:], len(time)])]
