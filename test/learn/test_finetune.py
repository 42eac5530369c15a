import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bc_policy
from bc_policy.learn import finetune, reward
from bc_policy.learn.plan import Plan
from bc_policy.learn.policy_gradient import Decisions, above_the_mean, gradient
from bc_policy.sim.runs import as_dataset, demonstrate
from bc_policy.sim.tasks import make_task

POINTS = st.lists(st.tuples(*[st.floats(-1, 1)] * 3), min_size=1, max_size=12).map(np.array)


@given(POINTS, POINTS)
def test_chamfer_matches_brute_force(one, other):
    def one_way(these, those):
        return sum(min(np.sqrt(((a - b) ** 2).sum()) for b in those) for a in these) / len(these)

    assert reward.chamfer(one, other) == pytest.approx(one_way(one, other) + one_way(other, one))


def test_reinforce_matches_the_analytic_gradient():
    """From x = 1, two steps of x' = x + u with u = k·x + noise, each rewarded by −x'².

    With a = 1 + k, the expected return is −(a² + 1) − (a⁴ + a² + 1).
    """
    k, runs = -0.4, 40_000
    noise = np.random.default_rng(0).normal(size=(runs, 2))
    first = 1 + k + noise[:, 0]
    second = (1 + k) * first + noise[:, 1]
    rewards = np.column_stack((-(first**2), -(second**2), np.zeros(runs)))
    advantages = np.concatenate(above_the_mean(list(rewards), discount=1.0))
    states = np.column_stack((np.ones(runs), first)).reshape(-1, 1)
    found = gradient(Decisions(states, noise.reshape(-1, 1, 1), advantages), np.zeros((1, 1, 1)))
    assert found.item() / runs == pytest.approx(-4 * (1 + k) - 4 * (1 + k) ** 3, rel=0.03)


def test_ppo_climbs_the_clipped_objective():
    rng = np.random.default_rng(0)
    decisions = Decisions(
        rng.normal(size=(50, 4)), rng.normal(size=(50, 2, 3)), rng.normal(size=50)
    )
    change, way = 0.1 * rng.normal(size=(2, 2, 3, 4))

    def objective(weights):
        means = (weights @ decisions.inputs.T).transpose(2, 0, 1)
        ratios = np.exp((decisions.noise * means - means**2 / 2).sum(axis=2))
        gains = decisions.advantages[:, None]
        return np.minimum(ratios * gains, ratios.clip(0.8, 1.2) * gains).sum()

    slope = (objective(change + 1e-7 * way) - objective(change - 1e-7 * way)) / 2e-7
    assert (gradient(decisions, change, 0.2) * way).sum() == pytest.approx(slope, rel=1e-5)


@pytest.mark.parametrize("name", ["cloth", "cable", "push", "pick_place"])
def test_a_demonstration_nears_the_goal_shape_and_its_success_ends_the_cost(name):
    task = make_task(name)
    (run,) = demonstrate(task, "clean", 1, seed=0)
    goal = task.goal_shape(run.trial)
    start, end = (reward.chamfer(task.shape(run.tip[i], run.objects[i]), goal) for i in (0, -1))
    paid = reward.rewards(Plan(), task, run)
    assert end < start / 3 and paid[-1] == 0 and paid[0] < paid[-2] < 0


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    """It is too slow to arrive in time."""
    task, path = make_task("planar"), tmp_path_factory.mktemp("clone") / "clone"
    data = as_dataset(task, demonstrate(task, "clean", 3, seed=0))
    policy = bc_policy.train(data)
    policy.network = policy.network.rescaled(0.06)
    bc_policy.save_policy(policy, path)
    return path


TUNING = "--task", "planar", "--episodes", "6", "--rounds"


def weights(path):
    return bc_policy.load_policy(path).network.layers[-1][0]


def test_it_learns_and_neither_a_kill_nor_torchrun_changes_the_result(cli, clone):
    result = cli.ok("finetune", clone, *TUNING, 4, "-o", "whole")
    assert result["success_rate"] >= result["initial_success_rate"] + 0.3

    words = "-m", "bc_policy", "finetune", clone, *TUNING, "4", "--json", "-o", "resumed"
    with subprocess.Popen([sys.executable, *words], start_new_session=True) as process:
        while not Path("resumed.checkpoint").exists():
            assert process.poll() is None
            time.sleep(0.01)
        os.killpg(process.pid, signal.SIGKILL)
    other = "finetune", clone, *TUNING, 4, "--seed", 1, "-o", "resumed"
    assert "checkpoint of another policy or other options" in cli.refused(*other)
    torchrun = sys.executable, "-m", "torch.distributed.run", "--standalone", "--nproc-per-node=2"
    shared = subprocess.run([*torchrun, *words], capture_output=True, text=True, timeout=120)
    assert json.loads(shared.stdout)["resumed_at"] >= 1, shared.stderr
    assert weights("resumed") == pytest.approx(weights("whole"), abs=1e-9)
    assert not Path("resumed.checkpoint").exists()


def test_a_result_that_evaluates_worse_is_never_handed_back(cli, policy_file, monkeypatch):
    """Validation is made to approve of a policy that has been ruined."""
    monkeypatch.setattr(finetune, "_RUNS", 2)
    monkeypatch.setattr(finetune, "_improved", lambda weights, *_: weights + 100)
    real = finetune.successes

    def fooled(task, policy, seed, stream, numbers):
        if stream == finetune.VALIDATION:
            return [True] * len(numbers)
        return real(task, policy, seed, stream, numbers)

    monkeypatch.setattr(finetune, "successes", fooled)
    monkeypatch.setattr(finetune, "on_all_ranks", lambda run, numbers, *_: list(run(numbers)))
    words = "--task", "reach", "--rounds", 1, "--episodes", 2, "-o", "tuned"
    assert cli.ok("finetune", policy_file, *words)["success_rate"] == 1
    assert np.array_equal(weights("tuned"), weights(policy_file))


def test_a_loss_whose_weights_are_all_zero_leaves_the_clone(cli, clone, monkeypatch):
    monkeypatch.setattr(finetune, "_RUNS", 2)
    monkeypatch.setattr(finetune, "on_all_ranks", lambda run, numbers, *_: list(run(numbers)))
    zeros = "--imitation", 0, "--reinforcement", 0, "--regularisation", 0
    cli.ok("finetune", clone, "--task", "planar", "--episodes", 1, "--rounds", 1, *zeros, "-o", "p")
    assert np.array_equal(weights("p"), weights(clone))


def test_a_task_without_a_shape_is_refused(cli):
    task = make_task("wipe")
    bc_policy.save_policy(bc_policy.train(as_dataset(task, demonstrate(task, "clean", 1, 0))), "p")
    assert "no shape to reward" in cli.refused("finetune", "p", "--task", "wipe", "-o", "tuned")
