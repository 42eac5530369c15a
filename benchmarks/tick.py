"""Runs the executor with its watchdog, and the textbook node, in turn against one simulated arm.

Both run an MLP of two hidden layers at 1 kHz on joint states at 1 kHz. Linux only.
"""

import sys
import time
from pathlib import Path

import numpy as np
from geometry_msgs.msg import Point, Pose, PoseStamped
from measuring import cpu_seconds, resident_mb, scratch, table

import bc_policy
from bc_policy.nodes.inlets import LATCHED
from bc_policy.nodes.private_graph import PrivateGraph
from bc_policy.sim.runs import as_dataset, demonstrate
from bc_policy.sim.task import Task
from bc_policy.sim.tasks import make_task

HERE = Path(__file__).parent
WARM_UP_S = 5.0


def measure(ours: bool, folder: Path, task: Task, rate: float, seconds: float) -> dict[str, float]:
    trace = folder / "trace.npy"
    with PrivateGraph(folder) as graph:
        graph.start("sim_node", state_rate=rate)
        graph.remote.insist("sim_node/reset")
        goals = graph.remote.runtime.node.create_publisher(PoseStamped, "goal", LATCHED)
        ros = ["--ros-args", "-r", f"__ns:={graph.namespace}"]
        launched = time.time_ns()
        if ours:
            settings = (f"policy:={folder / 'ours'}", f"rate:={rate}", "autostart:=true")
            options = [word for setting in settings for word in ("-p", setting)]
            command = [HERE / "traced_executor.py", trace, *ros, *options]
        else:
            command = [HERE / "textbook_node.py", folder / "textbook", rate, trace, *ros]
        pids = [graph.spawn("node", [sys.executable, *map(str, command)]).pid]
        if ours:
            pids.append(graph.start("watchdog_node").pid)
        time.sleep(WARM_UP_S)

        rng = np.random.default_rng(0)
        before, began = [cpu_seconds(pid) for pid in pids], time.time_ns()
        for _ in range(round(seconds / 2)):  # new goals keep the arm moving and the limits at work
            x, y, z = task.draw(rng)[1].tolist()
            goals.publish(PoseStamped(pose=Pose(position=Point(x=x, y=y, z=z))))
            time.sleep(2)
        used, ended = [cpu_seconds(pid) - b for pid, b in zip(pids, before)], time.time_ns()
        memory = [resident_mb(pid) for pid in pids]
        graph.end("node")

    sent, stamps = np.load(trace).T
    if sent[-1] < ended - 1e8 or "far outside" in graph.log_file("node").read_text():
        raise SystemExit(f"The node stopped early:\n{graph.log_file('node').read_text()}")
    window = (sent >= began) & (sent <= ended)
    error = np.abs(np.diff(sent[window]) / 1e3 - 1e6 / rate)
    age = (sent - stamps)[window] / 1e3
    return {
        "Commands a second": window.sum() / (ended - began) * 1e9,
        "CPU a tick, all processes (µs)": sum(used) / window.sum() * 1e6,
        "Period error, p50 (µs)": np.median(error),
        "Period error, p99 (µs)": np.percentile(error, 99),
        "Period error, max (µs)": error.max(),
        "Age of the state behind a command, p50 (µs)": np.median(age),
        "Age of the state behind a command, p99 (µs)": np.percentile(age, 99),
        "Start to first command (ms)": (sent[0] - launched) / 1e6,
        "Memory, commanding process (MB)": memory[0],
        "Memory, all processes (MB)": sum(memory),
    }


def tick(rate: float = 1000.0, seconds: float = 10.0, count: int = 5) -> str:
    task, rows = make_task("reach"), []
    dataset = as_dataset(task, demonstrate(task, "human", 10, seed=0))
    with scratch() as folder:
        bc_policy.save_policy(bc_policy.train(dataset, "mlp"), folder / "ours")
        bc_policy.save_policy(bc_policy.train(dataset, "mlp", "textbook"), folder / "textbook")
        rounds = [
            [measure(ours, folder, task, rate, seconds) for ours in (True, False)]
            for _ in range(count)
        ]
    for row in rounds[0][0]:
        values = np.array([[result[row] for result in pair] for pair in rounds])
        ours, theirs = np.median(values, axis=0)
        ratios = values[:, 1] / values[:, 0]
        spread = f"{ratios.min():.1f}–{ratios.max():.1f}"
        rows.append([row, f"{ours:.0f}", f"{theirs:.0f}", f"{theirs / ours:.1f} ({spread})"])
    titles = ["Median of the rounds", "bc_policy", "Textbook node", "Textbook ÷ bc_policy"]
    return table(titles, rows)
