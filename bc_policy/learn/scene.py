"""The recipe for an arm that must react to objects or sensors: a network steers the tip.

Features, model, λ and training length are chosen in closed loop, on held-out episodes.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from bc_policy.control.policy import Policy
from bc_policy.control.scene_features import SceneFeatures
from bc_policy.control.sensors import ENCODED, NUMBERS, columns_of, position_columns, turn_columns
from bc_policy.data.episode import CORRECTED, Dataset, Episode
from bc_policy.errors import InputError
from bc_policy.learn import CLOSED_FORM
from bc_policy.learn.contact import FittedScene
from bc_policy.learn.fit import Fit, Options, Recipe
from bc_policy.learn.models import closed_form, fit_model
from bc_policy.learn.replay import drift
from bc_policy.learn.samples import Lesson, lesson_of, sampled_rows
from bc_policy.learn.scene_samples import Reading, Samples, Table, enriched
from bc_policy.learn.stability import is_stable, spectral_radius

_RATE = 20.0  # Hz, of the samples, and of a recurrent policy's memory
_MAX_ROWS = 4000  # beyond this, samples are taken less often
_HELD_OUT = 6  # episodes, at most
_DELAYS_S = (0.0, 0.1, 0.2, 0.3)
# In each list of candidates, the one that has usually done best comes first.
_MODELS = ("fourier", "ridge", "mlp")
_L2S = [1e-2, 1e-1, 1e-3, 1e-4]
_STEPS = [1500, 3000]
_WIDTH = 0.5
_GAIN = 0.8  # a later candidate that delivers no more must cut the drift to this share
_LEVEL_RAD = 0.1  # a tool that mostly stays this near one orientation is held there
_SETTLED_M = 0.03  # an object that ends this near the goal is what the goal is for
_SETTLED_SHARE = 1.8  # of the distance at which it usually ended


class _Score(NamedTuple):
    """Less is better."""

    unstable: bool
    undelivered: int
    drift: float


@dataclass
class _View:
    """A set of features, and each lesson's samples in them."""

    policy: Policy
    features: SceneFeatures
    mirror: bool
    delay: float
    samples: list[Samples]

    def table(self, lessons: Iterable[int], seed: int) -> Table:
        samples = Samples.joined([self.samples[index] for index in lessons])
        in_order = bool(self.policy.require_setting().memory_period_s)
        return Table(enriched(samples, self.features, self.mirror, in_order, seed), self.features)


def fit_scene(
    blank: Policy, dataset: Dataset, episodes: list[Episode], options: Options
) -> tuple[Policy, Fit, list[Lesson]]:
    if blank.robot is None:
        raise InputError("This model, and these features, need the arm's URDF. Import with --urdf.")
    remembers, setting = options.model == "recurrent", blank.require_setting()
    rate = _RATE if remembers else min(_MAX_ROWS / dataset.duration, _RATE)
    setting = replace(setting, goal_size=setting.given_goal_size, memory_period_s=remembers / _RATE)
    blank = replace(blank, setting=setting)
    lessons = [lesson_of(dataset, setting, e, rows=sampled_rows(e, rate)) for e in episodes]
    feature_sets = _feature_sets(blank, lessons)
    trial = _Trial(blank, lessons, feature_sets[0])

    scored = []
    for view in _views(blank, lessons, feature_sets):
        (policy,) = _fitted(view, trial.taught, "fourier", _L2S[:1], options)
        scored.append((trial.score(policy), view))
        if len(lessons) == 1:  # tried on itself, a richer view wins by learning it by heart
            break
    view = scored[_best([score for score, _ in scored])][1]

    candidates: list[Policy] = []
    scores: list[_Score] = []
    for model in options.models(*_MODELS):
        if model not in CLOSED_FORM and scores and trial.is_enough(scores[_best(scores)]):
            break
        sizes = _STEPS if model not in CLOSED_FORM else _L2S if options.l2 is None else [options.l2]
        candidates += _fitted(view, trial.taught, model, sizes, options)
        scores += map(trial.score, candidates[len(scores) :])
    chosen, score = candidates[index := _best(scores)], scores[index]
    size = chosen.training["size"]
    (policy,) = _fitted(view, range(len(lessons)), chosen.model, [size], options)
    if not (score.unstable or is_stable(spectral_radius(policy, trial.tried[:1]))):
        policy = chosen

    summary = policy.training["summary"] | {"drift_m": score.drift, "delay_s": view.delay}
    summary["choice"] = f"{_described(view)} {trial.verdict(score)}"
    return policy, Fit(policy.network, summary, [], policy.training["details"]), lessons


class _Trial:
    """Held-out episodes, and how a policy does on them. A lone episode is tried on itself."""

    def __init__(self, blank: Policy, lessons: list[Lesson], features: SceneFeatures) -> None:
        whole = [i for i, x in enumerate(lessons) if not (x.episode.source == CORRECTED).any()]
        held_out = (whole or [0])[:: max(len(whole) // _HELD_OUT, 3)][:_HELD_OUT]
        self.taught = [index for index in range(len(lessons)) if index not in held_out] or [0]
        self.tried = [lessons[index] for index in held_out]
        self._which = "held-out " * (len(lessons) > 1) + "episode" + "s" * (len(held_out) > 1)
        self._tolerance = 1.3 * features.settled
        self._scene = FittedScene(blank, lessons, features.points[0]) if features.settled else None

    def score(self, policy: Policy) -> _Score:
        scene, tried = self._scene, self.tried
        return _Score(
            not is_stable(spectral_radius(policy, tried[:1])),
            sum(not scene.delivers(policy, x, self._tolerance) for x in tried) if scene else 0,
            float(np.mean([drift(policy, lesson) for lesson in tried])),
        )

    def is_enough(self, score: _Score) -> bool:
        """Whether no slower model could be seen to do better."""
        return bool(self._scene) and not (score.unstable or score.undelivered)

    def verdict(self, score: _Score) -> str:
        count = len(self.tried)
        text = (
            f"No other candidate did clearly better in closed loop on {count} {self._which}: "
            f"it drifts {1000 * score.drift:.0f} mm from them in 0.6 s"
        )
        if self._scene:
            text += (
                ", and with the object's motion fitted to the data it reaches "
                f"{count - score.undelivered} of their goals"
            )
        return f"{text}."


def _best(scores: list[_Score]) -> int:
    best = 0
    for index, score in enumerate(scores):
        if score < scores[best]._replace(drift=_GAIN * scores[best].drift):
            best = index
    return best


def _fitted(
    view: _View, lessons: Iterable[int], model: str, sizes: list, options: Options
) -> list[Policy]:
    """A policy for each λ of a closed-form model, or each length of a network's training."""
    table = view.table(lessons, options.seed)
    if model in CLOSED_FORM:
        width = _WIDTH if model == "fourier" else None
        networks = closed_form(table.inputs, table.targets, sizes, width, options.seed)
        fits = [Fit(network, {"l2": l2}) for network, l2 in zip(networks, sizes)]
    else:
        data = table.inputs, table.targets, table.ends
        fits = [fit_model(model, *data, options, Recipe(steps)) for steps in sizes]
    return [
        replace(
            view.policy,
            model=model,
            network=table.unscaled(fit.network),
            training={"size": size, "summary": fit.summary, "details": fit.details},
        )
        for fit, size in zip(fits, sizes)
    ]


def _views(blank: Policy, lessons: list[Lesson], sets: list[SceneFeatures]) -> Iterator[_View]:
    delay = None
    for features in sets:
        policy = replace(blank, features=features)
        readings = [Reading(policy, lesson, number) for number, lesson in enumerate(lessons)]
        if delay is None:
            delay = min(_DELAYS_S, key=lambda delay: _unexplained(readings, features, delay))
        samples = [reading.samples(delay) for reading in readings]
        plain = not (features.turns or features.numbers or features.turning or features.custom)
        for mirror in (True, False) if features.facing and plain else (False,):
            yield _View(policy, features, mirror, delay, samples)


def _unexplained(readings: list[Reading], features: SceneFeatures, delay: float) -> float:
    """A person answers what they saw a moment ago, so that moment explains their action best."""
    table = Table(Samples.joined([reading.samples(delay) for reading in readings]), features)
    (network,) = closed_form(table.inputs, table.targets, _L2S[:1], _WIDTH, 0)
    return float(np.mean((network(table.inputs) - table.targets) ** 2))


def _feature_sets(blank: Policy, lessons: list[Lesson]) -> list[SceneFeatures]:
    """From the set that assumes most, and so needs fewest demonstrations, to the richest."""
    setting, robot = blank.require_setting(), blank.robot
    assert robot is not None
    shown = np.vstack([lesson.states for lesson in lessons])
    poses = np.array([robot.pose() for _ in blank.posed(shown[::2])])
    turned = Rotation.from_rotvec(poses[:, 3:])
    plain = SceneFeatures(
        points=position_columns(setting.sensors)[::3],
        numbers=columns_of(setting.sensors, NUMBERS, ENCODED),
        usual=[*poses[:, :3].mean(axis=0).tolist(), *turned.mean().as_rotvec().tolist()],
        aims=bool(setting.goal_size),
        turning=setting.goal_size == 6
        or bool(np.percentile((turned * turned.mean().inv()).magnitude(), 75) > _LEVEL_RAD),
        floor=float(np.percentile(poses[:, 2], 2)),
        custom=blank.features.custom,
        added=blank.features.added,
    )
    if not plain.points:
        plain.floor = SceneFeatures.floor
    sets = [plain] * bool(setting.sensors or plain.aims) + [replace(plain, placed=True)]
    if plain.points and plain.aims:
        ends = blank.posed(np.array([lesson.states[-1] for lesson in lessons]))
        left = float(np.median([np.linalg.norm(plain.to_goal(robot, end)) for end in ends]))
        settled = _SETTLED_SHARE * max(left, 0.003) * (left < _SETTLED_M)
        sets = [replace(one, settled=settled) for one in (replace(plain, facing=True), *sets)]
    turns = turn_columns(setting.sensors)
    return sets + [replace(sets[0], turns=turns)] * bool(turns)


def _described(view: _View) -> str:
    features = view.features
    parts = ["where the objects are"] * bool(features.points) + ["the goal"] * features.aims
    parts += ["how the objects are turned"] * bool(features.turns)
    parts += ["the sensors' readings"] * bool(features.numbers)
    parts += ["where the tip is"] * features.placed + [features.custom] * bool(features.custom)
    text = f"It steers the tip by {' and '.join(parts)}"
    text += ", along axes that face from the object to the goal" * features.facing
    text += ", with left and right alike" * view.mirror
    return f"{text}. The demonstrations' reaction time seems to be {view.delay} s."
