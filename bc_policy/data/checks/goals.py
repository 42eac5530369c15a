"""Episodes that end far from their goals."""

from collections.abc import Iterator

import numpy as np

from bc_policy.control.sensors import sensor_names, sensor_spans
from bc_policy.data.checks import Fault
from bc_policy.data.checks.thinning import last_goal, last_known
from bc_policy.data.episode import Dataset, Episode

_MISSED_M = 0.05
_REMEDY = "Drop the episode if it failed; otherwise check the goal's frame and the tip link"


def missed_goals(dataset: Dataset, episodes: list[Episode]) -> Iterator[tuple[str, Fault]]:
    """The goal is for whatever usually ends nearest to it: the tip, or a sensor's point."""
    aimed = [(episode, goal) for episode in episodes if (goal := last_goal(episode)) is not None]
    if dataset.robot is None or not aimed:
        return
    ends = {"the tip": dataset.robot.tips(np.array([episode.q[-1] for episode, _ in aimed]))}
    names = sensor_names(dataset.sensors)
    for sensor, span in sensor_spans(dataset.sensors):
        for start in span[: sensor.positions : 3]:
            points = [last_known(episode.sensors[:, start : start + 3]) for episode, _ in aimed]
            ends[f"the sensed {names[start].removesuffix('.x')}"] = np.array(points)
    goals = np.array([goal for _, goal in aimed])
    misses = {name: np.linalg.norm(points - goals, axis=1) for name, points in ends.items()}
    subject = min(misses, key=lambda name: np.median(np.nan_to_num(misses[name], nan=1e9)))
    for (episode, _), miss in zip(aimed, misses[subject]):
        if miss > _MISSED_M:
            yield episode.name, Fault(f"{subject} ends {miss:.2f} m from its goal", _REMEDY)
