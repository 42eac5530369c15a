"""`watchdog_node`: stops the arm when a running executor dies or hangs. It never moves the arm."""

import math
from typing import Any

from rcl_interfaces.srv import GetParameters
from sensor_msgs.msg import JointState

from bc_policy.control.states import StateFilter
from bc_policy.nodes import heartbeat
from bc_policy.nodes.calls import Caller
from bc_policy.nodes.inlets import Inlet
from bc_policy.nodes.joint_states import JointTracker
from bc_policy.nodes.outputs import Output, Target, law_for, listeners
from bc_policy.nodes.pacing import Phase, ticks
from bc_policy.nodes.parameters import VELOCITY
from bc_policy.nodes.runtime import Runtime


class Brake:
    """The means to stop one arm."""

    def __init__(self, runtime: Runtime, target: Target) -> None:
        self.output = Output(runtime, target, law_for(target))
        self._filter = StateFilter(target.arm, target.continuous, target.top_speed)
        self._filter.can_wait = not self.output.law.must_hold
        self._node, self._tracker = runtime.node, JointTracker(target.arm, self._filter)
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

    def look(self, now: float, in_use: bool) -> None:
        """Take the joint states. `in_use` says that a stop may have to rest on them."""
        self._filter.in_use = in_use
        for data, _ in self._states or ():
            self._tracker.add(now, data)
        self.output.law.watch(self._filter.reading)

    def connected(self) -> bool:
        """Whether a stop would reach the controller itself, and not just some listener."""
        if self._caller and not self._heard_back:
            self._heard_back = self._caller.ask(GetParameters.Request(names=["joints"])) is not None
        elif not self._connected:
            self._connected = bool(listeners(self._node, self.output.target.topic))
        return self._connected and self.output.connected

    def is_ready(self, now: float) -> bool:
        """Whether it could stop a run that began now."""
        seen = self._filter.reading.is_fresh(now) and not self._filter.problem(now)
        return (self._states is None or seen) and not self.output.is_stopping(now)

    def apply(self, now: float) -> None:
        self.output.stop(now, self._filter.reading)


class Watchdog:
    """Takes its controller from the heartbeat, so it cannot be set up to stop a different one."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._channel = heartbeat.Channel(
            runtime, heartbeat.STATUS_TOPIC, heartbeat.HEARTBEAT_TOPIC
        )
        self._brake: Brake | None = None
        self._executor = self._guarding = self._stopped = ""
        self._heard = -math.inf
        self._holding = False
        self.phase = Phase(heartbeat.PERIOD_S)  # so that it wakes between the executor's commands

    def tick(self, now: float) -> None:
        if self._brake:
            self._brake.look(now, bool(self._guarding) or self._holding or self._is_stopping(now))
        for came, beat in self._channel.receive(now):
            self._hear(came, beat)
            self.phase.follow(now, now - came)
        brake = self._brake
        if self._guarding and now - self._heard > heartbeat.TIMEOUT_S:
            self._trip(now, "the executor's heartbeat ended")
        elif brake and (self._is_stopping(now) or self._holding):
            brake.apply(now)
        self._channel.send(
            {
                "executor": self._executor,
                "ready": bool(brake and brake.is_ready(now)),
                "connected": bool(brake and brake.connected()),
                "guarding": self._guarding,
                "stopped": self._stopped,
            }
        )

    def _is_stopping(self, now: float) -> bool:
        return bool(self._brake and self._brake.output.is_stopping(now))

    def _hear(self, came: float, beat: dict[str, Any]) -> None:
        executor, run = beat.get("executor", ""), beat.get("run", "")
        if self._is_stopping(came) or (run and run == self._stopped):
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
            output = self._brake.output
            output.law.forget()
            output.begin_stop(now)
            self._brake.apply(now)
            self._stopped, self._guarding = self._guarding, ""
            self._holding = output.law.must_hold
            self._runtime.log.error(f"Stopped the arm: {reason}.")

    def leave(self) -> None:
        """Leave no arm moving unguarded."""
        for now in ticks(heartbeat.PERIOD_S):
            self.tick(now)
            self._trip(now, "the watchdog is ending")
            if not self._is_stopping(now):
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
