"""Views of long episodes, so that what is done for each row stays cheap."""

import math
from dataclasses import replace

import numpy as np

from bc_policy.data.episode import EPISODE_ARRAYS, Episode


def at_most(rows: int, most: float) -> slice:
    """Evenly spaced rows, no more than `most` of them."""
    return slice(None, None, max(math.ceil(rows / max(most, 1)), 1))


def rows_of(episode: Episode, rows: slice | np.ndarray) -> Episode:
    return replace(episode, **{name: getattr(episode, name)[rows] for name in EPISODE_ARRAYS})


def thinned(episode: Episode, most: float) -> Episode:
    """Nothing is copied."""
    return rows_of(episode, at_most(len(episode.time), most))


def every(episode: Episode, seconds: float) -> Episode:
    """The first row in each span of this length."""
    return rows_of(episode, np.unique(np.floor(episode.time / seconds), return_index=True)[1])


def whole(table: np.ndarray) -> np.ndarray:
    """Whether each row is known throughout."""
    return np.isfinite(table).all(axis=1)


def last_known(table: np.ndarray) -> np.ndarray:
    """The last whole row, or NaN if there is none."""
    rows = np.flatnonzero(whole(table))
    return table[rows[-1]] if len(rows) else np.full(table.shape[1], np.nan)


def last_goal(episode: Episode) -> np.ndarray | None:
    """The position that the episode was last heading for."""
    goal = last_known(episode.goal[:, :3])
    return None if np.isnan(goal[0]) else goal
