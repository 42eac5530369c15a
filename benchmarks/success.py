"""Closed-loop success on `reach`, from ten scripted `human` demonstrations, for each recipe."""

import argparse
from pathlib import Path

import bc_policy
from bc_policy.control.urdf import read_urdf
from bc_policy.sim.runs import as_dataset, demonstrate, evaluate
from bc_policy.sim.tasks import make_task

RECIPES = {
    "Default ridge": ("ridge", None),
    "Default MLP": ("mlp", None),
    "Textbook ridge": ("ridge", "textbook"),
    "Textbook MLP": ("mlp", "textbook"),
}
SEED = 1001


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("urdfs", nargs="*", type=Path, help="arms to run beside the bundled one")
    arms = {"Bundled": ""} | {path.stem: read_urdf(path) for path in parser.parse_args().urdfs}
    print(f"| Arm | {' | '.join(RECIPES)} |\n{'| --- ' * (len(RECIPES) + 1)}|")
    for arm, urdf in arms.items():
        task, reached = make_task("reach", urdf), []
        dataset = as_dataset(task, demonstrate(task, "human", 10, SEED))
        for model, preset in RECIPES.values():
            policy = bc_policy.train(dataset, model, preset, seed=SEED)
            reached.append(sum(run.success for run in evaluate(task, policy, 100, SEED)))
        print(f"| {arm} | {' | '.join(map(str, reached))} |", flush=True)


if __name__ == "__main__":
    main()
