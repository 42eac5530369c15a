"""Single values, and whole episodes, that are unlike the rest."""

from collections.abc import Iterator

import numpy as np

from bc_policy.control.spaces import SPACES
from bc_policy.data.checks import Fault
from bc_policy.data.checks.thinning import at_most, whole
from bc_policy.data.episode import STILL_RANGE, Dataset, Episode
from bc_policy.data.glitches import short_way

_BLOCK_ROWS = 50_000
_ABRUPT = 10.0  # a jump is this many times the steps two rows before and after it
_JUMP_SHARE = 0.25  # of the widest column's range
_MIN_JUMP = 0.05
_FAR = 5.0  # times the usual range, beyond that range
_MIN_EPISODES = 4
_ODD_LENGTH = 4.0  # times the usual duration


def usual_range(table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The bounds of each column, but for its outliers."""
    sample = table[at_most(len(table), _BLOCK_ROWS)]
    sample = sample[whole(sample)]
    low, high = np.percentile(sample, (2, 98), axis=0) if len(sample) else np.full((2, 1), np.nan)
    return low, high


def farthest(table: np.ndarray, low: np.ndarray, high: np.ndarray) -> tuple[int, int] | None:
    """The row and column of the value that is farthest outside its bounds, if any is outside.

    A bound of NaN lets everything pass.
    """
    excess = np.nan_to_num(np.fmax(low - np.fmin.reduce(table), np.fmax.reduce(table) - high))
    if excess.max() <= 0:
        return None
    column = int(excess.argmax())
    return int(np.nanargmax(np.abs(table[:, column] - (low + high)[column] / 2))), column


def spike_faults(dataset: Dataset, episode: Episode, gap: float) -> Iterator[Fault]:
    """These look at every row. A step across an interval above `gap` is no jump."""
    low, high = usual_range(episode.q)
    least = max(_JUMP_SHARE * float(np.max(high - low)), _MIN_JUMP)
    for start in range(0, len(episode.time), _BLOCK_ROWS):
        rows = slice(max(start - 3, 0), start + _BLOCK_ROWS + 3)
        steps = np.diff(episode.q[rows], axis=0)
        if not (np.abs(steps) > least).any():
            continue
        steps = np.abs(short_way(steps)) * (np.diff(episode.time[rows]) <= gap)[:, None]
        around = np.pad(steps, ((2, 2), (0, 0)))
        jumps = np.argwhere((steps > least) & (steps > _ABRUPT * np.fmax(around[:-4], around[4:])))
        if len(jumps):
            row, joint = jumps[0]
            yield Fault(
                f"an outlier: {dataset.joints[joint]} jumps by {steps[row, joint]:.3g} in one "
                f"frame at {episode.time[rows][row + 1]:.2f} s",
                "Check the joint's sensor, and trim or drop the episode",
            )
            break

    low, high = usual_range(episode.action)
    margin = _FAR * float(np.max([high - low, np.abs(low), np.abs(high)]))
    if margin > 0 and (found := farthest(episode.action, low - margin, high + margin)):
        name = SPACES[dataset.action_space].names(dataset.joints)[found[1]]
        yield Fault(
            f"an outlier: the action {name} is {episode.action[found]:.3g} at "
            f"{episode.time[found[0]]:.2f} s, and usually {low[found[1]]:.3g} to "
            f"{high[found[1]]:.3g}",
            "Least squares gives it great weight; trim or drop the episode",
        )


def odd_episodes(episodes: list[Episode]) -> Iterator[tuple[str, Fault]]:
    """Episodes that take far longer than the rest, or happen far from them."""
    if len(episodes) < _MIN_EPISODES:
        return
    usual = float(np.median([episode.duration for episode in episodes]))
    spans = np.array([np.ptp(episode.q, axis=0) for episode in episodes])
    used = spans.max(axis=0) > STILL_RANGE  # a gripper may be open throughout only some episodes
    centres = np.array([np.median(episode.q, axis=0) for episode in episodes])[:, used]
    apart = np.linalg.norm(short_way(centres - np.median(centres, axis=0)), axis=1)
    extent = np.median(np.linalg.norm(spans, axis=1))
    remedy = "Check that it shows the same task, and drop it if not"
    for episode, distance in zip(episodes, apart):
        if not usual / (2 * _ODD_LENGTH) <= episode.duration <= usual * _ODD_LENGTH:
            seen = f"it lasts {episode.duration:.1f} s, and the usual episode {usual:.1f} s"
            yield episode.name, Fault(f"an outlier: {seen}", remedy)
        elif distance > max(_FAR * np.median(apart), 2 * extent):
            seen = f"its joints are {distance:.3g} from where the other episodes have them"
            yield episode.name, Fault(f"an outlier: {seen}", remedy)
