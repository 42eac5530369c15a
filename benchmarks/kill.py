"""Kills the executor while the simulated arm moves, and times the arm's coming to rest.

Every round has a new watchdog, and its kill comes moments after the start: the least favourable
time, as discovery has only just finished.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np

import bc_policy
from bc_policy.nodes.onlooker import Onlooker
from bc_policy.nodes.private_graph import PrivateGraph
from bc_policy.sim.runs import as_dataset, demonstrate
from bc_policy.sim.tasks import make_task


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=100)
    rounds, task, delays = parser.parse_args().rounds, make_task("reach"), []
    with tempfile.TemporaryDirectory() as name, PrivateGraph(Path(name)) as graph:
        policy = bc_policy.train(as_dataset(task, demonstrate(task, "clean", 3, seed=0)))
        bc_policy.save_policy(policy, Path(name, "policy"))
        graph.start("sim_node")
        onlooker = Onlooker(graph.remote.runtime, task.robot)

        def wait_for_speed(low: float, high: float) -> float:
            began = time.monotonic()
            while (now := time.monotonic()) < began + 3:
                if onlooker.look(now) and low <= max(map(abs, onlooker.inputs.qd)) < high:
                    return now - began
                time.sleep(0.002)
            raise SystemExit(
                f"Round {len(delays) + 1}: the speed never came to {low}–{high} rad/s."
            )

        for _ in range(rounds):
            graph.start("watchdog_node")
            executor = graph.start("executor_node", policy=Path(name, "policy"), rate=1000)
            graph.remote.insist("sim_node/reset")
            graph.remote.insist("executor_node/start", timeout=60)
            wait_for_speed(0.1, np.inf)
            executor.kill()
            delays.append(1000 * wait_for_speed(0.0, 0.03))
            graph.end("executor_node", "watchdog_node")
    print(
        f"From SIGKILL to rest, {rounds} times: median {np.median(delays):.0f} ms, "
        f"longest {max(delays):.0f} ms."
    )


if __name__ == "__main__":
    main()
