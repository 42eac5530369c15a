"""Continuous joints, whose readings wrap, and whose angles a whole turn apart are one pose."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bc_policy.control.spaces import JointPosition
from bc_policy.data.episode import Dataset

_TURN = 2 * np.pi
_SEAM = 0.3  # rad; readings this near to both ends of one turn show a joint that wraps
_ROUNDING = 1e-3


def wrapping(arm: Dataset, positions: Sequence[np.ndarray]) -> np.ndarray:
    """Return whether each joint is continuous: by the URDF, or by tables of its readings.

    A joint that the URDF limits counts only if its driver is seen to wrap it.
    """
    if arm.robot:
        steps = [np.abs(np.abs(np.diff(q, axis=0)) - _TURN) < _SEAM for q in positions]
        wraps = np.any([step.any(axis=0) for step in steps], axis=0)
        wraps[arm.robot.continuous] = True
        return wraps
    low = np.fmin.reduce([np.fmin.reduce(q) for q in positions])
    high = np.fmax.reduce([np.fmax.reduce(q) for q in positions])
    one_turn = (low > -_ROUNDING) & (high < _TURN + _ROUNDING)
    one_turn |= np.maximum(-low, high) < np.pi + _ROUNDING
    return one_turn & (high - low > _TURN - _SEAM)


def unwrapped(dataset: Dataset) -> Dataset:
    """Return the same poses, with whole turns added so that no continuous joint's angle jumps.

    All episodes then start within half a turn of their mean, and position targets lie within
    half a turn of the joint. An array that needs no change is not copied.
    """
    if not dataset.episodes:
        return dataset
    wraps = wrapping(dataset, [episode.q for episode in dataset.episodes])
    if not wraps.any():
        return dataset
    starts = np.array([_first_known(episode.q) for episode in dataset.episodes])
    first = _first_known(starts)
    centre = first + np.angle(np.nansum(np.exp(1j * (starts - first)), axis=0))
    episodes = []
    for episode in dataset.episodes:
        q = _without_jumps(episode.q, wraps, centre)
        action, target = episode.action, episode.target
        if dataset.action_space == JointPosition.name:
            action = _nearest(action, q, wraps)
        if target.size:
            target = _nearest(target, q, wraps)
        episodes.append(replace(episode, q=q, action=action, target=target))
    return replace(dataset, episodes=episodes)


def _first_known(table: np.ndarray) -> np.ndarray:
    return table[np.isfinite(table).argmax(axis=0), np.arange(table.shape[1])]


def _without_jumps(q: np.ndarray, wraps: np.ndarray, start: np.ndarray) -> np.ndarray:
    result = q
    for joint in np.flatnonzero(wraps):
        known = np.isfinite(q[:, joint])
        turns = np.round(np.diff(q[known, joint], prepend=start[joint]) / _TURN).cumsum()
        if turns.any():
            result = q.copy() if result is q else result
            result[known, joint] -= _TURN * turns
    return result


def _nearest(targets: np.ndarray, q: np.ndarray, wraps: np.ndarray) -> np.ndarray:
    turns = np.nan_to_num(np.round((targets - q) / _TURN)) * wraps
    return targets - _TURN * turns if turns.any() else targets
