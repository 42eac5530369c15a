"""The page for a policy."""

import numpy as np
from matplotlib.figure import Figure

from bc_policy.control.policy import Policy
from bc_policy.learn import CLOSED_FORM
from bc_policy.report.page import Page
from bc_policy.report.panels import MAX_PANELS, label, panels
from bc_policy.report.summaries import (
    FAMILIAR_TITLES,
    describe_margins,
    describe_network,
    describe_training,
    errors_by_output,
    familiar_rows,
)
from bc_policy.report.units import input_units, output_units

_COLOURS = {"training": "#1a73e8", "held out": "#e8710a", "spread": "#bdc1c6"}
_BY_LIKELIHOOD = ("gaussian", "mixture")


def policy_page(policy: Policy, name: str) -> Page:
    page, summary = Page(f"Policy: {name}"), policy.training
    notes, details = summary.get("notes", []), summary.get("details", {})
    page.text(*(line for line in describe_training(policy) if line not in notes))
    if summary:
        duration = f" over {summary['duration_s']:.1f} s" if summary["duration_s"] else ""
        page.text(f"The data had {summary['frames']} frames{duration}.")
    page.findings(notes)

    if errors := errors_by_output(policy):
        caption = "Root mean square. The spread is the error of always giving the mean action."
        page.plot("Errors by output", caption, _errors_plot(policy.outputs, errors))
        page.table(
            ("output", *errors, "unit"), zip(policy.outputs, *errors.values(), output_units(policy))
        )
    if "loss_curve" in details:
        caption = "On the training batches."
        if "network_share" in summary:
            caption += (
                " The network corrects a linear policy, and "
                f"{summary['network_share']:.0%} of its correction is used."
            )
        page.plot("Loss", caption, _loss_plot(details["loss_curve"], _loss_name(policy)))
    if len(details.get("l2_curve", [])) > 1:
        caption = "A larger λ gives a simpler policy."
        if "replays" in summary:
            caption += (
                " At ∞, only one gain for each block of features is left. The simplest adequate "
                "policy is chosen, unless another reaches more goals."
            )
        page.plot("Choice of λ", caption, _l2_plot(details["l2_curve"], summary.get("l2")))
    elif policy.model in CLOSED_FORM:
        page.heading("Choice of λ")
        page.text("There is no curve, as no values of λ were compared by their held-out error.")

    page.heading("Inputs")
    page.text(describe_network(policy))
    ranges = list(zip(*details.get("input_ranges", [])))
    page.table(
        ("input", *("least in training", "greatest") * bool(ranges), "unit"),
        zip(policy.inputs, *ranges, input_units(policy)),
    )
    if rows := familiar_rows(policy):
        page.heading("Familiar states")
        page.text(describe_margins(policy))
        page.table(FAMILIAR_TITLES, rows)
    return page


def _errors_plot(outputs: list[str], errors: dict[str, list[float]]) -> Figure:
    rows = np.arange(min(len(outputs), MAX_PANELS))
    figure, (plot,) = panels(1, height=0.4 * len(rows) + 0.6)
    for index, (title, values) in enumerate(errors.items()):
        places = rows + 0.27 * (index - (len(errors) - 1) / 2)
        plot.barh(places, values[: len(rows)], 0.25, color=_COLOURS[title], label=title)
    plot.set_yticks(rows, [label(outputs[row]) for row in rows])
    plot.invert_yaxis()
    plot.legend(frameon=False, fontsize=9, loc="upper left", bbox_to_anchor=(1, 1))
    return figure


def _loss_name(policy: Policy) -> str:
    name = "negative log-likelihood" if policy.model in _BY_LIKELIHOOD else "mean squared error"
    if policy.model == "phases":
        return "the laws' misfit and penalties"
    return name + " (scaled)" * (policy.model != "mlp" or policy.features.kind == "scene")


def _loss_plot(curve: list[list[float]], name: str) -> Figure:
    figure, (plot,) = panels(1, height=2.8)
    steps, losses = np.transpose(curve)
    plot.plot(steps, losses, color=_COLOURS["training"])
    plot.set(xlabel="step", ylabel=name, yscale=_scale(losses))
    return figure


def _l2_plot(curve: list[list], chosen: float | None) -> Figure:
    """Each row is a λ, with None for infinity, and the errors in training and held out."""
    figure, (plot,) = panels(1, height=2.8)
    l2s, *errors = zip(*reversed(curve))
    for title, values in zip(_COLOURS, errors):
        plot.plot(values, "o-", color=_COLOURS[title], label=title, markersize=4)
    plot.axvline(l2s.index(chosen), color="black", linestyle=":", label="chosen")
    ticks = range(0, len(l2s), 1 + len(l2s) // 12)
    plot.set_xticks(ticks, ["∞" if l2s[i] is None else f"{l2s[i]:.2g}" for i in ticks])
    plot.set(xlabel="λ", ylabel="mean squared error", yscale=_scale(np.array(errors)))
    plot.legend(frameon=False, fontsize=9)
    return figure


def _scale(values: np.ndarray) -> str:
    return "log" if 0 < 10 * values.min() < values.max() else "linear"
