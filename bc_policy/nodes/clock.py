"""Simulated time, for `use_sim_time`. Heartbeats and stops stay on the monotonic clock."""

import math
import struct

from rosgraph_msgs.msg import Clock

from bc_policy.nodes.inlets import Inlet
from bc_policy.nodes.runtime import Runtime

_PAUSED_S = 0.08


class SimulatedClock:
    def __init__(self, runtime: Runtime) -> None:
        self._inlet = Inlet(runtime, "/clock", Clock, 1)
        self.now = 0.0
        self._changed = -math.inf

    def read(self, monotonic: float) -> float:
        for data, _ in self._inlet:
            seconds, nanoseconds = struct.unpack_from("<iI" if data[1] & 1 else ">iI", data, 4)
            if (now := seconds + nanoseconds * 1e-9) != self.now:
                self.now, self._changed = now, monotonic
        return self.now

    def paused(self, monotonic: float) -> bool:
        return monotonic - self._changed > _PAUSED_S
