"""All of the executor that does not command the arm, and what it lacks for a start.

The executor's `~/start` and `bc_policy check` both ask this, so they cannot disagree.
"""

import math
from dataclasses import asdict, fields

from bc_policy.control.limits import Limits
from bc_policy.control.servo import Servo
from bc_policy.control.spaces import JointTorque
from bc_policy.control.states import top_speed
from bc_policy.control.step import Controller
from bc_policy.errors import InputError, listing
from bc_policy.nodes.gripper import GripperOutput
from bc_policy.nodes.outputs import Target, law_for
from bc_policy.nodes.parameters import EFFORT, TRAJECTORY, gripper_of
from bc_policy.nodes.runtime import Runtime
from bc_policy.nodes.senses import Senses
from bc_policy.nodes.steering import GoalReader
from bc_policy.nodes.survey import Survey

DRY_RUN_TOPIC = "executor_node/dry_run"
MIN_LOOP_RATE = 100.0  # Hz; faults are looked for this often, however slow the commands are

# The controller interpolates, but each piece takes effect up to one period late. At 100 Hz, that
# ripples the speed of a 125 Hz arm by 8%.
_TRAJECTORY_RATE = 250.0


class Preflight:
    """Made once the survey has found the arm. It raises `InputError` for settings that misfit.

    The control step runs every `period` seconds, and every `steps_per_command`-th gives a command.
    """

    def __init__(self, runtime: Runtime, survey: Survey, goals: GoalReader) -> None:
        settings, robot, policy = runtime.settings, survey.robot, survey.policy
        self._survey, self._dry = survey, settings.dry_run
        loop_rate, rate = settings.rate * math.ceil(MIN_LOOP_RATE / settings.rate), settings.rate
        if survey.probe.kind == TRAJECTORY:
            rate = min(rate, _TRAJECTORY_RATE)
        self.period, self.steps_per_command = 1 / loop_rate, round(loop_rate / rate)

        self.target = _target(runtime, survey, self.period * self.steps_per_command)
        torques = bool(policy and policy.require_setting().action_space == JointTorque.name)
        self.law = law_for(self.target, robot, spring=not torques)
        limits = Limits(**{field.name: getattr(settings, field.name) for field in fields(Limits)})
        self.controller = Controller(
            robot, self.period, policy, limits, self.law.servo, monitored=not self._dry
        )
        self.controller.states.can_wait = not self.law.must_hold
        self.gripper = gripper = gripper_of(settings)
        self.hand = None
        if gripper and not self._dry:
            self.hand = GripperOutput(runtime, gripper, robot, self.target)
        self.senses = Senses(runtime, survey, goals, self.controller, self.hand)

    def missing(self, now: float) -> list[str]:
        """Return what must change before the arm may move, at `now` on the control step's clock."""
        missing = self._survey.missing(now, commanding=not self._dry) + self.senses.missing(now)
        missing = missing or self.controller.missing(now, self.senses.inputs)
        return missing + (self.hand.missing() if self.hand else [])


def goal_reader(runtime: Runtime, survey: Survey) -> GoalReader:
    """Return a reader of the goals that the policy takes. It needs no arm yet."""
    return GoalReader(
        runtime, bool(survey.policy and survey.policy.require_setting().goal_size == 6)
    )


def _target(runtime: Runtime, survey: Survey, period: float) -> Target:
    settings, robot, probe = runtime.settings, survey.robot, survey.probe
    servo = survey.policy.servo_for(robot) if survey.policy else Servo.stiff(len(robot.joints))
    if settings.max_lead:
        servo = servo.with_lead(settings.max_lead)
    shared = (
        runtime.resolve(DRY_RUN_TOPIC) if settings.dry_run else survey.topic,
        probe.kind,
        probe.joints,
        robot.joints,
        robot.continuous,
        top_speed(settings.max_joint_velocity),
        asdict(servo),
        survey.states.topic,
        period,
        probe.name if probe.answered else "",
    )
    if probe.kind != EFFORT:
        return Target(*shared)
    if others := [joint for joint in probe.joints if joint not in robot.joints]:
        raise InputError(f"{probe.name} also has {listing(others)}, whose torques are not known.")
    if settings.rate < MIN_LOOP_RATE:
        raise InputError(f"An effort controller needs a rate of {MIN_LOOP_RATE:.0f} or more.")
    urdf = robot.description.bare_arm(robot.tip_link)
    return Target(*shared, urdf, robot.tip_link, settings.gravity_compensation)
