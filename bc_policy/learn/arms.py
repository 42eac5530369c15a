"""Picks the recipe that suits an arm's demonstrations."""

from dataclasses import replace

import numpy as np

from bc_policy.control.policy import Policy
from bc_policy.control.sensors import cameras_of, position_columns
from bc_policy.data.episode import Dataset, Episode
from bc_policy.errors import InputError, listing
from bc_policy.learn import AUTO
from bc_policy.learn.fit import Fit, Options
from bc_policy.learn.path import fit_path
from bc_policy.learn.replay import drift
from bc_policy.learn.samples import Lesson, lesson_of

Taught = tuple[Policy, Fit, list[Lesson]]

_SAME_PLACE_M = 0.03
_SENSORS_GAIN = 0.7  # sensors steer only if they cut the drift to this share
_TRIED = 6


def fit_arm(blank: Policy, data: Dataset, episodes: list[Episode], options: Options) -> Taught:
    """`blank` has its setting."""
    if cameras_of(data.sensors) and not data.robot:
        raise InputError("Learning from cameras needs the arm's URDF. Import with --urdf.")
    free_form = options.model not in (AUTO, "ridge", "mlp") or bool(blank.features.custom)
    if free_form:
        return _fit_scene(blank, data, episodes, options)
    if cameras_of(data.sensors) or _objects_vary(data, episodes):
        from bc_policy.learn.guided import LEAST_EPISODES, fit_guided

        least = 2 if data.gripper else LEAST_EPISODES
        if not blank.require_setting().needs_goal and len(episodes) >= least:
            guided = fit_guided(blank, data, episodes, options)
            if guided[1].summary["path_error_m"] < _SAME_PLACE_M:
                return guided
            if data.gripper:  # a policy that only reacts does not get past the pause of a grasp
                guided[1].notes.append("That is too far to rely on. Record more demonstrations.")
                return guided
        return _fit_scene(blank, data, episodes, options)
    blind = _fit_blind(blank, data, episodes, options)
    if not (data.sensors and data.robot):
        return blind
    policy, fit, lessons = blind
    seeing = _fit_scene(blank, data, episodes, options)
    drifted = np.mean([drift(policy, lesson) for lesson in lessons[:_TRIED]])
    if seeing[1].summary["drift_m"] < _SENSORS_GAIN * drifted or 2 * len(lessons) < len(episodes):
        return seeing
    fit.summary["choice"] += (
        f" Steering by {listing(sensor.topic for sensor in data.sensors)} followed the "
        "demonstrations no better, so that is only watched for readings far from theirs."
    )
    return blind


def _objects_vary(data: Dataset, episodes: list[Episode]) -> bool:
    """Whether any object began in different places, so that no fixed motion can serve."""
    places = position_columns(data.sensors)
    firsts = [e.sensors[np.isfinite(e.sensors).all(axis=1)][0, places] for e in episodes]
    moved = np.ptp(firsts, axis=0).max(initial=0.0) > _SAME_PLACE_M
    return bool(places and data.robot and (moved or episodes[0].has_goal))


def _fit_scene(blank: Policy, data: Dataset, episodes: list[Episode], options: Options) -> Taught:
    from bc_policy.learn.scene import fit_scene

    if cameras_of(data.sensors):
        from bc_policy.learn.seeing import learn_from_actions

        setting = blank.require_setting()
        blank = replace(blank, setting=replace(setting, goal_size=setting.given_goal_size))
        blank, _, episodes = learn_from_actions(blank, data, episodes, options)
    return fit_scene(blank, data, episodes, options)


def _fit_blind(blank: Policy, data: Dataset, episodes: list[Episode], options: Options) -> Taught:
    """Without goals, episodes may share a path, or each may have had its own end as its goal."""
    setting = blank.require_setting()
    if not setting.needs_goal:
        path = fit_path(blank, data, episodes, options)
        if data.robot is None or not _ends_vary(data, episodes):
            return path
    from bc_policy.learn.reaching import fit_reaching

    lessons = [lesson_of(data, setting, episode) for episode in episodes]
    policy, fit = fit_reaching(blank, lessons, options)
    if not setting.needs_goal and path[1].details["stray_m"] < fit.details["stray_m"]:
        return path
    return policy, fit, lessons


def _ends_vary(data: Dataset, episodes: list[Episode]) -> bool:
    assert data.robot is not None
    ends = data.robot.tips(np.array([episode.known_q[-1] for episode in episodes]))
    return bool(np.median(np.linalg.norm(ends - np.median(ends, axis=0), axis=1)) > _SAME_PLACE_M)
