"""Success on unseen variants of `cable` and `cloth` from each kind of sensor, and their speed."""

import argparse
import time
from dataclasses import replace
from functools import partial

import numpy as np
from joblib import Parallel, delayed

import bc_policy
from bc_policy.control.rollout import Rollout
from bc_policy.data.episode import Dataset
from bc_policy.sim.arm import SimulatedArm
from bc_policy.sim.runs import PERIOD_S, as_dataset, demonstrate, evaluate
from bc_policy.sim.task import Task
from bc_policy.sim.tasks import make_task

SEEDS, TRIALS = (2011, 2012, 2013), 20
SENSORS = {
    "Keypoints": ["keypoints"],
    "Point cloud": ["camera/points"],
    "RGB-D": ["camera/image", "camera/depth"],
}
PRESET = "textbook-deformable"


def speed(task: Task, run: Rollout) -> float:
    """Of the physics alone, while a demonstration's motion is played again."""
    arm = SimulatedArm(task)
    arm.reset(run.trial)
    began = time.process_time()
    for velocity, closure in zip(np.diff(run.q, axis=0) / PERIOD_S, run.gripper[:, 1]):
        arm.apply(velocity.tolist(), PERIOD_S, closure)
    return run.time[-1] / (time.process_time() - began)


def measure(name: str, seed: int, sensors: list[str], textbook: bool) -> dict[str, tuple]:
    """For each row of the table, the successes and the seconds of training."""
    task, rows = make_task(name), {}
    runs = list(demonstrate(task, "human", 30, seed))

    def score(row: str, data: Dataset, **options: str) -> None:
        began = time.process_time()
        policy = bc_policy.train(data, **options)
        seconds = time.process_time() - began
        rows[row] = sum(run.success for run in evaluate(task, policy, TRIALS, seed)), seconds

    for sensor in sensors:
        dataset = partial(as_dataset, task, topics=SENSORS[sensor])
        if textbook:
            for model in ("ridge", "mlp") if sensor == "Keypoints" else ("mlp",):
                data = dataset(runs, action_space="twist")
                score(f"{sensor}, {PRESET} {model}", data, preset=PRESET, model=model)
            continue
        score(sensor, data := dataset(runs))
        if sensor == "Keypoints":
            score("Keypoints, from 15", replace(data, episodes=data.episodes[:15]))
            blind = replace(data.episodes[0], sensors=data.episodes[0].sensors[:, :0])
            score("One fixed motion", replace(data, episodes=[blind], sensors=[]))
    print(f"{name}, seed {seed}: {speed(task, runs[0]):.0f} times real time; {rows}", flush=True)
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--textbook", action="store_true", help="the preset, on the first seed")
    parser.add_argument("--sensors", nargs="+", choices=SENSORS, default=list(SENSORS))
    arguments = parser.parse_args()
    seeds, names = SEEDS[:1] if arguments.textbook else SEEDS, ("cable", "cloth")
    job = delayed(partial(measure, sensors=arguments.sensors, textbook=arguments.textbook))
    results = Parallel(-1)(job(name, seed) for name in names for seed in seeds)
    print("| | cable | cloth | Training (CPU s) |\n| --- | --- | --- | --- |")
    for row in results[0]:
        passed, seconds = np.transpose([result[row] for result in results])
        cells = [f"{n:.0f} of {TRIALS * len(seeds)}" for n in passed.reshape(2, -1).sum(axis=1)]
        print(f"| {row} | {' | '.join(cells)} | {np.median(seconds):.0f} |")


if __name__ == "__main__":
    main()
