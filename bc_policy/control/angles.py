"""Angles that are the same when they are whole turns apart."""

import numpy as np


def wrapped(angles: np.ndarray) -> np.ndarray:
    """Return each angle, in rad, on the turn that lies within ±π."""
    return angles - 2 * np.pi * np.round(angles / (2 * np.pi))
