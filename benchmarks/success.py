"""Success on this package's tasks against the number of scripted demonstrations, for each method.

Each result is appended to a CSV file, and those already in it are not run again.
"""

import argparse
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import product
from pathlib import Path

import baselines
import numpy as np
import results

import bc_policy
from bc_policy.control.network import Network
from bc_policy.control.policy import Policy
from bc_policy.data.episode import Dataset, Matrices
from bc_policy.learn.samples import lesson_of
from bc_policy.sim.runs import as_dataset, demonstrate, evaluate
from bc_policy.sim.tasks import make_task

TASKS = {  # each one's task and expert
    "reach": ("reach", "human"),
    "reach, joint-space expert": ("reach", "joint"),
    "push": ("push", "human"),
    "pick_place": ("pick_place", "human"),
    "wipe": ("wipe", "human"),
}
NUMBERS = (3, 5, 10, 25, 50)
SEEDS = (2001, 2002, 2003)
EPISODES = {"default": 20, "textbook": 4, "plain MLP": 4, "imitation": 4}  # failures run long


class Foreign(Network):
    """Any function of the state, in a network's place."""

    def __init__(self, layers: Callable, **_: object) -> None:
        super().__init__(layers)

    def __call__(self, inputs: np.ndarray, remember: bool = True) -> np.ndarray:
        return np.asarray(self.layers(inputs), float)


def train(method: str, data: Dataset, seed: int) -> Policy:
    """The baselines see the textbook's state, with the sensors, and run within the same limits."""
    if method == "default":
        return bc_policy.train(data, seed=seed)
    textbook = bc_policy.train(data, preset="textbook")
    if method == "textbook":
        return textbook
    lessons = [lesson_of(data, textbook.setting, e, every_row=True) for e in data.episodes]
    table = Matrices.joined(
        [Matrices(x.states, x.actions, np.array([len(x.rows)])) for x in lessons]
    )
    return replace(textbook, network=Foreign(baselines.METHODS[method](table, seed)))


@lru_cache(maxsize=1)
def demonstrations(title: str, seed: int) -> Dataset:
    task, expert = make_task(TASKS[title][0]), TASKS[title][1]
    return as_dataset(task, demonstrate(task, expert, max(NUMBERS), seed))


def measure(path: Path, methods: list[str]) -> Iterator[list]:
    for title, seed, number, method in product(TASKS, SEEDS, NUMBERS, methods):
        cell = title, "tuning", method, number, seed
        if (title.endswith("expert") and method != "default") or results.has(path, cell):
            continue
        data = demonstrations(title, seed)
        policy = train(method, replace(data, episodes=data.episodes[:number]), seed)
        runs = list(evaluate(make_task(TASKS[title][0]), policy, EPISODES[method], seed))
        yield results.append(path, [*cell, sum(run.success for run in runs), len(runs)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", nargs="?", type=Path, default=results.FOLDER / "tasks.csv")
    parser.add_argument("--methods", nargs="+", choices=EPISODES, default=list(EPISODES))
    arguments = parser.parse_args()
    for row in measure(arguments.results, arguments.methods):
        print(*row, flush=True)
    print(*results.table(arguments.results, "task"), sep="\n")


if __name__ == "__main__":
    main()
