"""Plain matrices whose rows are recordings: what is found in them, and what is chosen for them."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

import bc_policy
from bc_policy.control.network import Network
from bc_policy.data.episode import Matrices
from bc_policy.learn.columns import find_points, lagged_copies, varying
from bc_policy.learn.fit import Fit
from bc_policy.learn.fitted_dynamics import fit_dynamics
from bc_policy.learn.switching import switching_network
from bc_policy.learn.trials import Judge, Trial, sample, winner

HAND, BLOCK, GOAL = slice(1, 3), slice(3, 5), slice(9, 11)
A, B = np.array([[1.0, 0.05], [0.4, 1.0]]), np.array([[0.0], [0.05]])  # an upright pendulum
K = np.array([[-14.0, -4.0]])


def recorded(states, actions):
    """From arrays of a step, an episode and a column."""
    steps, episodes = np.shape(states)[:2]
    states, actions = (np.vstack(np.swapaxes(table, 0, 1)) for table in (states, actions))
    return Matrices(states, actions, steps * np.arange(1, episodes + 1))


def fetch(act, episodes, seed, room=10.0, steps=70):
    """Carry a block to a goal, in centimetres. Also gives whether each episode succeeded.

    A state is the grip, the hand, the block, those two a step ago, and the goal. An action is the
    grip, from 0 to 255, and the hand's velocity, up to 2 a step.
    """
    rng, state = np.random.default_rng(seed), np.zeros((episodes, 11))
    state[:, BLOCK] = state[:, 7:9] = rng.uniform(-room, room, (episodes, 2)) + np.array([0, 30])
    state[:, GOAL] = rng.uniform(-room, room, (episodes, 2)) + np.array([35, 30])
    states, actions = [], []
    for _ in range(steps):
        states.append(state.copy())
        actions.append(act(state))
        held = (state[:, 0] > 0.7) & (np.linalg.norm(state[:, BLOCK] - state[:, HAND], axis=1) < 3)
        state[:, 5:9] = state[:, 1:5]
        state[:, 0] += 0.3 * (actions[-1][:, 0] / 255 - state[:, 0])
        state[:, HAND] += actions[-1][:, 1:]
        state[held, BLOCK] += actions[-1][held, 1:]
    return recorded(states, actions), np.linalg.norm(state[:, BLOCK] - state[:, GOAL], axis=1) < 2


def fetcher(state):
    near = np.linalg.norm(state[:, BLOCK] - state[:, HAND], axis=1) < 2
    target = np.where((state[:, :1] > 0.8) & near[:, None], state[:, GOAL], state[:, BLOCK])
    return np.c_[255.0 * near, np.clip(0.2 * (target - state[:, HAND]), -2, 2)]


def pendulum(noise=1.0, episodes=5, steps=80):
    rng = np.random.default_rng(0)
    states, actions = [rng.normal(size=(episodes, 2))], []
    for _ in range(steps):
        actions.append(states[-1] @ K.T + noise * rng.normal(size=(episodes, 1)))
        states.append(states[-1] @ A.T + actions[-1] @ B.T)
    return recorded(states[:-1], actions)


def radius(gains):
    return np.abs(np.linalg.eigvals(A + B @ gains)).max()


@pytest.fixture(scope="module")
def fetches():
    return fetch(fetcher, 5, seed=0)[0]


@pytest.fixture(scope="module")
def fetching(fetches):
    return bc_policy.train(fetches)


def test_lagged_copies_and_points_are_found(fetches):
    lags = lagged_copies(fetches)
    assert lags == {5: 1, 6: 2, 7: 3, 8: 4}
    points = find_points(fetches, varying(fetches.states) & ~np.isin(range(11), list(lags)))
    assert (points.actions.tolist(), points.moved.tolist()) == ([1, 2], [1, 2])
    assert sorted(other.tolist() for other in points.others) == [[3, 4], [9, 10]]


def test_episodes_are_told_apart_where_their_ends_were_not_kept(fetches):
    joined = replace(fetches, episode_ends=fetches.episode_ends[-1:])
    assert sample(joined).episode_ends.tolist() == fetches.episode_ends.tolist()


def test_five_demonstrations_serve_for_scenes_beyond_them(fetches, fetching):
    ridge = bc_policy.train(fetches, "ridge")
    assert len(ridge.network.layers) == 1
    assert fetch(fetching, 100, seed=1, room=14, steps=120)[1].mean() >= 0.9
    assert fetch(ridge, 100, seed=1, room=14, steps=120)[1].mean() < 0.5
    summary = fetching.training
    assert summary["model"] == "phases" and "closed loop" in summary["choice"]
    assert 0.7 < summary["spectral_radius"] < 0.95
    assert "5, 6, 7, 8" in summary["notes"][0]


def test_phases_stay_within_the_demonstrated_actions_and_survive_a_file(fetching, tmp_path):
    states = np.random.default_rng(0).normal(0, 100, (500, 11))
    actions = fetching(states)
    assert actions.min(axis=0) == pytest.approx([0, -2, -2])
    assert actions.max(axis=0) == pytest.approx([255, 2, 2])
    bc_policy.save_policy(fetching, tmp_path / "policy.npz")
    assert np.array_equal(bc_policy.load_policy(tmp_path / "policy.npz")(states), actions)


def test_the_same_seed_gives_the_same_phases(fetches, fetching):
    assert np.array_equal(bc_policy.train(fetches)(fetches.states), fetching(fetches.states))


def test_without_torch_a_closed_form_model_is_chosen(fetches, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    assert bc_policy.train(fetches).model in ("ridge", "fourier")


@pytest.mark.parametrize("direct", [0, 2])
def test_relu_layers_give_the_best_scoring_law(direct):
    rng = np.random.default_rng(0)
    sizes = (16, 5), (8, 16), (4 + direct, 8), (4 * 3, 5)
    *gate, laws = [(rng.normal(size=size), rng.normal(size=size[0])) for size in sizes]
    limits = rng.uniform(1, 5, (2, 3 + direct)) * [[-1], [1]]
    states = 3 * rng.normal(size=(500, 5))
    scores, own = np.hsplit(Network(gate)(states), [4])
    best = Network([laws])(states).reshape(-1, 4, 3)[np.arange(500), scores.argmax(axis=1)]
    assert len(set(scores.argmax(axis=1))) > 1
    network = switching_network(gate, laws, direct, limits)
    assert network(states) == pytest.approx(np.clip(np.hstack((best, own)), *limits))


def test_fitted_dynamics_tell_a_law_that_balances_from_one_that_falls():
    data = pendulum()
    dynamics = fit_dynamics(data, {}, None)
    assert np.hstack((dynamics.a, dynamics.b)) == pytest.approx(np.hstack((A, B)), abs=1e-6)
    good, weak = (Network([(gains, np.zeros(1))]) for gains in (K, K / 3))
    assert dynamics.spectral_radius(weak, data) == pytest.approx(radius(K / 3))
    assert radius(K / 3) > 1 and dynamics.drift(weak, data) > 3 * dynamics.drift(good, data)


def test_the_summary_has_the_radius_without_neutral_columns():
    data = pendulum()
    labels = np.repeat(np.arange(5.0), 80)
    data = replace(data, states=np.c_[data.states, labels, np.ones(400)])
    policy = bc_policy.train(data, "ridge")
    expected = radius(policy.network.layers[0][0][:, :2])
    assert policy.training["spectral_radius"] == pytest.approx(expected) and expected < 0.95


def test_a_lagged_copy_is_kept_where_the_law_needs_it():
    data = pendulum(noise=0.0)
    angles = np.c_[data.states @ A[0], data.states[:, 0]]  # now, and a step ago
    policy = bc_policy.train(replace(data, states=angles), "ridge")
    assert policy(angles) == pytest.approx(data.actions, abs=0.05)


def test_a_stable_candidate_beats_an_unstable_one_with_a_better_score():
    stable, unstable = (
        Trial("ridge", "", None, score, np.ones(1), r) for score, r in ((1.0, 0.9), (0.1, 1.1))
    )
    assert winner([unstable, stable]) is winner([stable, unstable]) is stable
    assert winner([replace(stable, radius=1.2), unstable]) is unstable


def test_a_winner_that_comes_out_unstable_on_all_the_data_gives_way():
    def trial(gains, score):
        fit = Fit(Network([(gains, np.zeros(1))]))
        return Trial("ridge", "", lambda data: fit, score, np.ones(1), 0.9)

    data, trials = pendulum(), [trial(K / 3, 0.1), trial(K, 1.0)]
    best, _ = Judge(data, fit_dynamics(data, {}, None), moments=None).finish(trials, data)
    assert best is trials[1] and best.radius == pytest.approx(radius(K))


def test_noisy_linear_rows_get_ridge_without_importing_torch():
    script = """
import sys, numpy as np, bc_policy
from bc_policy.data.episode import Matrices
rng = np.random.default_rng(0)
states = rng.normal(size=(10_000, 32))
actions = states @ rng.normal(size=(32, 7)) + rng.normal(size=(10_000, 7))
summary = bc_policy.train(Matrices(states, actions, np.array([10_000]))).training
print(summary["model"], "spectral_radius" in summary, "torch" in sys.modules)
"""
    output = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert output.split() == ["ridge", "False", "False"]
