from dataclasses import replace

import numpy as np
import pytest

import bc_policy
from bc_policy.control.network import Network
from bc_policy.sim.runs import as_dataset, demonstrate, evaluate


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
    ((weights, bias),) = policy.network.layers
    assert success(task, replace(policy, network=Network([(0 * weights, bias)])), 5) == 0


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


@pytest.mark.parametrize(
    ("task_name", "space"),
    [
        ("reach", "joint_torque"),
        ("reach", "twist"),
        ("reach", "joint_position"),
        ("reach_pose", "joint_velocity"),
        ("reach_pose", "twist"),
    ],
)
def test_every_action_space_and_pose_goals(cli, task_name, space):
    cli.ok(
        "collect", "--task", task_name, "--expert", "human", "--action-space", space, "-o", "demos"
    )
    cli.ok("train", "demos", "-o", "policy")
    assert (
        cli.ok("evaluate", "policy", "--task", task_name, "--episodes", 30)["success_rate"] >= 0.9
    )


def test_a_torque_policy_at_its_goal_holds_against_gravity(task):
    runs = demonstrate(task, "clean", 3, 0, "joint_torque")
    policy = bc_policy.train(as_dataset(task, runs, "joint_torque"))
    torque = policy(np.r_[task.ready, np.zeros(9)])
    assert torque == pytest.approx(task.robot.dynamics.gravity(task.ready)) and abs(torque[2]) > 10


def test_demonstrations_that_lead_away_from_their_goals_get_a_warning(demos, policy):
    astray = [replace(e, action=-e.action) for e in demos.episodes[:2]]
    notes = bc_policy.train(replace(demos, episodes=astray), "ridge").training["notes"]
    assert any("misses most goals" in note for note in notes) and not policy.training["notes"]
