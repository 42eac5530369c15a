"""An arm in MuJoCo that takes velocities or torques."""

import mujoco
import numpy as np

from bc_policy.control.dynamics import ROTOR_INERTIA
from bc_policy.control.laws import EffortLaw
from bc_policy.control.limits import Vector
from bc_policy.control.robot import Robot
from bc_policy.errors import InputError

MAX_TIMESTEP_S = 0.002
_SERVO_FREQUENCY = 150.0  # rad/s, critically damped


class SimulatedArm:
    """A plant with the robot's inertias. Nothing collides.

    Its joints have position servos with gravity compensation, until it is first given a torque.
    """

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
        self._use_servos(True)

    def _use_servos(self, used: bool) -> None:
        self._model.body_gravcomp[1:] = used
        self._model.opt.disableactuator = int(not used)

    def read(self) -> tuple[Vector, Vector]:
        return self._data.qpos.tolist(), self._data.qvel.tolist()

    def apply(self, command: Vector, duration: float) -> None:
        """Move the servos' targets at these velocities."""
        if self._model.opt.disableactuator:
            self.reset(self._data.qpos.copy())
        self._data.ctrl[:] = command
        self._run(duration)

    @property
    def targets(self) -> np.ndarray:
        """Where the servos are told to be."""
        return self._data.act

    def apply_effort(self, torques: Vector, duration: float) -> None:
        self._use_servos(False)
        self._data.qfrc_applied[:] = torques
        self._run(duration)

    def _run(self, duration: float) -> None:
        steps = max(round(duration / MAX_TIMESTEP_S), 1)
        self._model.opt.timestep = duration / steps
        mujoco.mj_step(self._model, self._data, steps)


class TorqueDrivenArm(SimulatedArm):
    """The arm as the executor drives it through an effort controller."""

    def __init__(self, robot: Robot, law: EffortLaw) -> None:
        super().__init__(robot)
        self._law = law

    def reset(self, q: np.ndarray) -> None:
        super().reset(q)
        self._law.begin(q.tolist())

    def apply(self, command: Vector, duration: float) -> None:
        self.apply_effort(self._law.move(*self.read(), command, duration), duration)


def _compile(robot: Robot) -> "mujoco.MjModel":
    spec = mujoco.MjSpec.from_string(robot.description.bare_arm(robot.tip_link))
    spec.compiler.fusestatic = False
    spec.compiler.balanceinertia = True
    spec.compiler.boundmass, spec.compiler.boundinertia = 1e-3, 1e-6
    spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    for body in spec.bodies:
        body.gravcomp = 1.0
    for joint in spec.joints:
        joint.armature = ROTOR_INERTIA
    for name in robot.joints:
        servo = spec.add_actuator(target=name, trntype=mujoco.mjtTrn.mjTRN_JOINT)
        servo.dyntype = mujoco.mjtDyn.mjDYN_INTEGRATOR  # a position servo, whose target moves
        servo.biastype = mujoco.mjtBias.mjBIAS_AFFINE
    return spec.compile()
