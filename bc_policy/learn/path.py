"""The default recipe for demonstrations without goals: repeat the path that they share.

The episodes are matched by dynamic time warping and averaged, at the pace of the most typical one.
The policy follows that mean path, with its pauses and the gripper's moves.
"""

from dataclasses import dataclass, replace

import numpy as np

from bc_policy.control.features import PathFeatures
from bc_policy.control.policy import Policy
from bc_policy.data.episode import Dataset, Episode
from bc_policy.errors import listing
from bc_policy.learn.corrections import base_weights, corrected
from bc_policy.learn.fit import Fit, Options
from bc_policy.learn.replay import completes_path
from bc_policy.learn.samples import Lesson, lesson_of

_KNOT_RATE = 25.0  # Hz
_MAX_KNOTS = 3000
_CANDIDATES = 8  # episodes that are tried as the typical one
_ALIKE = 0.25  # episodes are alike if on average they are within this share of the path's extent
_SAME_END_M = 0.05
_MAX_REPLAYS = 5


@dataclass(frozen=True)
class _Track:
    """An episode without its idle ends, evenly spaced in time."""

    episode: Episode
    time: np.ndarray
    q: np.ndarray  # unwrapped
    closure: np.ndarray


def ends_vary(dataset: Dataset, episodes: list[Episode]) -> bool:
    """Whether episodes end in such different places that each must have had a goal of its own."""
    if dataset.robot is None or len(episodes) < 2:
        return False
    ends = dataset.robot.tips(np.array([episode.known_q[-1] for episode in episodes]))
    return bool(np.median(np.linalg.norm(ends - np.median(ends, axis=0), axis=1)) > _SAME_END_M)


def fit_path(
    blank: Policy, dataset: Dataset, episodes: list[Episode], options: Options
) -> tuple[Fit, list[Lesson]]:
    """Give `blank` its features, and fit its layers. Also returns the lessons that it follows."""
    jumps = np.vstack([np.abs(np.diff(episode.known_q, axis=0)) for episode in episodes])
    widest = np.max([np.abs(episode.known_q).max(axis=0) for episode in episodes], axis=0)
    wrapping = np.flatnonzero((jumps.max(axis=0) > 1.5 * np.pi) & (widest < 2.01 * np.pi)).tolist()
    tracks = [_track(episode, wrapping, episodes[0].known_q[0]) for episode in episodes]
    typical = _most_typical(tracks)
    extent = float(np.linalg.norm(np.ptp(typical.q, axis=0)))

    shapes, lessons, unlike = [], [], []
    setting = blank.require_setting()
    for index in options.track(range(len(tracks)), "Matching episodes"):
        track = tracks[index]
        distance, knots, own = _warp(typical, track)
        if distance > _ALIKE * extent:
            unlike.append(track.episode.name)
            continue
        shapes.append(_mean_by(knots, track.q[own]))
        progress = _mean_by(own, knots[:, None])[:, 0] / (len(typical.time) - 1)
        progress = np.interp(track.episode.time, track.time, progress)
        lessons.append(lesson_of(dataset, setting, track.episode, progress=progress))

    path = _smooth(np.mean(shapes, axis=0))
    duration = float(typical.time[-1] - typical.time[0])
    blank.features = PathFeatures(
        knots=path.tolist(),
        closures=typical.closure.tolist() * setting.has_gripper,
        duration=duration,
        tolerance=0.02 * max(float(np.ptp(path, axis=0).max()), 0.5),
        speed=float(np.abs(np.diff(path, axis=0)).max()) * (len(path) - 1) / duration,
        wrapping=wrapping,
    )
    setting.home, setting.end = (
        typical.episode.known_q[0].tolist(),
        typical.episode.known_q[-1].tolist(),
    )

    fit = _fit_layers(blank, lessons, options)
    policy, tried = replace(blank, network=fit.network), lessons[:_MAX_REPLAYS]
    completed = sum(completes_path(policy, lesson.episode.known_q[0].copy()) for lesson in tried)
    fit.summary |= {"replays": len(tried), "replays_reached": completed}
    if unlike:
        fit.notes.append(
            f"Episodes {listing(unlike)} are left out: they show another motion than "
            f"{typical.episode.name}. Give each motion a dataset of its own."
        )
    return fit, lessons


def _fit_layers(blank: Policy, lessons: list[Lesson], options: Options) -> Fit:
    """Demonstrations never show the way back onto the path, so more correction would unlearn it."""
    setting = blank.require_setting()
    features = blank.features_of(np.vstack([lesson.states for lesson in lessons]))
    size = len(setting.outputs) - setting.has_gripper
    base = base_weights(np.ones(2), size, features.shape[1], [1.0] * setting.has_gripper)
    left_over = np.vstack([lesson.actions for lesson in lessons]) - features @ base.T
    least = corrected(base, features[:, None, :size], left_over[:, :size], options)[0]
    return Fit(least.network, dict(least.summary))


def _track(episode: Episode, wrapping: list[int], reference: np.ndarray) -> _Track:
    known = np.isfinite(episode.q).all(axis=1)
    time, q = episode.time[known], episode.q[known]
    q[:, wrapping] = np.unwrap(np.vstack((reference, q))[:, wrapping], axis=0)[1:]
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
    return _Track(episode, even, q, closure[rows])


def _most_typical(tracks: list[_Track]) -> _Track:
    def coarse(track: _Track) -> _Track:
        rows = slice(None, None, max(len(track.time) // 60, 1))
        return _Track(track.episode, track.time[rows], track.q[rows], track.closure[rows])

    chosen = tracks[:: max(len(tracks) // _CANDIDATES, 1)]
    return min(
        chosen, key=lambda one: sum(_warp(coarse(one), coarse(other))[0] for other in chosen)
    )


def _warp(a: _Track, b: _Track) -> tuple[float, np.ndarray, np.ndarray]:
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


def _mean_by(groups: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The mean of the rows in each group. Groups are numbered from 0, and none is empty."""
    sums = np.column_stack([np.bincount(groups, column) for column in values.T])
    return sums / np.bincount(groups)[:, None]


def _smooth(path: np.ndarray) -> np.ndarray:
    """Even out the steps that warping leaves, and keep both ends."""
    for _ in range(2):
        path[1:-1] = (path[:-2] + 2 * path[1:-1] + path[2:]) / 4
    return path
