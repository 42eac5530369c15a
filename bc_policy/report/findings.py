"""What is wrong with a dataset. Each finding names its episode and the remedy."""

from collections.abc import Iterator

import numpy as np

from bc_policy.data.episode import Dataset, Episode, gap_threshold


def findings(dataset: Dataset) -> list[str]:
    found = list(dataset.notes)
    for episode in dataset.episodes:
        found += [f"Episode {episode.name}: {text}." for text in _of_episode(episode)]
    return found


def _of_episode(episode: Episode) -> Iterator[str]:
    yield from episode.notes
    if not episode.moves:
        yield "the arm never moves, so training leaves it out"
    intervals = np.diff(episode.time)
    gaps = np.flatnonzero(intervals > gap_threshold(episode.time))
    if len(gaps):
        longest = gaps[intervals[gaps].argmax()]
        yield (
            f"{len(gaps)} gaps in the joint states, the longest {intervals[longest]:.2f} s at "
            f"{episode.time[longest]:.1f} s. Nothing is filled in; check the driver and the network"
        )
    if missing := len(episode.q) - len(episode.known_q):
        yield f"{missing} frames lack a joint's position, so training leaves them out"
