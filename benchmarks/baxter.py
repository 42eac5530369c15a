"""Real Baxter recordings: leave one out, and replay in closed loop towards its end point."""

import argparse
import tempfile
from contextlib import redirect_stdout
from dataclasses import replace
from pathlib import Path

import numpy as np

import bc_policy
from bc_policy.cli import main as command
from bc_policy.control.rollout import IdealPlant, Judge, Trial, roll_out
from bc_policy.control.step import Controller
from bc_policy.data.episode import Dataset


def import_baxter(samples: Path) -> Dataset:
    robot = ["--urdf", str(samples / "urdf/baxter.urdf"), "--tip-link", "right_gripper"]
    with tempfile.TemporaryDirectory() as folder, redirect_stdout(None):
        command(["import", str(samples / "csv/baxter_open_drawer"), *robot, "-o", f"{folder}/d"])
        return bc_policy.load_dataset(f"{folder}/d")


def final_errors(data: Dataset, preset: str | None, model: str = "auto") -> list[float]:
    """In m, for each episode, after at most three times its duration on an ideal arm."""
    errors = []
    for held_out in data.episodes:
        others = replace(data, episodes=[e for e in data.episodes if e is not held_out])
        controller = Controller(data.robot, 0.01, bc_policy.train(others, model, preset))
        judge = Judge(Trial(held_out.known_q[0].copy(), data.robot.tips(held_out.known_q[-1:])[0]))
        errors.append(roll_out(controller, IdealPlant(), judge, 3 * held_out.duration, 0.01).error)
    return errors


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("samples", type=Path, help="holds csv/baxter_open_drawer and urdf/")
    data = import_baxter(parser.parse_args().samples)
    print("| Recipe | Median final error (mm) | Greatest |\n| --- | --- | --- |")
    for title, *recipe in (
        ("Default", None),
        ("Textbook ridge", "textbook"),
        ("Textbook MLP", "textbook", "mlp"),
    ):
        errors = 1000 * np.array(final_errors(data, *recipe))
        print(f"| {title} | {np.median(errors):.1f} | {errors.max():.1f} |")


if __name__ == "__main__":
    main()
