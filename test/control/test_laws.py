"""Each kind of controller, on an arm that lags."""

import numpy as np
import pytest
from closed_loop import KINDS, PERIOD, ClosedLoop
from hypothesis import given
from hypothesis import strategies as st

from bc_policy.control.laws import EffortLaw, PositionLaw
from bc_policy.control.rollout import Trial
from bc_policy.control.servo import STIFF_LEAD, Servo
from bc_policy.control.spaces import SPACES
from bc_policy.control.states import JointReading
from bc_policy.sim.arm import SimulatedArm

REST = [0.0] * 6
STIFF = Servo.stiff(6)
WRIST = np.eye(6)[5]


def test_a_target_starts_at_the_arm_keeps_its_direction_and_leads_by_little(task):
    law, q = PositionLaw(task.robot, STIFF, 0.01), task.ready.tolist()
    velocity = [1.0, -0.5, 0, 0, 0, 0]
    law.begin(0.0, JointReading(0.0, q, REST))
    assert law.move(0.01, JointReading(0.01, q, REST), REST) == pytest.approx(q)
    for now in np.arange(0.02, 1, 0.01):
        lead = law.move(now, JointReading(now, q, REST), velocity) - task.ready
    assert lead == pytest.approx(STIFF_LEAD * np.array(velocity))
    assert law.stop(1.0, JointReading(1.0, q, REST)) == q


def test_a_target_never_passes_a_joint_limit(task):
    law = PositionLaw(task.robot, STIFF, 1.0)
    law.begin(0.0, reading := JointReading(0.0, (task.robot.upper - 0.01).tolist(), REST))
    assert law.move(1.0, reading, [1.0] * 6) == pytest.approx(task.robot.upper)


def test_with_no_state_a_position_stop_invents_no_target():
    unknown = JointReading(-np.inf, [np.nan] * 6, REST)
    assert PositionLaw(None, STIFF, 0.01).stop(0.0, unknown) is None


@pytest.mark.parametrize("kind", KINDS)
def test_an_arm_that_lags_reaches_the_commanded_speed_smoothly(task, kind):
    loop = ClosedLoop(task.robot, kind, task.ready)
    loop.start()
    loop.run(0.8, 0.9 * WRIST)
    speeds = np.diff(loop.run(1.0, 0.9 * WRIST)[:, 5]) / PERIOD
    assert speeds == pytest.approx(0.9, rel=0.02)


@pytest.mark.parametrize("kind", KINDS)
@given(seconds=st.floats(0.02, 0.6), speed=st.floats(-1, 1))
def test_no_stop_moves_the_arm_back(task, kind, seconds, speed):
    loop = ClosedLoop(task.robot, kind, task.ready)
    loop.start()
    loop.run(seconds, speed * WRIST)
    loop.controller.stop("asked")
    onwards = np.sign(speed) * loop.run(0.8)[:, 5]
    assert (np.maximum.accumulate(onwards) - onwards).max() < 0.001
    assert np.ptp(onwards) < 0.09 and np.ptp(onwards[40:]) < 0.001


@pytest.mark.parametrize("kind", ["position", "trajectory"])
@pytest.mark.parametrize("stopped", [False, True])
def test_an_arm_that_runs_into_something_does_not_lunge_when_freed(task, kind, stopped):
    loop = ClosedLoop(task.robot, kind, task.ready)
    loop.start()
    loop.run(0.5, WRIST)
    loop.blocked = True
    if stopped:
        loop.controller.stop("asked")
    loop.run(0.45, WRIST)
    assert stopped or loop.controller.reason == "wrist_3_joint does not follow its commands"
    assert max(abs(command[5] - loop.q[5]) for command in loop.sent[-45:] if command) < 0.13
    loop.blocked, before = False, loop.q
    assert loop.run(0.5)[-1] == pytest.approx(before, abs=1e-6)


def test_a_blocked_trajectory_asks_for_no_speed(task):
    """On an effort interface, a trajectory's slope goes into the derivative gain."""
    loop = ClosedLoop(task.robot, "trajectory", task.ready)
    loop.blocked = True
    loop.start()
    while not loop.controller.reason:
        loop.run(PERIOD, WRIST)
        lead, slope = loop.law.start[5], (loop.sent[-1][5] - loop.law.start[5]) / loop.law.duration
        assert 600 * lead + 30 * slope < 40  # an FR3's gains, and under half of its torque


def test_a_torque_within_the_limits_goes_out_as_the_policy_gave_it(task):
    robot, rng = task.robot, np.random.default_rng(0)
    qd, torque = rng.normal(0, 0.2, 6), rng.normal(0, 5, 6)
    robot.update(task.ready)
    velocity = SPACES["joint_torque"].to_velocity(robot, task.ready, qd, torque).tolist()
    for add_gravity, less in ((True, 0.0), (False, robot.dynamics.gravity(task.ready))):
        law = EffortLaw(robot, 0.002, add_gravity, spring=False)
        law.begin(0.0, reading := JointReading(0.0, task.ready.tolist(), qd.tolist()))
        assert law.move(0.002, reading, velocity) == pytest.approx(torque - less)


def test_a_torque_stop_brakes_even_without_joint_states(task):
    arm, law = SimulatedArm(task), EffortLaw(task.robot, 0.002, add_gravity=True)
    arm.reset(Trial(task.ready))
    law.begin(0.0, JointReading(0.0, *arm.read()))
    for now in 0.002 * np.arange(1, 201):
        arm.apply_effort(law.move(now, JointReading(now, *arm.read()), [0.2] * 6), 0.002)
    last = JointReading(0.0, *arm.read())
    for tick in range(75):
        arm.apply_effort(law.stop(now + 0.002 * tick, last), 0.002)
    assert np.abs(arm.read()[1]).max() < 0.06


def test_an_arm_on_torques_that_is_put_elsewhere_is_held_there(task):
    loop = ClosedLoop(task.robot, "effort", task.ready)
    loop.start()
    loop.controller.stop("asked")
    loop.run(0.6)
    loop.q = place = task.ready + 0.4
    assert np.abs(loop.run(3) - place).max() < 0.08
