"""The default recipe for demonstrations without goals: repeat the path that they share.

The episodes are matched by dynamic time warping and averaged, at the pace of the most typical one.
The policy follows that mean path, with its pauses and the gripper's moves.
"""

from dataclasses import replace

import numpy as np

from bc_policy.control.features import PathFeatures
from bc_policy.control.policy import Policy
from bc_policy.data.episode import DEMONSTRATED, Dataset, Episode
from bc_policy.errors import listing
from bc_policy.learn.corrections import base_weights, corrected
from bc_policy.learn.fit import Fit, Options
from bc_policy.learn.replay import replay_path, stray
from bc_policy.learn.samples import Lesson, lesson_of
from bc_policy.learn.warping import mean_by, most_typical, progress_of, track_of, warp

_ALIKE = 0.3  # episodes are alike if on average they are within this share of the path's extent
_NO_SHARED_PATH_M = 1e3
_MAX_REPLAYS = 5
_STARTS_VARY_M = 0.02
_NOISE_SHARE = 0.15  # an anchor this near 0 or 1 is taken to be that
_BLEND = 8  # rounds of smoothing, which spread a step over about a quarter of a second
# Where an operator took over from a policy, their path counts for more than all others together.
_UNTAUGHT_WEIGHT, _CORRECTED_WEIGHT = 0.01, 5.0


def fit_path(
    blank: Policy, dataset: Dataset, episodes: list[Episode], options: Options
) -> tuple[Policy, Fit, list[Lesson]]:
    """Also returns the lessons that the policy follows."""
    tracks = [track_of(episode) for episode in episodes]
    typical = most_typical([t for t in tracks if (t.source == DEMONSTRATED).any()] or tracks)
    extent = float(np.linalg.norm(np.ptp(typical.q, axis=0)))

    shapes, weights, alike, unlike = [], [], [], []
    for index in options.track(range(len(tracks)), "Matching episodes"):
        track = tracks[index]
        distance, knots, own = warp(typical, track)
        if distance > _ALIKE * extent:
            unlike.append(track.episode)
            continue
        shapes.append(mean_by(knots, track.q[own]))
        shapes[-1][[0, -1]] = track.q[[0, -1]]
        weight = np.array([_UNTAUGHT_WEIGHT, 1.0, _CORRECTED_WEIGHT * len(tracks)])[track.source]
        weights.append(smooth(mean_by(knots, weight[own, None]), _BLEND))
        alike.append((track.episode, progress_of(track, knots, own)))

    path = smooth(np.sum(np.multiply(shapes, weights), axis=0) / np.sum(weights, axis=0))
    duration = float(typical.time[-1] - typical.time[0])
    features = PathFeatures(
        knots=path.tolist(),
        closures=typical.closure.tolist() * bool(dataset.gripper),
        duration=duration,
        tolerance=0.02 * max(float(np.ptp(path, axis=0).max()), 0.5),
        speed=float(np.abs(np.diff(path, axis=0)).max()) * (len(path) - 1) / duration,
        wrapping=blank.require_setting().continuous,
        anchors=_anchors(dataset, np.array(shapes)),
    )
    setting = replace(
        blank.require_setting(),
        goal_size=0,
        has_progress=True,
        has_start=bool(features.anchors),
        home=typical.episode.known_q[0].tolist(),
        end=typical.episode.known_q[-1].tolist(),
    )
    lessons = [lesson_of(dataset, setting, episode, progress=along) for episode, along in alike]
    policy, fit = fit_following(
        replace(blank, features=features, setting=setting), lessons, options
    )
    if len(alike) <= len(unlike):
        fit.details["stray_m"] = _NO_SHARED_PATH_M
    fit.summary["choice"] = "The episodes have no goals and share a path, which it repeats."
    if features.anchors:
        fit.summary["choice"] += " Where theirs shifted with their start, its own does too."
    if unlike:
        fit.notes.append(
            f"Episodes {listing(episode.name for episode in unlike)} are left out: they show "
            f"another motion than {typical.episode.name}. Give each motion a dataset of its own."
        )
    return policy, fit, lessons


def _anchors(dataset: Dataset, shapes: np.ndarray) -> list[float]:
    """For each knot, the share of an episode's offset at its start that it still has there.

    It is 1 where a motion returns to its own start, and 0 where it meets a fixed object. Starts
    that hardly differ say nothing of that, and give no anchors.
    """
    if dataset.robot is None or len(shapes) < 3:
        return []
    tips = np.array([dataset.robot.tips(shape) for shape in shapes])
    tips -= tips.mean(axis=0)
    spread = (tips[:, 0] ** 2).sum()
    if spread < len(shapes) * _STARTS_VARY_M**2:
        return []
    shares = np.einsum("ekx,ex->k", tips, tips[:, 0]) / spread
    return smooth(((shares - _NOISE_SHARE) / (1 - 2 * _NOISE_SHARE)).clip(0, 1), _BLEND).tolist()


def fit_following(blank: Policy, lessons: list[Lesson], options: Options) -> tuple[Policy, Fit]:
    """Fit the network of a policy that has its path, with the least correction.

    Demonstrations never show the way back onto the path, so more correction would unlearn it.
    """
    setting, options = blank.require_setting(), replace(options, model=options.models("ridge")[0])
    features = blank.features_of(np.vstack([lesson.states for lesson in lessons]))
    size = len(setting.outputs) - setting.has_gripper
    base = base_weights(np.ones(2), size, features.shape[1], [1.0] * setting.has_gripper)
    left_over = np.vstack([lesson.actions for lesson in lessons]) - features @ base.T
    least = corrected(base, features[:, None, :size], left_over[:, :size], options)[0]
    policy = replace(blank, model=options.model, network=least.network)
    replays = [replay_path(policy, lesson) for lesson in lessons[:_MAX_REPLAYS]]
    summary = {"replays": len(replays), "replays_reached": sum(r.success for r in replays)}
    return policy, Fit(least.network, least.summary | summary, details={"stray_m": stray(replays)})


def smooth(path: np.ndarray, rounds: int = 2) -> np.ndarray:
    """Even out the steps that warping leaves, and keep both ends."""
    for _ in range(rounds):
        path[1:-1] = (path[:-2] + 2 * path[1:-1] + path[2:]) / 4
    return path
