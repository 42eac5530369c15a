import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.io import loadmat

import bc_policy
from bc_policy.data.episode import Matrices
from bc_policy.learn.samples import lesson_of, setting_of


def matrices(states, actions, episodes=1):
    return Matrices(states, actions, np.linspace(0, len(states), episodes + 1).astype(int)[1:])


@given(st.integers(0, 999), st.integers(1, 60), st.integers(1, 8), st.sampled_from([None, 0.5]))
def test_textbook_ridge_equals_its_formula(seed, rows, width, l2):
    rng = np.random.default_rng(seed)
    states, actions = rng.normal(2, 3, (rows, width)), rng.normal(size=(rows, 2))
    phi = np.c_[states, np.ones(rows)]
    x = np.linalg.inv(phi.T @ phi + rows * (l2 or 1e-3) * np.eye(width + 1)) @ phi.T @ actions
    ((weights, bias),) = bc_policy.train(
        matrices(states, actions), preset="textbook", l2=l2
    ).network.layers
    assert np.vstack((weights.T, bias)) == pytest.approx(x, abs=1e-7)


@pytest.mark.parametrize("preset", [["--preset", "textbook"], []])
def test_least_squares_on_sarcos_gives_the_published_error(cli, samples, preset):
    table = loadmat(samples / "mat/sarcos_inv_test.mat")["sarcos_inv_test"]
    np.savez("sarcos.npz", states=table[:, :21], actions=table[:, 21])
    result = cli.ok("train", "sarcos.npz", "-o", "policy", "--l2", 0, *preset)
    assert result["train_mse"] / table[:, 21].var() == pytest.approx(0.075, abs=0.0005)


def test_default_ridge_recovers_an_affine_map_in_the_users_units():
    rng = np.random.default_rng(0)
    states = rng.normal(size=(500, 4)) * (1000, 1, 0.01, 5) + (5000, -3, 0, 1)
    weights = rng.normal(size=(2, 4)) / (1000, 1, 0.01, 5)
    policy = bc_policy.train(matrices(states, states @ weights.T + 7, episodes=5))
    assert policy.network.layers[0][0] == pytest.approx(weights, rel=0.01)


@pytest.fixture
def brief_training(monkeypatch):
    monkeypatch.setattr("bc_policy.learn.candidates._STEPS", 500)


@pytest.mark.parametrize("model", ["ridge", "mlp"])
def test_columns_that_barely_vary_do_not_blow_up(model, brief_training):
    rng = np.random.default_rng(0)
    states = np.c_[rng.normal(size=(400, 3)), np.full(400, 0.3), 1e-7 * rng.normal(size=400)]
    policy = bc_policy.train(
        matrices(states, states[:, :2] + 0.1 * rng.normal(size=(400, 2))), model
    )
    assert policy(states + np.array([0, 0, 0, 0.01, 0.01])) == pytest.approx(
        policy(states), abs=0.02
    )


def test_validation_holds_out_whole_episodes():
    """Each episode has an offset that its rows give away, but that no other episode predicts."""
    which = np.repeat(np.arange(5), 40)
    actions = np.array([1.0, -1.0, 2.0, -2.0, 0.0])[which, None]
    assert bc_policy.train(matrices(np.eye(5)[which], actions, 5)).training["validation_mse"] > 2


def test_velocities_that_repeat_the_action_are_ignored(demos):
    setting = setting_of(demos, demos.episodes)
    lessons = [lesson_of(demos, setting, episode, every_row=True) for episode in demos.episodes]
    states, actions = (
        np.vstack([getattr(x, part) for x in lessons]) for part in ("states", "actions")
    )
    ends = np.cumsum([len(x.states) for x in lessons])
    policy = bc_policy.train(Matrices(states, actions, ends), "ridge")
    used = policy.network.layers[0][0].any(axis=0)
    assert used.tolist() == [True] * 6 + [False] * 6 + [True] * 3


def test_the_mlp_learns_what_ridge_cannot_and_repeats_for_a_seed(brief_training):
    states = np.random.default_rng(0).uniform(-2, 2, (2000, 2))
    data = matrices(states, 100 * states[:, :1] * states[:, 1:], episodes=10)
    errors = [bc_policy.train(data, model).training["train_mse"] for model in ("mlp", "ridge")]
    assert errors[0] < 0.01 * errors[1]
    first, again, other = (
        bc_policy.train(data, "mlp", "textbook", seed=seed) for seed in (1, 1, 2)
    )
    assert [weights.shape for weights, _ in first.network.layers] == [
        (128, 2),
        (128, 128),
        (1, 128),
    ]
    assert np.array_equal(first(states), again(states)) and not np.allclose(
        first(states), other(states)
    )


def test_curved_rows_get_a_richer_model_unless_one_is_asked_for(monkeypatch):
    monkeypatch.setattr("bc_policy.learn.plain.has_torch", lambda: False)
    states = np.random.default_rng(0).uniform(-2, 2, (600, 2))
    data = matrices(states, np.sin(2 * states[:, :1]) * states[:, 1:])
    chosen = bc_policy.train(data)
    assert chosen.model == "fourier" and chosen.training["validation_mse"] < 1e-3
    for model, trained in (("auto", "ridge"), ("fourier", "fourier")):
        summary = bc_policy.train(data, model, l2=0.5).training
        assert (summary["model"], summary["l2"]) == (trained, 0.5)


@pytest.mark.parametrize("rows", [1, 2, 3, 7])
def test_a_few_rows_are_enough_for_a_policy(rows):
    states = np.arange(2.0 * rows).reshape(rows, 2)
    policy = bc_policy.train(matrices(states, np.full((rows, 1), 4.0)))
    assert policy(states) == pytest.approx(4.0)
