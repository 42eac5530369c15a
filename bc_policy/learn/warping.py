"""Matches episodes that differ in timing, by dynamic time warping in joint space."""

from dataclasses import dataclass

import numpy as np

from bc_policy.data.episode import Episode

_KNOT_RATE = 25.0  # Hz
_MAX_KNOTS = 3000
_CANDIDATES = 8  # episodes that are tried as the typical one


@dataclass(frozen=True)
class Track:
    """An episode without its idle ends, evenly spaced in time."""

    episode: Episode
    time: np.ndarray
    q: np.ndarray
    closure: np.ndarray
    source: np.ndarray


def track_of(episode: Episode) -> Track:
    known = np.isfinite(episode.q).all(axis=1)
    time, q = episode.time[known], episode.q[known]
    closure = np.zeros(len(time))
    if episode.gripper.shape[1]:
        closure = np.nan_to_num(episode.gripper[known, 1])
    # Idle is where neither the arm nor the gripper has left its first, or its last, position.
    still = 0.002 * np.ptp(q, axis=0).max()
    first, last = (
        np.flatnonzero((np.abs(q - q[end]).max(axis=1) > still) | (closure != closure[end]))[end]
        for end in (0, -1)
    )
    began, ended = (
        time[max(min(first, last) - 1, 0)],
        time[min(max(first, last) + 1, len(time) - 1)],
    )
    even = np.linspace(began, ended, int(np.clip((ended - began) * _KNOT_RATE, 3, _MAX_KNOTS)))
    rows = np.searchsorted(time, even, side="right") - 1
    q = np.column_stack([np.interp(even, time, column) for column in q.T])
    return Track(episode, even, q, closure[rows], episode.source[known][rows])


def most_typical(tracks: list[Track]) -> Track:
    def coarse(track: Track) -> Track:
        rows = slice(None, None, max(len(track.time) // 60, 1))
        tables = track.time, track.q, track.closure, track.source
        return Track(track.episode, *(table[rows] for table in tables))

    chosen = tracks[:: max(len(tracks) // _CANDIDATES, 1)]
    return min(chosen, key=lambda one: sum(warp(coarse(one), coarse(other))[0] for other in chosen))


def warp(a: Track, b: Track) -> tuple[float, np.ndarray, np.ndarray]:
    """Match two tracks in order: the mean distance between matched rows, and those rows."""
    total = np.full((len(a.q) + 1, len(b.q) + 1), np.inf)
    total[0, 0] = 0.0
    for row, (q, closure) in enumerate(zip(a.q, a.closure), start=1):
        cost = np.linalg.norm(b.q - q, axis=1) + 0.1 * np.abs(b.closure - closure)
        entered = np.minimum(total[row - 1, 1:], total[row - 1, :-1])
        summed = np.cumsum(cost)
        total[row, 1:] = summed + np.minimum.accumulate(entered - summed + cost)
    matched = [(len(a.q), len(b.q))]
    while matched[-1] != (1, 1):
        i, j = matched[-1]
        matched.append(min(((i - 1, j - 1), (i - 1, j), (i, j - 1)), key=total.__getitem__))
    ours, theirs = np.array(matched[::-1]).T - 1
    return float(np.linalg.norm(a.q[ours] - b.q[theirs], axis=1).mean()), ours, theirs


def progress_of(track: Track, knots: np.ndarray, own: np.ndarray) -> np.ndarray:
    """How far along the knots each row of a track's episode is, given the rows that match."""
    return np.interp(track.episode.time, track.time, mean_by(own, knots[:, None])[:, 0] / knots[-1])


def mean_by(groups: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The mean of the rows in each group. Groups are numbered from 0, and none is empty."""
    sums = np.column_stack([np.bincount(groups, column) for column in values.T])
    return sums / np.bincount(groups)[:, None]
