"""The page for a dataset, or for plain matrices."""

import numpy as np

from bc_policy.control.sensors import sensor_names
from bc_policy.control.spaces import SPACES
from bc_policy.data.angles import unwrapped
from bc_policy.data.checks.naming import episode_names, named_tables, timed_episodes
from bc_policy.data.checks.thinning import at_most, whole
from bc_policy.data.checks.timing import rate_of
from bc_policy.data.episode import Dataset, Episode, Matrices
from bc_policy.errors import counted
from bc_policy.report import data_plots
from bc_policy.report.page import Page
from bc_policy.report.panels import MAX_PANELS
from bc_policy.report.units import sensor_units, space_units, with_units

_MAX_DRAWN = 50  # episodes
_COVERAGE = "A policy is to be trusted only near where it was taught."


def data_page(data: Dataset | Matrices, name: str, found: list[str]) -> Page:
    page = Page(f"Demonstrations: {name}")
    duration = "" if data.duration is None else f", {data.duration:.1f} s"
    page.text(f"{counted(len(data.episodes), 'episode')}, {data.frames} frames{duration}.")
    if len(data.episodes) > _MAX_DRAWN:
        page.text("The findings cover every episode. Lines are drawn for an even sample of them.")
    page.findings(found)
    if isinstance(data, Matrices):
        _add_matrices(page, data)
    elif data.episodes:
        data = unwrapped(data)
        _add_columns(page, data)
        _add_places(page, data)
        _add_timing(page, data.episodes)
    return page


def _caption(text: str, columns: int) -> str:
    return text + f" The first {MAX_PANELS} of {columns} are shown." * (columns > MAX_PANELS)


def _add_matrices(page: Page, data: Matrices) -> None:
    drawn = at_most(len(data.episodes), _MAX_DRAWN)
    episodes, parts = episode_names(data)[drawn], data.episodes[drawn]
    across = "row of the episode" if data.time is None else "time (s)"
    places = [np.arange(p.stop - p.start) if data.time is None else data.time[p] for p in parts]
    rows: list[tuple] = []
    for kind, (table, names) in named_tables(data).items():
        series = [(place, table[part]) for place, part in zip(places, parts)]
        page.plot(
            f"{kind.title()}s",
            _caption("A line for each episode.", len(names)),
            data_plots.columns_plot(episodes, series, names, across),
        )
        figures = (f(table, axis=0) for f in (np.min, np.mean, np.max, np.std))
        rows += zip(names, [kind] * len(names), *figures)
    if timed := timed_episodes(data):
        figure = data_plots.joint_coverage_plot(named_tables(data)["state"][1], timed)
        page.plot("Coverage", _COVERAGE, figure)
        _add_timing(page, timed)
    page.heading("Columns")
    page.table(("column", "in the", "least", "mean", "greatest", "spread"), rows)


def _add_columns(page: Page, data: Dataset) -> None:
    drawn = data.episodes[at_most(len(data.episodes), _MAX_DRAWN)]

    def add(heading: str, field: str, names: list[str], space: str = "") -> None:
        caption = "A line for each episode."
        if space and data.robot:
            names = with_units(names, space_units(space, data.joints, data.robot))
        elif space:
            caption += " The units are as recorded."
        series = [data_plots.broken_at_gaps(e, getattr(e, field)) for e in drawn]
        figure = data_plots.columns_plot([e.name for e in drawn], series, names, "time (s)")
        page.plot(heading, _caption(caption, len(names)), figure)

    add("Joint paths", "q", data.joints, "joint_position")
    add("Actions", "action", SPACES[data.action_space].names(data.joints), data.action_space)
    if data.gripper:
        add("Gripper", "gripper", ["measured closure", "commanded closure"])
    if sensed := sensor_names(data.sensors):
        add("Sensors", "sensors", with_units(sensed, sensor_units(data.sensors)))


def _add_places(page: Page, data: Dataset) -> None:
    if not (episodes := [episode for episode in data.episodes if whole(episode.q).any()]):
        return
    coverage = _COVERAGE
    if data.robot:
        drawn = data.episodes[at_most(len(data.episodes), _MAX_DRAWN)]
        caption = f"Link {data.tip_link} in the root frame, from three sides. Dots are starts."
        page.plot("Tip paths", caption, data_plots.tip_plot(data.robot, drawn))
        figure = data_plots.tip_coverage_plot(data.robot, episodes)
    else:
        coverage += " Import with --urdf to see the tip's paths and goals."
        figure = data_plots.joint_coverage_plot(data.joints, episodes)
    page.plot("Coverage", coverage, figure)


def _add_timing(page: Page, episodes: list[Episode]) -> None:
    figure = data_plots.timing_plot(episodes[at_most(len(episodes), _MAX_DRAWN)])
    page.plot("Timing", "As measured. A peak in the time between frames is a gap.", figure)
    page.heading("Episodes")
    page.table(
        ("episode", "duration (s)", "frames", "rate (Hz)", "goal"),
        (
            (e.name, e.duration, len(e.time), rate_of(e), "yes" if e.has_goal else "no")
            for e in episodes
        ),
    )
