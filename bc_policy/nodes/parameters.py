"""Every node parameter, declared once. Launch arguments and the reference are made from these."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

from bc_policy.control.limits import DEFAULT_LIMITS
from bc_policy.control.setting import Gripper
from bc_policy.control.spaces import SPACES
from bc_policy.errors import InputError, check_choice
from bc_policy.sim import GRIPPING_TASKS, TASK_NAMES
from bc_policy.sim.props import SIMULATED_GRIPPER
from bc_policy.sim.servos import SERVO_MODELS

EXECUTOR, RECORDER, SIM, WATCHDOG = "executor_node", "recorder_node", "sim_node", "watchdog_node"
GAMEPAD_NODE, VIEWER, ENCODER = "gamepad_node", "viewer_node", "encoder_node"
KINDS = VELOCITY, POSITION, EFFORT, TRAJECTORY = "velocity", "position", "effort", "trajectory"
TELEOPS = TWIST, GAMEPAD, LEADER, HAND, PASSIVE = "twist", "gamepad", "leader", "hand", "passive"
TRIALS = TEACHING, EVALUATION = "teaching", "evaluation"

_ARM = (EXECUTOR, RECORDER, SIM)
_BOTH = (EXECUTOR, RECORDER)
_OF_ROS = ("use_sim_time", "start_type_description_service", "qos_overrides.")
_ANY = (-1e6, 1e6)
_SIMULATED_GRIPPER = {
    "gripper_joint": SIMULATED_GRIPPER.joint,
    "gripper_open": SIMULATED_GRIPPER.open,
    "gripper_closed": SIMULATED_GRIPPER.closed,
    "gripper_interface": "gripper_controller/commands",
}


@dataclass(frozen=True)
class Parameter:
    """The default's type is the parameter's. Any value may also be given as text."""

    default: Any
    nodes: tuple[str, ...]
    description: str
    choices: tuple[str, ...] = ()
    bounds: tuple[float, float] = (-math.inf, math.inf)
    numbers: int = 0  # for a list of numbers, how many

    def parse(self, name: str, value: Any) -> Any:
        if isinstance(self.default, bool):
            check_choice(f"{name} value", str(value).lower(), ("true", "false"))
            return str(value).lower() == "true"
        if isinstance(self.default, list):
            items = value if isinstance(value, list) else str(value).strip("[] ").split(",")
            texts = [text for item in items if (text := str(item).strip(" '\""))]
            if not self.numbers:
                return texts
            if len(texts) not in (0, self.numbers):
                raise InputError(f"{name} must be {self.numbers} numbers, not {value!r}.")
            return [self._number(name, text) for text in texts]
        if isinstance(self.default, str):
            if self.choices and value != self.default:
                check_choice(name, value, self.choices)
            return str(value)
        return self._number(name, value)

    def _number(self, name: str, value: Any) -> float:
        low, high = self.bounds
        try:
            number = float(str(value))
        except ValueError:
            number = math.nan
        kind = int if type(self.default) is int else float
        if not low <= number <= high or kind(number) != number:
            what = "whole number" if kind is int else "number"
            raise InputError(f"{name} must be a {what} from {low:g} to {high:g}, not {value!r}.")
        return kind(number)


PARAMETERS = {
    "controller": Parameter(
        "forward_velocity_controller", _ARM, "The ros2_control controller that drives the arm."
    ),
    "joints": Parameter([], _ARM, "The controller's joints, in its order. Empty: ask it."),
    "command_kind": Parameter("", _ARM, "What the controller takes. Empty: ask it.", choices=KINDS),
    "state_topic": Parameter(
        "joint_states", (*_ARM, VIEWER, ENCODER), "The arm's JointState topic."
    ),
    "urdf": Parameter("", (*_ARM, VIEWER), "A URDF file. Empty: use robot_description."),
    "tip_link": Parameter(
        "",
        (*_ARM, VIEWER),
        "The link that is steered. Empty: the policy's, the dataset's or the usual one.",
    ),
    "rate": Parameter(
        500.0,
        (EXECUTOR, RECORDER),
        "Commands a second, and the most frames a second in an episode.",
        bounds=(10, 5000),
    ),
    "policy": Parameter(
        "", (EXECUTOR, RECORDER, ENCODER), "A policy file. Empty: teleoperation only."
    ),
    "autostart": Parameter(False, (EXECUTOR,), "Start once, as soon as nothing is missing."),
    "max_tip_speed": Parameter(
        DEFAULT_LIMITS.max_tip_speed,
        (EXECUTOR, GAMEPAD_NODE),
        "Of the tool point, in m/s.",
        bounds=(0.001, 5),
    ),
    "max_joint_velocity": Parameter(
        DEFAULT_LIMITS.max_joint_velocity,
        (EXECUTOR,),
        "In rad/s; the URDF's limits apply too.",
        bounds=(0.001, 20),
    ),
    "max_joint_acceleration": Parameter(
        DEFAULT_LIMITS.max_joint_acceleration, (EXECUTOR,), "In rad/s².", bounds=(0.01, 1000)
    ),
    "max_novelty": Parameter(
        DEFAULT_LIMITS.max_novelty,
        (EXECUTOR,),
        "How far from its demonstrations a policy may go, in margins. It slows from 70% of this.",
        bounds=(0.01, 1e9),
    ),
    "max_lead": Parameter(
        0.0,
        (EXECUTOR,),
        "How far a position target may lead the arm, in rad. 0: the policy's own, or else 0.05.",
        bounds=(0, 0.5),
    ),
    "speed_scaling_topic": Parameter(
        "speed_scaling_state_broadcaster/speed_scaling",
        (EXECUTOR,),
        "A Float64 topic with the percentage of its speed that the arm may use, where published.",
    ),
    "tip_offset": Parameter(
        [],
        (EXECUTOR,),
        "The tool point, as x,y,z in m in the tip link's frame.",
        bounds=(-10, 10),
        numbers=3,
    ),
    "workspace": Parameter(
        [],
        (EXECUTOR,),
        "A box for the tool point: least x,y,z, then greatest, in m. Empty: a policy's own.",
        bounds=_ANY,
        numbers=6,
    ),
    "wrench_topic": Parameter("", _BOTH, "A WrenchStamped topic, for the force limit."),
    "wrench_frame": Parameter("", (EXECUTOR,), "The wrench's frame. Empty: the one in its header."),
    "wrench_sign": Parameter(
        1.0, (EXECUTOR,), "1 if it is the force on the tool, -1 if by the tool.", bounds=(-1, 1)
    ),
    "max_force": Parameter(
        DEFAULT_LIMITS.max_force,
        (EXECUTOR,),
        "In N. Above it, motion into the contact is blocked.",
        bounds=(0.1, 10000),
    ),
    "gravity_compensation": Parameter(
        True, (EXECUTOR,), "Add gravity to torques. False for an arm that adds it itself."
    ),
    "dry_run": Parameter(
        False, (EXECUTOR,), "Publish commands on executor_node/dry_run, and none to the arm."
    ),
    "priority": Parameter(
        0,
        (EXECUTOR, WATCHDOG),
        "The loop's SCHED_FIFO priority, where permitted. 0: none.",
        bounds=(0, 98),
    ),
    "cpu": Parameter(-1, (EXECUTOR,), "The core to pin the loop to. -1: any.", bounds=(-1, 4095)),
    "teleop": Parameter(
        TWIST,
        _BOTH,
        "How demonstrations are given. With hand and passive, no executor is launched.",
        choices=TELEOPS,
    ),
    "teleop_frame": Parameter(
        "base", (EXECUTOR,), "The axes of twists that name none: base, tool, or a link."
    ),
    "leader_topic": Parameter(
        "leader/joint_states", (EXECUTOR,), "The leader arm's JointState topic, for teleop:=leader."
    ),
    "gripper_joint": Parameter(
        "", _ARM, "The gripper's joint in the joint states. Empty: no gripper."
    ),
    "gripper_open": Parameter(0.0, _ARM, "That joint's position when open.", bounds=_ANY),
    "gripper_closed": Parameter(0.0, _ARM, "That joint's position when closed.", bounds=_ANY),
    "gripper_interface": Parameter(
        "",
        _ARM,
        "The gripper's action or position topic. Empty: the arm's own controller.",
    ),
    "gripper_effort": Parameter(
        0.0,
        (EXECUTOR,),
        "The effort in a gripper action's goal. 0: 20, or a parallel gripper controller's own.",
        bounds=(0, 10000),
    ),
    "action_space": Parameter(
        "",
        (RECORDER,),
        "Empty: the dataset's; for a new one, torques on an effort controller, positions with "
        "teleop:=passive on a position or trajectory controller, else velocities.",
        choices=tuple(SPACES),
    ),
    "dataset": Parameter("demos", (RECORDER,), "The dataset folder to make or to add to."),
    "sensors": Parameter(
        [],
        (RECORDER,),
        "Topics of poses, images, clouds or any numbers for the policy to see; or none. Empty: the "
        "dataset's; for a new one, object and keypoints if they are published.",
    ),
    "task": Parameter("", (SIM, VIEWER), "The simulated task. Empty: reach.", choices=TASK_NAMES),
    "state_rate": Parameter(500.0, (SIM,), "Simulated joint states a second.", bounds=(20, 5000)),
    "servos": Parameter(
        "industrial",
        (SIM,),
        "How the simulated joints follow position targets.",
        choices=tuple(SERVO_MODELS),
    ),
    "trials": Parameter(
        TEACHING,
        (SIM,),
        "Which simulated trials to draw. execute.launch.py takes those that no recording has.",
        choices=TRIALS,
    ),
    "seed": Parameter(0, (SIM,), "Seeds the simulated starts and goals.", bounds=(0, 2**31)),
}


def settings_for(node: str, given: Mapping[str, Any]) -> SimpleNamespace:
    """A node's settings. Other nodes' parameters may be given too, as one file serves them all."""
    for name in given:
        if not name.startswith(_OF_ROS):
            check_choice("parameter", name, PARAMETERS)
    if given.get("task") in GRIPPING_TASKS:
        given = {**given, **_SIMULATED_GRIPPER}
    values = {
        name: parameter.parse(name, given.get(name, parameter.default))
        for name, parameter in PARAMETERS.items()
        if node in parameter.nodes
    }
    box = values.get("workspace", [])
    if any(least >= greatest for least, greatest in zip(box[:3], box[3:])):
        raise InputError(f"workspace is the least x,y,z and then the greatest, which {box} is not.")
    if values.get("gripper_joint") and values["gripper_open"] == values["gripper_closed"]:
        raise InputError(
            "Set gripper_open and gripper_closed to the gripper joint's two positions."
        )
    return SimpleNamespace(**values)


def gripper_of(settings: SimpleNamespace) -> Gripper | None:
    if not settings.gripper_joint:
        return None
    return Gripper(settings.gripper_joint, settings.gripper_open, settings.gripper_closed)


def command_topic(controller: str, kind: str) -> str:
    return f"{controller}/{'joint_trajectory' if kind == TRAJECTORY else 'commands'}"
