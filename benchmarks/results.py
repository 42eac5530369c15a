"""The CSV files of successes, with a row for each trained policy, and their summaries."""

import csv
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from bc_policy.report.scores import interval

FOLDER = Path(__file__).parents[1] / "docs/results"
COLUMNS = ["task", "split", "method", "demonstrations", "seed", "successes", "episodes"]
_RESAMPLES = 10_000


def read(path: Path) -> list[dict[str, str]]:
    return list(csv.DictReader(path.read_text().splitlines())) if path.exists() else []


def has(path: Path, cell: Sequence) -> bool:
    """`cell` is a row without its last two columns."""
    return any(list(row.values())[:-2] == [*map(str, cell)] for row in read(path))


def append(path: Path, row: list) -> list:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([row] if file.tell() else [COLUMNS, row])
    return row


def curves(path: Path, by: str) -> dict[tuple[str, str], dict[int, tuple[float, float, float]]]:
    """For each group and method, and each number of demonstrations: success, and its interval.

    The 95% interval spans both Wilson's over all trials and that from resampling the policies.
    """
    cells: dict = {}
    for row in read(path):
        counts = int(row["successes"]), int(row["episodes"])
        curve = cells.setdefault((row[by], row["method"]), {})
        curve.setdefault(int(row["demonstrations"]), []).append(counts)
    return {key: {n: _summary(curve[n]) for n in sorted(curve)} for key, curve in cells.items()}


def _summary(counts: list[tuple[int, int]]) -> tuple[float, float, float]:
    successes, trials = np.transpose(counts)
    draws = np.random.default_rng(0).choice(successes / trials, (_RESAMPLES, len(counts)))
    ends = [*np.percentile(draws.mean(axis=1), [2.5, 97.5]), *interval(sum(successes), sum(trials))]
    return 100 * sum(successes) / sum(trials), 100 * min(ends), 100 * max(ends)


def table(path: Path, by: str) -> Iterator[str]:
    found = curves(path, by)
    numbers = sorted({number for curve in found.values() for number in curve})
    yield f"| Task | Method | {' | '.join(map(str, numbers))} |\n{'| --- ' * (len(numbers) + 2)}|"
    for (group, method), curve in sorted(found.items()):
        cells = ["{:.0f} ({:.0f}–{:.0f})".format(*curve[n]) if n in curve else "" for n in numbers]
        yield f"| {group} | {method} | {' | '.join(cells)} |"
