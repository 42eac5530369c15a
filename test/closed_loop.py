"""The executor's control step and laws on an arm with real defects, on a clock of their own."""

from collections import deque

import numpy as np

from bc_policy.control.inputs import Inputs
from bc_policy.control.laws import EffortLaw, PositionLaw, TrajectoryLaw, VelocityLaw
from bc_policy.control.limits import DEFAULT_LIMITS
from bc_policy.control.servo import Servo
from bc_policy.control.step import Controller
from bc_policy.sim.servos import SERVO_MODELS, Trajectory

KINDS = ["velocity", "position", "trajectory", "effort"]
PERIOD = 0.01


class ClosedLoop:
    """States and commands each take one period on their way. Continuous joints' readings wrap.

    Set `blocked`, or `distort`, which turns a state's positions and velocities into others or into
    None. `path` has the true positions after each tick, and `sent` each tick's command or None.
    """

    def __init__(
        self, robot, kind, start, policy=None, servos="industrial", lead=0, limits=DEFAULT_LIMITS
    ):
        self.robot, self.kind, self.servos = robot, kind, SERVO_MODELS[servos]
        servo = policy.servo_for(robot) if policy else Servo.stiff(len(start))
        servo = servo.with_lead(lead) if lead else servo
        if kind == "effort":
            self.law = EffortLaw(robot, PERIOD, add_gravity=True)
        elif kind == "velocity":
            self.law = VelocityLaw()
        else:
            self.law = {"position": PositionLaw, "trajectory": TrajectoryLaw}[kind](
                robot, servo, PERIOD
            )
        self.controller = Controller(robot, PERIOD, policy, limits, self.law.servo)
        self.controller.states.can_wait = not self.law.must_hold
        self.q, self.qd = np.array(start, float), np.zeros(len(start))
        self.inputs, self.now, self.closure, self.part = Inputs([], []), 0.0, 0.0, 1.0
        self.blocked, self.distort = False, lambda q, qd: (q, qd)
        self.path, self.sent, self.closures = [], [], []
        self._command = self._trajectory = self._stopped_at = None
        self._states, self._commands = deque([(self.q, self.qd)]), deque([None])
        self.run(3 * PERIOD)

    def start(self, motion="start"):
        assert self.controller.missing(self.now, self.inputs) == []
        if not self.controller.running:
            self.law.begin(self.now, self.controller.states.reading)
        self._stopped_at = None
        return getattr(self.controller, motion)(self.now, self.inputs)

    def run(self, seconds, jog=None, until=lambda: False):
        """`jog` is an operator's joint velocities. Returns the true positions on the way."""
        first = len(self.path)
        for _ in range(round(seconds / PERIOD)):
            self.now += PERIOD
            self._sense()
            if jog is not None:
                self.inputs.twist, self.inputs.twist_time = np.zeros(6), self.now
                self.inputs.jog = np.array(jog, float)
            self._commands.append(self._control())
            self._act(self._commands.popleft())
            if until():
                break
        return np.array(self.path[first:])

    def finish(self, seconds=40):
        return self.run(seconds, until=lambda: self.controller.reason)

    def _sense(self):
        inputs, states = self.inputs, self.controller.states
        q, qd = self._states.popleft()
        if state := self.distort(self.robot.shortest(q).tolist(), qd.tolist()):
            states.in_use = self.controller.running or self._stopped_at is not None
            states.add(self.now, *state)
            inputs.state_time = self.now
        _, inputs.q, inputs.qd = states.reading
        inputs.gripper, inputs.gripper_time = self.closure, self.now

    def _control(self):
        controller, law = self.controller, self.law
        velocity = controller.step(self.now, self.inputs)
        reading, command = controller.states.reading, None
        if velocity is not None:
            command = law.move(self.now, reading, velocity)
        elif controller.ever_started:
            self._stopped_at = self._stopped_at or self.now
            if law.must_hold or self.now - self._stopped_at < 0.7:
                command = law.stop(self.now, reading, controller.blocked)
        self.sent.append(command)
        if command is not None and self.kind == "trajectory":
            return [0.0, law.duration], np.array((law.start, command))
        return command

    def _act(self, command):
        if command is not None and self.kind == "trajectory":
            self._trajectory = Trajectory(*command, self.q)
        elif command is not None:
            self._command = np.array(command)
        if self._trajectory:
            self._command = self._trajectory.advance(PERIOD)
        self.qd = 0 * self.qd if self.blocked or self._command is None else self._velocity()
        self.q = self.q + PERIOD * self.qd
        if self.controller.gripper is not None:  # the fingers close no farther than `part`
            step = min(self.controller.gripper, self.part) - self.closure
            self.closure += min(max(step, -0.03), 0.03)
        self._states.append((self.q, self.qd))
        self.path.append(self.q)
        self.closures.append(self.closure)

    def _velocity(self):
        q, qd, command, dynamics = self.q, self.qd, self._command, self.robot.dynamics
        if self.kind == "velocity":
            return qd + 0.3 * (command - qd)
        if self.kind == "effort":
            spare = command - dynamics.torque(q, qd, 0 * qd)
            return qd + PERIOD * np.linalg.solve(dynamics.inertia(q), spare)
        return self.servos.velocity(self.robot, q, command, PERIOD)
