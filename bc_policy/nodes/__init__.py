"""The ROS 2 nodes. Each function here is an executable's entry point."""

import gc
import os
from importlib import import_module

from bc_policy.errors import run_program


def _run(name: str) -> int:
    # Must be set before NumPy loads: idle BLAS threads spin, and a tick is too small to share.
    os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"
    gc.disable()  # until the loop begins: imports make little garbage, and collecting slows them

    def program() -> int:
        from bc_policy.nodes.runtime import Runtime

        with Runtime.for_executable(f"{name}_node") as runtime:
            import_module(f"{__name__}.{name}").run(runtime)
        return 0

    return run_program(f"{name}_node", program)


def executor_node() -> int:
    return _run("executor")


def encoder_node() -> int:
    return _run("encoder")


def recorder_node() -> int:
    return _run("recorder")


def sim_node() -> int:
    return _run("sim")


def watchdog_node() -> int:
    return _run("watchdog")


def gamepad_node() -> int:
    return _run("gamepad")


def viewer_node() -> int:
    return _run("viewer")
