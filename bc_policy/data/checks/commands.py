"""How the actions relate to the motion: copies of it, clipped, early or late."""

from collections.abc import Iterator

import numpy as np

from bc_policy.control.spaces import POSITION_LEAD_S, SPACES, JointPosition, JointVelocity
from bc_policy.data.checks import Fault
from bc_policy.data.checks.thinning import rows_of, whole
from bc_policy.data.episode import Dataset, Episode

_MIN_ROWS = 20
_WINDOW_ROWS = 2000
_COPY = 1e-4  # of the motion; float32 storage loses less
_SATURATED_SHARE = 0.25  # of the frames
_MIN_LEVELS = 10  # an action with fewer values comes from keys or a switch
_LAG_S = 0.1
_RAMP_S = 0.18  # an arm that is only gathering speed may seem this late
_SHIFTS_S = np.arange(-50, 51) / 50
_NOT_COMMANDS = (
    "That is normal for an arm guided by hand, and only the textbook preset suffers from it. "
    "If there were commands, import those as the action"
)


def command_faults(dataset: Dataset, episode: Episode) -> Iterator[Fault]:
    known = whole(episode.action) & whole(episode.qd)
    if not episode.action[known].any():
        yield Fault(
            "it has no action",
            "Training leaves it out; check that the commands were recorded, and drop it",
        )
    elif known.sum() >= _MIN_ROWS:
        episode = rows_of(episode, known)
        if not (copies := [*_copies(dataset.action_space, episode)]):
            yield from _lag(dataset, _busiest(episode))
        yield from copies
        if dataset.action_space != JointPosition.name:  # a target may well rest at its extreme
            names = SPACES[dataset.action_space].names(dataset.joints)
            yield from saturation(episode.action, names)


def _busiest(episode: Episode) -> Episode:
    """The run of rows with the most motion."""
    effort = np.linalg.norm(episode.qd, axis=1)
    starts = np.arange(0, max(len(effort) - _WINDOW_ROWS, 0) + 1, _WINDOW_ROWS // 4)
    start = max(starts, key=lambda row: effort[row : row + _WINDOW_ROWS].sum())
    return rows_of(episode, slice(start, start + _WINDOW_ROWS))


def _asked_velocities(dataset: Dataset, episode: Episode) -> np.ndarray:
    """The joint velocity that each action asks for; NaN where only a URDF could tell."""
    space, robot = SPACES[dataset.action_space], dataset.robot
    if not space.needs_urdf:
        return space.to_velocity(None, episode.q, episode.qd, episode.action)
    asked = np.full(episode.q.shape, np.nan)
    if robot:
        for row in np.flatnonzero(whole(episode.action) & whole(episode.qd)):
            q, qd, action = (t[row].astype(float) for t in (episode.q, episode.qd, episode.action))
            robot.update(q)
            asked[row] = space.to_velocity(robot, q, qd, action)
    return asked


def saturation(actions: np.ndarray, names: list[str]) -> Iterator[Fault]:
    """An action that takes many values, and yet is often exactly its largest."""
    shares = []
    for column in actions.T:
        size = np.abs(column)
        clipped = (column >= column.max() - 1e-7 * size.max()) & (column > 0)
        clipped |= (column <= column.min() + 1e-7 * size.max()) & (column < 0)
        levels = len(np.unique(np.round(column / max(size.max(), 1e-300), 3)))
        shares.append((clipped & (size > size.max() / 2)).mean() * (levels >= _MIN_LEVELS))
    if max(shares) > _SATURATED_SHARE:
        worst = int(np.argmax(shares))
        yield Fault(
            f"{names[worst]} saturates at {np.abs(actions[:, worst]).max():.3g} in "
            f"{shares[worst]:.0%} of the frames",
            "If a limit clips it, move more slowly, lower the teleoperation's gain, or raise it",
        )


def _copies(space: str, episode: Episode) -> Iterator[Fault]:
    def same(a: np.ndarray, b: np.ndarray) -> bool:
        return bool(np.abs(a - b).max() <= _COPY * np.ptp(b, axis=0).max())

    action, q, qd = episode.action, episode.q, episode.qd
    if action.shape != q.shape:
        return
    if same(action, q) or same(action[1:], q[:-1]):
        yield Fault(
            "the actions only copy the joint positions, and ask for no motion",
            "Import it again, with the commands or the measured velocities as the action",
        )
    elif space == JointVelocity.name and same(action, qd):
        yield Fault("the actions only copy the measured velocities", _NOT_COMMANDS)
    elif same(action[:-1], q[1:]) or same(action, q + POSITION_LEAD_S * qd):
        yield Fault("the actions only copy the positions that come next", _NOT_COMMANDS)


def _lag(dataset: Dataset, episode: Episode) -> Iterator[Fault]:
    if dataset.action_space == JointPosition.name:
        return lag_faults(episode.time, episode.action, episode.q, POSITION_LEAD_S)
    return lag_faults(episode.time, _asked_velocities(dataset, episode), episode.qd)


def lag_faults(
    time: np.ndarray, asked: np.ndarray, done: np.ndarray, lead: float = 0.0
) -> Iterator[Fault]:
    """Find the shift at which what was done best matches what was asked. Only positions lead."""
    shifts = _SHIFTS_S[np.abs(_SHIFTS_S) < np.ptp(time) / 2]
    if not len(shifts) or not whole(asked).all():
        return
    later = (time + lead + shifts[:, None]).ravel()
    misses = np.zeros(len(shifts))
    for wanted, column in zip(asked.T, done.T):
        miss = np.interp(later, time, column).reshape(len(shifts), -1) - wanted
        misses += miss.var(axis=1) if lead else np.mean(miss**2, axis=1)  # servos sag
    best, size = misses.argmin(), (asked.var(axis=0) if lead else np.mean(asked**2, axis=0)).sum()
    left = 0.1 if 0 < shifts[best] < _RAMP_S else 0.5  # of the mismatch with no shift
    if abs(shifts[best]) < _LAG_S or misses[best] >= min(left * misses[shifts == 0][0], size / 4):
        return
    if shifts[best] > 0:
        yield Fault(
            f"the motion lags the commands by {shifts[best] + lead:.2f} s",
            "A policy will overshoot; look for a filter or a queue in the driver, or move slower",
        )
    else:
        yield Fault(
            f"the commands lag by {-shifts[best]:.2f} s, and come after the motion that they cause",
            "Check that states and commands are stamped by one clock",
        )
