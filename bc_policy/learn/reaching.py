"""The default recipe for an arm with goals: a policy sure to approach them, plus a correction.

The base policy gives each block of features one gain, shared by all joints and never negative.
How much correction is added to it is decided in closed loop, on held-out episodes.
"""

from dataclasses import replace
from functools import cache

import numpy as np
from scipy.optimize import nnls

from bc_policy.control.features import TipFeatures
from bc_policy.control.policy import Policy
from bc_policy.learn.corrections import Candidate, base_weights, corrected
from bc_policy.learn.fit import Fit, Options
from bc_policy.learn.replay import Replay, replay_to_goal, stray
from bc_policy.learn.ridge import FOLDS, strongest_adequate
from bc_policy.learn.samples import Lesson
from bc_policy.learn.stability import is_stable, spectral_radius

_MAX_REPLAYS = 20
_DETOUR_M = 0.15

_Rows = tuple[Lesson, np.ndarray]  # a lesson, and its features
_Merit = tuple[bool, float]  # whether a policy is stable, and the share of goals that it reaches


def fit_reaching(blank: Policy, lessons: list[Lesson], options: Options) -> tuple[Policy, Fit]:
    """A network is tried only where ridge misses a goal, or is unstable."""
    blank, results = replace(blank, features=TipFeatures()), []
    rows = [(lesson, blank.features_of(lesson.states)) for lesson in lessons]
    for model in options.models("ridge", "mlp"):
        merit, fit = _fit_model(blank, rows, replace(options, model=model))
        results.append((merit, replace(blank, model=model, network=fit.network), fit))
        if merit == (True, 1.0):
            break
    _, policy, fit = max(results, key=lambda result: result[0])
    errors = np.vstack([policy.network(features) - lesson.actions for lesson, features in rows])
    fit.squares = np.mean(errors**2, axis=0)
    fit.summary["choice"] = (
        "It heads for a goal through the arm's Jacobian. No other candidate reached more goals in "
        "closed loop, and no simpler one fitted as well."
    )
    return policy, fit


def _fit_model(blank: Policy, rows: list[_Rows], options: Options) -> tuple[_Merit, Fit]:
    folds = min(FOLDS if options.model == "ridge" else 2, len(rows))
    final = _candidates(blank, rows, options)

    # With one episode nothing can be held out, so the simplest candidate is tried on that episode.
    errors, by_output, trials = [], [], []
    for fold in range(folds):
        others = [row for index, row in enumerate(rows) if index % folds != fold]
        candidates = _candidates(blank, others, options) if others else final[:1]
        policies = [replace(blank, network=candidate.network) for candidate in candidates]
        for index, (lesson, features) in enumerate(rows[fold::folds]):
            squares = [(p.network(features) - lesson.actions) ** 2 for p in policies]
            errors.append([np.mean(square) for square in squares])
            by_output.append([np.mean(square, axis=0) for square in squares])
            if index < _MAX_REPLAYS / folds:
                trials.append((policies, lesson))

    @cache
    def replays(candidate: int) -> list[Replay]:
        steps = options.track(range(len(trials)), "Replaying held-out episodes")
        return [replay_to_goal(trials[i][0][candidate], trials[i][1]) for i in steps]

    def reached(candidate: int) -> int:
        return sum(run.success for run in replays(candidate))

    @cache
    def merit(candidate: int) -> _Merit:
        policy = replace(blank, network=final[candidate].network)
        radius = spectral_radius(policy, [lesson for lesson, _ in rows])
        return is_stable(radius), reached(candidate) / len(trials)

    # The error only proposes a candidate. It gives way to any that does better in closed loop.
    best = strongest_adequate(np.array(errors))
    if merit(best) < (True, 1.0):
        best = max([best, *range(len(errors[0]))], key=merit)

    summary = final[best].summary | {"replays": len(trials), "replays_reached": reached(best)}
    result = Fit(final[best].network, summary, details=dict(final[best].details))
    if len(rows) > 1:
        result.summary["validation_mse"] = float(np.mean(errors, axis=0)[best])
        result.details["validation_sigma"] = np.sqrt(np.mean(by_output, axis=0)[best]).tolist()
        if options.model == "ridge":
            result.details["l2_curve"] = [
                [candidate.summary.get("l2"), _error(candidate, rows), held_out]
                for candidate, held_out in zip(final, np.mean(errors, axis=0).tolist())
            ]
    if (detour := float(np.median([run.detour for run in replays(best)]))) > _DETOUR_M:
        result.notes.append(
            f"The policy heads for its goal, and passes up to {detour:.2f} m from the "
            "demonstrated paths. It does not repeat detours."
        )
    if 2 * reached(best) < len(trials):
        result.notes.append(
            "It misses most goals, so do not rely on it. Each demonstration should end at its "
            "goal; `bc_policy inspect` names those that do not."
        )
    result.details["stray_m"] = stray(replays(best))
    return merit(best), result


def _error(candidate: Candidate, rows: list[_Rows]) -> float:
    """The mean of the episodes' squared errors, as for those held out."""
    forward = candidate.network
    return float(np.mean([np.mean((forward(x) - lesson.actions) ** 2) for lesson, x in rows]))


def _candidates(blank: Policy, rows: list[_Rows], options: Options) -> list[Candidate]:
    setting, kind = blank.require_setting(), blank.features
    assert isinstance(kind, TipFeatures)
    features = np.vstack([features for _, features in rows])
    actions = np.vstack([lesson.actions for lesson, _ in rows])
    size, count = len(setting.outputs) - setting.has_gripper, 2 * len(kind.radii)
    blocks = features[:, : count * size].reshape(len(features), count, size)
    grip = []
    if setting.has_gripper:  # what it did on the way, and what it did last
        last = [lesson.episode.gripper[-1, 1] for lesson, _ in rows]
        grip = [float(np.median(actions[:, -1])), float(np.nan_to_num(np.median(last)))]

    def left_over(weights: np.ndarray) -> np.ndarray:
        return (actions - features @ weights.T)[:, :size]

    wanted = left_over(base_weights(np.zeros(count), size, features.shape[1], grip))
    gains, _ = nnls(blocks.transpose(0, 2, 1).reshape(wanted.size, count), wanted.ravel())
    base = base_weights(gains, size, features.shape[1], grip)
    return corrected(base, blocks, left_over(base), options)
