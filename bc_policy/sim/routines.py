"""Tasks with no goal and no sensor: the same motion each time, from varied starts."""

from dataclasses import replace

import numpy as np

from bc_policy.control.rollout import Judge, Operator, Sight, Trial
from bc_policy.sim.hands import Hand
from bc_policy.sim.props import FINGERS, PUSHER, Box
from bc_policy.sim.tabletop import Stop, Tabletop, Tour
from bc_policy.sim.task import Task

_TOLERANCE_M = 0.02
_MARK = (0.2, 0.7, 0.3, 1.0)

_CUBE_M = 0.02  # half its side
_PICK, _PLACE = (0.04, -0.12), (0.04, 0.15)
_MISPLACED_M = 0.003  # by which the cube may be off its usual spot
_LIFT_M = 0.1

_ENDS = (-0.1, 0.1)  # of a stroke, in y
_STROKES = 3
_WIPING_M = 0.025  # the tip's height above the table
_TILT_RAD = 0.1


class PickPlace(Tabletop):
    """Grasp a cube, pause, carry it to a mark, release it, and return to the ready pose."""

    name = "pick_place"
    tool = FINGERS

    @property
    def boxes(self) -> list[Box]:
        cube, mark = self.on_table(*_PICK, _CUBE_M)[:3], self.on_table(*_PLACE, 0.0)[:3]
        return [
            self.table,
            Box((0.04, 0.04, 0.001), _MARK, mark, mark=True),
            Box((_CUBE_M, _CUBE_M, _CUBE_M), (0.85, 0.25, 0.2, 1.0), cube, loose=True),
        ]

    def draw(self, rng: np.random.Generator, unseen: bool = False) -> Trial:
        x, y = _PICK + rng.uniform(-_MISPLACED_M, _MISPLACED_M, 2)
        cube = np.append(self.on_table(x, y, _CUBE_M)[:3], np.zeros(3))
        return Trial(self.random_pose(rng), None, cube[None])

    def judge(self, trial: Trial) -> Judge:
        return _PlaceJudge(trial, self)

    def goal_shape(self, trial: Trial) -> np.ndarray:
        return self.on_table(*_PLACE, _CUBE_M)[None, :3]

    def script(self, trial: Trial, hand: Hand) -> Operator:
        stops = []
        for spot, grip in ((_PICK, 1.0), (_PLACE, 0.0)):
            above = self.on_table(*spot, _LIFT_M)
            down = Stop(self.on_table(*spot, _CUBE_M + 0.004), 0.008, 0.2, grip, wait=0.7)
            stops += [Stop(above, 0.01), down, Stop(above, 0.03, 0.2)]
        return Tour([*stops, Stop(self.home)], hand)


class _PlaceJudge(Judge):
    def __init__(self, trial: Trial, task: Task) -> None:
        super().__init__(trial)
        self._target, self._home = task.goal_shape(trial)[0], task.home[:3]
        self._lifted = False

    def achieved(self, sight: Sight) -> bool:
        cube = sight.objects[0, :3]
        self._lifted |= bool(cube[2] > self._target[2] + _LIFT_M / 3)
        self.error = float(np.linalg.norm(cube - self._target))
        home = bool(np.linalg.norm(sight.robot.tip - self._home) < _TOLERANCE_M)
        return self._lifted and self.error < _TOLERANCE_M and sight.closure < 0.1 and home


class Wipe(Tabletop):
    """Make three strokes along one line with the tool level, and go back to where the run began."""

    name = "wipe"
    tool = PUSHER

    @property
    def boxes(self) -> list[Box]:
        line = Box((_TOLERANCE_M, _ENDS[1], 0.001), _MARK, self.on_table(0, 0, 0)[:3], mark=True)
        return [replace(self.table, mark=True), line]  # a sponge gives, so nothing collides

    def draw(self, rng: np.random.Generator, unseen: bool = False) -> Trial:
        return Trial(self.random_pose(rng), None)

    def start_of(self, trial: Trial) -> np.ndarray:
        self.robot.update(trial.start.copy())
        return self.robot.pose()

    def judge(self, trial: Trial) -> Judge:
        return _WipeJudge(trial, self)

    def script(self, trial: Trial, hand: Hand) -> Operator:
        ends = [self.on_table(0.0, _ENDS[turn % 2], _WIPING_M) for turn in range(_STROKES + 1)]
        strokes = [Stop(end, 0.01, sloppiness=0.15, stride=0.045) for end in ends]
        above = Stop(self.on_table(0.0, _ENDS[0], _LIFT_M), 0.02)
        return Tour([above, *strokes, Stop(self.start_of(trial))], hand)


class _WipeJudge(Judge):
    """A stroke goes from one end to the other, without leaving the line or tilting."""

    def __init__(self, trial: Trial, task: Wipe) -> None:
        super().__init__(trial)
        self._middle, self._start = task.on_table(0.0, 0.0, _WIPING_M), task.start_of(trial)[:3]
        self._strokes = self._side = 0

    def achieved(self, sight: Sight) -> bool:
        x, y, z, *tilt = sight.robot.error_to(self._middle, 6).tolist()
        if max(abs(x), abs(z)) > _TOLERANCE_M or np.linalg.norm(tilt) > _TILT_RAD:
            self._side = 0
        elif abs(y) > _ENDS[1] - _TOLERANCE_M:
            side = 1 if y > 0 else -1
            self._strokes, self._side = self._strokes + (side == -self._side), side
        self.error = float(np.linalg.norm(sight.robot.tip - self._start))
        return self._strokes == _STROKES and self.error < _TOLERANCE_M
