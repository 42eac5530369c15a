"""`executor_node`, noting for each command when it left and the stamp of the state behind it.

The notes count against its CPU time. Usage: traced_executor.py TRACE --ros-args ...
"""

import os
import struct
import sys
import time
from array import array

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # as the executable does, before NumPy loads

import numpy as np

from bc_policy.nodes import executor_node
from bc_policy.nodes.joint_states import JointTracker
from bc_policy.nodes.outputs import Output

trace, newest = array("q"), [b""]
add, move = JointTracker.add, Output.move


def traced_add(self: JointTracker, now: float, data: bytes) -> bool:
    newest[0] = data
    return add(self, now, data)


def traced_move(*arguments: object) -> None:
    move(*arguments)
    seconds, nanoseconds = struct.unpack_from("<iI", newest[0], 4)
    trace.extend((time.time_ns(), seconds * 10**9 + nanoseconds))


if __name__ == "__main__":
    JointTracker.add, Output.move = traced_add, traced_move
    status = executor_node()
    np.save(sys.argv[1], np.reshape(trace, (-1, 2)))
    sys.exit(status)
