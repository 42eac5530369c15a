"""Closed-loop success on `reach`, from ten scripted `human` demonstrations, for each recipe."""

import argparse
import time
from pathlib import Path

import numpy as np

import bc_policy
from bc_policy.control.urdf import read_urdf
from bc_policy.sim.runs import as_dataset, demonstrate, evaluate
from bc_policy.sim.tasks import Task

RECIPES = {
    "Default ridge": ("ridge", None),
    "Default MLP": ("mlp", None),
    "Textbook ridge": ("ridge", "textbook"),
    "Textbook MLP": ("mlp", "textbook"),
}
SEEDS = (1001, 1002, 1003)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("urdfs", nargs="*", type=Path, help="arms to run beside the bundled one")
    arms = {"Bundled": ""} | {path.stem: read_urdf(path) for path in parser.parse_args().urdfs}
    seconds: dict[str, list[float]] = {name: [] for name in RECIPES}
    print(f"| Arm | {' | '.join(RECIPES)} |\n{'| --- ' * (len(RECIPES) + 1)}|")
    for arm, urdf in arms.items():
        task, reached = Task("reach", urdf), {name: [] for name in RECIPES}
        for seed in SEEDS:
            dataset = as_dataset(task, demonstrate(task, "human", 10, seed))
            for name, (model, preset) in RECIPES.items():
                began = time.perf_counter()
                policy = bc_policy.train(dataset, model, preset, seed=seed)
                seconds[name].append(time.perf_counter() - began)
                reached[name].append(sum(run.success for run in evaluate(task, policy, 100, seed)))
        print(
            f"| {arm} | {' | '.join(', '.join(map(str, row)) for row in reached.values())} |",
            flush=True,
        )
    print(
        f"| Training time | {' | '.join(f'{np.median(s):.2g} s' for s in seconds.values())} |"
    )


if __name__ == "__main__":
    main()
