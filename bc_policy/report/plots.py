"""Pictures of runs."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from bc_policy.control.robot import Robot
from bc_policy.control.rollout import GOAL_TOLERANCE_M, Rollout
from bc_policy.files import staged

_TAUGHT, _REACHED, _MISSED = "#9aa0a6", "#1a73e8", "#d93025"


def plot_runs(robot: Robot, taught: Sequence[Rollout], runs: Sequence[Rollout], path: Path) -> None:
    """Draw the tip's paths, and its distance from the goal over time, as a PNG."""
    figure = Figure(figsize=(11, 4.6), layout="constrained")
    space, approach = figure.add_subplot(1, 2, 1, projection="3d"), figure.add_subplot(1, 2, 2)
    robot.update(runs[-1].q[-1].copy())
    space.plot(*robot.skeleton().T, "o-", color="#3c4043", linewidth=4, markersize=6)
    groups = (
        (taught, _TAUGHT, "scripted demonstrations"),
        ([run for run in runs if run.success], _REACHED, "policy, new goal reached"),
        ([run for run in runs if not run.success], _MISSED, "policy, new goal missed"),
    )
    for group, colour, label in groups:
        for index, run in enumerate(group):
            assert run.goal is not None
            space.plot(*run.tip.T, color=colour)
            space.scatter(*run.goal[:3], color=colour, marker="*", s=70)
            distance = 100 * np.linalg.norm(run.tip - run.goal[:3], axis=1)
            approach.plot(run.time, distance, color=colour, label=None if index else label)
    space.set(xlabel="x (m)", ylabel="y (m)", zlabel="z (m)", aspect="equal")
    space.set_title("Paths of the tip; stars are goals")
    space.locator_params(nbins=4)
    approach.axhline(100 * GOAL_TOLERANCE_M, color="black", linestyle=":", label="tolerance")
    approach.set(xlabel="time (s)", ylabel="distance to the goal (cm)", ylim=(0, None))
    approach.set_title(f"{sum(run.success for run in runs)} of {len(runs)} new goals reached")
    approach.legend(frameon=False)
    with staged(path) as draft:
        figure.savefig(draft, format="png", dpi=110)
