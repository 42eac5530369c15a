"""The default recipe on each task, and what DAgger adds."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

import bc_policy
from bc_policy.control.network import Network
from bc_policy.control.sensors import NUMBERS, Sensor
from bc_policy.data.episode import CORRECTED, UNTAUGHT, Episode
from bc_policy.data.folder import write_dataset
from bc_policy.learn.dagger import dagger
from bc_policy.learn.fit import Recipe
from bc_policy.learn.mlp import train_mlp
from bc_policy.learn.samples import lesson_of
from bc_policy.learn.stability import spectral_radius
from bc_policy.sim.runs import as_dataset, demonstrate, evaluate
from bc_policy.sim.tasks import make_task


def success(task, policy, episodes=10):
    return np.mean([run.success for run in evaluate(task, policy, episodes, seed=7)])


def idle(policy):
    """The same policy with every output at zero."""
    return replace(policy, network=policy.network.rescaled(0.0))


def test_reach_from_an_expert_that_plans_in_joint_space(task):
    policy = bc_policy.train(as_dataset(task, demonstrate(task, "joint", 5, seed=100)))
    assert success(task, policy, 30) >= 0.9


def test_push(pusher):
    task = make_task("push")
    assert success(task, pusher) >= 0.9 and success(task, idle(pusher), 2) == 0
    assert (
        0.1 <= pusher.training["delay_s"] <= 0.3 and "left and right" in pusher.training["choice"]
    )


def test_the_same_seed_gives_the_same_policy(pushes, pusher):
    again = bc_policy.train(pushes)
    for ours, theirs in zip(again.network.layers, pusher.network.layers, strict=True):
        assert all(map(np.array_equal, ours, theirs))


@pytest.mark.parametrize("name", ["pick_place", "wipe"])
def test_routines_from_three_demonstrations_end_by_themselves(name):
    task = make_task(name)
    policy = bc_policy.train(as_dataset(task, demonstrate(task, "human", 3, seed=100)))
    runs = list(evaluate(task, policy, 5, seed=7))
    assert all(run.success and run.reason == "the policy finished" for run in runs)
    assert success(task, idle(policy), 1) == 0
    anchors = policy.features.anchors
    assert (anchors[0], anchors[len(anchors) // 2]) == pytest.approx((1, 0), abs=0.05)
    assert anchors[-1] == (name == "wipe")


def test_dagger_clearly_beats_the_plain_mlp():
    """The MLP sees the raw state. Its own errors take it where no demonstration has been."""
    task = make_task("planar")
    data = as_dataset(task, demonstrate(task, "clean", 3, seed=100))
    first = bc_policy.train(data, "mlp", "textbook")
    lessons = [lesson_of(data, first.setting, e, every_row=True) for e in data.episodes]
    tables = (np.vstack([getattr(x, name) for x in lessons]) for name in ("states", "actions"))
    longer = replace(first, network=train_mlp(*tables, Recipe(3000), 0, lambda steps, _: steps)[0])
    improved = dagger(first, data, task, rounds=3, episodes=6, seed=0).policy
    plain = max(success(task, first, 20), success(task, longer, 20))
    assert success(task, improved, 20) >= plain + 0.4


def test_the_dagger_verb(cli, demos, policy_file, tmp_path):
    write_dataset(demos, tmp_path / "demos")
    options = "--task", "reach", "--rounds", 1, "--episodes", 3
    result = cli.ok("dagger", policy_file, "--data", "demos", *options, "-o", "better")
    assert max(result["rounds"]) == 1 and result["success_rate"] >= 0.9
    assert "no takeover" in cli.refused("dagger", policy_file, "--data", "demos", "-o", "x")
    assert "differ" in cli.refused(
        "dagger", policy_file, "--data", "demos", "--task", "push", "-o", "x"
    )


def sweep(task, name, bump=0.0):
    time = np.arange(0, 4, 0.01)
    q = np.tile(task.ready, (len(time), 1))
    q[:, 0] += 0.3 * (1 - np.cos(time * np.pi / 2))
    q[:, 1] -= bump * np.exp(-(((time - 2) / 0.4) ** 2))
    qd = np.gradient(q, time, axis=0)
    return Episode.of_motion(name, time, q, qd, qd)


def test_one_takeover_outweighs_the_demonstrations_where_it_steered(cli, task, tmp_path):
    data = replace(as_dataset(task, []), episodes=[sweep(task, str(n)) for n in range(5)])
    bc_policy.save_policy(bc_policy.train(data), tmp_path / "before")
    run = sweep(task, "takeover", bump=0.15)
    source = np.where(abs(run.time - 2) < 0.9, CORRECTED, UNTAUGHT).astype(np.int8)
    data.episodes.append(replace(run, source=source))
    write_dataset(data, tmp_path / "demos")
    cli.ok("dagger", "before", "--data", "demos", "-o", "after")
    lifts = [
        np.ptp(bc_policy.load_policy(n).features.knots, axis=0)[1] for n in ("before", "after")
    ]
    assert lifts[0] < 0.001 and lifts[1] > 0.11


def test_a_sensor_that_explains_the_motion_steers_and_one_that_does_not_is_only_watched(
    task, demos
):
    rng, robot, episodes = np.random.default_rng(0), task.robot, []
    force = Sensor("wrench", NUMBERS, ("x", "y", "z"))
    for number in range(5):
        time = np.arange(0, 4, 0.02)
        pushed = 10 * np.sin(time[:, None] * rng.uniform(1, 3, 3) + rng.uniform(0, 6, 3))
        q, qd = [task.ready.copy()], []
        for row in pushed:
            robot.update(q[-1])
            qd.append(robot.resolve(np.r_[0.01 * row, 0, 0, 0]))
            q.append(q[-1] + 0.02 * qd[-1])
        episode = Episode.of_motion(str(number), time, np.array(q[:-1]), *[np.array(qd)] * 2)
        episodes.append(replace(episode, sensors=pushed))
    policy = bc_policy.train(replace(demos, episodes=episodes, sensors=[force]), "ridge")
    action = policy(np.r_[task.ready, np.zeros(6), 5.0, -5.0, 0.0])
    robot.update(task.ready.copy())
    assert robot.jacobian[:3] @ action == pytest.approx([0.05, -0.05, 0], abs=0.01)

    noisy = [replace(e, sensors=rng.normal(size=(len(e.time), 3))) for e in demos.episodes]
    policy = bc_policy.train(replace(demos, episodes=noisy, sensors=[force]), "ridge")
    assert policy.features.kind == "tip" and "only watched" in policy.training["choice"]
    assert policy.novelty(np.r_[task.ready, np.zeros(9), 0, 50, 0])[1] == "wrench.y"


def test_real_recordings_are_reached_twice_as_closely_as_by_the_textbook(samples):
    from baxter import final_errors, import_baxter

    data = import_baxter(samples)
    ours, textbook = (np.median(final_errors(data, preset)) for preset in (None, "textbook"))
    assert ours <= textbook / 2


def test_the_spectral_radius_tells_stable_from_unstable(demos, policy):
    lessons = [lesson_of(demos, policy.setting, demos.episodes[0])]
    weights = np.zeros_like(policy.network.layers[0][0])
    weights[:, :6] = 0.06 * np.eye(6)  # 2/s at the goal, where the first radius is 0.03 m
    for sign in (1, 0, -1):
        trial = replace(policy, network=Network([(sign * weights, np.zeros(6))]))
        assert spectral_radius(trial, lessons) == pytest.approx(1 - sign * 0.02, abs=1e-3)
    assert policy.training["spectral_radius"] < 1


def test_without_torch_it_picks_a_closed_form_model_and_says_so(demos, tmp_path):
    write_dataset(demos, tmp_path / "demos")
    program = "import sys; sys.modules['torch'] = None; from bc_policy.cli import main; main()"
    command = [sys.executable, "-c", program, "train", tmp_path / "demos", "-o", tmp_path / "p"]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert output.startswith("ridge") and "torch is not installed" in output
