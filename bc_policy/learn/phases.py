"""A policy in phases, for actions that move a point: a few feedback laws, and a gate to pick one.

In a law, the velocity along an axis depends only on the points' coordinates along that axis, and on
few of them. So a handful of episodes fix it for scenes that none of them shows.
"""

import math
from itertools import combinations

import numpy as np
import torch
from torch.nn import Linear, Parameter, ReLU, Sequential

from bc_policy.control.network import Layer
from bc_policy.data.episode import Matrices
from bc_policy.learn.columns import Points, in_quaternions, steps_of
from bc_policy.learn.descent import array, descend, device, layers_of, seeded, tensor
from bc_policy.learn.fit import Fit, Options, Recipe
from bc_policy.learn.switching import switching_network

# Lengths are in spreads of the moved point, and velocities in shares of the fastest.
_LAWS = 6
_WIDTH = 64
_BATCH = 128
_RATE = 5e-3
_LAW_RATE = 5.0  # times the gate's
_ROWS = 20_000  # drawn from the data, however much there is
_PLACE = 0.3  # the weight of where a point is, beside where it is from another
_NEAR = 1.0  # the gate also sees each gap's size, up to this
_COAST = 0.4
_SPARSITY = 3e-3
_STABILITY = 0.01
_BLUR = 1e-3  # the price of each nat that the gate is told of an input
_FIRST_NOISE = -2.0  # its logarithm
_TOLERANCES = 0.3, 0.05  # of a law's error, at the first step and the last
_ORDERED = 0.3  # the share of training in which each law is drawn to its own part of the episodes
_DIRECT = 0.3  # the weight of the other actions' error


def fit_phases(
    data: Matrices, points: Points, used: np.ndarray, options: Options, steps: int
) -> Fit:
    """`used` says which columns the gate may see."""
    direct = np.setdiff1d(np.arange(data.actions.shape[1]), points.actions)
    order, size = np.append(points.actions, direct), len(points.actions)
    actions = data.actions[:, order]
    limits = np.array([actions.min(axis=0), actions.max(axis=0)])
    limits[:, :size] = np.abs(limits[:, :size]).max() * np.array([[-1], [1]])
    middle, reach = limits.mean(axis=0), np.ptp(limits, axis=0) / 2
    targets = (actions - middle) / np.where(reach > 0, reach, 1.0)

    spread, centre = math.sqrt(data.states[:, points.moved].var(axis=0).mean()), data.states.mean(0)
    unit = np.eye(len(centre))
    places = [unit[columns] / spread for columns in (points.moved, *points.others)]
    gaps = [far - near for near, far in combinations(places, 2)]
    terms = np.array([*gaps, places[0]])
    rest = used & ~np.any(places, axis=(0, 1))
    linear = np.vstack(
        (
            *gaps,
            *(_PLACE * place for place in places),
            unit[rest] / _scales(data, spread)[rest, None],
        )
    )
    ramps, mix = _gate_features(linear, terms[:-1].reshape(-1, len(centre)), centre)

    states, rows = _coasting(data, points, spread, np.random.default_rng(options.seed))
    features = np.maximum(states @ ramps[0].T + ramps[1], 0) @ mix[0].T + mix[1]
    positions = np.einsum("rc,tac->rta", data.states[rows] - centre, terms)
    pulls = spread * terms[:, 0, points.moved[0]]
    progress = np.concatenate([np.linspace(0, 1, e.stop - e.start, False) for e in data.episodes])
    ((first, bias), *gate), gains, offsets, losses = _train(
        features, positions, pulls, targets[rows], progress[rows], options, steps
    )

    slopes = np.einsum("lta,tac->lac", gains, terms).reshape(-1, len(centre))
    network = switching_network(
        [ramps, (first @ mix[0], bias + first @ mix[1]), *gate],
        (slopes, offsets.ravel() - slopes @ centre),
        len(direct),
        np.outer([-1.0, 1.0], np.ones(len(order))),
    ).rescaled(reach, middle)
    weights, bias = network.layers[-1]
    network.layers[-1] = weights[order.argsort()], bias[order.argsort()]
    return Fit(network, {"steps": steps}, details={"loss_curve": losses.tolist()})


def _scales(data: Matrices, spread: float) -> np.ndarray:
    """Each column's spread, but not so little that one which barely varies is magnified."""
    sizes = np.where(in_quaternions(data.states), 1.0, np.abs(data.states).max(axis=0))
    return np.maximum(data.states.std(axis=0), np.maximum(sizes / 4, spread / 100))


def _gate_features(linear: np.ndarray, gaps: np.ndarray, centre: np.ndarray) -> tuple[Layer, Layer]:
    """A ReLU layer and an affine one that give the `linear` features, then each gap's size."""
    rising = np.vstack((linear, gaps, gaps))
    zeros = np.concatenate((linear @ centre, np.zeros(2 * len(gaps))))
    knees = np.repeat([0.0, _NEAR], [len(linear) + len(gaps), len(gaps)])
    ramps = np.vstack((rising, -rising)), np.concatenate((-zeros - knees, zeros - knees))
    picks = np.split(np.eye(len(rising)), [len(linear), len(linear) + len(gaps)])
    sizes = 2 / _NEAR * (picks[1] - picks[2])
    mix = np.block([[picks[0], -picks[0]], [sizes, sizes]])
    return ramps, (mix, np.repeat([0.0, -1.0], [len(linear), len(gaps)]))


def _coasting(
    data: Matrices, points: Points, spread: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """States for the gate, each with the row whose action it should lead to.

    In half of them the points have kept going for a while, and the row is that much later. That
    teaches the gate to move on when a switch is overdue, where it might otherwise stall.
    """
    moved, steps = data.states[:, points.moved], steps_of(data)
    pace = np.linalg.norm(moved[steps + 1] - moved[steps], axis=1).mean()
    rows = rng.integers(data.frames, size=_ROWS)
    whiles = rng.integers(round(_COAST * spread / pace) + 1, size=len(rows))
    whiles[::2] = 0
    episodes = np.searchsorted(data.episode_ends, rows, side="right")
    firsts, lasts = np.append(0, data.episode_ends)[episodes], data.episode_ends[episodes] - 1
    states, columns = data.states[rows], np.concatenate((points.moved, *points.others))
    states[:, columns] += (states - data.states[np.maximum(rows - whiles, firsts)])[:, columns]
    return states, np.minimum(rows + whiles, lasts)


def _train(
    features: np.ndarray,
    positions: np.ndarray,
    pulls: np.ndarray,
    targets: np.ndarray,
    progress: np.ndarray,
    options: Options,
    steps: int,
) -> tuple[list[Layer], np.ndarray, np.ndarray, np.ndarray]:
    """Maximise the likelihood of a mixture of the laws, whose errors have Laplace distributions.

    `positions` has a row, a term and an axis, and `pulls` says how each term changes with the moved
    point. Returns the gate, the laws' gains by term and axis, their offsets, and the loss curve.
    """
    size = positions.shape[2]
    apart = _LAWS * progress[:, None] - np.arange(_LAWS) - 0.5
    own = np.exp(-2 * apart**2) + 1e-12
    x, z, y, ordering, pull = map(tensor, (features, positions, targets, -(apart**2) / 2, pulls))
    with seeded(options.seed):
        gate = Sequential(
            *(Linear(x.shape[1], _WIDTH), ReLU(), Linear(_WIDTH, _WIDTH), ReLU()),
            Linear(_WIDTH, _LAWS + y.shape[1] - size),
        ).to(device())
    # Adam's steps have one size, so a parameter that should learn faster is stored smaller.
    gains = Parameter(tensor(np.zeros((_LAWS, *z.shape[1:]))))
    offsets = Parameter(tensor(own.T @ targets[:, :size] / own.sum(axis=0)[:, None] / _LAW_RATE))
    noise = Parameter(tensor(np.full(x.shape[1], _FIRST_NOISE / _LAW_RATE)))
    variances, random = x.var(dim=0), torch.Generator(device()).manual_seed(options.seed)
    shares = iter(np.arange(steps) / steps)

    def loss_of(rows: torch.Tensor) -> torch.Tensor:
        done, wanted, blur = float(next(shares)), y[rows], (_LAW_RATE * noise).exp()
        seen = x[rows]
        results = gate(seen + blur * torch.randn(seen.shape, generator=random, device=device()))
        scores = results[:, :_LAWS] + max(0.0, 1 - done / _ORDERED) * ordering[rows]
        velocities = _LAW_RATE * ((z[rows, None] * gains).sum(dim=2) + offsets)
        errors = _censored(velocities, wanted[:, None, :size]).sum(dim=2)
        tolerance = _TOLERANCES[0] * (_TOLERANCES[1] / _TOLERANCES[0]) ** done
        misfit = -tolerance * (scores.log_softmax(dim=1) - errors / tolerance).logsumexp(dim=1)
        misfit = misfit + _DIRECT * _censored(results[:, _LAWS:], wanted[:, size:]).sum(dim=1)
        # Few terms in a law, few axes in a term, and the same gain on each axis.
        uneven = gains - gains.mean(dim=2, keepdim=True)
        bulk = 0.5 * gains.norm(dim=2).sum() + 0.3 * (gains.abs() + uneven.abs()).sum()
        told = torch.log1p(variances / blur**2).sum()
        repelling = (pull @ gains).relu().sum()  # positive feedback on the moved point
        penalty = _LAW_RATE * (_SPARSITY * bulk + _STABILITY * repelling) + _BLUR * told
        return misfit.mean() + penalty

    recipe = Recipe(steps, rate=_RATE, batch=_BATCH)
    parameters = [*gate.parameters(), gains, offsets, noise]
    losses = descend(parameters, loss_of, len(x), recipe, options.seed, options.track)
    return layers_of(gate), _LAW_RATE * array(gains), _LAW_RATE * array(offsets), losses


def _censored(outputs: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
    """The absolute error. A target at its limit, ±1, says only that the output is at least that."""
    errors = outputs - targets
    return errors.abs() * ((errors * targets < 0) | (targets.abs() < 1 - 1e-6))
