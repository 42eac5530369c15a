"""Finds the rows of an episode in which the arm cannot have been where they say."""

from dataclasses import replace

import numpy as np

from bc_policy.data.episode import Episode

_LEAST_JUMP = 0.1  # rad or m
_ABRUPT = 10.0  # a jump is this many times the usual step around it
_AROUND = 5  # steps on either side
_BRIEF_S = 0.1  # a stretch between jumps that is no longer than this is a glitch
_SMEARED_S = 0.025  # velocities from positions look this far back


def short_way(steps: np.ndarray) -> np.ndarray:
    """Steps between readings, without the whole turn that a reading makes when it wraps."""
    return np.where(
        np.abs(np.abs(steps) - 2 * np.pi) < 1, steps - np.sign(steps) * 2 * np.pi, steps
    )


def glitch_rows(time: np.ndarray, q: np.ndarray) -> np.ndarray:
    """Return the indices of the rows that jump away from the motion, briefly or to all zeros.

    Drivers send such rows before they have read the arm, and other publishers send them at any
    time. `time` is N seconds, and `q` is N × joints, with NaN for what is not known.
    """
    known = np.flatnonzero(np.isfinite(q).all(axis=1))
    steps = np.zeros(max(len(known) - 1, 0))
    for column in q.T:  # one at a time, so that a long recording needs little memory
        np.maximum(steps, np.abs(np.diff(column[known])), out=steps)
    large = np.flatnonzero(steps > _LEAST_JUMP)
    sizes = np.abs(short_way(q[known[large + 1]] - q[known[large]])).max(axis=1, initial=0.0)
    if len(steps) < 2 * _AROUND or not (sizes > _LEAST_JUMP).any():
        return known[:0]
    first = (large - _AROUND).clip(0, len(steps) - 2 * _AROUND)
    usual = np.median(steps[first[:, None] + np.arange(2 * _AROUND)], axis=1)
    jumps = large[(sizes > _LEAST_JUMP) & (sizes > _ABRUPT * usual)]
    stretches = np.split(known, jumps + 1)
    brief = [time[rows[-1]] - time[rows[0]] <= _BRIEF_S for rows in stretches]
    zeros = [not q[rows].any() for rows in stretches]
    # Where zeros come often, the true rows between them are brief too.
    bad = zeros if sum(zeros) > 2 else np.logical_or(zeros, brief).tolist()
    if all(bad):
        return known[:0]
    return np.concatenate([known[:0], *(rows for rows, is_bad in zip(stretches, bad) if is_bad)])


def without_glitches(episode: Episode) -> tuple[Episode, np.ndarray]:
    """Return the episode with its glitches marked as not known, and the times of those rows.

    Velocities and actions beside a glitch go too, as they may have been worked out from it.
    """
    rows, time = glitch_rows(episode.time, episode.q), episode.time
    if not len(rows):
        return episode, time[rows]
    q, qd, action = episode.q.copy(), episode.qd.copy(), episode.action.copy()
    q[rows] = np.nan
    for row, end in zip(rows, np.searchsorted(time, time[rows] + _SMEARED_S)):
        qd[max(row - 1, 0) : end + 1] = action[max(row - 1, 0) : end + 1] = np.nan
    return replace(episode, q=q, qd=qd, action=action), time[rows]
