"""A simulated scene as plain shapes, for the viewer, videos and the camera. It needs no meshes."""

from itertools import combinations, pairwise, product
from typing import NamedTuple

import numpy as np
import pinocchio

from bc_policy.control.robot import Robot
from bc_policy.control.rollout import GOAL_TOLERANCE_M, Rollout
from bc_policy.sim import props
from bc_policy.sim.props import Colour
from bc_policy.sim.task import Task

_LINK, _JOINT, _TIP = (0.8, 0.8, 0.85, 1.0), (0.3, 0.5, 0.9, 1.0), (1.0, 0.5, 0.1, 1.0)
_GOAL, _PEG = (0.2, 0.9, 0.3, 0.6), (0.25, 0.25, 0.28, 1.0)

_NORMALS = np.array([np.roll((side, 0, 0), axis) for axis, side in product(range(3), (-1, 1))])
_SIDES = np.array(
    [
        np.roll([(side, 1, 1), (side, 1, -1), (side, -1, -1), (side, -1, 1)], axis, axis=1)
        for axis, side in product(range(3), (-1, 1))
    ]
)


class Rod(NamedTuple):
    """A capsule; or a ball, if its ends are the same."""

    start: np.ndarray
    end: np.ndarray
    radius: float
    colour: Colour


class Block(NamedTuple):
    centre: np.ndarray
    rotation: np.ndarray
    half_size: tuple[float, float, float]
    colour: Colour


class Moment(NamedTuple):
    q: np.ndarray
    goal: np.ndarray | None
    objects: np.ndarray
    closure: float

    @classmethod
    def of(cls, run: Rollout, time: float) -> "Moment":
        row = min(int(np.searchsorted(run.time, time)), len(run.time) - 1)
        return cls(run.q[row].copy(), run.goal, run.objects[row], run.gripper[row, 0])


def sides(block: Block) -> list[tuple[np.ndarray, np.ndarray]]:
    """The normal and the four corners of each, with the top last."""
    return list(
        zip(
            _NORMALS @ block.rotation.T,
            block.centre + (_SIDES * block.half_size) @ block.rotation.T,
        )
    )


def shapes(robot: Robot, task: Task | None, moment: Moment) -> list[Rod | Block]:
    """A soft body is drawn as its edges."""
    drawn = rigid_shapes(robot, task, moment)
    if task and task.soft and len(moment.objects):
        points = moment.objects[:, :3]
        edges = {edge for element in task.soft.elements for edge in combinations(element, 2)}
        for one, other in edges:
            share = one / task.soft.vertices  # the colour runs along it, so that a fold shows
            colour = (0.9 - 0.7 * share, 0.25 + 0.2 * share, 0.2 + 0.7 * share, 1.0)
            drawn.append(Rod(points[one], points[other], max(task.soft.radius, 0.003), colour))
    return drawn


def rigid_shapes(
    robot: Robot, task: Task | None, moment: Moment, girth: float = 1.0
) -> list[Rod | Block]:
    robot.update(moment.q)
    points, radius = robot.skeleton(), 0.022 * robot.length
    points = np.vstack((points[0] * (1, 1, 0), points))
    drawn: list[Rod | Block] = []
    if task and task.tool:
        radius /= 2  # or the wrist would hide the tool
        drawn += _furniture(task, moment) + _tool(robot, task, moment.closure)
        points[np.linalg.norm(points - robot.tip, axis=1) < props.TOOL_LENGTH_M, 2] += (
            props.TOOL_LENGTH_M
        )
    else:
        drawn.append(Rod(points[-1], points[-1], 1.4 * radius, _TIP))
    for start, end in pairwise(points):
        drawn += [Rod(start, end, girth * radius, _LINK), Rod(start, start, 1.3 * radius, _JOINT)]
    if moment.goal is not None:
        drawn.append(Rod(moment.goal[:3], moment.goal[:3], radius + GOAL_TOLERANCE_M, _GOAL))
    return drawn


def _furniture(task: Task, moment: Moment) -> list[Rod | Block]:
    poses = iter(moment.objects)
    drawn: list[Rod | Block] = []
    for box in task.boxes:
        pose = np.append(box.centre, np.zeros(3))
        pose = next(poses, pose) if box.loose else pose
        drawn.append(Block(pose[:3], pinocchio.exp3(pose[3:].copy()), box.half_size, box.colour))
    if task.soft:
        pegs, up = moment.objects[task.soft.vertices :, :3], np.array((0, 0, props.PEG_HEIGHT_M))
        drawn += [Rod(peg, peg + up, props.PEG_RADIUS_M, _PEG) for peg in pegs]
    return drawn


def _tool(robot: Robot, task: Task, closure: float) -> list[Rod | Block]:
    rotation = pinocchio.exp3(robot.pose()[3:].copy()) @ pinocchio.exp3(task.home[3:].copy()).T
    if task.gripper is None:
        top = robot.tip + props.TOOL_LENGTH_M * rotation[:, 2]
        return [Rod(robot.tip, top, props.PUSHER_RADIUS_M, _TIP)]
    size, apart = props.FINGER_HALF_SIZE, task.gripper.position(closure)
    places = [(0, side * (apart + size[1]), size[2] - props.FINGER_DEPTH_M) for side in (-1, 1)]
    return [Block(robot.tip + rotation @ place, rotation, size, _TIP) for place in places]
