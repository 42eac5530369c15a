"""`train`: picks the recipe that suits the data, and sums up the result."""

import math

import numpy as np

from bc_policy.control.policy import Policy
from bc_policy.data.episode import Dataset, Matrices
from bc_policy.data.sources import load_dataset
from bc_policy.errors import InputError, check_choice
from bc_policy.files import PathLike
from bc_policy.learn import MODELS, PRESETS
from bc_policy.learn.fit import Options, Track
from bc_policy.learn.plain import fit_plain
from bc_policy.learn.samples import lessons_of, setting_of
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

    policy = Policy(model, [])
    notes: list[str]
    if isinstance(data, Matrices):
        states, actions, episodes, notes = data.states, data.actions, len(data.episodes), []
        fit = fit_textbook(states, actions, options) if preset else fit_plain(data, options)
    else:
        lessons, notes = lessons_of(data, every_row=bool(preset))
        states = np.vstack([lesson.states for lesson in lessons])
        actions = np.vstack([lesson.actions for lesson in lessons])
        episodes, notes = len(lessons), data.notes + notes
        policy.setting = setting_of(data, lessons)
        if preset:
            fit = fit_textbook(states, actions, options)
        else:
            from bc_policy.learn.guided import choose_features, fit_guided

            policy.features = choose_features(policy.setting, lessons)
            fit = fit_guided(policy, data, lessons, options)

    policy.layers = fit.layers
    errors = np.mean((policy(states) - actions) ** 2, axis=0)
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
    }
    return policy
