"""The rows of a dataset that a policy learns from."""

from dataclasses import dataclass

import numpy as np

from bc_policy.control.angles import wrapped
from bc_policy.control.setting import NOTHING, Setting
from bc_policy.control.spaces import POSITION_LEAD_S, JointPosition
from bc_policy.data.episode import UNTAUGHT, Dataset, Episode
from bc_policy.data.glitches import without_glitches
from bc_policy.errors import InputError, counted

_SAMPLE_RATE = 100.0  # Hz; rows closer together than this add time and no knowledge
_IDLE_SHARE = 0.03  # of an episode's usual speed
_LEAST_LEAD_S = 0.005  # targets that lead the arm by less only copy its position
_VISITED = 200  # poses kept in the policy, for its envelope
_SEARCHED_RATE = 25.0  # Hz, at which the tip's extremes are looked for


@dataclass(frozen=True)
class Lesson:
    """Chosen rows of one episode, with states and actions laid out as the setting says."""

    episode: Episode
    rows: np.ndarray
    states: np.ndarray
    actions: np.ndarray
    goals: np.ndarray  # one a row


def usable_episodes(dataset: Dataset) -> tuple[list[Episode], list[str]]:
    """The episodes that hold a demonstration, and a note on each other one."""
    episodes, notes = [], list(dataset.notes)
    for episode, glitches in map(without_glitches, dataset.episodes):
        if len(glitches):
            notes.append(
                f"Episode {episode.name}: left out {counted(len(glitches), 'row')}, from "
                f"{glitches[0]:.2f} s, in which the joints jump away from their motion."
            )
        if not episode.moves:
            notes.append(f"Episode {episode.name} is left out: the arm never moves in it.")
        elif not episode.action[taught_rows(episode)].any():
            notes.append(f"Episode {episode.name} is left out: it has no demonstrated action.")
        else:
            episodes.append(episode)
    if not episodes:
        reasons = notes[:3] or ["The dataset has no episodes."]
        raise InputError(" ".join(["There is no demonstration to learn from.", *reasons]))
    return episodes, notes


def taught_rows(episode: Episode) -> np.ndarray:
    """The rows that are whole, and whose action a person or an expert chose."""
    needed = [episode.q, episode.qd, episode.action, episode.gripper, episode.sensors]
    needed += [episode.goal[:, :3]] * episode.has_goal
    whole = np.isfinite(np.hstack(needed)).all(axis=1) & episode.is_filmed(episode.time)
    return np.flatnonzero((episode.source != UNTAUGHT) & whole)


def setting_of(dataset: Dataset, episodes: list[Episode]) -> Setting:
    """The setting of a policy that heads for goals. Without goals, each episode's end serves."""
    turned = any(np.isfinite(episode.goal[:, 3]).any() for episode in episodes)
    return Setting(
        joints=dataset.joints,
        urdf=dataset.urdf,
        tip_link=dataset.tip_link,
        action_space=dataset.action_space,
        goal_size=(6 if turned else 3) if dataset.urdf else 0,
        needs_goal=any(episode.has_goal for episode in episodes),
        has_gripper=dataset.gripper is not None,
        end=_most_central([episode.known_q[-1] for episode in episodes]),
        home=_most_central([episode.known_q[0] for episode in episodes]),
        visited=_visited(dataset, episodes).round(4).tolist(),
        longest_s=max(episode.duration for episode in episodes),
        sensors=dataset.sensors,
    )


def _visited(dataset: Dataset, episodes: list[Episode]) -> np.ndarray:
    """A sample of the demonstrated joint positions, and those with the tip at its extremes.

    Where a policy drove while corrections were recorded is no part of what was demonstrated.
    """
    poses = np.vstack([episode.q[sampled_rows(episode, _SEARCHED_RATE)] for episode in episodes])
    sample = poses[:: max(len(poses) // _VISITED, 1)]
    if dataset.robot is None:
        return sample
    tips = dataset.robot.tips(poses)
    return np.vstack((sample, poses[tips.argmin(axis=0)], poses[tips.argmax(axis=0)]))


def _most_central(poses: list[np.ndarray]) -> list[float]:
    """A pose that the arm really had. The mean of several may lie inside an obstacle."""
    return min(poses, key=lambda pose: np.linalg.norm(pose - np.median(poses, axis=0))).tolist()


def sampled_rows(episode: Episode, rate: float) -> np.ndarray:
    """Taught rows, at most `rate` a second."""
    rows = taught_rows(episode)
    return rows[np.unique(np.round(episode.time[rows] * rate), return_index=True)[1]]


def is_moving(episode: Episode, rows: np.ndarray, action_space: str) -> np.ndarray:
    # The measured motion shows idleness where an action, such as a torque, does not.
    moving = episode.action if action_space == "joint_velocity" else episode.qd
    speed = np.linalg.norm(moving[rows], axis=1)
    usual = (speed**2).sum() / max(speed.sum(), 1e-300)  # a mean that idle rows do not lower
    return speed >= _IDLE_SHARE * usual


def lesson_of(
    dataset: Dataset,
    setting: Setting,
    episode: Episode,
    every_row: bool = False,
    progress: np.ndarray | None = None,
    rows: np.ndarray | None = None,
    start: np.ndarray = NOTHING,
) -> Lesson:
    """Unless `every_row` is set, or `rows` are given, idle rows are left out.

    A policy that learned to wait where the demonstrator waited would never start.
    """
    robot = dataset.robot
    if every_row:
        rows = taught_rows(episode)
    elif rows is None:
        rows = sampled_rows(episode, _SAMPLE_RATE)
        rows = rows[is_moving(episode, rows, setting.action_space)]

    q, goals = episode.q[rows], episode.goal[rows]
    errors = np.empty((len(rows), setting.goal_size))
    if robot and setting.goal_size:
        if not episode.has_goal:
            robot.update(episode.known_q[-1].copy())
            goals[:] = robot.pose()
        goals[:, setting.goal_size :] = np.nan
        for row, (position, goal) in enumerate(zip(q, goals)):
            robot.update(position.copy())
            errors[row] = robot.error_to(goal, setting.goal_size)
    states = [q, episode.qd[rows], errors, episode.gripper[rows, :1], episode.sensors[rows]]
    states.append(np.tile(episode.known_q[0] if setting.has_start else start, (len(rows), 1)))
    if progress is not None:
        states.append(progress[rows, None])
    actions = episode.action[rows]
    if setting.action_space == JointPosition.name and not every_row:
        actions = _retimed(q, episode.qd[rows], actions)
    actions = np.hstack((actions, episode.gripper[rows, 1:]))
    return Lesson(episode, rows, np.hstack(states), actions, goals)


def _retimed(q: np.ndarray, qd: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Targets that give the demonstrated speed when each is reached in `POSITION_LEAD_S`.

    Recorded targets lead the arm by however long its own servos lagged, often a single frame.
    """
    ahead = wrapped(targets - q)
    lead = (ahead * qd).sum() / max((qd**2).sum(), 1e-300)
    return q + POSITION_LEAD_S * (ahead / lead if lead > _LEAST_LEAD_S else qd)
