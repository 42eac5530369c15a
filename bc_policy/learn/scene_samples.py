"""The samples that a scene policy learns from: the demonstrated ones, and made-up ways back."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import KDTree

from bc_policy.control.network import Network
from bc_policy.control.policy import Policy
from bc_policy.control.scene_features import SceneFeatures
from bc_policy.data.episode import CORRECTED
from bc_policy.learn.samples import Lesson, is_moving

_CORRECTED_SHARE = 0.3  # of the samples: takeovers are few, and show what the policy lacks
_UNSETTLED = 1.2  # nearer the goal than this many times `settled`, the axes swing too fast to learn

_STRAYS_A_SAMPLE = 2
_STRAY_M = 0.08  # the widest σ by which a made-up tip is moved
_SHOWN_M = 0.007  # this near a demonstrated sample, a made-up one would contradict it
_FADE_M = 0.04  # the demonstrated velocity counts for less, farther from where it was shown
_PULL = 3.0  # 1/s
_CLEARANCE_M = 0.03  # kept from an object while going round it
_FIXED_WEIGHT = 0.2  # in finding the nearest sample, of offsets that the tip cannot change
_OTHER_WEIGHT_M = 0.03  # and of one spread in any other feature
_MIRROR = np.array((1.0, -1.0, 1.0))


@dataclass(frozen=True)
class Samples:
    """A row for each: the two parts of its features, and the network's output."""

    offsets: np.ndarray
    others: np.ndarray
    outputs: np.ndarray
    episodes: np.ndarray
    corrected: np.ndarray

    def __getitem__(self, rows: np.ndarray) -> "Samples":
        return Samples(*(table[rows] for table in vars(self).values()))

    @staticmethod
    def joined(parts: "list[Samples]") -> "Samples":
        return Samples(*map(np.concatenate, zip(*(vars(part).values() for part in parts))))


class Reading:
    """One lesson, as a scene policy's features see it."""

    def __init__(self, policy: Policy, lesson: Lesson, number: int) -> None:
        features, robot, setting = policy.features, policy.robot, policy.require_setting()
        assert isinstance(features, SceneFeatures) and robot is not None
        rows, size = [], lesson.actions.shape[1] - setting.has_gripper
        for state, action in zip(policy.posed(lesson.states), lesson.actions):
            velocity = setting.space.to_velocity(robot, state.q, state.qd, action[:size])
            axes, offsets, others = features.view(robot, state)
            rows.append(
                (axes, offsets, policy.with_custom(others, state), robot.jacobian @ velocity)
            )
        self._axes, self._offsets, self._others, self._twists = map(np.array, zip(*rows))
        self._features, self._number, self._grips = features, number, lesson.actions[:, size:]
        episode = lesson.episode
        self._time, self._corrected = episode.time[lesson.rows], episode.source[lesson.rows]
        self._corrected = self._corrected == CORRECTED
        self._busy = is_moving(episode, lesson.rows, setting.action_space)
        self._busy[1:] |= (np.abs(np.diff(episode.gripper[lesson.rows], axis=0)) > 0.01).any(axis=1)
        self._remembers = bool(setting.memory_period_s)

    def samples(self, delay: float) -> Samples:
        """Each state with what was done `delay` seconds later, which is the answer to it.

        The wait before the start is left out, and so are pauses unless the policy has a memory.
        """
        features, wanted = self._features, self._time + delay * ~self._corrected
        later = np.searchsorted(self._time, wanted - 1e-3).clip(max=len(wanted) - 1)
        linear = np.einsum("nij,nj->ni", self._axes, self._twists[later, :3])
        turning = self._twists[later, 3 : 3 + 3 * features.turning]
        outputs = np.hstack((linear, turning, self._grips[later]))
        busy = self._busy[later]
        begun, ended = np.cumsum(busy) > 0, np.cumsum(busy[::-1])[::-1] == 0
        kept = begun if self._remembers else busy | ended
        if features.settled:
            left = np.linalg.norm(self._offsets[:, -1], axis=1)
            kept = kept & ((left > _UNSETTLED * features.settled) | (left == left.max()))
        numbers = np.full(len(later), self._number)
        return Samples(self._offsets, self._others, outputs, numbers, self._corrected)[kept]


def enriched(
    samples: Samples, features: SceneFeatures, mirror: bool, in_order: bool, seed: int
) -> Samples:
    """Add mirror images; and unless episodes must stay in order, takeovers again and ways back."""
    if mirror:
        outputs = samples.outputs.copy()
        outputs[:, :3] *= _MIRROR
        image = replace(samples, offsets=samples.offsets * _MIRROR, outputs=outputs)
        samples = Samples.joined([samples, replace(image, episodes=-1 - samples.episodes)])
    if in_order:
        return samples
    if corrected := samples.corrected.sum():
        wanted = _CORRECTED_SHARE / (1 - _CORRECTED_SHARE) * (~samples.corrected).sum()
        copies = np.where(samples.corrected, min(max(round(wanted / corrected), 1), 10), 1)
        samples = samples[np.arange(len(copies)).repeat(copies)]
    if not samples.offsets.size:
        return samples
    return Samples.joined([samples, _ways_back(samples, features, np.random.default_rng(seed))])


def _ways_back(shown: Samples, features: SceneFeatures, rng: np.random.Generator) -> Samples:
    """Tips where no demonstration had one, each steered towards the nearest that did."""
    count, moving = _STRAYS_A_SAMPLE * len(shown.outputs), features.tip_offsets
    strays = shown[rng.integers(len(shown.outputs), size=count)]
    shifts = rng.normal(size=(count, 1, 3)) * rng.uniform(0.2, 1.0, (count, 1, 1)) * _STRAY_M
    strays.offsets[:, :moving] += shifts
    weights = np.where(np.arange(shown.offsets.shape[1]) < moving, moving**-0.5, _FIXED_WEIGHT)
    gain = _OTHER_WEIGHT_M * _inverse(_spreads(shown.others, features.other_groups(shown.others)))

    def places(samples: Samples) -> np.ndarray:
        offsets = (samples.offsets * weights[:, None]).reshape(len(samples.offsets), -1)
        return np.hstack((offsets, samples.others * gain))

    distances, nearest = KDTree(places(shown)).query(places(strays), eps=0.2)
    here, there = -strays.offsets[:, 0], -shown.offsets[nearest, 0]
    way = there - here
    if features.points:  # round the first object, and not through it
        ours, theirs = here[:, :2] @ (1, 1j) + 1e-9, there[:, :2] @ (1, 1j)
        arc = abs(ours) * np.angle(theirs / ours)
        flat = abs(theirs) - abs(ours) + np.minimum(abs(arc), _CLEARANCE_M) + 1j * arc
        way[:, 0], way[:, 1] = (flat := flat * ours / abs(ours)).real, flat.imag
    outputs = shown.outputs[nearest]
    velocity = outputs[:, :3] * np.exp(-((distances[:, None] / _FADE_M) ** 2)) + _PULL * way
    speeds = np.linalg.norm(velocity, axis=1, keepdims=True).clip(min=1e-9)
    fastest = np.linalg.norm(shown.outputs[:, :3], axis=1).max()
    outputs[:, :3] = velocity * np.minimum(fastest / speeds, 1.0)
    return replace(strays, outputs=outputs)[distances > _SHOWN_M]


class Table:
    """Samples as centred inputs and targets with spreads of about 1."""

    def __init__(self, samples: Samples, features: SceneFeatures) -> None:
        inputs, targets = features.encode(samples.offsets, samples.others), samples.outputs
        groups = [3 * features.tip_offsets, 3 * samples.offsets.shape[1]]
        self._gain = _inverse(_spreads(inputs, groups + features.other_groups(samples.others)))
        groups = [3] * (targets.shape[1] // 3) + [1] * (targets.shape[1] % 3)
        self._scale = _spreads(targets, groups).clip(min=1e-6)
        self._centre, self._offset = inputs.mean(axis=0), targets.mean(axis=0)
        self.inputs = (inputs - self._centre) * self._gain
        self.targets = (targets - self._offset) / self._scale
        self.ends = np.append(np.flatnonzero(np.diff(samples.episodes)) + 1, len(inputs))

    def unscaled(self, network: Network) -> Network:
        return network.after(np.diag(self._gain), self._centre).rescaled(self._scale, self._offset)


def _spreads(table: np.ndarray, groups: list[int]) -> np.ndarray:
    """One spread for each run of columns, so that an axis that barely varies is not magnified."""
    parts = np.split(table.var(axis=0), np.cumsum(groups, dtype=int))
    return np.sqrt([part.sum() / max(len(part), 1) for part in parts[:-1]]).repeat(groups)


def _inverse(spreads: np.ndarray) -> np.ndarray:
    return np.divide(1.0, spreads, out=np.zeros(len(spreads)), where=spreads > 1e-9)
