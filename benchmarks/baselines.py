"""The methods that the success benchmarks compare. Each trains a policy on matrices."""

import tempfile
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import torch
from gymnasium.spaces import Box
from imitation.algorithms.bc import BC
from imitation.util import logger
from stable_baselines3.common.policies import ActorCriticPolicy

import bc_policy
from bc_policy.data.episode import Matrices
from bc_policy.learn.fit import Recipe
from bc_policy.learn.mlp import train_mlp

Act = Callable[[np.ndarray], np.ndarray]
STEPS = 3000
_BATCH = 128


def default(data: Matrices, seed: int) -> Act:
    return bc_policy.train(data, seed=seed)


def textbook(data: Matrices, seed: int) -> Act:
    return bc_policy.train(data, "mlp", "textbook", seed=seed)


def plain_mlp(data: Matrices, seed: int) -> Act:
    """The textbook's network on raw inputs, trained for longer and with a falling learning rate."""
    return train_mlp(data.states, data.actions, Recipe(STEPS), seed, lambda steps, _: steps)[0]


def imitation(data: Matrices, seed: int) -> Act:
    return next(imitation_runs(data, seed, _BATCH, STEPS, 1, bound=1.0))


def imitation_runs(
    data: Matrices, seed: int, batch: int, steps: int, runs: int, bound: float
) -> Iterator[Act]:
    """The `imitation` library's BC, with a wider network and larger batches than its defaults.

    It is yielded after each run of `steps` batches.
    """
    torch.manual_seed(seed)
    torch.distributions.Distribution.set_default_validate_args(False)  # only slower
    rng = np.random.default_rng(seed)
    states, actions = (torch.as_tensor(x, dtype=torch.float32) for x in (data.states, data.actions))
    spaces = {
        "observation_space": Box(-np.inf, np.inf, states.shape[1:]),
        "action_space": Box(-bound, bound, actions.shape[1:]),
    }
    policy = ActorCriticPolicy(
        **spaces,
        lr_schedule=lambda _: 0.0,  # BC has an optimiser of its own
        net_arch={"pi": [128, 128], "vf": []},
        activation_fn=torch.nn.ReLU,
    )
    # The mean action, as from `predict(deterministic=True)`, whose checks cost more than a step.
    mean = torch.nn.Sequential(
        policy.features_extractor, policy.mlp_extractor.policy_net, policy.action_net
    )
    with tempfile.TemporaryDirectory() as folder:
        trainer = BC(
            **spaces,
            rng=rng,
            policy=policy,
            batch_size=batch,
            optimizer_kwargs={"fused": True},
            device="cpu",
            custom_logger=logger.configure(folder, []),
        )
        for _ in range(runs):
            draws = torch.as_tensor(rng.integers(data.frames, size=(steps, batch)))
            trainer.set_demonstrations([{"obs": states[r], "acts": actions[r]} for r in draws])
            trainer.train(n_batches=steps, progress_bar=False)
            yield partial(_act, mean)


def _act(mean: torch.nn.Module, states: np.ndarray) -> np.ndarray:
    with torch.no_grad():
        actions = mean(torch.as_tensor(np.atleast_2d(states), dtype=torch.float32)).numpy()
    return actions if states.ndim == 2 else actions[0]


METHODS = {"default": default, "textbook": textbook, "plain MLP": plain_mlp, "imitation": imitation}
