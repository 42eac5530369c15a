"""`train`: picks the recipe that suits the data, and sums up the result."""

import math

import numpy as np

from bc_policy.control.features import TipFeatures
from bc_policy.control.network import Network
from bc_policy.control.policy import Policy
from bc_policy.data.episode import Dataset, Episode, Matrices
from bc_policy.data.sources import load_dataset
from bc_policy.errors import InputError, check_choice
from bc_policy.files import PathLike
from bc_policy.learn import MODELS, PRESETS
from bc_policy.learn.fit import Fit, Options, Track
from bc_policy.learn.path import ends_vary, fit_path
from bc_policy.learn.plain import fit_plain
from bc_policy.learn.samples import Lesson, lesson_of, setting_of, usable_episodes
from bc_policy.learn.textbook import fit_textbook


def train(
    data: Dataset | Matrices | PathLike,
    model: str = "ridge",
    preset: str | None = None,
    l2: float | None = None,
    seed: int = 0,
    track: Track = lambda steps, description: steps,
) -> Policy:
    """Train a policy. Its `training` holds the summary that `bc_policy train` prints."""
    check_choice("model", model, MODELS)
    if preset is not None:
        check_choice("preset", preset, PRESETS)
    if l2 is not None and not 0 <= l2 < math.inf:
        raise InputError(f"l2 must be zero or positive, not {l2}.")
    options = Options(model, l2, seed, track)
    if not isinstance(data, Dataset | Matrices):
        data = load_dataset(data)

    policy = Policy(model, Network([]))
    notes: list[str]
    if isinstance(data, Matrices):
        states, actions, episodes, notes = data.states, data.actions, len(data.episodes), []
        fit = fit_textbook(states, actions, options) if preset else fit_plain(data, options)
    else:
        usable, notes = usable_episodes(data)
        fit, lessons = _fit_arm(policy, data, usable, bool(preset), options)
        (states, actions), episodes = _stacked(lessons), len(lessons)

    policy.network = fit.network
    errors = np.mean((policy.network(policy.features_of(states)) - actions) ** 2, axis=0)
    if not np.isfinite(errors).all():
        raise InputError("Training diverged: the data holds numbers too large to fit.")
    policy.training = {
        "model": model,
        "preset": preset,
        "seed": seed,
        "episodes": episodes,
        "frames": data.frames,
        "duration_s": data.duration,
        "samples": len(states),
        "train_mse": float(errors.mean()),
        "sigma": np.sqrt(errors).tolist(),
        **fit.summary,
        "notes": notes + fit.notes,
        "details": {
            "input_ranges": np.column_stack((states.min(axis=0), states.max(axis=0))).tolist(),
            "action_spread": actions.std(axis=0).tolist(),
            **fit.details,
        },
    }
    if isinstance(data, Matrices):
        policy.training["details"] |= {"inputs": data.state_names, "outputs": data.action_names}
    return policy


def _stacked(lessons: list[Lesson]) -> tuple[np.ndarray, np.ndarray]:
    return np.vstack([x.states for x in lessons]), np.vstack([x.actions for x in lessons])


def _fit_arm(
    blank: Policy, data: Dataset, episodes: list[Episode], textbook: bool, options: Options
) -> tuple[Fit, list[Lesson]]:
    """Give `blank` its setting and its features, and fit its layers."""
    blank.setting = setting = setting_of(data, episodes)
    if not (textbook or setting.needs_goal or ends_vary(data, episodes)):
        setting.goal_size, setting.has_progress = 0, True
        return fit_path(blank, data, episodes, options)
    lessons = [lesson_of(data, setting, episode, every_row=textbook) for episode in episodes]
    if textbook:
        return fit_textbook(*_stacked(lessons), options), lessons
    from bc_policy.learn.reaching import fit_reaching

    blank.features = TipFeatures()
    return fit_reaching(blank, lessons, options), lessons
