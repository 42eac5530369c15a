"""Draws the success curves from their CSV files, and measures and draws the error curves."""

import numpy as np
import results
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bc_policy.learn.models import closed_form
from bc_policy.learn.samples import lesson_of, setting_of
from bc_policy.sim.runs import as_dataset, demonstrate
from bc_policy.sim.tasks import make_task

COLOURS = {"default": "#1a73e8", "plain MLP": "#e8710a", "imitation": "#188038", "textbook": "grey"}
L2S = np.logspace(-4, 3, 15).tolist()
NUMBERS = (2, 3, 5, 10, 25, 50)
SEEDS = (2001, 2002, 2003)
HELD_OUT = 30


def draw_success() -> Figure:
    found = results.curves(results.FOLDER / "tasks.csv", "task")
    for (split, method), curve in results.curves(results.FOLDER / "metaworld.csv", "split").items():
        found[f"Meta-World, {split} tasks", method] = curve
    titles = list(dict.fromkeys(title for title, method in found if method == "textbook"))
    figure = Figure(figsize=(11, 6), layout="constrained")
    for plot, title in zip(figure.subplots(2, 3, sharey=True).flat, titles):
        for method, colour in COLOURS.items():
            numbers, (mean, low, high) = (
                [*found[title, method]],
                zip(*found[title, method].values()),
            )
            plot.plot(numbers, mean, "o-", color=colour, label=method, markersize=4)
            plot.fill_between(numbers, low, high, color=colour, alpha=0.12, linewidth=0)
        plot.set(title=title, xscale="log", ylim=(-4, 104))
        _count_along(plot, numbers)
    figure.supxlabel("scripted demonstrations")
    figure.supylabel("success (%), with 95% intervals")
    figure.legend(*plot.get_legend_handles_labels(), loc="outside upper center", ncols=4)
    return figure


def _count_along(plot: Axes, numbers: list[int]) -> None:
    plot.set_xticks(numbers, map(str, numbers))
    plot.minorticks_off()


def errors(seed: int) -> np.ndarray:
    """For each number of demonstrations and each λ, the error in training and held out."""
    task = make_task("planar")
    data = as_dataset(task, demonstrate(task, "human", max(NUMBERS) + HELD_OUT, seed))
    setting = setting_of(data, data.episodes)
    lessons = [lesson_of(data, setting, episode) for episode in data.episodes]

    def table(some: list) -> tuple[np.ndarray, np.ndarray]:
        states = np.vstack([lesson.states for lesson in some])[::5, [0, 1, 4, 5]]  # q, goal − tip
        return states * (1, 1, 5, 5), np.vstack([lesson.actions for lesson in some])[::5]

    found = []
    for number in NUMBERS:
        tables = table(lessons[:number]), table(lessons[-HELD_OUT:])
        networks = closed_form(*tables[0], L2S, 1.0, seed)
        found.append([[np.mean((fit(x) - y) ** 2) for x, y in tables] for fit in networks])
    return np.array(found)


def draw_errors() -> Figure:
    found = np.mean([errors(seed) for seed in SEEDS], axis=0)
    figure = Figure(figsize=(10, 3.6), layout="constrained")
    by_l2, by_number = figure.subplots(1, 2)
    best = found[range(len(NUMBERS)), found[:, :, 1].argmin(axis=1)]
    for column, (title, colour) in enumerate((("training", "#1a73e8"), ("held out", "#e8710a"))):
        by_l2.loglog(L2S, found[NUMBERS.index(10), :, column], "o-", color=colour, label=title)
        by_number.semilogx(NUMBERS, best[:, column], "o-", color=colour)
    by_l2.set(xlabel="λ", ylabel="mean squared error (rad²/s²)", title="From 10 demonstrations")
    by_l2.legend(frameon=False)
    by_number.set(xlabel="scripted demonstrations", title="At the best λ", ylim=(0, None))
    _count_along(by_number, list(NUMBERS))
    return figure


if __name__ == "__main__":
    draw_errors().savefig(results.FOLDER / "errors.png", dpi=90)
    draw_success().savefig(results.FOLDER / "success.png", dpi=90)
