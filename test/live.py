"""Helpers for tests on real ROS processes."""

import time
from functools import partial

import numpy as np
from std_msgs.msg import Float64MultiArray

from bc_policy.data.messages import decode_floats
from bc_policy.nodes.inlets import Inlet

STOP_WITHIN_S = 0.15


def wait_for(condition, timeout=20.0):
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.01)
    return result


class CommandTap:
    """Everything sent to a forward controller, with the wall-clock time at which it was sent."""

    def __init__(self, remote, topic="forward_velocity_controller/commands"):
        self._inlet = Inlet(remote.runtime, topic, Float64MultiArray, 20000)
        self._node = remote.runtime.node
        self._seen = []

    def since(self, moment=0.0):
        self._seen += [(i["source_timestamp"] * 1e-9, decode_floats(d)) for d, i in self._inlet]
        return sorted(entry for entry in self._seen if entry[0] >= moment)

    def wait_for_watchdog(self):
        """The tap is not the controller, so nothing else makes sure that it hears a stop."""
        publishers = partial(self._node.get_publishers_info_by_topic, self._inlet.topic)
        wait_for(lambda: "watchdog_node" in [publisher.node_name for publisher in publishers()])

    def wait_for_motion(self):
        self.wait_for_watchdog()
        moment = time.time()
        wait_for(lambda: any(np.any(command) for _, command in self.since(moment)))

    def assert_stops(self, moment, within=STOP_WITHIN_S):
        """A zero goes out in time and is repeated; then nothing moves."""
        time.sleep(max(moment + within + 0.45 - time.time(), 0))
        commands = self.since(moment)
        zeros = [sent for sent, command in commands if not np.any(command)]
        assert len(zeros) >= 3, "no repeated stop"
        assert zeros[0] - moment < within
        assert not any(np.any(command) for sent, command in commands if sent > zeros[0])
        assert zeros[-1] < time.time() - 0.1, "still sending"
