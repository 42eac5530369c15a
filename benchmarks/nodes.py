"""What each node costs from the usual rate to ten times that, and the recorder beside a peer."""

import sys
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from measuring import cpu_seconds, resident_mb, scratch, table

import bc_policy
from bc_policy.nodes.diagnostics import DiagnosticsReader
from bc_policy.nodes.private_graph import PrivateGraph
from bc_policy.sim.runs import as_dataset, demonstrate
from bc_policy.sim.tasks import make_task

SECONDS = 5.0
RATES = (500, 1000, 2000, 3000, 5000)
FOLDING = Path(__file__).parent.parent / "test" / "format_1" / "camera.policy"
NODES = ("executor_node", "watchdog_node", "recorder_node", "sim_node")


def _usage(graph: PrivateGraph, *names: str) -> list[tuple[float, float]]:
    """Each process's percent of a core, and its memory."""
    pids = [graph.processes[name].pid for name in names]
    time.sleep(1.0)
    before = [*map(cpu_seconds, pids)]
    time.sleep(SECONDS)
    return [(100 * (cpu_seconds(p) - b) / SECONDS, resident_mb(p)) for p, b in zip(pids, before)]


def _node_rows(folder: Path) -> Iterator[list]:
    task = make_task("reach")
    policy = bc_policy.train(as_dataset(task, demonstrate(task, "human", 10, seed=0)), "mlp")
    bc_policy.save_policy(policy, folder / "policy")
    runs = [(f"{rate}", rate, "reach", folder / "policy", "") for rate in RATES]
    runs.append(("500, folding by sight", 500, "cloth", FOLDING, "camera/image,camera/depth"))
    for title, rate, name, file, sensors in runs:
        with PrivateGraph(folder) as graph:
            graph.start("sim_node", task=name, state_rate=rate)
            graph.start("watchdog_node")
            dataset = folder / f"{name}{rate}"
            graph.start("recorder_node", task=name, dataset=dataset, rate=rate, sensors=sensors)
            graph.start("executor_node", task=name, policy=file, rate=rate)
            for service in ("sim_node/reset", "recorder_node/start", "executor_node/start"):
                graph.remote.insist(service)
            reports = DiagnosticsReader(graph.remote.runtime)
            cells = [f"{cpu:.0f}%, {memory:.0f} MB" for cpu, memory in _usage(graph, *NODES)]
            report = reports.read(time.monotonic())[f"{graph.namespace}/executor_node"]
            yield [title, report["reason"] or report["rate"], *cells]


def nodes() -> str:
    titles = ["Rate asked (Hz)", "Held", *(name.removesuffix("_node").title() for name in NODES)]
    with scratch() as folder:
        return table(titles, _node_rows(folder))


def _recording(folder: Path, ours: bool) -> tuple[float, float]:
    with PrivateGraph(folder) as graph:
        graph.start("sim_node", state_rate=1000)
        if ours:
            graph.start("recorder_node", dataset=folder / "demos", rate=1000)
            graph.remote.insist("recorder_node/start")
        else:
            script = Path(__file__).with_name("textbook_recorder.py")
            ros = "--ros-args", "-r", f"__ns:={graph.namespace}"
            graph.spawn("recorder_node", [sys.executable, str(script), *ros])
            time.sleep(2.0)
        return _usage(graph, "recorder_node")[0]


def recorder() -> str:
    with scratch() as folder:
        rounds = [[_recording(folder, ours) for ours in (True, False)] for _ in range(3)]
    ours, theirs = ([*map(median, zip(*own))] for own in zip(*rounds))
    cells = [f"{cpu:.1f}% of a core, {memory:.0f} MB" for cpu, memory in (ours, theirs)]
    titles = ["Recorder", "A node that deserialises and appends", "Ratio"]
    return table(titles, [[*cells, f"{theirs[0] / ours[0]:.1f}"]])
