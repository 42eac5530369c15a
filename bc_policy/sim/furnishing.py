"""Adds a task's tool, table and objects to an arm's MuJoCo model."""

from collections.abc import Mapping

import mujoco
import numpy as np
import pinocchio

from bc_policy.control.goals import goal_quaternion
from bc_policy.sim import props
from bc_policy.sim.soft_body import TOOL_BODY
from bc_policy.sim.task import Task

FINGER_GROUP = 1  # of actuators; the arm's servos are group 0

_FRICTION = 0.5
_FINGER_FRICTION = 1.0
_FINGER_STIFFNESS = 300.0  # N/m
_FINGER_DAMPING = 30.0  # N·s/m
_DENSITY = 700.0  # kg/m³: wood


def wxyz(pose: np.ndarray) -> np.ndarray:
    """The orientation of a position and a rotation vector, as MuJoCo's quaternion."""
    return np.roll(goal_quaternion(pose), 1)


def furnish(spec: "mujoco.MjSpec", task: Task, factors: Mapping[str, float]) -> None:
    """`factors` are on the boxes' usual mass and friction."""
    for box in task.boxes:
        if box.mark:
            continue
        body = spec.worldbody.add_body(pos=box.centre)
        if box.loose:
            body.add_freejoint()
        if task.soft:  # a plane is much quicker for a flex to collide with
            _solid(body, mujoco.mjtGeom.mjGEOM_PLANE, box.half_size, pos=(0, 0, box.half_size[2]))
        else:
            density = _DENSITY * factors.get("mass", 1.0)
            solid = _solid(body, mujoco.mjtGeom.mjGEOM_BOX, box.half_size, density=density)
            solid.friction[0] *= factors.get("friction", 1.0)
    if not task.tool:
        return
    if not task.soft:  # or a grasp creeps
        spec.option.cone, spec.option.impratio = mujoco.mjtCone.mjCONE_ELLIPTIC, 10
    # With the arm in its ready pose, the tool's axes are the root's.
    upright = np.append(np.zeros(3), pinocchio.log3(pinocchio.exp3(task.home[3:].copy()).T))
    tool = spec.body(task.robot.tip_link).add_body(name=TOOL_BODY, quat=wxyz(upright), gravcomp=1.0)
    if task.tool == props.PUSHER:
        size = (props.PUSHER_RADIUS_M, props.TOOL_LENGTH_M / 2, 0.0)
        _solid(tool, mujoco.mjtGeom.mjGEOM_CAPSULE, size, pos=(0, 0, size[1]))
    else:
        for side in (-1, 1):
            _add_finger(spec, tool, side)


def _solid(body: "mujoco.MjsBody", shape: int, size: tuple, **more: object) -> "mujoco.MjsGeom":
    return body.add_geom(type=shape, size=size, friction=(_FRICTION, 0.005, 1e-4), **more)


def _add_finger(spec: "mujoco.MjSpec", tool: "mujoco.MjsBody", side: int) -> None:
    _, thickness, height = size = props.FINGER_HALF_SIZE
    finger = tool.add_body(pos=(0, side * thickness, height - props.FINGER_DEPTH_M), gravcomp=1.0)
    name = f"bc_policy finger {side}"
    finger.add_joint(name=name, type=mujoco.mjtJoint.mjJNT_SLIDE, axis=(0, side, 0), armature=0.1)
    _solid(finger, mujoco.mjtGeom.mjGEOM_BOX, size).friction[0] = _FINGER_FRICTION
    servo = spec.add_actuator(target=name, trntype=mujoco.mjtTrn.mjTRN_JOINT, group=FINGER_GROUP)
    servo.biastype = mujoco.mjtBias.mjBIAS_AFFINE
    servo.gainprm[0] = _FINGER_STIFFNESS
    servo.biasprm[1:3] = -_FINGER_STIFFNESS, -_FINGER_DAMPING
