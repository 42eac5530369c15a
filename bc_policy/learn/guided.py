"""The default recipes for an arm: a policy that is sure to approach its goal, plus a correction.

The base policy gives each block of features one gain, shared by all joints and never negative.
Ridge or a network then fits what the base leaves over. Neither has a bias, so the goal stays a
point of rest. How much of the correction is kept is decided in closed loop, on held-out episodes.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from scipy.optimize import nnls

from bc_policy.control.features import Features, JointFeatures, TipFeatures
from bc_policy.control.policy import Layer, Policy, Setting
from bc_policy.data.episode import Dataset
from bc_policy.learn.fit import Fit, Options
from bc_policy.learn.replay import Replay, replay
from bc_policy.learn.ridge import FOLDS, ridge_path, strongest_adequate
from bc_policy.learn.samples import Lesson

# Candidates, from the least correction to the most.
_L2S = [math.inf, 10.0, 1.0, 0.1, 0.01]
_NETWORK_SHARES = [0.1, 0.3, 0.6, 1.0]
_MLP_STEPS = 1500
_MAX_REPLAYS = 20
_DETOUR_M = 0.15

Candidates = list[list[Layer]]


@dataclass(frozen=True)
class _Rows:
    lesson: Lesson
    features: np.ndarray


def choose_features(setting: Setting, lessons: list[Lesson]) -> Features:
    if setting.urdf:
        return TipFeatures()
    jumps = np.vstack([np.abs(np.diff(lesson.episode.known_q, axis=0)) for lesson in lessons])
    return JointFeatures(setting.end, np.flatnonzero(jumps.max(axis=0) > 1.5 * np.pi).tolist())


def fit_guided(blank: Policy, dataset: Dataset, lessons: list[Lesson], options: Options) -> Fit:
    """Fit the layers of `blank`, which has its features and its setting."""
    rows = [_Rows(lesson, _features(blank, dataset, lesson)) for lesson in lessons]
    fit: Callable[[list[_Rows], Options], Candidates]
    fit = _ridge_candidates if options.model == "ridge" else _mlp_candidates
    folds = min(FOLDS if options.model == "ridge" else 2, len(rows))
    final = fit(rows, options)

    # With one episode nothing can be held out, so the simplest candidate is tried on that episode.
    errors, trials = [], []
    for fold in range(folds):
        others = [r for index, r in enumerate(rows) if index % folds != fold]
        policies = [
            replace(blank, layers=c) for c in (fit(others, options) if others else final[:1])
        ]
        for index, held_out in enumerate(rows[fold::folds]):
            actions = held_out.lesson.actions
            errors.append(
                [np.mean((p.forward(held_out.features) - actions) ** 2) for p in policies]
            )
            if index < _MAX_REPLAYS / folds:
                trials.append((policies, held_out.lesson))

    @cache
    def replays(candidate: int) -> list[Replay]:
        steps = options.track(range(len(trials)), "Replaying held-out episodes")
        return [replay(trials[i][0][candidate], dataset.robot, trials[i][1]) for i in steps]

    def reached(candidate: int) -> int:
        return sum(run.success for run in replays(candidate))

    # The error only proposes a candidate. It gives way to any that reaches more goals.
    best = strongest_adequate(np.array(errors))
    if reached(best) < len(trials):
        best = max([best, *range(len(errors[0]))], key=reached)

    result = Fit(final[best], {"replays": len(trials), "replays_reached": reached(best)})
    if options.model == "mlp":
        result.summary["network_share"] = _NETWORK_SHARES[best]
    elif math.isfinite(l2 := _l2s(options)[best]):
        result.summary["l2"] = l2
    if len(rows) > 1:
        result.summary["validation_mse"] = float(np.mean(errors, axis=0)[best])
    if (detour := float(np.median([run.detour for run in replays(best)]))) > _DETOUR_M:
        result.notes.append(
            f"The policy heads for its goal, and passes up to {detour:.2f} m from the "
            "demonstrated paths. It does not repeat detours."
        )
    return result


def _features(blank: Policy, dataset: Dataset, lesson: Lesson) -> np.ndarray:
    features = blank.features
    if isinstance(features, JointFeatures):  # each episode aimed at its own end
        features = replace(features, end=lesson.episode.known_q[-1].tolist())
    return features.of_states(dataset.robot, len(dataset.joints), lesson.states)


def _split(rows: list[_Rows]) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The base policy's `W`, scaled features, their scales, and the actions that are left over."""
    features = np.vstack([r.features for r in rows])
    actions = np.vstack([r.lesson.actions for r in rows])
    joints = actions.shape[1]
    blocks = features.reshape(len(features), -1, joints)
    gains, _ = nnls(blocks.transpose(0, 2, 1).reshape(actions.size, -1), actions.ravel())
    base = np.kron(gains, np.eye(joints))
    # One scale for a whole block: a joint that barely moved must not be magnified.
    scales = np.sqrt(np.mean(blocks**2, axis=(0, 2))).repeat(joints).clip(min=1e-9)
    return base, features / scales, scales, actions - features @ base.T


def _l2s(options: Options) -> list[float]:
    return _L2S if options.l2 is None else [options.l2]


def _ridge_candidates(rows: list[_Rows], options: Options) -> Candidates:
    base, inputs, scales, rest = _split(rows)
    path = ridge_path(inputs.T @ inputs / len(inputs), inputs.T @ rest / len(inputs), _l2s(options))
    return [[(base + weights / scales, np.zeros(len(base)))] for weights in path]


def _mlp_candidates(rows: list[_Rows], options: Options) -> Candidates:
    from bc_policy.learn.mlp import Recipe, train_mlp

    base, inputs, scales, rest = _split(rows)
    size = float(rest.std()) or 1.0
    recipe = Recipe(_MLP_STEPS, 1e-3 if options.l2 is None else options.l2, biases=False)
    first, second, last = (
        w for w, _ in train_mlp(inputs, rest / size, recipe, options.seed, options.track)
    )
    # The base policy rides through the ReLUs in units of its own, as relu(x) − relu(−x).
    passing = np.vstack((np.eye(len(base)), -np.eye(len(base))))
    first = np.vstack((first / scales, passing @ base))
    middle = np.eye(len(first))
    middle[: len(second), : len(second)] = second
    return [
        [
            (w, np.zeros(len(w)))
            for w in (first, middle, np.hstack((last * size * share, passing.T)))
        ]
        for share in _NETWORK_SHARES
    ]
