"""The console's one screen, and its loop."""

import curses
import signal
import textwrap
from contextlib import closing, suppress

import numpy as np

from bc_policy.console.keys import HELP, Keys
from bc_policy.console.station import Station, Status
from bc_policy.errors import printable
from bc_policy.nodes.pacing import ENDING_SIGNALS, Every, ticks

PERIOD_S = 0.01


def run_console(target: Station) -> None:
    """Run until `q`, Ctrl-C, Ctrl-Z or the loss of the terminal. Each of them stops the arm."""
    ended = []
    for ending in ENDING_SIGNALS:
        signal.signal(ending, lambda number, frame: ended.append(number))

    def loop(window: "curses.window") -> None:
        window.nodelay(True)
        with suppress(curses.error):  # not every terminal can hide its cursor
            curses.curs_set(0)
        keys, drawing, message = Keys(target), Every(0.05), ""
        for now in ticks(PERIOD_S):
            typed = [chr(code) for code in iter(window.getch, -1) if code < 128]
            if ended or "q" in typed or "Q" in typed:
                return
            for key in [" "] if " " in typed else typed:  # a stop overrides what was typed with it
                keys.press(now, key)
            message = " ".join(target.tick(now, keys.twist(now))) or message
            if drawing.due(now):
                _draw(window, _rows(target.status, keys, message))

    with closing(target), suppress(curses.error):
        curses.wrapper(loop)


def _rows(status: Status, keys: Keys, message: str) -> dict[str, str]:
    def vector(values: np.ndarray, scale: float, digits: int) -> str:
        return "  ".join(
            f"{axis} {scale * value:+.{digits}f}" for axis, value in zip("xyz", values)
        )

    tip = goal = "-"
    if status.tip is not None:
        tip = f"{vector(status.tip, 1, 3)} m"
        if status.goal is not None:
            goal = f"{vector(status.goal[:3] - status.tip, 100, 1)} cm"
    return {
        "Arm": status.arm,
        "Rate": f"{status.rate} Hz",
        "Recorder": status.recorder,
        "Episodes": status.episodes,
        "Tip": tip,
        "To goal": goal,
        "Jog": f"{keys.speed:g} m/s; gripper {'closed' if keys.closure else 'open'}",
        "Last": message,
    }


def _draw(window: "curses.window", rows: dict[str, str]) -> None:
    height, width = window.getmaxyx()
    lines = ["bc_policy console", "", *HELP.splitlines(), ""]
    for label, text in rows.items():
        lines += textwrap.wrap(
            f" {label:<9} {printable(text)}", max(width - 1, 20), subsequent_indent=" " * 11
        )
    window.erase()
    for row, line in enumerate(lines[:height]):
        window.addnstr(
            row, 0, line, max(width - 1, 0), curses.A_BOLD if not row else curses.A_NORMAL
        )
    window.refresh()
