"""Each model, on a task that is built to need it."""

import numpy as np
import pytest

import bc_policy
from bc_policy.control.network import Network
from bc_policy.data.episode import Matrices


def matrices(episodes):
    states, actions = (np.vstack(tables) for tables in zip(*episodes))
    return Matrices(states, actions, np.cumsum([len(rows) for rows, _ in episodes]))


def saved(policy, tmp_path):
    bc_policy.save_policy(policy, tmp_path / "policy")
    return bc_policy.load_policy(tmp_path / "policy")


def corridor(act, cue, rng):
    """Walk from x = 0, where a cue shows briefly, and after x = 1 turn to the cue's side."""
    place, rows = rng.normal(0, 0.01, 2), []
    for step in range(30):
        state = np.r_[place, cue * (step < 3)]
        rows.append((state, act(state)))
        place = place + 0.05 * rows[-1][1] + rng.normal(0, 0.002, 2)
    return tuple(map(np.array, zip(*rows))), abs(place[1] - 0.5 * cue) < 0.2


def test_the_recurrent_policy_remembers_a_cue_and_the_mlp_cannot(tmp_path):
    rng = np.random.default_rng(0)
    cues = [1, -1] * 10
    data = matrices(
        [corridor(lambda s, c=c: np.array([1.0, c * (s[0] > 1)]), c, rng)[0] for c in cues]
    )

    def success(policy):
        return np.mean([policy.reset() or corridor(policy, cue, rng)[1] for cue in cues])

    assert success(saved(bc_policy.train(data, "recurrent"), tmp_path)) >= 0.95
    assert success(bc_policy.train(data, "mlp")) <= 0.7


def test_the_memory_computes_what_torch_does():
    import torch

    gru = torch.nn.GRU(3, 5).double()
    given, own, given_bias, own_bias = (p.detach().numpy() for p in gru.parameters())
    network = Network([(np.eye(8)[3:], np.zeros(5))], memory=[(given, given_bias), (own, own_bias)])
    inputs = np.random.default_rng(0).normal(size=(7, 3))
    assert network(inputs) == pytest.approx(gru(torch.tensor(inputs))[0].detach().numpy())


def fork(act, rng):
    """Walk at a wall of half-width 0.2 that stands at x = 0.3, from anywhere before its middle.

    The demonstrations dodge at the last moment, to either side.
    """
    place, rows, passed = np.array([0.0, rng.uniform(-0.1, 0.1)]), [], False
    for _ in range(4):
        rows.append((place, act(place)))
        before, place = place, place + 0.1 * rows[-1][1]
        passed |= before[0] < 0.29 <= place[0] and abs(place[1]) > 0.2
    return tuple(map(np.array, zip(*rows))), passed


def test_the_mixture_goes_round_an_obstacle_and_the_mlp_averages_into_it(tmp_path):
    rng = np.random.default_rng(0)
    sides = [1, -1] * 1000
    data = matrices(
        [
            fork(lambda p, side=side: np.array([1.0, side * 3.5 * (0.15 < p[0] < 0.25)]), rng)[0]
            for side in sides
        ]
    )

    def success(policy):
        return np.mean([fork(policy, rng)[1] for _ in range(100)])

    assert success(saved(bc_policy.train(data, "mixture"), tmp_path)) >= 0.9
    assert success(bc_policy.train(data, "mlp")) <= 0.6


@pytest.mark.parametrize("model", ["gaussian", "fourier"])
def test_sigma_is_the_noise_of_each_output(model, tmp_path):
    rng = np.random.default_rng(0)
    states = rng.uniform(-1, 1, (3000, 1))
    actions = np.sin(3 * states) + rng.normal(0, (0.05, 0.3), (3000, 2))
    policy = saved(bc_policy.train(Matrices(states, actions, np.array([3000])), model), tmp_path)
    assert policy.training["sigma"] == pytest.approx([0.05, 0.3], rel=0.1)
    assert policy([0.5]) == pytest.approx([np.sin(1.5)] * 2, abs=0.06)


def test_a_users_feature_function_is_used_but_never_named_into_running(cli, tmp_path, monkeypatch):
    from bc_policy.control import plugins

    (tmp_path / "mine.py").write_text(
        "import bc_policy\n@bc_policy.feature\ndef product(s):\n    return s[0] * s[1]\n"
    )
    states = np.random.default_rng(0).normal(size=(200, 2))
    np.savez("demos.npz", states=states, actions=3 * states[:, :1] * states[:, 1:])
    train = "train", "demos.npz", "--model", "ridge", "--features", "product", "-o", "policy"
    assert "BC_POLICY_PLUGINS" in cli.refused(*train)
    monkeypatch.setenv("BC_POLICY_PLUGINS", "mine.py")
    cli.ok(*train)
    assert bc_policy.load_policy("policy")([2.0, 5.0]) == pytest.approx([30.0], rel=1e-3)
    monkeypatch.delenv("BC_POLICY_PLUGINS")
    monkeypatch.setattr(plugins, "_registered", {})
    assert "'product' is not known" in cli.refused("inspect", "policy")


def test_on_an_arm_a_memory_steps_at_the_rate_it_was_trained_at(task, policy):
    from dataclasses import replace

    from bc_policy.control.features import Features
    from bc_policy.control.pilot import Pilot

    leaky = [(np.zeros((3, 15)), np.array([0.0, 3.0, 1.0])), (np.zeros((3, 1)), np.zeros(3))]
    network = Network([(np.eye(16)[[15] * 6], np.zeros(6))], memory=leaky)
    setting = replace(policy.setting, memory_period_s=0.05)
    recurrent = replace(policy, network=network, features=Features(), setting=setting)

    def after_a_second(rate):
        pilot, nothing = Pilot(recurrent, task.robot), np.empty(0)
        steps = range(rate)
        return [pilot(task.ready, np.zeros(6), None, 0.0, nothing, 1 / rate) for _ in steps][-1][0]

    expected = recurrent(np.zeros((20, 15)))[-1, 0]
    assert [after_a_second(100), after_a_second(1000)] == pytest.approx([expected] * 2)
