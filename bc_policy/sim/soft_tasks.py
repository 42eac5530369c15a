"""`cloth` and `cable`: the arm pinches a soft object and moves it, given keypoints.

A trial's objects are the soft object's vertices, and then any pegs.
"""

from itertools import pairwise, product
from typing import ClassVar

import numpy as np

from bc_policy.control.rollout import Judge, Operator, Sight, Trial
from bc_policy.control.sensors import KEYPOINTS_TOPIC, Sensor
from bc_policy.sim.hands import Hand
from bc_policy.sim.props import FINGERS, PEG_HEIGHT_M, Box, Soft
from bc_policy.sim.tabletop import Stop, Tabletop, Tour

# Each property's least and greatest value. Demonstrations only have the middle of each range, and
# evaluations only its two ends.
VARIANTS = {
    "size": (0.85, 1.15),
    "stiffness": (0.5, 2.0),
    "mass": (0.5, 2.0),
    "friction": (0.7, 1.5),
}
_UNSEEN_SHARE = 0.15  # at each end
_SETTLED_M = 0.002  # by which a settled object may still move in `_SETTLED_S`
_SETTLED_S = 0.2
_ABOVE_M = 0.06
_PINCH_M = 0.01  # the tip's height above what it pinches


def _variant(rng: np.random.Generator, unseen: bool) -> dict[str, float]:
    places = rng.uniform(_UNSEEN_SHARE, 1 - _UNSEEN_SHARE, len(VARIANTS))
    if unseen:
        places = rng.uniform(-_UNSEEN_SHARE, _UNSEEN_SHARE, len(VARIANTS)) % 1
    ranges = zip(VARIANTS.items(), places.tolist())
    return {name: low * (high / low) ** place for (name, (low, high)), place in ranges}


class SoftTask(Tabletop):
    tool = FINGERS
    soft: ClassVar[Soft]
    keypoints: ClassVar[list[int]]

    @property
    def boxes(self) -> list[Box]:
        return [self.table]

    def draw(self, rng: np.random.Generator, unseen: bool = False) -> Trial:
        variant = _variant(rng, unseen)
        places = self.lay_out(rng, variant["size"])
        objects = np.zeros((len(places), 6))
        objects[:, :3] = self.on_table(0.0, 0.0, self.soft.radius)[:3]
        objects[:, :2] += np.column_stack((places.real, places.imag))
        return Trial(self.random_pose(rng), None, objects, conditions=variant)

    def lay_out(self, rng: np.random.Generator, size: float) -> np.ndarray:
        """Where each object is on the table, as x + iy."""
        raise NotImplementedError

    def shape(self, tip: np.ndarray, objects: np.ndarray) -> np.ndarray:
        return objects[: self.soft.vertices, :3]

    def readings(self, objects: np.ndarray) -> np.ndarray:
        return objects[self.keypoints, :3].ravel()

    def carry(self, way: list[np.ndarray], hand: Hand) -> Operator:
        """Pinch at the first point, pass through the others, and let go at the last."""

        def over(point: np.ndarray, height: float) -> np.ndarray:
            return np.append(point + np.array((0.0, 0.0, height)), self.home[3:])

        first, *between, last = way
        return Tour(
            [
                Stop(over(first, _ABOVE_M), 0.02),
                Stop(over(first, _PINCH_M), 0.008, 0.2, grip=1.0, wait=0.4),
                *(Stop(over(point, _PINCH_M), 0.025, 0.2, stride=0.04) for point in between),
                Stop(over(last, _PINCH_M), 0.008, 0.2, grip=0.0, wait=0.4, stride=0.025),
                Stop(over(last, _ABOVE_M), 0.02, 0.2, wait=0.3),
            ],
            hand,
        )


class _ShapeJudge(Judge):
    """The object must be let go, lie on the table, and have settled."""

    def __init__(self, trial: Trial) -> None:
        super().__init__(trial)
        self._shape, self._still_since = trial.objects, 0.0

    def achieved(self, sight: Sight) -> bool:
        if np.abs(sight.objects - self._shape).max() > _SETTLED_M:
            self._shape, self._still_since = sight.objects, sight.now
        settled = sight.now - self._still_since >= _SETTLED_S and sight.closure < 0.1
        return settled and self.in_shape(sight.objects[:, :3])

    def final_error(self, sight: Sight) -> float:
        self.in_shape(sight.objects[:, :3])  # which is not asked while the object moves
        return self.error

    def in_shape(self, points: np.ndarray) -> bool:
        raise NotImplementedError


_ROWS = 7
_SIDE_M = 0.2
_GRID = np.arange(_ROWS**2).reshape(_ROWS, _ROWS)
_CELLS = [
    _GRID[i : i + 2, j : j + 2].ravel().tolist() for i, j in product(range(_ROWS - 1), repeat=2)
]
# The corner that is carried and the middles of its two sides; and where each is to land.
_FOLDED = [_GRID[0, 0], _GRID[0, _ROWS // 2], _GRID[_ROWS // 2, 0]]
_TARGETS = [_GRID[-1, -1], _GRID[_ROWS // 2, -1], _GRID[-1, _ROWS // 2]]

_ARCH = ((0.15, 0.33), (0.5, 0.49), (0.85, 0.35))  # a half circle; any lower drags the cloth along


class Cloth(SoftTask):
    """Fold a corner of a square cloth onto the opposite one."""

    name = "cloth"
    soft = Soft([cell[start : start + 3] for cell in _CELLS for start in (0, 1)], 0.002, 0.04)
    keypoints = _GRID[:: _ROWS // 2, :: _ROWS // 2].ravel().tolist()
    sensors = [Sensor.of_points(KEYPOINTS_TOPIC, len(keypoints))]  # noqa: RUF012

    def lay_out(self, rng: np.random.Generator, size: float) -> np.ndarray:
        line = np.linspace(-0.5, 0.5, _ROWS) * _SIDE_M * size
        turn, shift = np.exp(1j * (np.pi / 4 + rng.uniform(-0.4, 0.4))), rng.uniform(-0.05, 0.05, 2)
        return (line[:, None] + 1j * line).ravel() * turn + complex(*shift)

    def judge(self, trial: Trial) -> Judge:
        return _FoldJudge(trial)

    def goal_shape(self, trial: Trial) -> np.ndarray:
        folded = np.where(_GRID // _ROWS + _GRID % _ROWS < _ROWS - 1, _GRID[::-1, ::-1].T, _GRID)
        return trial.objects[folded.ravel(), :3]

    def script(self, trial: Trial, hand: Hand) -> Operator:
        corner, target = trial.objects[[_FOLDED[0], _TARGETS[0]], :3]
        up = np.array((0.0, 0.0, np.linalg.norm(target - corner)))
        arch = [corner + along * (target - corner) + height * up for along, height in _ARCH]
        return self.carry([corner, *arch, target], hand)


class _FoldJudge(_ShapeJudge):
    def in_shape(self, points: np.ndarray) -> bool:
        side = np.linalg.norm(self.trial.objects[0] - self.trial.objects[_ROWS - 1])
        # Both where the targets are and where they began, so that crumpling does not count.
        targets = np.array((points[_TARGETS], self.trial.objects[_TARGETS, :3]))
        self.error = float(np.linalg.norm(points[_FOLDED] - targets, axis=2).max())
        return bool(self.error < side / 10)


_LINKS = 15
_LENGTH_M = 0.3
_PEGS = (0.08, 0.16)  # along the route, from the fixed end
_SIDES = (-1, 1)  # the cable is to pass to the right of the first, and to the left of the second


class Cable(SoftTask):
    """Route a cable, whose one end is fixed, between two pegs."""

    name = "cable"
    soft = Soft([list(pair) for pair in pairwise(range(_LINKS + 1))], 0.005, 0.04, pinned=True)
    keypoints = [*range(0, _LINKS + 1, 3), *range(_LINKS + 1, _LINKS + 1 + len(_PEGS))]  # noqa: RUF012
    sensors = [Sensor.of_points(KEYPOINTS_TOPIC, len(keypoints))]  # noqa: RUF012

    def lay_out(self, rng: np.random.Generator, size: float) -> np.ndarray:
        """The route leads along the real axis, and is then turned to lead along y."""
        headings = rng.uniform(-1.2, -0.8) + rng.uniform(-0.4, 0.4) * np.linspace(-1, 1, _LINKS)
        cable = np.cumsum(np.append(0, np.exp(1j * headings))) * _LENGTH_M / _LINKS
        pegs = _PEGS + 1j * rng.uniform(-0.015, 0.015, len(_PEGS))
        turn, shift = 1j * np.exp(1j * rng.uniform(-0.3, 0.3)), rng.uniform(-0.04, 0.04, 2)
        return np.append(cable, pegs) * size * turn + complex(*shift) - (0.06 + 0.13j)

    def judge(self, trial: Trial) -> Judge:
        return _RouteJudge(trial)

    def goal_shape(self, trial: Trial) -> np.ndarray:
        """The cable, laid from its fixed end round both pegs and on past the route's end."""
        first, second = trial.objects[_LINKS + 1 :, :3]
        aside, end = 0.25 * np.cross((0, 0, 1), second - first), _route(trial)[-1]
        corners = np.array(
            (trial.objects[0, :3], first - aside, second + aside, 3 * end - 2 * second)
        )
        lengths = np.append(0, np.linalg.norm(np.diff(corners, axis=0), axis=1).cumsum())
        along = np.arange(_LINKS + 1) * np.linalg.norm(trial.objects[1] - trial.objects[0])
        return np.column_stack([np.interp(along, lengths, column) for column in corners.T])

    def script(self, trial: Trial, hand: Hand) -> Operator:
        return self.carry([trial.objects[_LINKS, :3], *_route(trial)], hand)


def _route(trial: Trial) -> list[np.ndarray]:
    """Where the free end is to pass."""
    first, second = trial.objects[_LINKS + 1 :, :3]
    ahead, gap = second - first, (first + second) / 2
    left = np.cross((0, 0, 1), ahead)
    return [gap - 0.7 * left, gap + 0.7 * left, second + 0.9 * ahead + 0.5 * left]


class _RouteJudge(_ShapeJudge):
    def in_shape(self, points: np.ndarray) -> bool:
        """The cable must cross the line through each peg once, on its side, and lie flat."""
        places = points[:, 0] + 1j * points[:, 1]
        cable, pegs = places[: _LINKS + 1], places[_LINKS + 1 :]
        ahead, misses = (pegs[1] - pegs[0]) / abs(pegs[1] - pegs[0]), []
        for peg, side in zip(pegs, _SIDES):
            seen = (cable - peg) / ahead
            crossings = np.flatnonzero((seen.real[:-1] < 0) != (seen.real[1:] < 0))
            passes = -side * (seen.imag[crossings] + seen.imag[crossings + 1]) / 2
            misses.append(max(passes.max(), 0.0) if len(passes) else -seen.real.max())
        self.error = float(max(misses))
        return self.error == 0 and bool(np.ptp(points[:, 2]) < PEG_HEIGHT_M / 2)
