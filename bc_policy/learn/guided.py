"""The recipe for demonstrations without goals whose objects begin in different places.

Episodes are matched in time, and each point of their path is fitted as a linear function of where
the tip and the objects began. What it depends on, and λ, are chosen by leaving each episode out.
"""

from dataclasses import replace

import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.spatial.transform import Rotation

from bc_policy.control.encoder import Memory
from bc_policy.control.guided_features import GuidedFeatures
from bc_policy.control.policy import Policy
from bc_policy.control.sensors import cameras_of, position_columns, sensor_names, turn_columns
from bc_policy.data.episode import Dataset, Episode
from bc_policy.learn.fit import Fit, Options
from bc_policy.learn.path import fit_following, smooth
from bc_policy.learn.samples import Lesson, lesson_of, taught_rows
from bc_policy.learn.warping import Track, mean_by, progress_of, track_of, warp

LEAST_EPISODES = 4
_L2S = (1e-6, 1e-5, 1e-4, 1e-3)  # m²
_ROUNDS = 2  # of matching each episode to the path that is predicted for it
_CHOICE_KNOTS = 15  # a choice is made for about this many knots at once
_BLEND = 8
_PAUSE_WEIGHT = 0.3
_TOLERANCE_M = 0.008
_UNTOUCHED = 0.25  # share of a path without a grip
_LOOKING = 0.5  # share of the way to the first touch; any nearer, the tool gives the answer away
_POSE = 6  # the first cues are the tip's own pose

_Match = tuple[np.ndarray, np.ndarray]  # the rows of the typical track, and of another


def fit_guided(
    blank: Policy, dataset: Dataset, episodes: list[Episode], options: Options
) -> tuple[Policy, Fit, list[Lesson]]:
    robot = dataset.robot
    assert robot is not None
    tracks = [track_of(episode) for episode in episodes]
    turns = [robot.pose()[3:] for _ in robot.through(tracks[0].q)]
    features = GuidedFeatures(
        usual=Rotation.from_rotvec(turns).mean().as_rotvec().tolist(),
        places=position_columns(dataset.sensors),
        turns=turn_columns(dataset.sensors),
    )
    starts = []
    for index, (track, episode) in enumerate(zip(tracks, episodes)):
        poses = [features.pose(robot) for _ in robot.through(track.q)]
        tracks[index], first = replace(track, q=np.array(poses)), taught_rows(episode)[0]
        robot.update(track.q[0].copy())
        starts.append(features.start(robot, track.q[0], episode.sensors[first]))
    cues = np.array(starts) - np.mean(starts, axis=0)

    typical = _median_length(tracks)
    matches = [_match_by_length(typical, track) for track in tracks]
    if cameras_of(dataset.sensors):
        features.looking = _LOOKING * _first_grip(typical)
        blank, tracks = _learn_to_see(blank, features, tracks, matches, cues, options)
    all_cues = [features.cues(s, track.episode.sensors[-1]) for s, track in zip(starts, tracks)]
    cues = np.array(all_cues) - np.mean(all_cues, axis=0)
    turned = _POSE + len(features.places) + np.arange(6 * len(features.turns))
    for round_ in options.track(range(_ROUNDS + 1), "Matching episodes"):
        path, bends, missed = _regress(_shapes(tracks, matches), cues, turned)
        if round_ < _ROUNDS:
            predicted = (replace(typical, q=path + bends @ own) for own in cues)
            matches = [warp(*pair)[1:] for pair in zip(predicted, tracks)]

    duration = float(typical.time[-1] - typical.time[0])
    features = replace(
        features,
        knots=path.tolist(),
        closures=typical.closure.tolist() * bool(dataset.gripper),
        duration=duration,
        tolerance=_TOLERANCE_M,
        speed=float(np.abs(np.diff(path, axis=0)).max()) * (len(path) - 1) / duration,
        usual_cues=np.mean(all_cues, axis=0).tolist(),
        bends=bends.round(5).tolist(),
    )
    setting = replace(
        blank.require_setting(),
        goal_size=0,
        has_progress=True,
        cues=_cue_names(features, sensor_names(dataset.sensors)),
    )
    lessons = []
    for track, match, start in zip(tracks, matches, starts):
        progress = progress_of(track, *match)
        lessons.append(lesson_of(dataset, setting, track.episode, progress=progress, start=start))
    policy, fit = fit_following(
        replace(blank, features=features, setting=setting), lessons, options
    )
    fit.summary["path_error_m"] = missed
    fit.summary["choice"] = (
        "The episodes share a path that follows where the objects began, and it repeats that. Left "
        f"out in turn, they pass {1000 * missed:.0f} mm from the path that the others predict."
    )
    return policy, fit, lessons


def _shapes(tracks: list[Track], matches: list[_Match]) -> np.ndarray:
    return np.array([mean_by(knots, track.q[own]) for track, (knots, own) in zip(tracks, matches)])


def _first_grip(track: Track) -> float:
    """The progress by which the objects may have been touched."""
    grips = _grips(track)
    return float((grips == 0).mean()) if grips.any() else _UNTOUCHED


def _learn_to_see(
    blank: Policy,
    features: GuidedFeatures,
    tracks: list[Track],
    matches: list[_Match],
    cues: np.ndarray,
    options: Options,
) -> tuple[Policy, list[Track]]:
    """Give the policy an encoder, and the episodes what a run would remember of its readings."""
    from bc_policy.learn import seeing

    looks = []
    for track, match in zip(tracks, matches):
        episode, rows = track.episode, taught_rows(track.episode)
        early = np.append(rows[0], rows[progress_of(track, *match)[rows] <= features.looking])
        looks.append((episode, seeing.frame_times(episode, episode.time[early])))
    policy = seeing.learn_from_paths(blank, looks, cues, _shapes(tracks, matches), options)
    for index, (episode, times) in enumerate(looks):
        memory, held = Memory(), []
        for reading in seeing.encoded(policy, episode, times):
            memory.add(reading, 1.0)
            held.append(memory.held)
        episode = seeing.with_readings(episode, times, np.array(held))
        tracks[index] = replace(tracks[index], episode=episode)
    features.encoded = len(memory.held) - 1
    return policy, tracks


def _cue_names(features: GuidedFeatures, sensed: list[str]) -> list[str]:
    names = [f"tip.{part}" for part in ("x", "y", "z", "turn.x", "turn.y", "turn.z")]
    names += [sensed[column] for column in features.places]
    for column in features.turns:
        names += [f"{sensed[column][:-2]}.{row}{axis}" for row in "xyz" for axis in "xy"]
    return [f"{name}.start" for name in names]


def _grips(track: Track) -> np.ndarray:
    """For each row, how often the gripper has changed between open and closed."""
    return np.cumsum(np.diff(track.closure > 0.5, prepend=track.closure[0] > 0.5))


def _median_length(tracks: list[Track]) -> Track:
    """The episode of median duration, among those that use the gripper as most do."""
    usual = np.bincount([_grips(track)[-1] for track in tracks]).argmax()
    alike = sorted((t for t in tracks if _grips(t)[-1] == usual), key=lambda t: len(t.time))
    return alike[len(alike) // 2]


def _match_by_length(a: Track, b: Track) -> tuple[np.ndarray, np.ndarray]:
    """Match by the share of the way between one grip and the next, and pauses with pauses."""

    def measured(track: Track) -> Track:
        steps = np.linalg.norm(np.diff(track.q, axis=0, prepend=track.q[:1]), axis=1) + 1e-6
        stage = _grips(track)
        way = np.cumsum(steps / np.bincount(stage, steps)[stage])
        return replace(track, q=np.column_stack((way, _PAUSE_WEIGHT * (steps < steps.mean() / 5))))

    return warp(measured(a), measured(b))[1:]


def _regress(
    shapes: np.ndarray, cues: np.ndarray, turned: np.ndarray
) -> tuple[np.ndarray, np.ndarray, float]:
    """The mean path, each knot's bends, and the usual distance of an episode that is left out."""
    path, count, columns = shapes.mean(axis=0), len(shapes), np.arange(cues.shape[1])
    own, placed = columns < _POSE, (columns >= _POSE) & ~np.isin(columns, turned)
    offsets = (shapes - path).reshape(count, -1)
    bends, errors = [], []
    for used in (own, placed, ~own, own | placed, own | ~own):
        left, values, right = np.linalg.svd(cues * used, full_matrices=False)
        for l2 in _L2S:
            gains = values / (values**2 + count * l2)
            hat = (left * (values * gains)) @ left.T + 1 / count
            missed = (offsets - hat @ offsets) / (1 - hat.diagonal()[:, None]).clip(min=1e-9)
            errors.append((missed.reshape(shapes.shape) ** 2).mean(axis=0))
            bends.append((offsets.T @ (left * gains) @ right).reshape(*path.shape, -1))
    # The tip's position and its orientation may each depend on something else.
    halves = np.reshape(errors, (len(errors), len(path), 2, 3)).sum(axis=3)
    best = uniform_filter1d(halves, _CHOICE_KNOTS, axis=1, mode="nearest").argmin(axis=0)
    best[0] = 0  # the path begins where the tip is
    knots, parts = np.indices(path.shape)
    chosen = np.array(bends)[best.repeat(3, axis=1), knots, parts]
    missed = np.sqrt(np.median(halves[best[:, 0], knots[:, 0], 0]))
    return smooth(path), smooth(chosen, _BLEND), float(missed)
