"""What reinforcement changes in a cloned policy, and how it explores.

Either actor adds a linear function of some inputs to what the clone does, in units of its noise.
The sum folds back into the clone's own numbers, so the result is a policy of the same kind.
A direction of the inputs learns slowly if it has less than `damping` of their usual variance.
"""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from bc_policy.control.features import PathFeatures
from bc_policy.control.guided_features import GuidedFeatures
from bc_policy.control.network import Network
from bc_policy.control.policy import Policy
from bc_policy.control.rollout import GOAL_TOLERANCE_M, Rollout
from bc_policy.control.scene_features import SceneFeatures
from bc_policy.learn.reward import PERIOD_S as DECISION_S
from bc_policy.sim.runs import Runner

_NOISE_SHARE = 0.5  # of the size of the clone's own outputs
_PATH_NOISE = 1.25  # of a path's tolerance
_HANDLE_S = 1.5  # a path is bent by a handle this often
_CUE_M = 0.05  # a cue's usual distance from its mean


class Explored(NamedTuple):
    """A run, with the inputs and the noise of each decision."""

    run: Rollout
    inputs: np.ndarray
    noise: np.ndarray


@dataclass
class _NoisyNetwork(Network):
    """Adds each row of `noise` for `held` calls, and notes what its last layer then saw."""

    noise: np.ndarray = field(default_factory=lambda: np.zeros((1, 1)))
    held: int = 1
    seen: list[np.ndarray] = field(default_factory=list)

    def reset(self) -> None:
        super().reset()
        self._calls = 0

    def __call__(self, inputs: np.ndarray, remember: bool = True) -> np.ndarray:
        decision, later = divmod(self._calls, self.held)
        self._calls += 1
        output = super().__call__(inputs, remember)
        if not later:
            self.seen.append(self.last_inputs(inputs))
        return output + self.noise[decision % len(self.noise)]


class NetworkActor:
    """Changes the last layer, and adds noise to its output several times a second."""

    plans, damping = False, 0.02

    def __init__(self, clone: Policy, runner: Runner, numbers: range) -> None:
        """The clone's runs on these trials show how large its outputs are."""
        features, network = clone.features, clone.network
        if isinstance(features, SceneFeatures) and features.points and features.aims:
            # Where it rests was copied from the demonstrations, and no weight can move that.
            clone = replace(clone, features=replace(features, settled=GOAL_TOLERANCE_M))
        self._clone = clone
        weights, bias = network.layers[-1]
        self._biased = bool(bias.any())  # one without must go on resting where its inputs vanish
        self.shape = 1, network.output_size, weights.shape[1] + 1
        self._sigma = np.zeros(network.output_size)
        tried = [self.explore(runner, np.zeros(self.shape), n, 1.0) for n in numbers]
        outputs = np.vstack([x.inputs for x in tried]) @ np.column_stack((weights, bias)).T
        sizes = np.percentile(np.abs(outputs[:, : network.output_size]), 95, axis=0)
        self._sigma = _NOISE_SHARE * np.maximum(sizes, np.median(sizes) / 2)

    def policy(self, weights: np.ndarray) -> Policy:
        network, change = self._clone.network, self._sigma[:, None] * weights[0]
        last = np.column_stack(network.layers[-1])
        last[: network.modes * len(change)] += np.tile(change, (network.modes, 1))
        layers = [*network.layers[:-1], (last[:, :-1].copy(), last[:, -1].copy())]
        return replace(self._clone, network=replace(network, layers=layers))

    def explore(self, runner: Runner, weights: np.ndarray, number: int, sign: float) -> Explored:
        policy, count = self.policy(weights), int(runner.duration / DECISION_S) + 2
        noise = sign * runner.noise(number).normal(size=(count, *self.shape[:2]))
        own = policy.network
        noisy = _NoisyNetwork(own.layers, own.activation, own.modes, own.memory)
        noisy.noise, noisy.held = noise[:, 0] * self._sigma, round(DECISION_S / runner.period)
        run = runner.run(replace(policy, network=noisy), number)
        seen = np.reshape(noisy.seen, (-1, self.shape[2] - 1))
        inputs = np.column_stack((seen, np.full(len(seen), float(self._biased))))
        return Explored(run, inputs, noise[: len(inputs)])


class PathActor:
    """Moves handles on a path, as a function of its cues. It decides once, as a run begins."""

    plans, damping = True, 0.2

    def __init__(self, clone: Policy, path: PathFeatures) -> None:
        self._clone, self._path = clone, path
        self._guided = path if isinstance(path, GuidedFeatures) else None
        handles = max(round(path.duration / _HANDLE_S), 1)
        places = np.linspace(0, handles, len(path.knots))[:, None]
        nearness = (1 - np.abs(places - np.arange(1, handles + 1))).clip(min=0)
        self._pulls = _PATH_NOISE * path.tolerance * nearness  # knots × handles
        moved, cues = (3, len(self._guided.usual_cues)) if self._guided else (len(path.knots[0]), 0)
        self.shape = handles, moved, cues + 1

    def policy(self, weights: np.ndarray) -> Policy:
        change, knots = np.tensordot(self._pulls, weights, 1), np.array(self._path.knots)
        knots[:, : self.shape[1]] += change[..., -1]
        path = replace(self._path, knots=knots.tolist())
        if isinstance(path, GuidedFeatures):
            bends = np.array(path.bends)
            bends[:, :3] += change[..., :-1] / _CUE_M
            path.bends = bends.round(5).tolist()
        return replace(self._clone, features=path)

    def explore(self, runner: Runner, weights: np.ndarray, number: int, sign: float) -> Explored:
        noise, noisy = sign * runner.noise(number).normal(size=self.shape[:2]), weights.copy()
        noisy[..., -1] += noise
        run, cues = runner.run(self.policy(noisy), number), np.empty(0)
        if path := self._guided:
            robot = runner.task.robot
            robot.update(run.q[0].copy())
            start = path.start(robot, run.q[0], run.sensors[0])
            cues = (path.cues(start, run.sensors[0]) - path.usual_cues) / _CUE_M
        return Explored(run, np.append(cues, 1.0)[None], noise[None])


Actor = NetworkActor | PathActor
