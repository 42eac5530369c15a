"""Looks at the live graph as the executor would, and commands nothing."""

import os
import sys
import time
from contextlib import closing
from pathlib import Path

from bc_policy.errors import InputError, check_choice
from bc_policy.nodes.pacing import ticks
from bc_policy.nodes.parameters import EXECUTOR
from bc_policy.nodes.runtime import Runtime, ros_arguments
from bc_policy.nodes.survey import Survey

_PATIENCE_S = 10.0  # discovery can take several seconds, and measuring the rate two more


def _robot_configs() -> dict[str, Path]:
    prefixes = [*os.environ.get("AMENT_PREFIX_PATH", "").split(os.pathsep), sys.prefix]
    folders = [Path(prefix, "share/bc_policy/config/robots") for prefix in reversed(prefixes)]
    return {path.stem: path for folder in folders for path in sorted(folder.glob("*.yaml"))}


def _open(given: dict[str, str]) -> Runtime:
    """A node with the settings that these launch arguments would give the executor."""
    values, files = dict(given), []
    check_choice("sim value", sim := values.pop("sim", "false").lower(), ("true", "false"))
    namespace = values.pop("namespace", "sim" if sim == "true" else "")
    if robot := values.pop("robot", ""):
        check_choice("robot", robot, _robot_configs())
        files.append(_robot_configs()[robot])
    if config := values.pop("config", ""):
        files.append(Path(config).expanduser().resolve(strict=True))
    return Runtime("bc_policy_check", ros_arguments(namespace, values, files))


def check(given: dict[str, str]) -> tuple[list[str], list[str], list[str]]:
    """What was found, what would keep the executor from starting, and what is merely amiss."""
    with closing(_open(given)) as runtime:
        runtime.read_settings(EXECUTOR)
        survey, deadline = Survey(runtime), time.monotonic() + _PATIENCE_S
        for now in ticks(0.004):
            try:
                if survey.poll(now):
                    for data, _ in survey.states:
                        survey.tracker.add(now, data)
                    survey.manager.poll()
            except InputError as mismatch:
                return [], [str(mismatch)], []
            if now > deadline or (survey.state_rate and not survey.missing(now)):
                break
        problems = [f"Missing: {missing}." for missing in survey.missing(now)]
        found = []
        if survey.found:
            found.append(
                f"Arm: {', '.join(survey.robot.joints)}, with the tip {survey.robot.tip_link}."
            )
            found.append(
                f"Controller: {survey.probe.name}, which takes {survey.probe.kind} commands."
            )
        if survey.state_rate:
            found.append(f"Joint states: {survey.states.topic}, at {survey.state_rate:.0f} Hz.")
        return found, problems, survey.warnings()
