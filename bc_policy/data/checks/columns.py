"""Columns that never change."""

from collections.abc import Iterator

import numpy as np

from bc_policy.control.spaces import Twist
from bc_policy.data.checks import Fault
from bc_policy.data.episode import STILL_RANGE, Dataset, Episode
from bc_policy.errors import listing


def still_columns(dataset: Dataset, episodes: list[Episode]) -> Iterator[Fault]:
    """What changes in none of the episodes."""

    def spans(tables: list[np.ndarray]) -> np.ndarray:
        return np.fmax.reduce([np.fmax.reduce(t) - np.fmin.reduce(t) for t in tables])

    still = spans([episode.q for episode in episodes]) < STILL_RANGE
    if still.any():
        yield Fault(
            f"the position of {listing(np.array(dataset.joints)[still])} never changes",
            "A policy learns nothing about it; if it should have moved, check its sensor",
        )
    if dataset.action_space != Twist.name:
        dead = (spans([episode.action for episode in episodes]) == 0) & ~still
        if dead.any():
            yield Fault(
                f"the action for {listing(np.array(dataset.joints)[dead])} never changes, though "
                "the joint moves",
                "Check that the right topic or columns were taken as the action",
            )
    if dataset.gripper and (spans([episode.gripper for episode in episodes]) < 0.02).all():
        yield Fault(
            "the gripper never changes",
            "If the task needs it, check the gripper's joint, and its open and closed positions",
        )
