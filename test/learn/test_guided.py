"""Paths that follow where objects began: the soft tasks, and a rigid object that is turned."""

from dataclasses import replace

import numpy as np
import pytest

import bc_policy
from bc_policy.control.rollout import IdealPlant, Judge, Steering, Trial, roll_out
from bc_policy.control.sensors import Sensor
from bc_policy.control.step import Controller
from bc_policy.sim.hands import Hand
from bc_policy.sim.runs import as_dataset, demonstrate, evaluate
from bc_policy.sim.soft_tasks import VARIANTS
from bc_policy.sim.tabletop import Stop, Tour
from bc_policy.sim.tasks import make_task


@pytest.mark.parametrize("name", ["cable", "cloth"])
def test_unseen_variants_from_keypoints_and_not_by_one_fixed_motion(cli, name):
    task = make_task(name)
    data = as_dataset(task, demonstrate(task, "clean", 8, seed=100))
    bc_policy.save_policy(bc_policy.train(data), "policy")
    assert all(run.success for run in evaluate(task, bc_policy.load_policy("policy"), 3, seed=7))
    assert "guided" in cli.refused("export", "policy", "--format", "c", "-o", "policy.h")
    blind = replace(data.episodes[0], sensors=data.episodes[0].sensors[:, :0])
    fixed = bc_policy.train(replace(data, episodes=[blind], sensors=[]))
    assert sum(run.success for run in evaluate(task, fixed, 3, seed=7)) <= 1


@pytest.mark.parametrize("name", ["cable", "cloth"])
def test_doing_nothing_fails_and_no_evaluated_variant_is_taught(name):
    from bc_policy.sim.arm import SimulatedArm

    task, rng = make_task(name), np.random.default_rng(0)
    judge, still = task.judge(task.draw(rng)), Steering(np.zeros(6), finished=True)
    run = roll_out(
        Controller(task.robot, 0.01), SimulatedArm(task), judge, 2, 0.01, lambda _: still
    )
    assert not run.success and run.objects[-1] == pytest.approx(run.objects[0], abs=0.002)
    taught, tried = ([task.draw(rng, unseen).conditions for _ in range(50)] for unseen in (0, 1))
    for key in VARIANTS:
        seen = [variant[key] for variant in taught]
        assert not any(min(seen) <= variant[key] <= max(seen) for variant in tried)


def test_the_tool_goes_to_an_objects_place_and_turns_with_it(task):
    from scipy.spatial.transform import Rotation

    class Seeing(IdealPlant):
        def sense(self, now, inputs):
            inputs.sensors, inputs.sensor_times = self.object, [now]
            return super().sense(now, inputs)

    rng, plant = np.random.default_rng(0), Seeing()

    def visit(policy):
        shift, yaw = rng.uniform(-0.08, 0.08, 2), rng.uniform(-0.5, 0.5)
        plant.object = np.r_[task.home[:2] + shift, task.home[2] - 0.15, 0, 0, yaw]
        turn = Rotation.from_rotvec([0, 0, yaw]) * Rotation.from_rotvec(task.home[3:])
        pose = np.r_[plant.object[:3], turn.as_rotvec()]
        tour = None if policy else Tour([Stop(pose, wait=0.5), Stop(task.home)], Hand(rng))
        judge = Judge(Trial(task.ready + rng.uniform(-0.1, 0.1, 6)))
        judge.achieved = lambda sight: True
        run = roll_out(Controller(task.robot, 0.01, policy), plant, judge, 20, 0.01, tour)
        task.robot.update(run.q[np.linalg.norm(run.tip - pose[:3], axis=1).argmin()].copy())
        return run, task.robot.error_to(pose, 6)

    data = as_dataset(task, [visit(None)[0] for _ in range(10)])
    policy = bc_policy.train(replace(data, sensors=[Sensor.of_pose("object")]))
    for run, error in (visit(policy) for _ in range(3)):
        assert run.success and np.abs(error[:3]).max() < 0.005 and np.abs(error[3:]).max() < 0.06
