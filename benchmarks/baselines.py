"""The methods that the success benchmarks compare. Each trains a policy on matrices."""

import tempfile
from collections.abc import Callable

import numpy as np
import torch
from gymnasium.spaces import Box
from imitation.algorithms.bc import BC
from imitation.util import logger
from stable_baselines3.common.policies import ActorCriticPolicy

import bc_policy
from bc_policy.data.episode import Matrices
from bc_policy.learn.descent import Recipe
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
    """The `imitation` library's BC, with a wider network and larger batches than its defaults."""
    torch.manual_seed(seed)
    torch.distributions.Distribution.set_default_validate_args(False)  # only slower
    rng = np.random.default_rng(seed)
    states, actions = (torch.as_tensor(x, dtype=torch.float32) for x in (data.states, data.actions))
    spaces = {
        "observation_space": Box(-np.inf, np.inf, states.shape[1:]),
        "action_space": Box(-1.0, 1.0, actions.shape[1:]),
    }
    policy = ActorCriticPolicy(
        **spaces,
        lr_schedule=lambda _: 0.0,  # BC has an optimiser of its own
        net_arch={"pi": [128, 128], "vf": []},
        activation_fn=torch.nn.ReLU,
    )
    draws = torch.as_tensor(rng.integers(data.frames, size=(STEPS, _BATCH)))
    batches = [{"obs": states[rows], "acts": actions[rows]} for rows in draws]
    with tempfile.TemporaryDirectory() as folder:
        BC(
            **spaces,
            rng=rng,
            policy=policy,
            demonstrations=batches,
            batch_size=_BATCH,
            optimizer_kwargs={"fused": True},
            device="cpu",
            custom_logger=logger.configure(folder, []),
        ).train(n_batches=STEPS, progress_bar=False)
    policy.set_training_mode(False)
    # The mean action, as from `predict(deterministic=True)`, whose checks cost more than a step.
    mean = torch.nn.Sequential(
        policy.features_extractor, policy.mlp_extractor.policy_net, policy.action_net
    ).requires_grad_(False)
    return lambda state: mean(torch.as_tensor(state[None], dtype=torch.float32))[0].numpy()


METHODS = {"default": default, "textbook": textbook, "plain MLP": plain_mlp, "imitation": imitation}
