"""Plots of demonstrations. Each episode has the same colour in all of them."""

from collections.abc import Sequence
from itertools import combinations
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FormatStrFormatter

from bc_policy.data.checks.thinning import last_goal, thinned, whole
from bc_policy.data.episode import Episode, gap_threshold
from bc_policy.report.panels import MAX_PANELS, label, panels

if TYPE_CHECKING:
    from bc_policy.control.robot import Robot

_POINTS = 600  # of a line
_COLOURS = 10
_MARKS = {"start": "o", "end": "s", "goal": "*"}

Series = tuple[np.ndarray, np.ndarray]  # times, and a row of values for each


def columns_plot(
    episodes: list[str], series: list[Series], names: Sequence[str], x_label: str
) -> Figure:
    """A panel for each column, and in it a line for each episode."""
    figure, axes = panels(min(len(names), MAX_PANELS))
    for index, (time, table) in enumerate(series):
        for plot, column in zip(axes, table.T):
            plot.plot(*_envelope(time, column), color=f"C{index}", linewidth=0.9)
    for plot, name in zip(axes, names):
        plot.set_title(label(name), fontsize=9)
        plot.set_xlabel(x_label)
    if 1 < len(episodes) <= _COLOURS:
        lines = [Line2D([], [], color=f"C{index}") for index in range(len(episodes))]
        _legend(figure, lines, [label(name[-10:]) for name in episodes])
    return figure


def broken_at_gaps(episode: Episode, table: np.ndarray) -> Series:
    """With a NaN in each gap, so that no line is drawn across it."""
    time = episode.time
    gaps = np.flatnonzero(np.diff(time) > gap_threshold(time)) + 1
    if not len(gaps):
        return time, table
    return np.insert(time, gaps, time[gaps]), np.insert(table, gaps, np.nan, axis=0)


def timing_plot(episodes: list[Episode]) -> Figure:
    figure, (over_time, lengths) = panels(2, height=2.8)
    for index, episode in enumerate(episodes):
        intervals = 1000 * np.diff(episode.time)
        points = _envelope(episode.time[1:], intervals)
        over_time.plot(*points, color=f"C{index}", linewidth=0.9, drawstyle="steps-pre")
    over_time.set(xlabel="time (s)", ylabel="time between frames (ms)")
    over_time.set_ylim(0, 1.2 * max(over_time.dataLim.ymax, 1.0))
    over_time.yaxis.set_major_formatter(FormatStrFormatter("%g"))
    places = range(len(episodes))
    lengths.bar(places, [e.duration for e in episodes], color=[f"C{index}" for index in places])
    named = places[:: len(episodes) // 16 + 1]
    lengths.set_xticks(named, [label(episodes[i].name[-10:]) for i in named], rotation=90)
    lengths.set(xlabel="episode", ylabel="duration (s)", xlim=(-1, len(episodes)))
    return figure


def tip_plot(robot: "Robot", episodes: list[Episode]) -> Figure:
    figure, axes = panels(3, height=3.2)
    for index, episode in enumerate(episodes):
        tips = robot.tips(thinned(episode, _POINTS).q)
        for plot, plane in zip(axes, combinations(range(3), 2)):
            plot.plot(*tips[:, plane].T, color=f"C{index}", linewidth=0.9)
            plot.plot(*tips[:1, plane].T, _MARKS["start"], color=f"C{index}", markersize=4)
    _name_planes(axes)
    return figure


def tip_coverage_plot(robot: "Robot", episodes: list[Episode]) -> Figure:
    figure, axes = panels(3, height=3.2)
    points = {name: robot.tips(poses) for name, poses in _ends(episodes).items()}
    if goals := [goal for goal in map(last_goal, episodes) if goal is not None]:
        points["goal"] = np.array(goals)
    for plot, plane in zip(axes, combinations(range(3), 2)):
        for name, positions in points.items():
            plot.plot(*positions[:, plane].T, _MARKS[name], fillstyle="none", markersize=8)
    _name_planes(axes)
    _legend(figure, list(axes[0].lines), list(points))
    return figure


def joint_coverage_plot(joints: list[str], episodes: list[Episode]) -> Figure:
    joints = joints[:MAX_PANELS]
    figure, (plot,) = panels(1, height=0.35 * len(joints) + 0.9)
    ends = _ends(episodes)
    for shift, (name, poses) in zip((-0.15, 0.15), ends.items()):
        rows = np.tile(np.arange(len(joints)) + shift, len(poses))
        plot.plot(poses[:, : len(joints)].ravel(), rows, _MARKS[name], fillstyle="none")
    plot.set_yticks(range(len(joints)), list(map(label, joints)))
    plot.grid(axis="y", color="0.9")
    plot.set(xlabel="position", ylim=(len(joints) - 0.5, -0.5))
    _legend(figure, list(plot.lines), list(ends))
    return figure


def _ends(episodes: list[Episode]) -> dict[str, np.ndarray]:
    poses = [episode.q[whole(episode.q).nonzero()[0][[0, -1]]] for episode in episodes]
    return dict(zip(("start", "end"), np.swapaxes(poses, 0, 1)))


def _name_planes(axes: list) -> None:
    for plot, (across, up) in zip(axes, combinations("xyz", 2)):
        plot.set(xlabel=f"{across} (m)", ylabel=f"{up} (m)")
        plot.set_aspect("equal", adjustable="datalim")


def _legend(figure: Figure, lines: list, names: list[str]) -> None:
    figure.legend(
        lines, names, loc="outside upper center", ncols=_COLOURS, frameon=False, fontsize=8
    )


def _envelope(time: np.ndarray, values: np.ndarray) -> Series:
    """Few enough points to draw, which still show every spike."""
    if len(time) <= 2 * _POINTS:
        return time, values
    starts = np.linspace(0, len(time), _POINTS, endpoint=False).astype(int)
    extremes = np.minimum.reduceat(values, starts), np.maximum.reduceat(values, starts)
    return time[starts].repeat(2), np.column_stack(extremes).ravel()
