"""What the arm itself did: waiting, meeting its limits, nearing a singularity.

These take episodes in which every row has its positions.
"""

from collections.abc import Iterator

import numpy as np

from bc_policy.data.checks import Fault
from bc_policy.data.checks.thinning import every, thinned
from bc_policy.data.episode import STILL_RANGE, Dataset, Episode, gap_threshold
from bc_policy.data.glitches import short_way

_IDLE_S = 3.0
_IDLE_STEP_S, _SHORT_STEP_S = 0.25, 0.1
_IDLE_SHARE = 0.02  # of the episode's usual speed
_MOSTLY_IDLE = 0.8  # share of a dataset's rows
_IDLE_OF_BUSIEST = 0.05  # of the steps that only one row in a hundred exceeds
_AT_LIMIT = 0.002  # of a joint's range
_AT_LIMIT_SHARE = 0.1  # of the frames
_SINGULAR = 0.08  # `Robot.dexterity`
_POSE_RATE, _MAX_POSES = 10.0, 3000


def usual_speed(speeds: np.ndarray) -> float:
    """A mean that idle rows do not lower."""
    return float((speeds**2).sum() / max(speeds.sum(), 1e-300))


def idle_faults(episode: Episode) -> Iterator[Fault]:
    """Idle is where neither the arm nor the gripper moves. A gap is not idle."""
    coarse = every(episode, _IDLE_STEP_S)
    steps = np.abs(short_way(np.diff(coarse.q, axis=0))).max(axis=1)
    idle = steps < _IDLE_SHARE * usual_speed(steps)
    idle &= np.diff(coarse.time) < gap_threshold(coarse.time)
    idle &= ~(np.abs(np.diff(coarse.gripper, axis=0)) > 0.02).any(axis=1)
    edges = np.flatnonzero(np.diff(idle, prepend=False, append=False))
    stretches = coarse.time[edges].reshape(-1, 2)
    lengths = stretches[:, 1] - stretches[:, 0]
    if len(lengths) and lengths.max() >= _IDLE_S:
        began, ended = stretches[lengths.argmax()]
        others = int((lengths >= _IDLE_S).sum()) - 1
        yield Fault(
            f"the arm is idle from {began:.1f} s to {ended:.1f} s"
            + f", and in {others} more stretch{'es' * (others > 1)}" * bool(others),
            "Unless the wait is part of the task, trim it, or split the recording there",
        )


def idle_steps(steps: np.ndarray) -> np.ndarray:
    """Whether each of some sizes of motion is next to nothing, beside the greatest few."""
    return steps <= _IDLE_OF_BUSIEST * np.sort(steps)[-1 - len(steps) // 100 :][:1]


def mostly_idle(idle: np.ndarray, what: str) -> Iterator[Fault]:
    """Pauses that are each too short to be named, or that have no times, show here."""
    share = idle.mean() if len(idle) else 0.0
    if share >= _MOSTLY_IDLE:
        yield Fault(
            f"{what} idle in {share:.0%} of all rows",
            "A policy may learn to wait; trim the pauses, unless they are part of the task",
        )


def idle_arm(episodes: list[Episode]) -> Iterator[Fault]:
    """Steps span a tenth of a second, so that noise is no motion. Positions may come in stairs."""
    idle = []
    for episode in episodes:
        way = np.cumsum(np.nan_to_num(episode.qd[1:]) * np.diff(episode.time)[:, None], axis=0)
        rows = np.unique(np.floor(episode.time[1:] / _SHORT_STEP_S), return_index=True)[1]
        both = np.hstack((episode.q[1:][rows], way[rows]))
        idle.append(idle_steps(np.abs(short_way(np.diff(both, axis=0))).max(axis=1)))
    return mostly_idle(np.concatenate(idle), "the arm is")


def pose_faults(dataset: Dataset, episode: Episode) -> Iterator[Fault]:
    if (robot := dataset.robot) is None:
        return
    margin = _AT_LIMIT * np.minimum(robot.upper - robot.lower, 2 * np.pi)
    near = np.minimum(np.abs(episode.q - robot.lower), np.abs(episode.q - robot.upper)) < margin
    shares = near.mean(axis=0) * (np.ptp(episode.q, axis=0) > STILL_RANGE)
    if shares.max() > _AT_LIMIT_SHARE:
        yield Fault(
            f"{dataset.joints[shares.argmax()]} saturates at its position limit in "
            f"{shares.max():.0%} of the frames",
            "Start from another pose, or move the task",
        )

    poses, dexterity = thinned(episode, min(max(_POSE_RATE * episode.duration, 20), _MAX_POSES)), []
    for q in poses.q:
        robot.update(q.astype(float))
        dexterity.append(robot.dexterity())
    if min(dexterity) < _SINGULAR:
        yield Fault(
            f"the arm is near a singular pose at {poses.time[np.argmin(dexterity)]:.1f} s, with "
            f"{min(dexterity):.0%} of its usual dexterity",
            "Small moves of the tip need fast joints there; bend the elbow and the wrist more",
        )
