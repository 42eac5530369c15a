"""Trains an encoder together with what its policy does: a path, or an action for each state."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from bc_policy.control import encoder
from bc_policy.control.network import Network
from bc_policy.control.policy import Policy
from bc_policy.control.sensors import CLOUD, Sensor, cameras_of
from bc_policy.data.episode import Dataset, Episode
from bc_policy.learn.descent import descend, device, layers_of, seeded, tensor
from bc_policy.learn.encoders import DRAWS, CameraEncoder, Disturbance, axes_of
from bc_policy.learn.fit import Fit, Options, Recipe
from bc_policy.learn.mlp import stack
from bc_policy.learn.samples import Lesson, lesson_of, taught_rows
from bc_policy.learn.textbook import MLP_INPUTS, fit_textbook, textbook_recipe

KEYPOINTS = 6
STEPS = 1200
_BATCH = 32
_RATE = 3e-3
_KNOTS = 30  # of a path, that the encoder is trained on
_UNIT_M = 0.05
_LEAST_SIGMA_M = 0.003
_GAUGE = 0.05
_BLIND_DOUBT = 2.0  # a logarithm
_POINTS = 160
_SHAKE_M = 0.0015
_EXAMPLES = 64

_Shot = tuple[Episode, float]  # a moment of an episode


def _frames(shots: list[_Shot], cameras: list[Sensor], seeds: Iterable[int]) -> list[Tensor]:
    """They are read from disk, a batch at a time."""
    batches = []
    for camera in cameras:
        frames = [episode.footage[camera.topic].at(time) for episode, time in shots]
        if camera.kind == CLOUD:
            frames = [_thinned(*pair) for pair in zip(frames, seeds)]
        batches.append(tensor(np.array(frames, np.float32)))
    return batches


def _thinned(cloud: np.ndarray, seed: int) -> np.ndarray:
    """A few of its points, shaken: that is quicker, and no cloud can be learned by heart."""
    rng = np.random.default_rng(seed)
    kept = np.argsort(np.isnan(cloud[:, 0]) + rng.random(len(cloud)))[:_POINTS]
    return cloud[kept] + rng.normal(0.0, _SHAKE_M, (_POINTS, 3))


def _new_encoder(shots: list[_Shot], cameras: list[Sensor], keypoints: int) -> CameraEncoder:
    examples = _frames(shots[:: max(len(shots) // _EXAMPLES, 1)], cameras, range(len(shots)))
    kinds = [camera.kind for camera in cameras]
    return CameraEncoder(kinds, [frames.cpu() for frames in examples], keypoints).to(device())


def learn_from_paths(
    blank: Policy,
    looks: list[tuple[Episode, np.ndarray]],
    cues: np.ndarray,
    paths: np.ndarray,
    options: Options,
) -> Policy:
    """Each episode's path is to be linear in its `cues` and in the keypoints of any one frame.

    `looks` has the times of the frames. The loss is the likelihood of the path, with a σ for each
    knot, so that those that demonstrators hit exactly count most; it is scaled by the doubt.
    """
    cameras = cameras_of(blank.require_setting().sensors)
    shots = [(episode, time) for episode, times in looks for time in times.tolist()]
    owners = np.arange(len(looks)).repeat([len(times) for _, times in looks])
    knots = (paths - paths.mean(axis=0))[:, :: max(paths.shape[1] // _KNOTS, 1)]
    known, wanted = tensor(cues / _UNIT_M), tensor(knots.reshape(len(knots), -1) / _UNIT_M)
    rng, count = np.random.default_rng(options.seed), STEPS * _BATCH
    picks, draws = rng.integers(len(shots), size=count), tensor(rng.random((count, DRAWS)))
    with seeded(options.seed):
        network = _new_encoder(shots, cameras, KEYPOINTS)
        head = nn.Linear(network.size + known.shape[1], wanted.shape[1]).to(device())
    head.weight.data *= 0.1
    spread = nn.Parameter(wanted.std(dim=0).clamp(min=0.02).log() / 4)

    def loss_of(samples: Tensor) -> Tensor:
        chosen = picks[samples.cpu().numpy()]
        frames = _frames([shots[index] for index in chosen], cameras, samples.tolist())
        disturbed, own = Disturbance.of(draws[samples]), owners[chosen]
        seen = network(*frames, disturbed=disturbed)
        missed = head(torch.cat((seen[:, :-1] / _UNIT_M, known[own]), dim=1)) - wanted[own]
        sigma = (4 * spread).exp() * seen[:, -1:] + _LEAST_SIGMA_M / _UNIT_M
        # Without a pull, σ and the doubt could trade any factor.
        pull, usual = _GAUGE + disturbed.blind, _BLIND_DOUBT * disturbed.blind
        gauge = pull * (seen[:, -1:].log() - usual).square()
        return ((missed / sigma).square() / 2 + sigma.log() + gauge).mean()

    parameters = [*network.parameters(), *head.parameters(), spread]
    recipe = Recipe(STEPS, rate=_RATE, batch=_BATCH)
    descend(parameters, loss_of, count, recipe, options.seed, options.track)
    return with_encoder(blank, network)


def learn_from_actions(
    blank: Policy, data: Dataset, episodes: list[Episode], options: Options, preset: str = ""
) -> tuple[Policy, Fit, list[Episode]]:
    """Train an encoder and an MLP to give each frame's action. The episodes gain its readings.

    Unless that is by a preset, the MLP is only there to teach the encoder, and is not given the
    joints' velocities, from which it would copy the action without a look.
    """
    setting = blank.require_setting()
    cameras, count = cameras_of(setting.sensors), len(setting.joints)
    looks = [frame_times(episode, episode.time[taught_rows(episode)]) for episode in episodes]
    shots = [(episode, time) for episode, times in zip(episodes, looks) for time in times.tolist()]
    lessons = [
        lesson_of(data, setting, episode, rows=np.searchsorted(episode.time, times))
        for episode, times in zip(episodes, looks)
    ]
    x, y = (tensor(np.vstack(t)) for t in zip(*((one.states, one.actions) for one in lessons)))
    if preset:
        axes = axes_of([camera.kind for camera in cameras])
        keypoints = max((MLP_INPUTS - 1 - x.shape[1]) // axes, KEYPOINTS)
        recipe = textbook_recipe(preset, len(x), options.l2 if options.model == "mlp" else None)
    else:
        keypoints, recipe = KEYPOINTS, Recipe(STEPS, rate=_RATE, batch=_BATCH)
        x[:, count : 2 * count] = 0.0
        x, y = x - x.mean(dim=0), (y - y.mean(dim=0)) / y.std()
    with seeded(options.seed):
        network = _new_encoder(shots, cameras, keypoints)
        head = stack(x.shape[1] + network.size + 1, y.shape[1], width=recipe.width)

    def loss_of(rows: Tensor) -> Tensor:
        seen = network(*_frames([shots[row] for row in rows.tolist()], cameras, rows.tolist()))
        return nn.functional.mse_loss(head(torch.cat((x[rows], seen), dim=1)), y[rows])

    parameters = [*network.parameters(), *head.parameters()]
    losses = descend(parameters, loss_of, len(x), recipe, options.seed, options.track)
    policy = with_encoder(blank, network)
    seen = [with_readings(e, times, encoded(policy, e, times)) for e, times in zip(episodes, looks)]
    details = {"loss_curve": losses.tolist()}
    return policy, Fit(Network(layers_of(head)), {"l2": recipe.weight_decay}, [], details), seen


def fit_textbook_seeing(
    blank: Policy, data: Dataset, episodes: list[Episode], preset: str, options: Options
) -> tuple[Policy, Fit, list[Lesson]]:
    """The linear policy is fitted to the encoder that the MLP trained."""
    policy, fit, episodes = learn_from_actions(blank, data, episodes, options, preset)
    lessons = [lesson_of(data, policy.require_setting(), e, every_row=True) for e in episodes]
    if options.model == "ridge":
        states, actions = map(np.vstack, zip(*((one.states, one.actions) for one in lessons)))
        fit = fit_textbook(states, actions, preset, options)
    return replace(policy, network=fit.network), fit, lessons


def with_encoder(blank: Policy, network: CameraEncoder) -> Policy:
    setting = blank.require_setting()
    setting = replace(setting, sensors=[*setting.sensors, Sensor.of_encoder(network.size)])
    return replace(blank, setting=setting, encoder=network.exported())


def frame_times(episode: Episode, times: np.ndarray) -> np.ndarray:
    """Those of these times at which every camera has a fresh frame, at most ten a second."""
    times = times[episode.is_filmed(times)]
    return times[np.unique(np.floor(times / encoder.PERIOD_S + 1e-6), return_index=True)[1]]


def encoded(policy: Policy, episode: Episode, times: np.ndarray) -> np.ndarray:
    """The encoder's reading at each of these times."""
    assert policy.encoder is not None
    reels = [episode.footage[c.topic] for c in cameras_of(policy.require_setting().sensors)]
    return np.array([policy.encoder([reel.at(time) for reel in reels]) for time in times])


def with_readings(episode: Episode, times: np.ndarray, readings: np.ndarray) -> Episode:
    """The episode with more sensor columns, which hold the newest of these readings."""
    rows = (np.searchsorted(times, episode.time, side="right") - 1).clip(min=0)
    return replace(episode, sensors=np.hstack((episode.sensors, readings[rows])))
