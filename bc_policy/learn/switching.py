"""Writes a switch between affine laws as plain ReLU layers, which every export can hold."""

import numpy as np
from scipy.linalg import block_diag

from bc_policy.control.network import Layer, Network

_DECISIVE = 1e6  # a law is shut off once its score trails another's by its output over this


def switching_network(gate: list[Layer], laws: Layer, direct: int, limits: np.ndarray) -> Network:
    """The network that gives the best-scoring law's outputs, and then `direct` of the gate's own.

    `gate` is a ReLU stack of the input, which gives a score for each law and then its own outputs.
    `laws` are affine in the input, one after the other. All outputs are kept within `limits`.
    """
    *hidden, (last, last_bias) = gate
    count = len(last_bias) - direct
    size = len(laws[1]) // count

    # The laws see few directions of the input. Each passes the gate as relu(x) − relu(−x).
    _, strengths, directions = np.linalg.svd(laws[0], full_matrices=False)
    seen = directions[: max(1, np.sum(strengths > 1e-12 * strengths[0]))]
    carried = 2 * len(seen)
    layers = [(np.vstack((hidden[0][0], _both_signs(seen))), np.pad(hidden[0][1], (0, carried)))]
    layers += [(block_diag(w, np.eye(carried)), np.pad(b, (0, carried))) for w, b in hidden[1:]]

    # How far each law's score trails each other's, and every output's height above its least.
    pairs = np.argwhere(~np.eye(count, dtype=bool))
    trails = np.eye(count)[pairs[:, 1]] - np.eye(count)[pairs[:, 0]]
    of_gate = block_diag(trails, np.eye(direct))
    least, greatest = limits
    floors = np.concatenate((np.zeros(len(pairs)), least[size:], np.tile(least[:size], count)))
    weights = block_diag(of_gate @ last, laws[0] @ _both_signs(seen).T)
    layers.append((weights, np.concatenate((of_gate @ last_bias, laws[1])) - floors))

    # Only the law that trails no other keeps its height.
    losses = np.repeat(pairs[:, 0] == np.arange(count)[:, None], size, axis=0)
    shut = np.vstack((np.zeros((direct, len(pairs))), -_DECISIVE * losses))
    layers.append((np.hstack((shut, np.eye(len(shut)))), np.zeros(len(shut))))

    # The heights, less whatever is above the greatest.
    heights = np.roll(block_diag(np.eye(direct), np.tile(np.eye(size), count)), -direct, axis=0)
    layers.append((np.vstack((heights, heights)), np.append(0 * least, least - greatest)))
    layers.append((_both_signs(np.eye(len(least))).T, least))
    return Network(layers)


def _both_signs(rows: np.ndarray) -> np.ndarray:
    return np.vstack((rows, -rows))
