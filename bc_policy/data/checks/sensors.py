"""Sensors that say too little."""

from collections.abc import Iterator

import numpy as np

from bc_policy.control.sensors import CAMERA_KINDS, NUMBERS, sensor_spans
from bc_policy.data.checks import Fault
from bc_policy.data.checks.thinning import whole
from bc_policy.data.episode import STILL_RANGE, Dataset, Episode, newest_rows

_MISSING_SHARE = 0.5  # of the frames


def missing_sensors(dataset: Dataset, episode: Episode) -> Iterator[Fault]:
    for sensor, span in sensor_spans(dataset.sensors):
        share = 1 - whole(episode.sensors[:, span]).mean()
        if footage := episode.footage.get(sensor.topic):
            share = 1 - newest_rows(footage.time * 1e9, episode.time * 1e9)[1].mean()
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
        still = (ranges[span] <= (0.0 if sensor.kind == NUMBERS else STILL_RANGE)).all()
        if sensor.kind in CAMERA_KINDS:
            shots = [(e, time) for e in episodes for time in np.linspace(0, e.duration, 3)]
            still = len({e.footage[sensor.topic].at(time).tobytes() for e, time in shots}) == 1
        if still:
            yield Fault(
                f"the sensor {sensor.topic} never changes",
                "A policy learns nothing from it; check its driver, or record without it",
            )
