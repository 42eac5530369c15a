"""Real processes, killed and hung while the arm moves."""

import os
import signal
import time
from pathlib import Path

import pytest

live = pytest.importorskip("live")

from bc_policy.nodes.transport import uses_shared_memory


@pytest.fixture
def moving(graph, policy_file):
    tap = live.CommandTap(graph.remote)
    graph.start("sim_node")
    graph.start("watchdog_node")
    graph.start("executor_node", policy=policy_file, max_tip_speed=0.01)
    graph.remote.insist("sim_node/reset")
    graph.remote.insist("executor_node/start")
    tap.wait_for_motion()
    return tap


@pytest.mark.parametrize(
    ("victim", "name"),
    [
        ("executor_node", "SIGKILL"),
        ("executor_node", "SIGTERM"),
        ("executor_node", "SIGINT"),
        ("watchdog_node", "SIGKILL"),
        ("sim_node", "SIGKILL"),
    ],
)
def test_the_arm_is_stopped_when_a_process_ends(graph, moving, victim, name):
    moment = time.time()
    graph.processes[victim].send_signal(getattr(signal, name))
    moving.assert_stops(moment)
    assert graph.processes[victim].wait(5) == (-signal.SIGKILL if name == "SIGKILL" else 0)


def test_a_hung_executor_does_not_resume_until_started(graph, moving):
    moment = time.time()
    graph.processes["executor_node"].send_signal(signal.SIGSTOP)
    moving.assert_stops(moment)
    moment = time.time()
    graph.processes["executor_node"].send_signal(signal.SIGCONT)
    time.sleep(0.5)
    # It may have hung inside a publish. That one command leaves, and a stop follows at once.
    assert not any(any(command) for _, command in moving.since(moment)[1:])
    graph.remote.insist("executor_node/start")
    moving.wait_for_motion()


@pytest.mark.parametrize("name", ["SIGHUP", "SIGTSTP", "SIGQUIT"])
def test_signals_from_a_terminal_reach_both_nodes_at_once(graph, moving, name):
    moment = time.time()
    for victim in ("watchdog_node", "executor_node"):
        graph.processes[victim].send_signal(getattr(signal, name))
    moving.assert_stops(moment)


def test_start_and_stop_are_idempotent(graph, moving):
    assert graph.remote.call("executor_node/start")[0]
    moment = time.time()
    assert graph.remote.call("executor_node/stop")[0] and graph.remote.call("executor_node/stop")[0]
    moving.assert_stops(moment)


def test_an_executor_started_right_after_a_crash_is_guarded(graph, moving, policy_file):
    graph.processes["executor_node"].kill()
    graph.processes["executor_node"].wait()
    graph.start("executor_node", policy=policy_file, max_tip_speed=0.01, autostart=True)
    time.sleep(0.3)
    moving.wait_for_motion()
    moment = time.time()
    graph.processes["executor_node"].kill()
    moving.assert_stops(moment)


def test_nodes_hold_no_shared_memory_lock_and_stay_on_this_host(graph, moving):
    """A node killed while it held such a lock would keep the watchdog from the controller."""
    table = [line.split() for line in Path("/proc/net/udp").read_text().splitlines()[1:]]
    for process in graph.processes.values():
        assert not uses_shared_memory(process.pid)
        files = {os.readlink(fd) for fd in Path(f"/proc/{process.pid}/fd").iterdir()}
        addresses = {row[1].partition(":")[0] for row in table if f"socket:[{row[9]}]" in files}
        assert addresses == {"0100007F"}
