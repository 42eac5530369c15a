"""An arm in MuJoCo that takes velocities or torques, with its task's tool and objects."""

import mujoco
import numpy as np

from bc_policy.control.dynamics import ROTOR_INERTIA
from bc_policy.control.inputs import Inputs
from bc_policy.control.laws import EffortLaw
from bc_policy.control.rollout import Trial
from bc_policy.control.states import JointReading, Vector
from bc_policy.errors import InputError
from bc_policy.sim import soft_body
from bc_policy.sim.furnishing import furnish, wxyz
from bc_policy.sim.task import Task

MAX_TIMESTEP_S = 0.002
_SERVO_FREQUENCY = 150.0  # rad/s, critically damped


class SimulatedArm:
    """A plant with the robot's inertias. Its tool and the objects collide, and its links do not.

    Its joints have position servos with gravity compensation, until it is first given a torque.
    """

    def __init__(self, task: Task) -> None:
        self._task = task
        self._soft: soft_body.SoftBody | None = None
        self._build(task.draw(np.random.default_rng(0)))

    def _build(self, trial: Trial) -> None:
        task, self._conditions = self._task, trial.conditions
        try:
            self._model = model = _compile(task, trial)
        except ValueError as error:
            raise InputError(f"MuJoCo cannot simulate this URDF: {error}") from error
        self._data = mujoco.MjData(model)
        self._arm = arm = slice(len(task.robot.joints))
        stiffness = model.dof_M0[arm] * _SERVO_FREQUENCY**2
        model.actuator_gainprm[arm, 0], model.actuator_biasprm[arm, 1] = stiffness, -stiffness
        model.actuator_biasprm[arm, 2] = -2 * model.dof_M0[arm] * _SERVO_FREQUENCY
        self._fingers = slice(arm.stop, model.nu)
        loose = 7 * sum(box.loose for box in task.boxes)
        self._loose = self._data.qpos[model.nu :][:loose].reshape(-1, 7)  # a view of their poses
        self._longest_step = soft_body.MAX_TIMESTEP_S if task.soft else MAX_TIMESTEP_S
        if task.soft:
            self._soft = soft_body.SoftBody(model, self._data, task.soft, trial.objects)
        self._links = np.flatnonzero(model.body_gravcomp)

    def reset(self, trial: Trial) -> None:
        if self._soft or trial.conditions != self._conditions:  # both are a part of the model
            self._build(trial)
        mujoco.mj_resetData(self._model, self._data)
        self._data.qpos[self._arm] = self._data.act[:] = trial.start
        if gripper := self._task.gripper:
            self._data.qpos[self._fingers] = self._data.ctrl[self._fingers] = gripper.open
        for place, pose in zip(self._loose, trial.objects):
            place[:3], place[3:] = pose[:3], wxyz(pose)
        self._use_servos(True)
        mujoco.mj_forward(self._model, self._data)

    def _use_servos(self, used: bool) -> None:
        self._model.body_gravcomp[self._links] = used
        self._model.opt.disableactuator = int(not used)

    def read(self) -> tuple[Vector, Vector]:
        """Joint positions and velocities."""
        return self._data.qpos[self._arm].tolist(), self._data.qvel[self._arm].tolist()

    @property
    def finger(self) -> float:
        """The gripper joint's position."""
        return float(self._data.qpos[self._fingers].mean())

    @property
    def closure(self) -> float:
        return float(gripper.closure(self.finger)) if (gripper := self._task.gripper) else 0.0

    def move_finger(self, position: float) -> None:
        self._data.ctrl[self._fingers] = position

    def objects(self) -> np.ndarray:
        """A position and a rotation vector for each."""
        if self._soft:
            return self._soft.objects()
        poses = self._loose[:, :6].copy()
        for pose, place in zip(poses, self._loose):
            mujoco.mju_quat2Vel(pose[3:], place[3:], 1.0)
        return poses

    def sense(self, now: float, inputs: Inputs) -> np.ndarray:
        task, objects = self._task, self.objects()
        inputs.q, inputs.qd = self.read()
        inputs.state_time = inputs.gripper_time = now
        inputs.gripper = self.closure
        if task.sensors:
            inputs.sensors, inputs.sensor_times = task.readings(objects), [now] * len(task.sensors)
        return objects

    def apply(self, command: Vector, duration: float, closure: float | None = None) -> None:
        """Move the servos' targets at these velocities."""
        if self._model.opt.disableactuator:
            self._data.act[:] = self._data.qpos[self._arm]
            self._data.qvel[self._arm] = self._data.qfrc_applied[self._arm] = 0.0
            self._use_servos(True)
        self._data.ctrl[self._arm] = command
        self._run(duration, closure)

    @property
    def targets(self) -> np.ndarray:
        """Where the servos are told to be."""
        return self._data.act

    def apply_effort(self, torques: Vector, duration: float, closure: float | None = None) -> None:
        self._use_servos(False)
        self._data.qfrc_applied[self._arm] = torques
        self._run(duration, closure)

    def _run(self, duration: float, closure: float | None) -> None:
        gripper = self._task.gripper
        if gripper and closure is not None:
            self.move_finger(gripper.position(closure))
        if self._soft:
            self._soft.follow(self.closure)
        steps = max(round(duration / self._longest_step), 1)
        self._model.opt.timestep = duration / steps
        mujoco.mj_step(self._model, self._data, steps)


class TorqueDrivenArm(SimulatedArm):
    """The arm as the executor drives it through an effort controller."""

    def __init__(self, task: Task, law: EffortLaw) -> None:
        super().__init__(task)
        self._law = law

    def reset(self, trial: Trial) -> None:
        super().reset(trial)
        self._time = 0.0
        self._law.begin(self._time, JointReading(self._time, *self.read()))

    def apply(self, command: Vector, duration: float, closure: float | None = None) -> None:
        self._time += duration
        torques = self._law.move(self._time, JointReading(self._time, *self.read()), command)
        self.apply_effort(torques, duration, closure)


def _compile(task: Task, trial: Trial) -> "mujoco.MjModel":
    robot = task.robot
    spec = mujoco.MjSpec.from_string(robot.description.bare_arm(robot.tip_link))
    spec.compiler.fusestatic = False
    spec.compiler.balanceinertia = True
    spec.compiler.boundmass, spec.compiler.boundinertia = 1e-4 if task.soft else 1e-3, 1e-6
    spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    for body in spec.bodies[1:]:
        body.gravcomp = 1.0
    for joint in spec.joints:
        joint.armature = ROTOR_INERTIA
    for name in robot.joints:
        servo = spec.add_actuator(target=name, trntype=mujoco.mjtTrn.mjTRN_JOINT)
        servo.dyntype = mujoco.mjtDyn.mjDYN_INTEGRATOR  # a position servo, whose target moves
        servo.biastype = mujoco.mjtBias.mjBIAS_AFFINE
    furnish(spec, task, trial.conditions)
    if task.soft:
        soft_body.add_soft_body(spec, task.soft, trial.objects, trial.conditions)
    return spec.compile()
