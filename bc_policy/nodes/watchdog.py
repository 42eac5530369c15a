"""`watchdog_node`: stops the arm when a running executor dies or hangs. It never moves the arm."""

import math
from typing import Any

from bc_policy.control.step import STOP_REPEAT_S
from bc_policy.nodes import heartbeat
from bc_policy.nodes.outputs import Target, VelocityOutput
from bc_policy.nodes.pacing import Every, ticks
from bc_policy.nodes.runtime import Runtime


class Watchdog:
    """Takes its controller from the heartbeat, so it cannot be set up to stop a different one."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._channel = heartbeat.Channel(
            runtime, heartbeat.STATUS_TOPIC, heartbeat.HEARTBEAT_TOPIC
        )
        self._serving = Every(0.5)
        self._target: dict[str, Any] = {}
        self._output: VelocityOutput | None = None
        self._executor = self._guarding = self._stopped = ""
        self._heard = self._stop_until = -math.inf

    def tick(self, now: float) -> None:
        for came, beat in self._channel.receive(now):
            self._hear(came, beat)
        if self._guarding and now - self._heard > heartbeat.TIMEOUT_S:
            self.trip(now, "the executor's heartbeat ended")
        stopping = now < self._stop_until
        if stopping and self._output:
            self._output.stop()
        ready = not stopping and self._output is not None and self._output.connected
        self._channel.send(
            {
                "executor": self._executor,
                "ready": ready,
                "guarding": self._guarding,
                "stopped": self._stopped,
            }
        )
        if self._serving.due(now):
            self._runtime.serve()

    def _hear(self, now: float, beat: dict[str, Any]) -> None:
        if not {"executor", "run", "target"} <= beat.keys():
            return
        if beat["run"] and beat["run"] == self._stopped:
            self._stop_until = now + STOP_REPEAT_S  # a run that was stopped stays stopped
            return
        if now < self._stop_until or (self._guarding and beat["executor"] != self._executor):
            return  # a newcomer is no sign that the guarded executor lives
        if beat["target"] != self._target:
            self._target, target = beat["target"], Target(**beat["target"])
            self._output = VelocityOutput(self._runtime, target, target.joints)
            self._runtime.log.info(f"Guarding {target.topic}.")
        self._executor, self._guarding, self._heard = beat["executor"], beat["run"], now

    def trip(self, now: float, reason: str) -> None:
        if self._guarding and self._output:
            self._output.stop()
            self._stopped, self._guarding = self._guarding, ""
            self._stop_until = now + STOP_REPEAT_S
            self._runtime.log.error(f"Stopped the arm: {reason}.")

    def leave(self) -> None:
        """Leave no arm moving unguarded."""
        for now in ticks(heartbeat.PERIOD_S):
            self.trip(now, "the watchdog is ending")
            if now >= self._stop_until:
                break
            self.tick(now)


def run(runtime: Runtime) -> None:
    watchdog = Watchdog(runtime)
    try:
        for now in runtime.ticks(heartbeat.PERIOD_S):
            watchdog.tick(now)
    finally:
        watchdog.leave()
