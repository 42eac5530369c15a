"""How an arm behind a real ros2_control follows the executor: its speed, its ripple and its stops.

Give the command that brings up mock hardware with the bundled arm. It is run in a private graph,
with `namespace:=NAME` appended:

    python benchmarks/following.py joint_trajectory_controller ros2 launch my_mock_arm.launch.py
"""

import argparse
import json
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
from sensor_msgs.msg import JointState

from bc_policy.control.robot import Robot
from bc_policy.nodes.inlets import Inlet
from bc_policy.nodes.joint_states import JointTracker
from bc_policy.nodes.pacing import ticks
from bc_policy.nodes.private_graph import PrivateGraph
from bc_policy.sim.tasks import TASKS

SPEED = 0.9  # rad/s, of the last joint
RAMP_S, STEADY_S, STOP_S = 0.5, 1.5, 1.0


class Wrist:
    """Turns the tool about its own axis, and keeps the last joint's stamps and positions."""

    def __init__(self, graph):
        self._graph, self._robot = graph, Robot(TASKS["reach"].bundled_urdf())
        self._states = Inlet(graph.remote.runtime, "joint_states", JointState, 2000)
        self._tracker = JointTracker(self._robot.joints)

    def turn(self, speed, seconds):
        rows, end = [], time.monotonic() + seconds
        for now in ticks(0.02):
            for data, _ in self._states:
                if self._tracker.add(now, data):
                    rows.append((self._tracker.stamp, self._tracker.inputs.q[-1]))
            if now > end:
                break
            if speed and self._tracker.count:
                self._robot.update(np.array(self._tracker.inputs.q))
                wanted = np.append(np.zeros(5), speed)  # undo the damping of the inverse
                twist = np.linalg.solve(self._robot.inverses()[:, 6:].T, wanted)
                self._graph.remote.send_twist(twist)
        return np.array(rows).T


def kill_executor(graph):
    for child in psutil.Process(graph.processes["bc_policy"].pid).children():
        if any(word.endswith("/executor_node") for word in child.cmdline()):
            child.kill()


def measure(graph, rounds):
    wrist, shares, ripples, backs = Wrist(graph), [], [], []
    for number in range(rounds):
        speed = SPEED * (-1) ** number
        graph.remote.insist("executor_node/start", timeout=60)
        wrist.turn(speed, RAMP_S + 1.5 * (number == 0))
        stamps, q = wrist.turn(speed, STEADY_S)
        speeds = np.diff(q) / np.diff(stamps) / speed
        shares.append((q[-1] - q[0]) / (stamps[-1] - stamps[0]) / speed)
        ripples.append(speeds.std())
        if number < rounds - 1:
            graph.remote.request("executor_node/stop")
        else:
            kill_executor(graph)
        onwards = wrist.turn(0, STOP_S)[1] * np.sign(speed)
        backs.append((np.maximum.accumulate(onwards) - onwards).max())
    return {
        "least_speed_percent": round(100 * min(shares), 1),
        "median_ripple_percent": round(100 * np.median(ripples), 1),
        "most_ripple_percent": round(100 * max(ripples), 1),
        "most_backwards_mrad": round(1000 * max(backs), 3),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=8, help="the last one ends in a kill")
    parser.add_argument("controller")
    parser.add_argument("driver", nargs=argparse.REMAINDER)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as logs, PrivateGraph(Path(logs)) as graph:
        namespace = f"namespace:={graph.namespace}"
        graph.spawn("driver", [*arguments.driver, namespace])
        launch = ["ros2", "launch", "--noninteractive", "bc_policy", "execute.launch.py"]
        graph.spawn("bc_policy", [*launch, namespace, f"controller:={arguments.controller}"])
        print(json.dumps(measure(graph, arguments.rounds)))


if __name__ == "__main__":
    main()
