"""What the plots on a page share."""

import math

from matplotlib.axes import Axes
from matplotlib.figure import Figure

MAX_PANELS = 24

_MAX_LABEL = 44


def panels(count: int, height: float = 2.3) -> tuple[Figure, list[Axes]]:
    """A figure as wide as the page, with up to four plots in a row."""
    rows = math.ceil(count / (3 if count <= 9 else 4))
    figure = Figure(figsize=(10, height * rows + 0.3), layout="constrained")
    axes = [figure.add_subplot(rows, math.ceil(count / rows), i + 1) for i in range(count)]
    for plot in axes:
        plot.spines[["top", "right"]].set_visible(False)
        plot.tick_params(labelsize=8)
        for text in (plot.xaxis.label, plot.yaxis.label):
            text.set_fontsize(9)
    return figure, axes


def label(name: str) -> str:
    """A name from a file, short enough to fit, and with nothing for Matplotlib to interpret."""
    shown = "".join(letter if letter.isprintable() else " " for letter in name)
    shown = shown if len(shown) <= _MAX_LABEL else "…" + shown[1 - _MAX_LABEL :]
    return shown.replace("$", r"\$")
