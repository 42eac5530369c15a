"""Ridge and the choice of λ beside scikit-learn, and the MLP beside two other trainers."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
from measuring import COMPARED, call, compared, in_turn, python, scratch, table, verb
from scipy.signal import lfilter
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, GroupKFold

import bc_policy
from bc_policy.data.episode import Matrices

SEED, WIDTH, OUTPUTS, EPISODE_ROWS, L2 = 4001, 32, 7, 200, 1e-3
EPOCHS = 1000
PATIENCE = 6  # times our own training, after which another is given up on
SKLEARN = """
import sys, numpy as np
from sklearn.linear_model import Ridge
data = np.load(sys.argv[1])
states, actions = data["states"], data["actions"]
model = Ridge(alpha=len(states) * 1e-3).fit(states, actions)
np.savez(sys.argv[2], W=model.coef_, b=model.intercept_)
"""


def matrices(rows: int, moving: bool = False, curved: bool = False, part: int = 0) -> Matrices:
    """Unrelated rows; or with `moving`, rows that follow on from each other."""
    law, rng = np.random.default_rng(SEED), np.random.default_rng((SEED, rows, part))
    states = rng.normal(size=(rows, WIDTH))
    if moving:
        states = lfilter([0.2], [1, -0.98], states, axis=0)
    hidden = states @ law.normal(size=(WIDTH, 16)) / WIDTH**0.5
    actions = (np.tanh(2 * hidden) if curved else hidden) @ law.normal(size=(16, OUTPUTS)) / 4
    actions += 0.1 * rng.normal(size=actions.shape)
    return Matrices(states, actions, np.arange(EPISODE_ROWS, rows + 1, EPISODE_ROWS))


def _ridge_rows(folder: Path) -> Iterator[list]:
    for rows in (10_000, 1_000_000):
        data, repeats = matrices(rows), 200_000 // rows + 1
        file = folder / "demos.npz"
        np.savez(file, states=data.states, actions=data.actions, episode_ends=data.episode_ends)
        fit = partial(call, partial(Ridge(rows * L2).fit, data.states, data.actions), repeats)
        script = partial(python, "-c", SKLEARN, file, folder / "theirs")
        for option, value in (("preset", "textbook"), ("model", "ridge")):
            work = f"`--{option} {value}`, {rows:,} rows"
            train = partial(bc_policy.train, data, l2=L2, **{option: value})
            ours, theirs = in_turn(partial(call, train, repeats), fit)
            yield compared(f"{work}, as a call", ours, "`Ridge`", theirs)
            words = "train", file, f"--{option}", value, "--l2", L2, "-o", folder / "ours"
            ours, theirs = in_turn(partial(verb, *words), script, rounds=3)
            yield compared(f"{work}, as a command", ours, "A script with it", theirs)

    for rows, moving in ((10_000, False), (100_000, False), (10_000, True), (100_000, True)):
        data, grid = matrices(rows, moving), {"alpha": rows * np.logspace(-9, 1, 20)}
        search = GridSearchCV(Ridge(), grid, scoring="neg_mean_squared_error", cv=GroupKFold(5))
        groups = np.arange(rows) // EPISODE_ROWS
        theirs = partial(search.fit, data.states, data.actions, groups=groups)
        ours = partial(bc_policy.train, data, "ridge")
        costs = in_turn(partial(call, ours), partial(call, theirs), rounds=3 if rows < 1e5 else 1)
        work = f"Choosing λ, {rows:,} {'rows of motion' if moving else 'unrelated rows'}"
        yield compared(work, costs[0], "`GridSearchCV`", costs[1])


def ridge() -> str:
    with scratch() as folder:
        return table(COMPARED, _ridge_rows(folder))


def _textbook_epochs(data: Matrices) -> Iterator[Callable]:
    import torch
    from torch import nn
    from torch.utils.data import DataLoader, TensorDataset

    layers = nn.Linear(WIDTH, 128), nn.ReLU(), nn.Linear(128, 128), nn.ReLU()
    network = nn.Sequential(*layers, nn.Linear(128, OUTPUTS))
    optimiser = torch.optim.Adam(network.parameters(), lr=1e-3, weight_decay=1e-4)
    tensors = (torch.tensor(part, dtype=torch.float32) for part in (data.states, data.actions))
    batches = DataLoader(TensorDataset(*tensors), batch_size=256, shuffle=True)
    for _ in range(EPOCHS):
        for states, actions in batches:
            optimiser.zero_grad()
            nn.functional.mse_loss(network(states), actions).backward()
            optimiser.step()
        yield lambda states: network(torch.tensor(states, dtype=torch.float32)).detach().numpy()


def _imitation_epochs(data: Matrices) -> Iterator[Callable]:
    from baselines import imitation_runs

    steps = data.frames // 256
    yield from imitation_runs(data, SEED, 256, steps, EPOCHS, bound=10.0)


def _trained(epochs: Iterator[Callable], held: Matrices, goal: float, limit: float) -> tuple:
    """The seconds of training and the least held-out error, once either has reached its bound."""
    least, spent, began = np.inf, 0.0, time.perf_counter()
    for act in epochs:
        spent += time.perf_counter() - began
        least = min(least, np.mean((act(held.states) - held.actions) ** 2))
        if least <= goal or spent > limit:
            break
        began = time.perf_counter()
    return spent, least


def _mlp_rows() -> Iterator[list]:
    peers = {"The textbook loop": _textbook_epochs, "`imitation`": _imitation_epochs}
    held = matrices(10_000, curved=True, part=1)
    for epochs in peers.values():  # so that none is timed on its imports
        next(epochs(held))
    bc_policy.train(matrices(200), "mlp", "textbook")
    for rows in (10_000, 100_000):
        data = matrices(rows, curved=True)
        ours = _trained(map(partial(bc_policy.train, model="mlp"), [data]), held, 0.0, 0.0)
        for name, epochs in peers.items():
            seconds, error = _trained(epochs(data), held, ours[1], PATIENCE * ours[0])
            ratio = f"{'' if error <= ours[1] else 'over '}{seconds / ours[0]:.1f}"
            own, other = (f"{t:.1f} s to {e:.4f}" for t, e in (ours, (seconds, error)))
            yield [f"MLP, {rows:,}×32", own, name, other, ratio]


def mlp() -> str:
    return table(COMPARED, _mlp_rows())
