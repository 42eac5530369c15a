"""Looks at the live graph as the executor would, and commands nothing."""

import os
import runpy
import sys
import time
from contextlib import closing
from pathlib import Path

from bc_policy.errors import InputError
from bc_policy.nodes.clock import SimulatedClock
from bc_policy.nodes.pacing import ticks
from bc_policy.nodes.parameters import EXECUTOR
from bc_policy.nodes.preflight import Preflight, goal_reader
from bc_policy.nodes.runtime import Runtime, ros_arguments
from bc_policy.nodes.survey import Survey

_PATIENCE_S = 10.0  # discovery can take several seconds, and measuring the rate two more
_SETTINGS = "share/bc_policy/launch/settings.py"


def _open(given: dict[str, str]) -> Runtime:
    """A node with the settings that these launch arguments would give the executor."""
    prefixes = [
        *filter(None, os.environ.get("AMENT_PREFIX_PATH", "").split(os.pathsep)),
        sys.prefix,
    ]
    # An editable install has the launch files only in its source tree.
    places = [Path(__file__).parents[2] / "launch/settings.py"]
    places += [Path(prefix, _SETTINGS) for prefix in prefixes]
    if not (found := [path for path in places if path.is_file()]):
        raise InputError(f"No prefix in AMENT_PREFIX_PATH has {_SETTINGS}. Source the workspace.")
    try:
        values, namespace, *_ = runpy.run_path(str(found[0]))["read_arguments"](given)
    except ValueError as error:
        raise InputError(str(error)) from error
    return Runtime("bc_policy_check", ros_arguments(namespace, values))


def check(given: dict[str, str]) -> tuple[list[str], list[str], list[str]]:
    """What was found, what would keep the executor from starting, and what is merely amiss."""
    with closing(_open(given)) as runtime:
        runtime.read_settings(EXECUTOR)
        survey = Survey(runtime)
        try:
            missing = _await_start(runtime, survey)
        except InputError as mismatch:
            return [], [str(mismatch)], []
        found, warnings = [], survey.warnings()
        if survey.found:
            found.append(
                f"Arm: {', '.join(survey.robot.joints)}, with the tip {survey.robot.tip_link}."
            )
            found.append(
                f"Controller: {survey.probe.name}, which takes {survey.probe.kind} commands."
            )
        if survey.state_rate:
            found.append(f"Joint states: {survey.states.topic}, at {survey.state_rate:.0f} Hz.")
        return found, [f"Missing: {text}." for text in missing], warnings


def _await_start(runtime: Runtime, survey: Survey) -> list[str]:
    """Return what a start still lacks once discovery has had its time, the watchdog aside."""
    goals, preflight = goal_reader(runtime, survey), None
    clock = SimulatedClock(runtime) if runtime.simulated_time else None
    deadline = time.monotonic() + _PATIENCE_S
    for monotonic in ticks(0.01):
        now = clock.read(monotonic) if clock else monotonic
        if survey.poll(monotonic):
            preflight = preflight or Preflight(runtime, survey, goals)
            preflight.senses.match()
            preflight.senses.read(now)
            preflight.senses.read_rest(now)
            survey.manager.poll()
        missing = preflight.missing(now) if preflight else survey.missing(now)
        if clock and clock.paused(monotonic):
            missing.append("/clock to advance")
        if monotonic > deadline or (survey.state_rate and not missing):
            break
    return missing
