"""Findings on the tabletop tasks, whose paths cross themselves or whose goal is for an object."""

from dataclasses import replace

import numpy as np
import pytest

from bc_policy.control.sensors import NUMBERS, Sensor
from bc_policy.data.checks.findings import findings
from bc_policy.sim.runs import as_dataset, demonstrate
from bc_policy.sim.tasks import make_task

pytestmark = pytest.mark.filterwarnings("error")


def collected(name, episodes):
    task = make_task(name)
    return as_dataset(task, demonstrate(task, "human", episodes, 0))


@pytest.fixture(scope="module")
def pushes():
    return collected("push", 3)


def with_sensors(dataset, change):
    episodes = [replace(e, sensors=change(i, e.sensors)) for i, e in enumerate(dataset.episodes)]
    return replace(dataset, episodes=episodes)


@pytest.mark.parametrize("name", ["pick_place", "wipe"])
def test_a_path_that_crosses_itself_is_no_contradiction(name):
    assert findings(collected(name, 2)) == []


def test_a_pushs_goal_is_for_the_object(pushes):
    assert findings(pushes) == []
    (found,) = findings(
        with_sensors(pushes, lambda i, table: table + (i == 1) * 0.3 * np.eye(6)[2])
    )
    assert found.startswith(f"Episode {pushes.episodes[1].name}: the sensed object ends 0.30 m")


def test_opposite_motions_around_objects_in_other_places_are_no_contradiction(pushes):
    first = replace(pushes.episodes[0], goal=np.nan * pushes.episodes[0].goal)
    backward = {name: getattr(first, name)[::-1] for name in ("q", "sensors")}
    back = replace(first, name="back", qd=-first.qd[::-1], action=-first.action[::-1], **backward)
    for shift, contradicts in ((0.0, True), (0.2, False)):
        episodes = [first, replace(back, sensors=back.sensors + shift)]
        assert ("contradicts" in str(findings(replace(pushes, episodes=episodes)))) == contradicts


@pytest.mark.parametrize(
    ("force", "words"),
    [
        (lambda i, t: np.where((i == 1) & (t > 0.2), np.nan, t), "force is missing in 80%"),
        (lambda i, t: np.nan * t, "force is missing in 100%"),
        (lambda i, t: 0 * t + 3, "Every episode: the sensor force never changes"),
        (lambda i, t: np.where(t < 0.2, np.nan, 1e-3 * t), ""),
        (lambda i, t: 0 * t + i, ""),
    ],
)
def test_a_sensor_that_is_mostly_missing_or_never_changes(pushes, force, words):
    data = with_sensors(pushes, lambda i, x: np.c_[x, force(i, np.linspace(0, 1, len(x)))])
    found = findings(replace(data, sensors=[*pushes.sensors, Sensor("force", NUMBERS, ("z",))]))
    assert [words in finding for finding in found] == [True] * bool(words)
