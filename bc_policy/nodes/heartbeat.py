"""How the executor and the watchdog keep watch on each other.

The executor's heartbeat names its controller and its current run. The watchdog answers with the
controller that it can reach, the run that it guards, and the last run that it stopped.
"""

import json
import math
import time
import uuid
from dataclasses import asdict
from typing import Any

from rclpy.qos import qos_profile_sensor_data
from rclpy.serialization import deserialize_message, serialize_message
from std_msgs.msg import String

from bc_policy.nodes.inlets import Inlet, arrival_ns
from bc_policy.nodes.outputs import Target
from bc_policy.nodes.runtime import Runtime

HEARTBEAT_TOPIC = "executor_node/heartbeat"
STATUS_TOPIC = "watchdog_node/status"
PERIOD_S = 0.02
TIMEOUT_S = 0.1


class Channel:
    """Sends JSON objects on one topic and receives them on another. Repeats are not coded again."""

    def __init__(self, runtime: Runtime, out_topic: str, in_topic: str) -> None:
        self._publisher = runtime.node.create_publisher(String, out_topic, qos_profile_sensor_data)
        self._inlet = Inlet(runtime, in_topic, String)
        self._sent: tuple[dict, bytes] = ({}, b"")
        self._received: tuple[bytes, dict] = (b"", {})

    def send(self, content: dict[str, Any]) -> None:
        if content != self._sent[0]:
            self._sent = content, serialize_message(String(data=json.dumps(content)))
        self._publisher.publish(self._sent[1])

    def receive(self, now: float) -> list[tuple[float, dict[str, Any]]]:
        """Each waiting message, with the time at which it came."""
        contents = []
        for data, info in self._inlet:
            if data != self._received[0]:
                try:
                    self._received = data, dict(json.loads(deserialize_message(data, String).data))
                except (ValueError, TypeError, RecursionError):
                    continue
            # Bounded, as this is wall-clock time and may jump.
            waited = min(max(time.time() - arrival_ns(info) * 1e-9, 0.0), PERIOD_S)
            contents.append((now - waited, self._received[1]))
        return contents


class Guard:
    """The executor's end."""

    def __init__(self, runtime: Runtime, target: Target) -> None:
        self._channel = Channel(runtime, HEARTBEAT_TOPIC, STATUS_TOPIC)
        self._name, self._target = uuid.uuid4().hex, asdict(target)
        self._dry = runtime.settings.dry_run
        self._run = ""
        self._heard = self._confirmed = self._sent = -math.inf
        self._status: dict[str, Any] = {}

    def beat(self, now: float, held: dict[str, float]) -> None:
        content: dict[str, Any] = {"executor": self._name, "run": self._run, "held": dict(held)}
        if self._status.get("executor") != self._name:
            content["target"] = self._target
        self._channel.send(content)
        self._sent = now

    def listen(self, now: float) -> None:
        for came, status in self._channel.receive(now):
            self._heard, self._status = came, status
            if self._run and status.get("guarding") == self._run:
                self._confirmed = came

    def begin_run(self) -> None:
        self._run, self._confirmed = uuid.uuid4().hex, -math.inf

    def end_run(self) -> None:
        self._run = ""

    def missing(self, now: float) -> list[str]:
        """What keeps a run from being guarded."""
        status = self._status
        if now - self._heard > TIMEOUT_S:
            return ["watchdog_node"]
        if status.get("executor") != self._name and status.get("guarding"):
            return ["watchdog_node, which guards another executor (give each arm a namespace)"]
        able = status.get("ready") and (status.get("connected") or self._dry)
        return (
            [] if able and status["executor"] == self._name else ["watchdog_node to reach the arm"]
        )

    def took_over(self, now: float) -> bool:
        """Whether a live watchdog has stopped the current run."""
        return self._status.get("stopped") == self._run and now - self._heard <= TIMEOUT_S

    def problem(self, now: float) -> str:
        """Why the current run is not guarded."""
        if now - self._sent > TIMEOUT_S:
            return f"the control loop stalled for {now - self._sent:.2f} s"
        if self.took_over(now):
            return "the watchdog stopped the arm"
        return "the watchdog went silent" if now - self._confirmed > TIMEOUT_S else ""
