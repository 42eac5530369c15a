import numpy as np
import pytest

from bc_policy.control.laws import MAX_LEAD, EffortLaw, PositionLaw
from bc_policy.control.rollout import Trial
from bc_policy.control.spaces import SPACES
from bc_policy.sim.arm import SimulatedArm

REST = [0.0] * 6


def test_a_target_starts_at_the_arm_keeps_its_direction_and_leads_by_little(task):
    law, q, velocity = (
        PositionLaw(task.robot, lead_s=0.02),
        task.ready.tolist(),
        [1.0, -0.5, 0, 0, 0, 0],
    )
    law.begin(q)
    assert law.move(q, REST, REST, 0.01) == pytest.approx(q)
    for _ in range(100):
        lead = law.move(q, REST, velocity, 0.01) - task.ready
    assert lead == pytest.approx(MAX_LEAD * np.array(velocity))
    assert law.stop(q, REST, None) == q


def test_a_target_never_passes_a_joint_limit(task):
    law, q = PositionLaw(task.robot), (task.robot.upper - 0.01).tolist()
    law.begin(q)
    assert (law.move(q, REST, [1.0] * 6, 1.0) <= task.robot.upper).all()


def test_with_no_state_a_position_stop_invents_no_target():
    assert PositionLaw(None).stop([np.nan] * 6, REST, 1.0) is None


def test_a_torque_within_the_limits_goes_out_as_the_policy_gave_it(task):
    robot, rng = task.robot, np.random.default_rng(0)
    qd, torque = rng.normal(0, 0.2, 6), rng.normal(0, 5, 6)
    robot.update(task.ready)
    velocity = SPACES["joint_torque"].to_velocity(robot, task.ready, qd, torque).tolist()
    for add_gravity, less in ((True, 0.0), (False, robot.dynamics.gravity(task.ready))):
        law = EffortLaw(robot, add_gravity, spring=False)
        law.begin(q := task.ready.tolist())
        assert law.move(q, qd.tolist(), velocity, 0.002) == pytest.approx(torque - less)


def test_a_torque_stop_brakes_even_without_joint_states(task):
    arm, law = SimulatedArm(task), EffortLaw(task.robot, add_gravity=True)
    arm.reset(Trial(task.ready))
    law.begin(task.ready.tolist())
    for _ in range(200):
        arm.apply_effort(law.move(*arm.read(), [0.2] * 6, 0.002), 0.002)
    last = arm.read()
    for tick in range(75):
        arm.apply_effort(law.stop(*last, 0.002 * tick), 0.002)
    assert np.abs(arm.read()[1]).max() < 0.06
