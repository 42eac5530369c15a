"""`watchdog_node`: stops the arm when a running executor dies or hangs. It never moves the arm."""

import math
from typing import Any

from rcl_interfaces.srv import GetParameters
from sensor_msgs.msg import JointState

from bc_policy.nodes import heartbeat
from bc_policy.nodes.calls import Caller
from bc_policy.nodes.inlets import Inlet
from bc_policy.nodes.joint_states import JointTracker
from bc_policy.nodes.outputs import Output, Target, listeners
from bc_policy.nodes.pacing import Phase, ticks
from bc_policy.nodes.parameters import VELOCITY
from bc_policy.nodes.runtime import Runtime


class Brake:
    """The means to stop one arm."""

    def __init__(self, runtime: Runtime, target: Target) -> None:
        self.output = Output(runtime, target)
        self._node, self._tracker = runtime.node, JointTracker(target.arm)
        # Discovery can be one-sided for seconds, and a stop would then go unheard. Endpoints are
        # announced in order, so an answer to this later client shows that the publisher is known.
        self._caller = (
            Caller(runtime, GetParameters, f"{target.controller}/get_parameters")
            if target.controller
            else None
        )
        self._heard_back = self._connected = False
        # Zero velocity needs no state. All other stops begin where the arm is.
        self._states = (
            None if target.kind == VELOCITY else Inlet(runtime, target.state_topic, JointState)
        )

    def look(self, now: float) -> None:
        for data, _ in self._states or ():
            self._tracker.add(now, data)

    def connected(self) -> bool:
        """Whether a stop would reach the controller itself, and not just some listener."""
        if self._caller and not self._heard_back:
            self._heard_back = self._caller.ask(GetParameters.Request(names=["joints"])) is not None
        elif not self._connected:
            self._connected = bool(listeners(self._node, self.output.target.topic))
        return self._connected and self.output.connected

    @property
    def ready(self) -> bool:
        return self._states is None or self._tracker.count > 0

    def apply(self, now: float) -> None:
        self.output.stop(now, self._tracker.inputs)


class Watchdog:
    """Takes its controller from the heartbeat, so it cannot be set up to stop a different one."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._channel = heartbeat.Channel(
            runtime, heartbeat.STATUS_TOPIC, heartbeat.HEARTBEAT_TOPIC
        )
        self._brake: Brake | None = None
        self._executor = self._guarding = self._stopped = ""
        self._heard = self._stop_until = -math.inf
        self._holding = False
        self.phase = Phase(heartbeat.PERIOD_S)  # so that it wakes between the executor's commands

    def tick(self, now: float) -> None:
        if self._brake:
            self._brake.look(now)
        for came, beat in self._channel.receive(now):
            self._hear(came, beat)
            self.phase.follow(now, now - came)
        brake = self._brake
        if self._guarding and now - self._heard > heartbeat.TIMEOUT_S:
            self._trip(now, "the executor's heartbeat ended")
        elif brake and (now < self._stop_until or self._holding):
            brake.apply(now)
        self._channel.send(
            {
                "executor": self._executor,
                "ready": bool(brake and brake.ready and now >= self._stop_until),
                "connected": bool(brake and brake.connected()),
                "guarding": self._guarding,
                "stopped": self._stopped,
            }
        )

    def _hear(self, came: float, beat: dict[str, Any]) -> None:
        executor, run = beat.get("executor", ""), beat.get("run", "")
        if came < self._stop_until or (run and run == self._stopped):
            return  # a run that was stopped stays stopped
        if executor != self._executor:
            if self._guarding or "target" not in beat:
                return  # a newcomer is no sign that the guarded executor lives
            target = Target(**beat["target"])
            if self._brake is None or target != self._brake.output.target:
                self._brake = Brake(self._runtime, target)
                self._runtime.log.info(f"Guarding {target.topic}.")
        if self._brake and run:
            self._brake.output.held, self._holding = beat.get("held", {}), False
        self._executor, self._guarding, self._heard = executor, run, came

    def _trip(self, now: float, reason: str) -> None:
        if self._guarding and self._brake:
            law = self._brake.output.law
            law.forget()
            self._brake.apply(now)
            self._stopped, self._guarding = self._guarding, ""
            self._stop_until, self._holding = now + law.stop_s, law.must_hold
            self._runtime.log.error(f"Stopped the arm: {reason}.")

    def leave(self) -> None:
        """Leave no arm moving unguarded."""
        for now in ticks(heartbeat.PERIOD_S):
            self.tick(now)
            self._trip(now, "the watchdog is ending")
            if now >= self._stop_until:
                break


def run(runtime: Runtime) -> None:
    watchdog = Watchdog(runtime)
    runtime.prioritise(above=1)
    try:
        for now in runtime.ticks(heartbeat.PERIOD_S, watchdog.phase):
            watchdog.tick(now)
            runtime.serve(now)
    finally:
        watchdog.leave()
