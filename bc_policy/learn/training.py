"""`train`: picks the recipe that suits the data, and sums up the result."""

import math
from dataclasses import replace

import numpy as np

from bc_policy.control.features import Features
from bc_policy.control.network import Network
from bc_policy.control.plugins import custom_features
from bc_policy.control.policy import Policy
from bc_policy.control.sensors import cameras_of
from bc_policy.data.angles import unwrapped, wrapping
from bc_policy.data.checks.quick import quick_findings
from bc_policy.data.episode import Dataset, Matrices
from bc_policy.data.sources import open_dataset
from bc_policy.errors import InputError, check_choice
from bc_policy.files import PathLike
from bc_policy.large import blocks
from bc_policy.learn import AUTO, DEFORMABLE, MODELS, PRESETS
from bc_policy.learn.familiarity import familiar_columns, familiar_poses
from bc_policy.learn.fit import Fit, Options, Track, has_torch
from bc_policy.learn.moments import Moments
from bc_policy.learn.plain import fit_plain
from bc_policy.learn.samples import Lesson, lesson_of, setting_of, usable_episodes
from bc_policy.learn.servo import fit_servo
from bc_policy.learn.stability import spectral_radius
from bc_policy.learn.textbook import fit_textbook

MAX_COLUMNS = 4096  # a fit holds several squares of this size

_ROWS_A_BLOCK = 8192


def train(
    data: Dataset | Matrices | PathLike,
    model: str = AUTO,
    preset: str | None = None,
    l2: float | None = None,
    seed: int = 0,
    track: Track = lambda steps, description: steps,
    features: str = "",
) -> Policy:
    """Train a policy. Its `training` holds the summary that `bc_policy train` prints.

    `features` names a function that was marked with `bc_policy.feature`.
    """
    check_choice("model", model, MODELS)
    if preset is not None:
        check_choice("preset", preset, PRESETS)
        check_choice(f"model for the {preset} preset:", model, (AUTO, "ridge", "mlp"))
    if l2 is not None and not 0 <= l2 < math.inf:
        raise InputError(f"l2 must be zero or positive, not {l2}.")
    if not isinstance(data, Dataset | Matrices):
        data = open_dataset(data)
    if preset and model == AUTO:
        model = "mlp" if isinstance(data, Dataset) and cameras_of(data.sensors) else "ridge"
    options = Options(model, l2, seed, track)

    blank = Policy(model, Network([]), Features(custom=features))
    if isinstance(data, Matrices):
        (policy, fit), rows = _fit_matrices(blank, data, preset, options), data
    else:
        policy, fit, rows = _fit_arm(blank, data, preset, options)
    if model == AUTO and not has_torch():
        fit.notes.append("torch is not installed, so only closed-form models were tried.")
    policy.training = _summary(policy, fit, rows) | {"preset": preset, "seed": seed}
    policy.training |= {"frames": data.frames, "duration_s": data.duration}
    policy.training["asked"] = {"model": model, "l2": l2}
    return policy


def _fit_matrices(
    policy: Policy, data: Matrices, preset: str | None, options: Options
) -> tuple[Policy, Fit]:
    if (columns := data.states.shape[1] + data.actions.shape[1]) > MAX_COLUMNS:
        raise InputError(
            f"The states and actions have {columns} columns, and training takes at most "
            f"{MAX_COLUMNS}. Reduce them first; pictures belong in `--sensors`."
        )
    inputs, width = policy.features_of(data.states), data.states.shape[1]
    policy.features.added = added = inputs.shape[1] - width
    _check_finite(policy, inputs[:, width:])
    if preset:
        fit = fit_textbook(inputs, data.actions, preset, options)
    else:
        names = data.state_names and data.state_names + [policy.features.custom] * added
        fit = fit_plain(replace(data, states=inputs, state_names=names), options)
    fit.details |= {"inputs": data.state_names, "outputs": data.action_names}
    policy.model, policy.network = fit.summary.get("model", policy.model), fit.network
    policy.training = {"details": fit.details}
    if added or fit.moments is None:
        fit.moments = Moments.of(data.states, data.actions)
    fit.notes += quick_findings(data, fit.moments.low, fit.moments.high)
    low, high = fit.moments.low[:width], fit.moments.high[:width]
    policy.familiar = familiar_columns(low, high, policy.inputs, len(data.episode_ends))
    return policy, fit


def _fit_arm(
    blank: Policy, data: Dataset, preset: str | None, options: Options
) -> tuple[Policy, Fit, Matrices]:
    from bc_policy.data.checks.findings import findings  # slow to load, and matrices do without

    episodes, notes = usable_episodes(data)
    continuous = np.flatnonzero(wrapping(data, [episode.q for episode in episodes])).tolist()
    if continuous:
        episodes = unwrapped(replace(data, episodes=episodes)).episodes
    blank.setting = setting = setting_of(data, episodes)
    setting.continuous, setting.servo = continuous, fit_servo(data, episodes)
    if preset == DEFORMABLE:
        setting.goal_size = setting.given_goal_size
    if name := blank.features.custom:
        if cameras_of(data.sensors):
            raise InputError("A feature function cannot be used together with cameras.")
        seen = setting if preset else replace(setting, goal_size=setting.given_goal_size)
        extra = custom_features(name, lesson_of(data, seen, episodes[0]).states)
        _check_finite(blank, extra)
        blank.features.added = extra.shape[1]
    if preset and cameras_of(data.sensors):
        from bc_policy.learn.seeing import fit_textbook_seeing

        policy, fit, lessons = fit_textbook_seeing(blank, data, episodes, preset, options)
    elif preset:
        lessons = [lesson_of(data, setting, episode, every_row=True) for episode in episodes]
        rows = _rows(lessons)
        fit = fit_textbook(blank.features_of(rows.states), rows.actions, preset, options)
        policy = replace(blank, network=fit.network)
    else:
        from bc_policy.learn.arms import fit_arm

        policy, fit, lessons = fit_arm(blank, data, episodes, options)
    if all(np.isfinite(array).all() for layer in policy.network.layers for array in layer):
        fit.summary["spectral_radius"] = spectral_radius(policy, lessons)
    policy.familiar = familiar_poses(policy, lessons)
    fit.notes = list(dict.fromkeys([*notes, *fit.notes, *findings(data)]))
    fit.moments = None  # any were of its features
    return policy, fit, _rows(lessons)


def _rows(lessons: list[Lesson]) -> Matrices:
    states, actions = zip(*((lesson.states, lesson.actions) for lesson in lessons))
    return Matrices(np.vstack(states), np.vstack(actions), np.cumsum([*map(len, states)]))


def _check_finite(policy: Policy, extra: np.ndarray) -> None:
    if not np.isfinite(extra).all():
        raise InputError(f"The feature function {policy.features.custom!r} gave NaN or infinity.")


def _errors(policy: Policy, moments: Moments, data: Matrices) -> np.ndarray:
    """The mean squared error of each output."""
    if not (policy.setting or policy.features.custom or policy.network.layers[1:]):
        return moments.squares(*(part[None, None] for part in policy.network.layers[0]))[0]
    squares, states, actions = np.zeros(len(policy.outputs)), data.states, data.actions
    for run in data.episodes if policy.network.memory else [slice(0, data.frames)]:
        for rows in blocks(run, _ROWS_A_BLOCK, states, actions):
            squares += ((policy(states[rows]) - actions[rows]) ** 2).sum(axis=0)
        policy.reset()
    return squares / data.frames


def _summary(policy: Policy, fit: Fit, data: Matrices) -> dict:
    """`data` holds the rows that were trained on."""
    moments = fit.moments or Moments.of(data.states, data.actions)
    errors = _errors(policy, moments, data) if fit.squares is None else fit.squares
    if not np.isfinite(errors).all():
        raise InputError("Training diverged: the data holds numbers too large to fit.")
    return {
        "episodes": len(data.episode_ends),
        "samples": data.frames,
        "train_mse": float(errors.mean()),
        "sigma": np.sqrt(errors).tolist(),
        **fit.summary,
        "model": policy.model,
        "notes": fit.notes,
        "details": {
            "input_ranges": np.column_stack((moments.low, moments.high))[: moments.width].tolist(),
            "action_spread": moments.spread()[moments.width :].tolist(),
            **fit.details,
        },
    }
