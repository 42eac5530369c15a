"""The rows of a dataset that a policy learns from."""

from dataclasses import dataclass

import numpy as np

from bc_policy.control.policy import Setting
from bc_policy.data.episode import Dataset, Episode
from bc_policy.errors import InputError

_SAMPLE_RATE = 100.0  # Hz; rows closer together than this add time and no knowledge
_IDLE_SHARE = 0.03  # of an episode's usual speed


@dataclass(frozen=True)
class Lesson:
    """One episode's states `[q, q̇, goal − tip]` and actions. Without a URDF, `[q, q̇]`."""

    episode: Episode
    states: np.ndarray
    actions: np.ndarray
    goals: np.ndarray  # of the tip, one a row; no columns without a URDF


def lessons_of(dataset: Dataset, every_row: bool) -> tuple[list[Lesson], list[str]]:
    """The usable episodes, and a note on each other one.

    Unless `every_row` is set, idle rows are left out: a policy that learned to wait where the
    demonstrator waited would never start.
    """
    lessons, notes = [], []
    for episode in dataset.episodes:
        rows = _usable_rows(episode, every_row) if episode.moves else None
        if rows is None:
            notes.append(f"Episode {episode.name} is left out: the arm never moves in it.")
        elif not len(rows):
            notes.append(f"Episode {episode.name} is left out: it has no demonstrated action.")
        else:
            lessons.append(_lesson(dataset, episode, rows))
    if not lessons:
        reasons = [*dataset.notes, *notes][:3] or ["The dataset has no episodes."]
        raise InputError(" ".join(["There is no demonstration to learn from.", *reasons]))
    return lessons, notes


def _usable_rows(episode: Episode, every_row: bool) -> np.ndarray:
    needed = [episode.q, episode.qd, episode.action] + [episode.goal] * episode.has_goal
    rows = np.flatnonzero(episode.taught & np.isfinite(np.hstack(needed)).all(axis=1))
    speed = np.linalg.norm(episode.action[rows], axis=1)
    if not speed.any():
        return rows[:0]
    if every_row:
        return rows
    usual = (speed**2).sum() / speed.sum()  # a mean that idle rows do not lower
    rows = rows[speed > _IDLE_SHARE * usual]
    return rows[np.unique(np.round(episode.time[rows] * _SAMPLE_RATE), return_index=True)[1]]


def _lesson(dataset: Dataset, episode: Episode, rows: np.ndarray) -> Lesson:
    q, robot = episode.q[rows], dataset.robot
    goals = errors = np.empty((len(rows), 0))
    if robot:
        ended = robot.tips(episode.known_q[-1:])
        goals = episode.goal[rows] if episode.has_goal else ended.repeat(len(rows), axis=0)
        errors = goals - robot.tips(q)
    return Lesson(episode, np.hstack((q, episode.qd[rows], errors)), episode.action[rows], goals)


def setting_of(dataset: Dataset, lessons: list[Lesson]) -> Setting:
    episodes = [lesson.episode for lesson in lessons]
    return Setting(
        joints=dataset.joints,
        urdf=dataset.urdf,
        tip_link=dataset.tip_link,
        needs_goal=any(episode.has_goal for episode in episodes),
        end=_most_central([episode.known_q[-1] for episode in episodes]),
        home=_most_central([episode.known_q[0] for episode in episodes]),
        longest_s=max(episode.duration for episode in episodes),
    )


def _most_central(poses: list[np.ndarray]) -> list[float]:
    """A pose that the arm really had. The mean of several may lie inside an obstacle."""
    return min(poses, key=lambda pose: np.linalg.norm(pose - np.median(poses, axis=0))).tolist()
