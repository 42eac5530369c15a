"""What `finetune` makes of weak clones, and what randomisation adds beyond its own ranges."""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SEEDS = (3001, 3002, 3003)
TRIALS = 50
# How many demonstrations, and under which conditions.
WEAK = {"cable": (4, ""), "push": (1, "sensor_noise: 0.01\nlatency: 0.3")}
TRAINING = "friction: [0.7, 2.5]\nmass: [0.4, 2.5]"
BEYOND = "friction: [2.6, 3.5]\nmass: [2.6, 4]"


def verb(*words: object) -> dict:
    command = [sys.executable, "-m", "bc_policy", *map(str, words), "--json"]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def randomised(folder: Path, ranges: str) -> list:
    (file := folder / "ranges.yaml").write_text(ranges)
    return ["--randomise", file] * bool(ranges)


def measure(folder: Path, name: str, seed: int, options: list[str], compare: bool) -> None:
    task, (count, conditions) = ("--task", name, "--seed", seed), WEAK[name]
    clone, tuned, data = folder / "clone", folder / "tuned", folder / f"{name}{seed}"

    def passed(policy: Path, ranges: str = "") -> int:
        """On trials that `finetune` has not seen, even in its last check."""
        trials = "--task", name, "--seed", seed + 1000, "--episodes", TRIALS
        result = verb("evaluate", policy, *trials, *randomised(folder, ranges))
        return round(result["success_rate"] * TRIALS)

    shown = "--expert", "human", "--episodes", count, *randomised(folder, conditions)
    verb("collect", *task, *shown, "-o", data)
    verb("train", data, "-o", clone)
    began = time.monotonic()
    verb("finetune", clone, *task, *options, "-o", tuned)
    minutes = f"{(time.monotonic() - began) / 60:.1f}"
    cells = [name, seed, passed(clone), passed(tuned), minutes]
    if compare:
        cells.append(passed(tuned, BEYOND))
        verb("finetune", clone, *task, *options, *randomised(folder, TRAINING), "-o", tuned)
        cells.append(passed(tuned, BEYOND))
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options go to finetune.")
    parser.add_argument("task", choices=WEAK)
    parser.add_argument("--randomised", action="store_true", help="also train with randomisation")
    arguments, options = parser.parse_known_args()
    beyond = " Beyond, unrandomised | Beyond, randomised |" * arguments.randomised
    print(f"| Task | Seed | Clone, of {TRIALS} | Fine-tuned | Minutes |{beyond}")
    with tempfile.TemporaryDirectory() as folder:
        for seed in SEEDS:
            measure(Path(folder), arguments.task, seed, options, arguments.randomised)


if __name__ == "__main__":
    main()
