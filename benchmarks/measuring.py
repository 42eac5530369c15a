"""What the speed benchmarks share: timing a process or a call, and writing a table."""

import os
import subprocess
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from typing import NamedTuple

# A child's peak memory starts from its parent's, so this small process is the parent.
_PARENT = """
import os, sys, time
began = time.perf_counter()
_, status, usage = os.wait4(os.spawnv(os.P_NOWAIT, sys.executable, sys.argv[1:]), 0)
print(time.perf_counter() - began, usage.ru_maxrss / 1024, status, file=sys.stderr)
"""


class Cost(NamedTuple):
    seconds: float
    megabytes: float

    def __str__(self) -> str:
        unit, factor = next((u, f) for u, f in _UNITS if self.seconds * f >= 1 or u == "µs")
        return (
            f"{self.seconds * factor:.3g} {unit}, {self.megabytes:.{int(self.megabytes < 10)}f} MB"
        )


_UNITS = (("s", 1), ("ms", 1e3), ("µs", 1e6))


def python(*words: object, status: int = 0) -> Cost:
    """Wall time and peak resident memory, start-up included. Of workers, the largest counts."""
    command = [sys.executable, "-S", "-c", _PARENT, sys.executable, *map(str, words)]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    seconds, megabytes, ended = done.stderr.split()[-3:]
    if int(ended) >> 8 != status:
        raise SystemExit(f"{words} failed:\n{done.stderr}")
    return Cost(float(seconds), float(megabytes))


def verb(*words: object, status: int = 0) -> Cost:
    return python("-m", "bc_policy", *words, status=status)


def call(function: Callable[[], object], repeats: int = 1) -> Cost:
    """The time of one call, and the most that Python and NumPy allocate during another."""
    time.sleep(0.3)  # BLAS's threads spin for a while after the last call, which was another's
    tracemalloc.start()
    function()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    began = time.perf_counter()
    for _ in range(repeats):
        function()
    return Cost((time.perf_counter() - began) / repeats, peak / 2**20)


def in_turn(*measures: Callable[[], Cost], rounds: int = 5) -> list[Cost]:
    """The median of each. They take turns, so that a change in the machine's load hits all."""
    costs = [[measure() for measure in measures] for _ in range(rounds)]
    return [Cost(*map(median, zip(*own))) for own in zip(*costs)]


def compared(work: str, ours: Cost, peer: str, theirs: Cost) -> list[object]:
    return [work, ours, peer, theirs, f"{theirs.seconds / ours.seconds:.1f}"]


COMPARED = ["Work", "bc_policy", "Beside", "It takes", "Ratio"]


def table(titles: list[str], rows: Iterable[Iterable[object]]) -> str:
    lines = []
    for row in (titles, ["---"] * len(titles)), rows:
        for cells in row:
            lines.append(f"| {' | '.join(map(str, cells))} |")
            print(lines[-1], flush=True)
    return "\n".join(lines)


@contextmanager
def scratch() -> Iterator[Path]:
    """A temporary folder, which is the working one meanwhile."""
    before = Path.cwd()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        try:
            yield Path(folder)
        finally:
            os.chdir(before)


def cpu_seconds(pid: int) -> float:
    """The CPU time of all its threads, the middleware's included."""
    threads = Path(f"/proc/{pid}/task").glob("*/schedstat")
    return sum(int(thread.read_text().split()[0]) for thread in threads) * 1e-9


def resident_mb(pid: int) -> float:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition("VmRSS:")[2].split()[0]) / 1024
