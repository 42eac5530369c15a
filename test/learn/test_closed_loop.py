from dataclasses import replace

import numpy as np
import pytest

import bc_policy
from bc_policy.control.rollout import IdealPlant, roll_out
from bc_policy.control.step import Controller
from bc_policy.sim.runs import evaluate


def success(task, policy, episodes=20):
    return np.mean([run.success for run in evaluate(task, policy, episodes, seed=7)])


@pytest.mark.parametrize("arm", ["bundled", "ur5", "panda", "so101"])
def test_reach_from_ten_human_demonstrations(cli, request, arm):
    urdf = (
        []
        if arm == "bundled"
        else ["--urdf", request.getfixturevalue("samples") / f"urdf/{arm}.urdf"]
    )
    cli.ok(
        "collect", "--task", "reach", "--episodes", 10, "--expert", "human", "-o", "demos", *urdf
    )
    cli.ok("train", "demos", "-o", "policy")
    result = cli.ok("evaluate", "policy", "--task", "reach", "--episodes", 100, *urdf)
    assert result["episodes"] == 100 and result["success_rate"] >= 0.9


def test_planar(cli):
    cli.ok("collect", "--task", "planar", "--episodes", 5, "-o", "demos")
    cli.ok("train", "demos", "-o", "policy")
    assert cli.ok("evaluate", "policy", "--task", "planar", "--episodes", 20)["success_rate"] >= 0.9


def test_the_mlp_reaches_too(task, demos):
    assert success(task, bc_policy.train(demos, "mlp")) >= 0.9


def test_the_textbook_recipe_and_doing_nothing_do_not(task, demos, policy):
    assert success(task, bc_policy.train(demos, preset="textbook")) <= 0.2
    ((weights, bias),) = policy.layers
    assert success(task, replace(policy, layers=[(0 * weights, bias)]), 5) == 0


def test_the_policy_follows_the_demonstrations_pace(task, demos):
    slow = replace(
        demos, episodes=[replace(e, time=2 * e.time, action=e.action / 2) for e in demos.episodes]
    )
    state = np.r_[task.ready, np.zeros(6), 0.2, 0.0, 0.0]
    speeds = [np.linalg.norm(bc_policy.train(data)(state)) for data in (demos, slow)]
    assert speeds[1] / speeds[0] == pytest.approx(0.5, abs=0.05)


def test_without_goals_the_end_of_each_episode_serves(task, demos):
    blind = replace(demos, episodes=[replace(e, goal=e.goal * np.nan) for e in demos.episodes])
    policy = bc_policy.train(blind)
    assert not policy.setting.needs_goal and success(task, policy) >= 0.9


def test_without_a_urdf_the_policy_goes_to_a_demonstrated_pose_in_any_joint_order(task, demos):
    flip = {"q": None, "qd": None, "action": None}
    episodes = [
        replace(e, goal=e.goal * np.nan, **{k: getattr(e, k)[:, ::-1] for k in flip})
        for e in demos.episodes
    ]
    policy = bc_policy.train(
        replace(demos, joints=demos.joints[::-1], episodes=episodes, urdf="", tip_link="")
    )
    end = np.array(policy.setting.end[::-1])
    controller = Controller(task.robot, 0.01, policy)
    run = roll_out(controller, IdealPlant(), task.ready, task.robot.tips(end[None])[0], 10, 0.01)
    assert run.success and run.q[-1] == pytest.approx(end, abs=0.02)
