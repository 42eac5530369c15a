import numpy as np
import pytest

from bc_policy.control.rollout import Judge, Sight, Trial, Witness
from bc_policy.sim.arm import SimulatedArm
from bc_policy.sim.runs import demonstrate, evaluate
from bc_policy.sim.tasks import make_task


def test_the_bundled_arm_has_a_ur5es_reach(task):
    assert task.robot.tips(np.zeros((1, 6)))[0] == pytest.approx([0.8172, 0.2329, 0.0628], abs=1e-4)


def test_goals_are_far_enough_and_never_the_taught_ones(task, policy):
    taught = list(demonstrate(task, "clean", 20, seed=0))
    tried = list(evaluate(task, policy, 20, seed=0))
    assert min(np.linalg.norm(run.tip[0] - run.goal) for run in taught + tried) >= 0.1
    assert len({tuple(run.goal) for run in taught + tried}) == 40


def test_the_human_expert_is_late_and_does_not_go_straight(task):
    def traits(expert):
        runs = list(demonstrate(task, expert, 10, seed=0))
        waits = [run.time[run.action.any(axis=1)][0] for run in runs]
        paths = [
            np.linalg.norm(np.diff(r.tip, axis=0), axis=1).sum() / np.linalg.norm(r.tip[0] - r.goal)
            for r in runs
        ]
        return min(waits), np.mean(paths), np.mean([run.success for run in runs])

    assert traits("clean") == pytest.approx((0, 1, 1), abs=0.02)
    wait, path, success = traits("human")
    assert wait >= 0.3 and path > 1.15 and success >= 0.9


def test_the_arm_holds_against_gravity_and_follows_velocities(task):
    arm = SimulatedArm(task)
    arm.reset(Trial(task.ready))
    arm.apply([0.0] * 6, 2.0)
    assert arm.read()[0] == pytest.approx(task.ready, abs=1e-6)
    arm.apply([0.2] * 6, 1.0)
    assert arm.read()[0] == pytest.approx(task.ready + 0.2, abs=0.01)


def test_passing_through_the_goal_is_no_success(task):
    robot, rest = task.robot, [0.0] * 6
    robot.update(task.ready)
    goal, times = robot.pose(), np.arange(0, 1, 0.01)
    for wrong, qd in (
        (0, [0.04, 0, 0, 0, 0, 0]),
        ([0, 0, 0.011, 0, 0, 0], rest),
        ([0, 0, 0, 0.1, 0, 0], rest),
    ):
        judge = Judge(Trial(task.ready, goal + wrong))
        assert not any(judge(Sight(t, robot, qd)) for t in times)
    judge = Judge(Trial(task.ready, goal))
    assert [judge(Sight(t, robot, rest)) for t in (2.0, 2.1, 2.21)] == [False, False, True]


def test_a_run_that_ends_with_the_cloth_in_the_air_reports_where_it_was_then():
    task = make_task("cloth")
    trial = task.draw(np.random.default_rng(0))
    lifted = trial.objects.copy()
    lifted[:, :3] = task.goal_shape(trial) + np.array([0, 0, 0.05])
    witness, rest = Witness(task.judge(trial), 1.0), [0.0] * 6
    for now, objects in ((0.0, trial.objects), (0.5, trial.objects), (1.0, lifted)):
        run = witness.watch(Sight(now, task.robot, rest, 0.0, objects), "", rest, 0.0, np.empty(0))
    assert not run.success and run.error == pytest.approx(0.05)
