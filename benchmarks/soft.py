"""Success on unseen variants of `cable` and `cloth` from keypoints, and how fast they simulate."""

import time
from dataclasses import replace

import numpy as np

import bc_policy
from bc_policy.control.rollout import Rollout
from bc_policy.sim.arm import SimulatedArm
from bc_policy.sim.runs import PERIOD_S, as_dataset, demonstrate, evaluate
from bc_policy.sim.task import TEACHING, Task, episode_rng
from bc_policy.sim.tasks import make_task

SEEDS, TRIALS = (2001, 2002, 2003), 20
COLUMNS = ("From 30", "From 15", "One fixed motion", "Simulated ÷ CPU time")


def speed(task: Task, run: Rollout, seed: int) -> float:
    """Of the physics alone, while the first demonstration's motion is played again."""
    arm = SimulatedArm(task)
    arm.reset(task.draw(episode_rng(seed, TEACHING, 0)))
    began = time.process_time()
    for velocity, closure in zip(np.diff(run.q, axis=0) / PERIOD_S, run.gripper[:, 1]):
        arm.apply(velocity.tolist(), PERIOD_S, closure)
    return run.time[-1] / (time.process_time() - began)


def main() -> None:
    print(f"| Task | {' | '.join(COLUMNS)} |\n{'| --- ' * (len(COLUMNS) + 1)}|")
    for task in map(make_task, ("cable", "cloth")):
        successes, speeds = np.zeros(3, int), []
        for seed in SEEDS:
            runs = list(demonstrate(task, "human", 30, seed))
            data = as_dataset(task, runs)
            blind = replace(data.episodes[0], sensors=data.episodes[0].sensors[:, :0])
            fewer = replace(data, episodes=data.episodes[:15])
            for index, own in enumerate((data, fewer, replace(data, episodes=[blind], sensors=[]))):
                tried = evaluate(task, bc_policy.train(own), TRIALS, seed)
                successes[index] += sum(run.success for run in tried)
            speeds.append(speed(task, runs[0], seed))
        cells = [f"{count} of {TRIALS * len(SEEDS)}" for count in successes]
        print(f"| {task.name} | {' | '.join(cells)} | {np.median(speeds):.0f} |", flush=True)


if __name__ == "__main__":
    main()
