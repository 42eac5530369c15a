"""The console's link to running nodes."""

import math
from collections.abc import Sequence

from bc_policy.console import station
from bc_policy.console.station import Status
from bc_policy.nodes.diagnostics import DiagnosticsReader
from bc_policy.nodes.onlooker import Onlooker
from bc_policy.nodes.probes import RobotFinder
from bc_policy.nodes.remote import Remote
from bc_policy.nodes.runtime import Runtime, ros_arguments


class RosStation:
    def __init__(self, namespace: str) -> None:
        self._runtime = Runtime("bc_policy_console", ros_arguments(namespace))
        self._remote = Remote(self._runtime, station.REQUESTS)
        self._reports = DiagnosticsReader(self._runtime)
        self._finder: RobotFinder | None = None
        self._onlooker: Onlooker | None = None
        self._looked = -math.inf
        self.request, self.grip = self._remote.request, self._remote.send_grip
        self.status = Status()

    def tick(self, now: float, twist: Sequence[float] | None) -> list[str]:
        if twist is not None:
            self._remote.send_twist(twist)
        if now - self._looked >= 0.05:
            self._looked, self.status = now, self._status(now)
        return [message for _, message in self._remote.answers()]

    def _status(self, now: float) -> Status:
        status, reports = Status(), self._reports.read(now)
        if executor := reports.get(self._runtime.resolve("executor_node")):
            status.arm, status.rate = executor["message"], executor["rate"]
            self._find_arm(executor["tip_link"], executor["state_topic"])
        elif others := [
            name.rpartition("/")[0] or "/" for name in reports if name.endswith("/executor_node")
        ]:
            status.arm += f" here; try --namespace {others[0]}"
        if recorder := reports.get(self._runtime.resolve("recorder_node")):
            status.recorder, status.episodes = recorder["message"], recorder["episodes"]
        if self._onlooker and self._onlooker.look(now):
            status.tip, status.goal = self._onlooker.robot.tip, self._onlooker.inputs.goal
        return status

    def _find_arm(self, tip_link: str, state_topic: str) -> None:
        if tip_link and not self._onlooker:
            self._finder = self._finder or RobotFinder(self._runtime, "", tip_link)
            if self._finder.poll():
                self._onlooker = Onlooker(self._runtime, self._finder.build([]), state_topic)

    def close(self) -> None:
        for service in (station.STOP, station.SAVE):
            self._remote.call(service, timeout=0.5)
        self._runtime.close()
