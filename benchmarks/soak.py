"""Runs an MLP policy at 1 kHz for a long time while recording. Linux only.

It reports false stops, each node's memory, and how many joint states the recording lacks.
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from geometry_msgs.msg import Point, Pose, PoseStamped
from mcap.reader import make_reader
from measuring import resident_mb

import bc_policy
from bc_policy.data.folder import episode_files
from bc_policy.nodes.inlets import LATCHED
from bc_policy.nodes.private_graph import PrivateGraph
from bc_policy.nodes.runtime import ros_arguments
from bc_policy.sim.runs import as_dataset, demonstrate
from bc_policy.sim.tasks import make_task

NODES = ("executor_node", "watchdog_node", "recorder_node")
# The simulated arm, noting when it sent each state, so that losses are counted at the source.
COUNTING_SIM = """
import array, os, sys, time
os.environ["OPENBLAS_NUM_THREADS"] = "1"
from bc_policy.nodes import sim, sim_node
sent, publish = array.array("q"), sim.SimNode._publish_state
sim.SimNode._publish_state = lambda node: (sent.append(time.time_ns()), publish(node))
sim_node()
open(sys.argv[1], "wb").write(sent)
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=30.0)
    parser.add_argument("--busy", action="store_true", help="keep one core busy meanwhile")
    arguments, task, rng = parser.parse_args(), make_task("reach"), np.random.default_rng(0)
    dataset = as_dataset(task, demonstrate(task, "human", 10, seed=0))
    with tempfile.TemporaryDirectory() as name, PrivateGraph(folder := Path(name)) as graph:
        bc_policy.save_policy(bc_policy.train(dataset, "mlp"), folder / "policy")
        fast = ros_arguments(graph.namespace, {"state_rate": 1000})
        graph.spawn("sim_node", [sys.executable, "-c", COUNTING_SIM, str(folder / "sent"), *fast])
        for node in NODES:
            graph.start(node, policy=folder / "policy", dataset=folder / "demos", rate=1000)
        goals = graph.remote.runtime.node.create_publisher(PoseStamped, "goal", LATCHED)
        for service in ("sim_node/reset", "executor_node/start", "recorder_node/start"):
            graph.remote.insist(service)
        if arguments.busy:
            graph.spawn("busy", [sys.executable, "-c", "while True: pass"])

        began, memory, stops = time.time_ns(), [], []
        while time.time_ns() - began < arguments.minutes * 60e9:
            x, y, z = task.draw(rng)[1].tolist()
            goals.publish(PoseStamped(pose=Pose(position=Point(x=x, y=y, z=z))))
            time.sleep(3)
            memory.append([resident_mb(graph.processes[node].pid) for node in NODES])
            log = graph.log_file("executor_node").read_text().splitlines()
            if len(stops) < len(stops := [line for line in log if "Stopped" in line]):
                graph.remote.insist("executor_node/start")
        ended = time.time_ns()
        time.sleep(0.5)
        graph.remote.insist("recorder_node/stop")
        graph.end(*graph.processes)

        with episode_files(folder / "demos")[0].open("rb") as file:
            logged = make_reader(file).iter_messages(
                topics=[f"/bc_policy_log{graph.namespace}/joint_states"], log_time_order=False
            )
            kept = sum(began <= message.publish_time < ended for _, _, message in logged)
        sent = np.fromfile(folder / "sent", np.int64)
        sent = sent[(began <= sent) & (sent < ended)]

    print(
        f"{arguments.minutes:g} minutes, {'one core busy' if arguments.busy else 'no added load'}"
    )
    faults = [stop for stop in stops if "far outside the demonstrations" not in stop]
    print(f"False stops: {len(faults)}", *faults, sep="\n")
    print(f"Goals: {len(memory)}, of which {len(stops) - len(faults)} were given up as unfamiliar")
    print(
        f"Joint states: {len(sent)} sent, {kept} recorded; "
        f"the longest interval was {np.diff(sent).max() / 1e6:.0f} ms"
    )
    for node, early, late in zip(NODES, memory[len(memory) // 30], memory[-1]):
        print(f"{node}: {early:.1f} MB a thirtieth of the way in, {late:.1f} MB at the end")


if __name__ == "__main__":
    main()
