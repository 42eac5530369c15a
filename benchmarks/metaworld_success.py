"""Success on Meta-World against the number of scripted demonstrations, for each method.

Each result is appended to a CSV file, and those already in it are not run again.
"""

import argparse
import warnings
from collections.abc import Iterator
from functools import cache
from itertools import count, islice, product
from pathlib import Path

import numpy as np
import results
import torch
from baselines import METHODS, Act
from metaworld.env_dict import ALL_V3_ENVIRONMENTS_GOAL_OBSERVABLE
from metaworld.policies import ENV_POLICY_MAP

from bc_policy.data.episode import Matrices

SPLITS = {
    "held-out": [
        *("assembly", "basketball", "bin-picking", "button-press"),
        *("coffee-pull", "hammer", "shelf-place", "sweep-into"),
    ],
    "tuning": ["reach", "push", "pick-place", "door-open", "drawer-open", "peg-insert-side"],
}
_MAIN, _OTHERS = 5, [10, 3, 25, 50]  # numbers of demonstrations, in the order that they are run
EPISODES = {_MAIN: 20} | dict.fromkeys(_OTHERS, 8)
SEEDS = range(3)
RESULTS = results.FOLDER / "metaworld.csv"
_SCENES_A_SEED = 1000  # the first half is for demonstrations, and the second for evaluation


@cache
def environment(task: str):
    env = ALL_V3_ENVIRONMENTS_GOAL_OBSERVABLE[f"{task}-v3-goal-observable"](seed=0)
    env._freeze_rand_vec, env.seeded_rand_vec = False, True  # draw a new scene at each reset
    return env


def run(task: str, act: Act, scene: int) -> Matrices | None:
    """The episode up to its first success, or None if the task's 500 steps bring none."""
    env, states, actions = environment(task), [], []
    env.seed(scene)
    state, _ = env.reset()
    for _ in range(env.max_path_length):
        states.append(state)
        actions.append(np.clip(act(state.copy()), -1, 1))  # some scripts write to their input
        state, *_, info = env.step(actions[-1])
        if info["success"]:
            return Matrices(np.array(states), np.array(actions, float), np.array([len(states)]))
    return None


@cache
def demonstrations(task: str, number: int, seed: int) -> Matrices:
    """The first successful episodes of Meta-World's own scripted policy."""
    runs = (_scripted(task, scene) for scene in count(seed * _SCENES_A_SEED))
    return Matrices.joined(list(islice(filter(None, runs), number)))


@cache
def _scripted(task: str, scene: int) -> Matrices | None:
    return run(task, ENV_POLICY_MAP[f"{task}-v3"]().get_action, scene)


def successes(task: str, method: str, number: int, seed: int) -> int:
    """Train on that many demonstrations, and count the successes in other scenes."""
    act = METHODS[method](demonstrations(task, number, seed), seed)
    first = seed * _SCENES_A_SEED + _SCENES_A_SEED // 2
    return sum(bool(run(task, act, first + index)) for index in range(EPISODES[number]))


def measure(path: Path) -> Iterator[list]:
    """Run the cells that the file lacks, and yield each once it is written."""
    for numbers, (split, tasks) in product(([_MAIN], _OTHERS), SPLITS.items()):
        for number, seed, task, method in product(numbers, SEEDS, tasks, METHODS):
            if not results.has(path, cell := (task, split, method, number, seed)):
                counts = successes(task, method, number, seed), EPISODES[number]
                yield results.append(path, [*cell, *counts])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", nargs="?", type=Path, default=RESULTS, help="the CSV file")
    path = parser.parse_args().results
    warnings.filterwarnings("ignore", "Constant.s. may be too high")  # the scripts saturate
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)  # weight decay makes them, and they are slow
    for row in measure(path):
        print(*row, flush=True)
    print(*results.table(path, "split"), sep="\n")


if __name__ == "__main__":
    main()
