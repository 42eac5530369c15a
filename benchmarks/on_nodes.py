"""Records scripted demonstrations, trains and executes, all through real nodes and in real time."""

import argparse
import tempfile
import time
from pathlib import Path

import bc_policy
from bc_policy.nodes.demo import Demo
from bc_policy.nodes.diagnostics import DiagnosticsReader
from bc_policy.nodes.private_graph import PrivateGraph
from bc_policy.sim.tasks import make_task

SEED = 2001


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task")
    parser.add_argument("--demonstrations", type=int, default=10)
    parser.add_argument("--trials", type=int, default=10)
    parser.add_argument("--sensors", default="", help="as the recorder's parameter")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name, PrivateGraph(folder := Path(name)) as graph:
        nodes = Demo(graph, make_task(arguments.task), SEED)
        shown = list(nodes.record(folder / "demos", arguments.demonstrations, arguments.sensors))
        bc_policy.save_policy(bc_policy.train(folder / "demos"), folder / "policy")
        runs, rates, reports = [], [], DiagnosticsReader(graph.remote.runtime)
        for run in nodes.execute(folder / "policy", arguments.trials):
            runs.append(run)
            rates.append(
                int(reports.read(time.monotonic())[f"{graph.namespace}/executor_node"]["rate"])
            )
    print(f"Ticks in the last whole second of a trial: {min(rates)} to {max(rates)}")
    for title, some in (("demonstrations", shown), ("trials", runs)):
        failures = [run.reason or "not done in time" for run in some if not run.success]
        print(f"{arguments.task}: {len(some) - len(failures)} of {len(some)} {title}", *failures)


if __name__ == "__main__":
    main()
