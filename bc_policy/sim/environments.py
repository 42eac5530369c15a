"""Runs a policy that was trained on plain matrices in any Gymnasium environment."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from typing import Any, NamedTuple

import gymnasium
import numpy as np
from gymnasium.spaces import Box, flatdim, flatten

from bc_policy.control.policy import Policy
from bc_policy.errors import InputError
from bc_policy.sim.task import EVALUATION, episode_rng

_SUCCESS_KEYS = ("success", "is_success")
_MAX_STEPS = 10_000  # for an environment that has no limit of its own


class Outcome(NamedTuple):
    success: bool | None  # None where the environment does not say
    reward: float
    frames: list[np.ndarray]
    frame_rate: float


def _make(name: str, policy: Policy, **options: Any) -> gymnasium.Env:
    try:
        environment = gymnasium.make(name, disable_env_checker=True, **options)
    except (gymnasium.error.Error, ImportError, ValueError, TypeError) as error:
        raise InputError(
            f"Gymnasium cannot make {name!r}: {' '.join(str(error).split())}"
        ) from error
    if not isinstance(environment.action_space, Box):
        raise InputError(f"{name} takes {environment.action_space}, and a policy gives numbers.")
    sizes = flatdim(environment.observation_space), flatdim(environment.action_space)
    if sizes != (len(policy.inputs), len(policy.outputs)):
        raise InputError(
            f"{name} has {sizes[0]} numbers an observation and {sizes[1]} an action, but the "
            f"policy has {len(policy.inputs)} and {len(policy.outputs)}."
        )
    return environment


def run_environment(
    name: str, policy: Policy, episodes: Iterable[int], seed: int, filming: bool = False
) -> Iterator[Outcome]:
    """An episode succeeds if any step's info says so. Actions are clipped to the action space."""
    options = {"render_mode": "rgb_array"} if filming else {}
    with closing(_make(name, policy, **options)) as environment:
        for episode in episodes:
            own_seed = int(episode_rng(seed, EVALUATION, episode).integers(2**31))
            yield _episode(environment, policy, own_seed, filming)


def _episode(environment: gymnasium.Env, policy: Policy, seed: int, filming: bool) -> Outcome:
    space, total, success = environment.action_space, 0.0, None
    assert isinstance(space, Box)
    frames: list[Any] = []
    observation, _ = environment.reset(seed=seed)
    policy.reset()
    for _ in range(_MAX_STEPS):
        state = np.asarray(flatten(environment.observation_space, observation))
        action = policy(state).reshape(space.shape).clip(space.low, space.high)
        observation, reward, ended, cut, info = environment.step(action.astype(space.dtype))
        total += float(reward)
        for key in _SUCCESS_KEYS:
            success = bool(success or info[key]) if key in info else success
        if filming:
            frames.append(_picture(environment))
        if ended or cut:
            break
    return Outcome(success, total, frames, environment.metadata.get("render_fps") or 30)


def _picture(environment: gymnasium.Env) -> np.ndarray:
    try:
        picture = environment.render()
    except (gymnasium.error.Error, NotImplementedError) as error:
        raise InputError(f"The environment cannot be filmed: {error!r}") from error
    if not isinstance(picture, np.ndarray):
        raise InputError("The environment cannot be filmed: it renders no rgb_array.")
    return picture
