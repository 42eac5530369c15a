"""Runs nodes as child processes, in a ROS graph that cannot reach any robot."""

import os
import secrets
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from bc_policy.nodes.remote import Remote
from bc_policy.nodes.runtime import LAUNCHER_VARIABLE, Runtime, ros_arguments
from bc_policy.nodes.transport import PROFILE_VARIABLES
from bc_policy.nodes.zenoh import private_zenoh_network

_DOMAINS = range(70, 100)
# Settings that could lead discovery off this host.
_OUTWARD = (
    "ROS_STATIC_PEERS",
    "ROS_DISCOVERY_SERVER",
    "ROS2_EASY_MODE",
    "FASTDDS_ENVIRONMENT_FILE",
    "CYCLONEDDS_URI",
    *PROFILE_VARIABLES,
)


def isolate() -> None:
    """Confine this process and its children to this host, on a domain other than the user's."""
    users = os.environ.get("ROS_DOMAIN_ID")
    os.environ["ROS_DOMAIN_ID"] = secrets.choice([str(d) for d in _DOMAINS if str(d) != users])
    for name in _OUTWARD:
        os.environ.pop(name, None)
    os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
    if os.environ.get("ROS_DISTRO") == "humble":
        os.environ["ROS_LOCALHOST_ONLY"] = "1"


class PrivateGraph:
    """Nodes in a namespace of their own, and a `Remote` to work them. Leaving it ends them all."""

    def __init__(self, logs: Path) -> None:
        isolate()
        os.environ["ROS_LOG_DIR"] = str(logs)
        logs.mkdir(parents=True, exist_ok=True)
        self.namespace = f"/private_{secrets.token_hex(4)}"
        self._logs = logs
        self.processes: dict[str, subprocess.Popen] = {}
        with private_zenoh_network(logs):
            self.remote = Remote(Runtime("bc_policy_remote", ros_arguments(self.namespace)))

    def __enter__(self) -> "PrivateGraph":
        return self

    def __exit__(self, *exception: object) -> None:
        self.end(*self.processes)
        self.remote.runtime.close()

    def start(self, name: str, **parameters: object) -> subprocess.Popen:
        """Start one of this package's nodes."""
        program = f"import sys, bc_policy.nodes as nodes; sys.exit(nodes.{name}())"
        return self.spawn(
            name, [sys.executable, "-c", program, *ros_arguments(self.namespace, parameters)]
        )

    def spawn(self, name: str, command: list[str]) -> subprocess.Popen:
        with self.log_file(name).open("ab") as log:
            self.processes[name] = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=os.environ | {LAUNCHER_VARIABLE: str(os.getpid())},
            )
        return self.processes[name]

    def log_file(self, name: str) -> Path:
        return self._logs / f"{name}.txt"

    def end(self, *names: str) -> None:
        processes = [self.processes.pop(name) for name in names]
        for process in processes:
            process.send_signal(signal.SIGINT)
        for process in processes:
            with suppress(subprocess.TimeoutExpired):
                process.wait(5)
            process.kill()
            process.wait()
