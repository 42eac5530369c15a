"""Joints that keep a steady distance from their targets, as when a leader is calibrated apart."""

from collections.abc import Iterator

import numpy as np

from bc_policy.control.angles import wrapped
from bc_policy.control.spaces import POSITION_LEAD_S
from bc_policy.data.checks import Fault
from bc_policy.data.checks.thinning import rows_of, thinned, whole
from bc_policy.data.episode import Dataset, Episode
from bc_policy.errors import InputError

# In rad, for hobby servos. Stiffer arms keep well within these.
_TOLERANCE = 0.04
_STICTION = 0.06
_SAG = 0.1  # of the joint that bears most

_MOVING = 0.05  # rad/s
_MIN_ROWS = 8  # of motion each way
_MAX_ROWS = 1000


def offset_faults(dataset: Dataset, episode: Episode) -> Iterator[Fault]:
    """Name each joint whose targets lie to one side by more than lag, stiction and sag explain."""
    if not episode.target.size:
        return
    known = whole(episode.target) & whole(episode.qd)
    if known.sum() < 2 * _MIN_ROWS:
        return
    episode = thinned(rows_of(episode, known), _MAX_ROWS)
    errors, found = wrapped(episode.target - episode.q), []
    for name, error, speed, least, most in zip(
        dataset.joints, errors.T, episode.qd.T, *_sag_bounds(dataset, episode)
    ):
        offset, doubt = _steady_error(error, speed)
        if not least - doubt <= offset <= most + doubt:
            found.append(f"{offset:+.2f} rad at {name}")
    if found:
        yield Fault(
            f"the targets (the leader) and the arm differ by an offset of {' and '.join(found)}",
            "Unless something held the arm, calibrate the leader and the follower in the same pose",
        )


def _steady_error(error: np.ndarray, speed: np.ndarray) -> tuple[float, float]:
    """The part of a joint's error that is the same both ways, and how far off that may be."""
    rising, falling = speed > _MOVING, speed < -_MOVING
    if min(rising.sum(), falling.sum()) < _MIN_ROWS:
        slowest = np.abs(speed) <= np.percentile(np.abs(speed), 20)
        lag = POSITION_LEAD_S * float(np.median(np.abs(speed[slowest])))
        return float(np.median(error[slowest])), _TOLERANCE + _STICTION + 2 * lag
    moving = rising | falling
    causes = np.column_stack((np.ones(len(speed)), np.sign(speed), speed))[moving]
    lag = np.linalg.lstsq(causes, error[moving], rcond=None)[0][2]
    left = error - max(lag, 0.0) * speed
    return float(np.median(left[rising]) + np.median(left[falling])) / 2, _TOLERANCE


def _sag_bounds(dataset: Dataset, episode: Episode) -> tuple[np.ndarray, np.ndarray]:
    """The least and the greatest error that gravity may cause in each joint."""
    either_way = np.full(len(dataset.joints), _SAG)
    if dataset.robot is None:
        return -either_way, either_way
    try:
        poses = thinned(episode, 50).q.astype(float)
        torques = np.array([dataset.robot.dynamics.gravity(q).copy() for q in poses])
    except InputError:  # the URDF has no masses
        return -either_way, either_way
    sag = _SAG * torques / max(np.abs(torques).max(), 1e-9)
    return sag.min(axis=0).clip(max=0), sag.max(axis=0).clip(min=0)
