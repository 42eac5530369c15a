"""An arm in MuJoCo whose joints follow velocity commands, as an industrial arm's servos do."""

import mujoco
import numpy as np

from bc_policy.control.limits import Vector
from bc_policy.control.robot import Robot
from bc_policy.errors import InputError

MAX_TIMESTEP_S = 0.002
_SERVO_FREQUENCY = 150.0  # rad/s, critically damped
_ROTOR_INERTIA = 0.02  # kg·m², which also gives massless links something to accelerate


class SimulatedArm:
    """A plant with the robot's inertias. Gravity is compensated, and nothing collides."""

    def __init__(self, robot: Robot) -> None:
        try:
            self._model = model = _compile(robot)
        except ValueError as error:
            raise InputError(f"MuJoCo cannot simulate this URDF: {error}") from error
        self._data = mujoco.MjData(model)
        stiffness = model.dof_M0 * _SERVO_FREQUENCY**2
        model.actuator_gainprm[:, 0], model.actuator_biasprm[:, 1] = stiffness, -stiffness
        model.actuator_biasprm[:, 2] = -2 * model.dof_M0 * _SERVO_FREQUENCY

    def reset(self, q: np.ndarray) -> None:
        mujoco.mj_resetData(self._model, self._data)
        self._data.qpos[:] = self._data.act[:] = q

    def read(self) -> tuple[Vector, Vector]:
        return self._data.qpos.tolist(), self._data.qvel.tolist()

    def apply(self, command: Vector, duration: float) -> None:
        steps = max(round(duration / MAX_TIMESTEP_S), 1)
        self._model.opt.timestep = duration / steps
        self._data.ctrl[:] = command
        mujoco.mj_step(self._model, self._data, steps)


def _compile(robot: Robot) -> "mujoco.MjModel":
    spec = mujoco.MjSpec.from_string(robot.description.bare_arm(robot.tip_link))
    spec.compiler.fusestatic = False
    spec.compiler.balanceinertia = True
    spec.compiler.boundmass, spec.compiler.boundinertia = 1e-3, 1e-6
    spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    for body in spec.bodies:
        body.gravcomp = 1.0
    for joint in spec.joints:
        joint.armature = _ROTOR_INERTIA
    for name in robot.joints:
        servo = spec.add_actuator(target=name, trntype=mujoco.mjtTrn.mjTRN_JOINT)
        servo.dyntype = mujoco.mjtDyn.mjDYN_INTEGRATOR  # a position servo, whose target moves
        servo.biastype = mujoco.mjtBias.mjBIAS_AFFINE
    return spec.compile()
