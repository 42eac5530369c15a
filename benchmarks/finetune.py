"""What `finetune` makes of weak clones, and what randomisation adds beyond its own ranges."""

import argparse
import json
import subprocess
import sys
import time
from pathlib import Path

from measuring import scratch, table

SEEDS = (3011, 3012, 3013)
TRIALS = 50
# How many demonstrations, and under which conditions.
WEAK = {"cable": (4, ""), "push": (1, "sensor_noise: 0.01\nlatency: 0.3")}
# The ranges of randomised training, and those beyond them.
RANGES = {
    "cable": ("friction: [1, 3]\nmass: [0.4, 2.5]", "friction: [3.1, 3.6]\nmass: [2.6, 4]"),
    "push": ("friction: [0.8, 2.5]", "friction: [2.6, 3.2]"),
}


def verb(*words: object) -> dict:
    command = [sys.executable, "-m", "bc_policy", *map(str, words), "--json"]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def randomised(ranges: str) -> list:
    (file := Path("ranges.yaml")).write_text(ranges)
    return ["--randomise", file] * bool(ranges)


def passed(policy: str, name: str, seed: int, ranges: str = "") -> int:
    """On trials that `finetune` has not seen, even in its last check."""
    trials = "--task", name, "--seed", seed + 1000, "--episodes", TRIALS
    return round(TRIALS * verb("evaluate", policy, *trials, *randomised(ranges))["success_rate"])


def clone(name: str, seed: int, count: int, ranges: str = "") -> None:
    shown = "--task", name, "--seed", seed, "--expert", "human", "--episodes", count
    verb("collect", *shown, *randomised(ranges), "-o", f"demos{seed}")
    verb("train", f"demos{seed}", "-o", "clone")


def weak(name: str, seed: int, options: list[str]) -> list:
    clone(name, seed, *WEAK[name])
    began = time.monotonic()
    verb("finetune", "clone", "--task", name, "--seed", seed, *options, "-o", "tuned")
    minutes = f"{(time.monotonic() - began) / 60:.1f}"
    return [name, seed, passed("clone", name, seed), passed("tuned", name, seed), minutes]


def beyond(name: str, seed: int, options: list[str]) -> list:
    clone(name, seed, 15)
    cells, (training, outside) = [name, seed], RANGES[name]
    for ranges in ("", training):
        trials = "--task", name, "--seed", seed, *randomised(ranges)
        verb("finetune", "clone", *trials, *options, "-o", "tuned")
        cells.append(passed("tuned", name, seed, outside))
    return cells


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options go to finetune.")
    parser.add_argument("task", choices=WEAK)
    parser.add_argument("--beyond", action="store_true", help="compare with randomised training")
    arguments, options = parser.parse_known_args()
    measure, titles = weak, [f"Clone, of {TRIALS}", "Fine-tuned", "Minutes"]
    if arguments.beyond:
        measure, titles = beyond, [f"Unrandomised, of {TRIALS}", "Randomised"]
    with scratch():
        table(["Task", "Seed", *titles], (measure(arguments.task, s, options) for s in SEEDS))


if __name__ == "__main__":
    main()
