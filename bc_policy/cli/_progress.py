"""Shows on a terminal that a verb is at work, and how far each of its loops has come."""

import sys
from collections.abc import Iterable, Iterator, Sized
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, TypeVar

from bc_policy.errors import printable

if TYPE_CHECKING:
    from rich.progress import Progress

T = TypeVar("T")

_display: "ContextVar[Progress | None]" = ContextVar("display", default=None)


@contextmanager
def at_work(description: str) -> Iterator[None]:
    """A spinner and a clock on standard error, if that is a terminal. They leave no trace."""
    if not sys.stderr.isatty():
        yield
        return
    from rich import progress as parts
    from rich.console import Console

    with parts.Progress(
        parts.SpinnerColumn("line"),
        parts.TextColumn("{task.description}", markup=False),
        parts.BarColumn(),
        parts.TaskProgressColumn(),
        parts.TimeElapsedColumn(),
        parts.TimeRemainingColumn(),
        console=Console(stderr=True),
        refresh_per_second=4,
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
    ) as display:
        display.add_task(description, total=None)
        token = _display.set(display)
        try:
            yield
        finally:
            _display.reset(token)


def progress(items: Iterable[T], description: str, total: int | None = None) -> Iterable[T]:
    """Within `at_work`, show a bar for as long as these items last."""
    display = _display.get()
    total = len(items) if isinstance(items, Sized) else total
    return _counted(display, items, description, total) if display else items


def _counted(
    display: "Progress", items: Iterable[T], description: str, total: int | None
) -> Iterator[T]:
    bar = display.add_task(printable(description), total=total)
    try:
        for item in items:
            yield item
            display.advance(bar)
    finally:
        display.remove_task(bar)
