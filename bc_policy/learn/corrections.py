"""Corrections to a base policy, fitted to what it leaves over of the demonstrated actions.

They have no bias and see only the blocks of features, which vanish at the goal. So whatever they
learn, the goal stays a point of rest.
"""

import math
from dataclasses import dataclass, field

import numpy as np

from bc_policy.control.network import Network
from bc_policy.learn.fit import Options, Recipe
from bc_policy.learn.ridge import ridge_path

_L2S = [math.inf, 10.0, 1.0, 0.1, 0.01]
_NETWORK_SHARES = [0.1, 0.3, 0.6, 1.0]
_MLP_STEPS = 1500


@dataclass(frozen=True)
class Candidate:
    network: Network
    summary: dict[str, float]
    details: dict[str, list] = field(default_factory=dict)


def base_weights(gains: np.ndarray, size: int, width: int, grip: list[float]) -> np.ndarray:
    """`W` with one gain for each block of `size` features, and 1 for the action for rest."""
    arm = np.kron([*gains, 1.0], np.eye(size))[:, : width - len(grip)]
    if not grip:
        return arm
    weights = np.zeros((size + 1, width))
    weights[:size, : arm.shape[1]], weights[size, arm.shape[1] :] = arm, grip
    return weights


def corrected(
    base: np.ndarray, blocks: np.ndarray, left_over: np.ndarray, options: Options
) -> list[Candidate]:
    """The base policy with ever more correction. `blocks` is samples × blocks × action size."""
    # One scale for a whole block: a joint that barely moved must not be magnified.
    scales = np.sqrt(np.mean(blocks**2, axis=(0, 2))).repeat(blocks.shape[2]).clip(min=1e-9)
    inputs = blocks.reshape(len(blocks), -1) / scales

    def padded(weights: np.ndarray, rows: int, columns: int) -> np.ndarray:
        return np.pad(weights, ((0, rows - weights.shape[0]), (0, columns - weights.shape[1])))

    def layers(*weights: np.ndarray) -> Network:
        return Network([(matrix, np.zeros(len(matrix))) for matrix in weights])

    if options.model == "ridge":
        l2s = _L2S if options.l2 is None else [options.l2]
        path = ridge_path(inputs.T @ inputs / len(inputs), inputs.T @ left_over / len(inputs), l2s)
        return [
            Candidate(
                layers(base + padded(weights / scales, *base.shape)),
                {"l2": l2} if l2 < math.inf else {},
            )
            for l2, weights in zip(l2s, path)
        ]

    from bc_policy.learn.mlp import train_mlp

    size = float(left_over.std()) or 1.0
    recipe = Recipe(_MLP_STEPS, 1e-3 if options.l2 is None else options.l2, biases=False)
    network, losses = train_mlp(inputs, left_over / size, recipe, options.seed, options.track)
    first, second, last = (weights for weights, _ in network.layers)
    # The base policy rides through the ReLUs in units of its own, as relu(x) − relu(−x).
    passing = np.vstack((np.eye(len(base)), -np.eye(len(base))))
    first = np.vstack((padded(first / scales, len(first), base.shape[1]), passing @ base))
    middle = np.eye(len(first))
    middle[: len(second), : len(second)] = second
    last = padded(last * size, len(base), last.shape[1])
    return [
        Candidate(
            layers(first, middle, np.hstack((last * share, passing.T))),
            {"network_share": share},
            {"loss_curve": (losses * (1, size**2)).tolist()},
        )
        for share in _NETWORK_SHARES
    ]
