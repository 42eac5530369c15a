"""Learns from the demonstrations how the arm's servos follow position targets."""

from contextlib import suppress

import numpy as np

from bc_policy.control.angles import wrapped
from bc_policy.control.servo import STIFF_LEAD, Servo
from bc_policy.control.spaces import JointPosition
from bc_policy.data.episode import Dataset, Episode
from bc_policy.errors import InputError

_ROWS = 4000
_MOVING = 0.05  # rad/s
_LEAST_MOVING_ROWS = 20
_NEGLIGIBLE = 0.005  # rad, of sag or deadband
_LEAD_FACTOR = 1.5  # over the most that a demonstration needed
# Whatever the data says, as a leader that is badly calibrated also shows a large lead.
_MAX_LAG_S, _MAX_LEAD = 0.15, 0.25


def fit_servo(dataset: Dataset, episodes: list[Episode]) -> Servo | None:
    """Return the servos that explain the targets' lead, or None if no target is known.

    While a joint moves, `lead = lag · velocity + friction · sign(velocity) + droop · torque`.
    """
    tables = []
    for episode in episodes:
        if episode.target.shape[1]:
            tables.append((episode.q, episode.qd, episode.target))
        elif dataset.action_space == JointPosition.name:
            tables.append((episode.q, episode.qd, episode.action))
    if not tables:
        return None
    rows = np.vstack([np.hstack(table) for table in tables])
    rows = rows[np.isfinite(rows).all(axis=1)]
    if len(rows) < _LEAST_MOVING_ROWS:
        return None
    from scipy.optimize import nnls  # slow to load, and most data has no targets

    q, qd, target = np.hsplit(rows[:: len(rows) // _ROWS + 1], 3)
    leads, torques = wrapped(target - q), np.zeros_like(q)
    with suppress(InputError):  # a URDF without masses
        if dataset.robot:
            torques = np.array([dataset.robot.dynamics.gravity(row.copy()) for row in q])

    lags, droops = np.full(q.shape[1], np.nan), np.zeros(q.shape[1])
    for joint, (lead, velocity, torque) in enumerate(zip(leads.T, qd.T, torques.T)):
        if (moving := np.abs(velocity) > _MOVING).sum() >= _LEAST_MOVING_ROWS:
            # A torque that is mere rounding, about a vertical axis, would explain anything.
            terms = np.column_stack((velocity, np.sign(velocity), torque.round(3)))[moving]
            lags[joint], _, droops[joint] = nnls(terms, lead[moving])[0]
    lag = min(float(np.nanmedian(lags)), _MAX_LAG_S) if np.isfinite(lags).any() else 0.0
    droops *= droops * np.abs(torques).max(axis=0) > _NEGLIGIBLE
    # What a joint needs is seen where it moves slowly, as there its lag counts for little.
    slow = np.abs(qd) <= np.maximum(np.median(np.abs(qd), axis=0), _MOVING)
    static = np.where(slow, leads - lag * qd, np.nan)
    deadband = np.nanpercentile(np.abs(static - droops * torques), 95, axis=0)
    deadband = np.minimum(deadband * (deadband > _NEGLIGIBLE), _MAX_LEAD - STIFF_LEAD)
    most = np.nanpercentile(np.abs(static), 99, axis=0)
    most = np.maximum(most, (droops * np.abs(torques)).max(axis=0) + deadband)
    lead = (_LEAD_FACTOR * most).clip(STIFF_LEAD, _MAX_LEAD)
    return Servo(round(lag, 4), *(column.round(4).tolist() for column in (lead, deadband, droops)))
