"""Sensors that say too little."""

from collections.abc import Iterator

import numpy as np

from bc_policy.control.sensors import NUMBERS, sensor_spans
from bc_policy.data.episode import STILL_RANGE, Dataset, Episode
from bc_policy.report.checks import Fault
from bc_policy.report.thinning import whole

_MISSING_SHARE = 0.5  # of the frames


def missing_sensors(dataset: Dataset, episode: Episode) -> Iterator[Fault]:
    for sensor, span in sensor_spans(dataset.sensors):
        share = 1 - whole(episode.sensors[:, span]).mean()
        if share > _MISSING_SHARE:
            yield Fault(
                f"the sensor {sensor.topic} is missing in {share:.0%} of the frames",
                f"Training leaves those frames out; check that {sensor.topic} is published "
                "throughout, and record it again",
            )


def still_sensors(dataset: Dataset, episodes: list[Episode]) -> Iterator[Fault]:
    """One that differs only from episode to episode, as a marker's pose may, does say something."""
    ends = [bound.reduce(episode.sensors) for episode in episodes for bound in (np.fmin, np.fmax)]
    ranges = np.fmax.reduce(ends) - np.fmin.reduce(ends)
    for sensor, span in sensor_spans(dataset.sensors):
        if (ranges[span] <= (0.0 if sensor.kind == NUMBERS else STILL_RANGE)).all():
            yield Fault(
                f"the sensor {sensor.topic} never changes",
                "A policy learns nothing from it; check its driver, or record without it",
            )
