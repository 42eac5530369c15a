"""Finds the sensors' numbers in a recorder's log, where each sensor has a channel of its own."""

import json

import numpy as np

from bc_policy.control.sensors import Sensor, parse_sensors
from bc_policy.data.episode import newest_rows
from bc_policy.data.streams import Recording
from bc_policy.errors import InputError

CHANNELS = "/bc_policy/sensors/"


def channel_of(sensor: Sensor) -> str:
    return CHANNELS + sensor.topic.lstrip("/")


def recorded_sensors(recording: Recording) -> list[Sensor]:
    try:
        return parse_sensors(json.loads(recording.metadata.get("sensors", "[]")))
    except (ValueError, TypeError, KeyError) as error:
        raise InputError(f"{recording.name} has damaged metadata ({error!r}).") from error


def sensor_columns(recording: Recording, sensors: list[Sensor], arrival: np.ndarray) -> np.ndarray:
    """The newest reading at each of the arm's states, or NaN where that is stale."""
    tables = [np.empty((len(arrival), 0))]
    for sensor in sensors:
        stream = recording.commands.get(channel_of(sensor))
        times, rows = stream.series() if stream else (arrival, tables[0])
        if rows.shape[1] != len(sensor.columns):
            raise InputError(f"{recording.name} has no readings of the sensor {sensor.topic}.")
        newest, fresh = newest_rows(times, arrival)
        tables.append(np.where(fresh[:, None], rows[newest], np.nan))
    return np.hstack(tables)
