"""Subscriptions that are polled, give serialised messages, and suit whoever publishes."""

import time
from collections.abc import Iterator
from typing import Any

from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.serialization import deserialize_message
from rclpy.type_support import check_for_type_support

from bc_policy.data.arrivals import ArrivalClock
from bc_policy.nodes.pacing import Every
from bc_policy.nodes.runtime import Polled, Runtime

LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)

Taken = tuple[bytes, dict[str, Any]]  # a message, and the middleware's record of it


def type_name(message_type: type) -> str:
    return f"{message_type.__module__.partition('.')[0]}/msg/{message_type.__name__}"


def arrival_ns(info: dict[str, Any]) -> int:
    """Return when a message that an inlet gave arrived, in ns on this machine's wall clock."""
    return info["received_timestamp"]


class Inlet:
    """One topic, of one type. Given only a depth, it is best-effort and matches every publisher."""

    def __init__(
        self, runtime: Runtime, topic: str, message_type: type, qos: QoSProfile | int = 16
    ) -> None:
        if isinstance(qos, int):
            qos = QoSProfile(depth=qos, reliability=ReliabilityPolicy.BEST_EFFORT)
        self._node, self.type = runtime.node, message_type
        self._subscription = runtime.node.create_subscription(
            message_type, topic, lambda message: None, qos, callback_group=Polled(), raw=True
        )
        self.topic: str = self._subscription.topic_name
        self._take = self._subscription.handle.take_message
        self._clock: ArrivalClock | None = ArrivalClock()  # until the middleware proves to have one
        self._emptied = time.time_ns()

    def __iter__(self) -> Iterator[Taken]:
        """Take all waiting messages, oldest first. `arrival_ns` tells when each one came."""
        began = time.time_ns()
        while taken := self._take(self.type, True):
            if self._clock:
                info = taken[1]
                if 0 < info["received_timestamp"] < began:
                    self._clock = None
                else:  # Cyclone DDS gives zero, or the time of this take
                    info["received_timestamp"] = self._clock.arrival(
                        info["source_timestamp"], self._emptied, time.time_ns()
                    )
            yield taken
        self._emptied = began

    def close(self) -> None:
        del self._take  # it would keep the subscription alive
        self._node.destroy_subscription(self._subscription)
        del self._subscription


class MatchingInlet:
    """A topic whose type and reliability are those of its publishers. Call `match` regularly."""

    def __init__(self, runtime: Runtime, topic: str, types: list[type], depth: int = 16) -> None:
        self._runtime, self._name, self._depth = runtime, topic, depth
        self.topic = runtime.resolve(topic)
        self._types = {type_name(message_type): message_type for message_type in types}
        for message_type in types:
            check_for_type_support(message_type)  # loads libraries now, and not in a tick
        self.type = types[0]
        self._reliable = True
        self._inlet: Inlet | None = None
        self._seen: set[bytes] = set()
        self._looking = Every(1.0)  # the full query is slow, and the count nearly always tells

    def match(self) -> list[Any]:
        """Suit the publishers that are new, and return them. Dead ones linger in the graph."""
        count = self._runtime.node.count_publishers(self.topic)
        if count == len(self._seen) and not self._looking.due(time.monotonic()):
            return []
        publishers = {
            bytes(publisher.endpoint_gid): publisher
            for publisher in self._runtime.node.get_publishers_info_by_topic(self.topic)
            if publisher.topic_type in self._types
        }
        new = [publisher for gid, publisher in publishers.items() if gid not in self._seen]
        self._seen = set(publishers)
        if new:
            reliable = self._reliable and all(map(_is_reliable, new))
            self._subscribe(self._types[new[-1].topic_type], reliable)
        return new

    def _subscribe(self, message_type: type, reliable: bool) -> None:
        if self._inlet and (message_type, reliable) == (self.type, self._reliable):
            return
        if self._inlet:
            self._inlet.close()
        self.type, self._reliable = message_type, reliable
        qos = QoSProfile(depth=self._depth) if reliable else self._depth
        self._inlet = Inlet(self._runtime, self._name, message_type, qos)

    def __iter__(self) -> Iterator[Taken]:
        return iter(self._inlet or ())

    def newest(self) -> Any:
        """The newest waiting message, deserialised, or None."""
        waiting = self._inlet and list(self)
        return deserialize_message(waiting[-1][0], self.type) if waiting else None


class CommandInlet(MatchingInlet):
    """A controller's topic. It listens once the controller does, so it hears a first command."""

    def match(self) -> list[Any]:
        new = super().match()
        if self._inlet is None and self._runtime.node.count_subscribers(self.topic):
            for listener in self._runtime.node.get_subscriptions_info_by_topic(self.topic):
                if listener.topic_type in self._types:
                    self._subscribe(self._types[listener.topic_type], reliable=True)
                    break
        return new


class LatchedInlet(MatchingInlet):
    """A topic whose last message counts, even if it was sent once and before this node started."""

    def __init__(self, runtime: Runtime, topic: str, message_type: type, depth: int = 16) -> None:
        super().__init__(runtime, topic, [message_type], depth)
        self._subscribe(message_type, reliable=True)
        self._history: Inlet | None = None
        self._last_sent = -1

    def match(self) -> list[Any]:
        new = super().match()
        latching = DurabilityPolicy.TRANSIENT_LOCAL
        if not self._history and any(p.qos_profile.durability == latching for p in new):
            self._history = Inlet(self._runtime, self._name, self.type, LATCHED)
        return new

    def __iter__(self) -> Iterator[Taken]:
        # A latching publisher reaches both subscriptions, and its history may be out of date.
        for live, inlet in ((True, self._inlet), (False, self._history)):
            for taken in inlet or ():
                sent = taken[1]["source_timestamp"]
                if sent > self._last_sent or (live and sent != self._last_sent) or not sent:
                    self._last_sent = sent
                    yield taken


def _is_reliable(publisher: Any) -> bool:
    return publisher.qos_profile.reliability != ReliabilityPolicy.BEST_EFFORT
