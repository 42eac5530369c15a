"""Demonstrations that contradict each other. A policy would learn their mean, which is neither.

Each point is compared with a fixed number of neighbours, so the work grows with the data.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from bc_policy.control.sensors import sensor_spans
from bc_policy.control.spaces import JointVelocity
from bc_policy.data.checks import Fault
from bc_policy.data.checks.thinning import rows_of, thinned, whole
from bc_policy.data.episode import Dataset, Episode
from bc_policy.data.glitches import short_way

POINTS = 40  # of each episode

_NEIGHBOURS = 32
_SAME = 0.1  # states are the same within this share of the usual episode's extent
_OPPOSED = -0.3  # the cosine between two actions
_OPPOSED_SHARE = 0.3  # of an episode's points
_DETOUR = 0.4  # of the usual episode's extent
_REMEDY = "A policy would average them; drop one, or record what tells them apart, such as a goal"


@dataclass(frozen=True)
class Track:
    """Some states of an episode, in order, and the direction of the action in each."""

    name: str
    states: np.ndarray
    actions: np.ndarray


def track_of(dataset: Dataset, episode: Episode) -> Track:
    """Points evenly spaced along the path, so that waiting adds none."""
    episode = thinned(episode, 25 * POINTS)
    steps = short_way(np.diff(episode.q, axis=0, append=episode.q[-1:]))
    travelled = np.cumsum(np.linalg.norm(steps, axis=1))
    rows = np.searchsorted(travelled, travelled[-1] * (np.arange(POINTS) + 0.5) / POINTS)
    points, actions = rows_of(episode, rows), steps[rows]
    if dataset.action_space == JointVelocity.name:  # other actions also hold the arm up
        actions = np.where(whole(points.action)[:, None], points.action, actions)
    sensed = [i for sensor, span in sensor_spans(dataset.sensors) for i in span[: sensor.positions]]
    # A goal or an object 1 cm away counts as 0.1 rad on a joint.
    places = 10 * np.hstack((points.goal, points.sensors[:, sensed]))
    states = np.nan_to_num(np.hstack((points.q, places, points.gripper)))
    return Track(episode.name, states, actions)


def opposed_actions(tracks: list[Track], same: float = _SAME) -> Iterator[tuple[str, Fault]]:
    """Episodes that do the opposite of most others that pass through the same states."""
    if len(tracks) < 2:
        return
    states = np.vstack([track.states for track in tracks])
    actions = np.vstack([track.actions for track in tracks])
    actions = actions / np.linalg.norm(actions, axis=1, keepdims=True).clip(min=1e-300)
    owners = np.repeat(np.arange(len(tracks)), [len(track.states) for track in tracks])
    reach = same * _extent(tracks)
    nearest = KDTree(states).query(states, _NEIGHBOURS, eps=1, distance_upper_bound=reach)[1]
    outvoted: dict[int, list[int]] = {}
    for point, others in enumerate(nearest):
        others = others[others < len(states)]
        cosines = actions[others] @ actions[point]
        # An episode that passes here twice, once each way, does not disagree.
        agreeing = set(owners[others[cosines >= _OPPOSED]]) - {owners[point]}
        opposing = set(owners[others[cosines < _OPPOSED]]) - agreeing - {owners[point]}
        if len(opposing) > len(agreeing):
            outvoted.setdefault(owners[point], []).append(min(opposing))
    for index, opponents in outvoted.items():
        if (share := len(opponents) / len(tracks[index].states)) >= _OPPOSED_SHARE:
            other = tracks[Counter(opponents).most_common(1)[0][0]].name
            seen = (
                f"it contradicts episode {other}, doing the opposite in {share:.0%} of its states"
            )
            yield tracks[index].name, Fault(seen, _REMEDY)


def other_routes(tracks: list[Track]) -> Iterator[tuple[str, Fault]]:
    """Episodes that go another way than most others between the same start and the same end."""
    if len(tracks) < 2:
        return
    extent = _extent(tracks)
    ends = np.array([track.states[[0, -1]].ravel() for track in tracks])
    nearest = KDTree(ends).query(ends, 9, distance_upper_bound=2 * _SAME * extent)[1]
    for index, (track, others) in enumerate(zip(tracks, nearest)):
        peers = [tracks[other] for other in others if other < len(tracks) and other != index]
        distances = (cdist(track.states, peer.states) for peer in peers)
        apart = [max(table.min(axis=0).max(), table.min(axis=1).max()) for table in distances]
        if 2 * sum(distance > _DETOUR * extent for distance in apart) > len(peers):
            other = peers[int(np.argmax(apart))].name
            seen = f"it contradicts episode {other}, taking another way between the same ends"
            yield track.name, Fault(seen, _REMEDY)


def _extent(tracks: list[Track]) -> float:
    return float(np.median([np.linalg.norm(np.ptp(track.states, axis=0)) for track in tracks]))
