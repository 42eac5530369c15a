"""Sends commands in the form that a controller takes. The executor and the watchdog share it."""

from dataclasses import dataclass

from std_msgs.msg import Float64MultiArray

from bc_policy.control.limits import Vector
from bc_policy.data.messages import encode_floats
from bc_policy.nodes.runtime import Runtime


@dataclass(frozen=True)
class Target:
    """Where commands go: a full topic name, and the controller's joints in its order."""

    topic: str
    kind: str
    joints: list[str]


class VelocityOutput:
    """A forward velocity controller. Joints of its that are not the arm's are kept still."""

    def __init__(self, runtime: Runtime, target: Target, arm: list[str]) -> None:
        self._publisher = runtime.node.create_publisher(Float64MultiArray, target.topic, 1)
        self._publish = self._publisher.handle.publish_raw
        self._columns = [arm.index(j) if j in arm else len(arm) for j in target.joints]
        self._stop = encode_floats([0.0] * len(target.joints))

    @property
    def connected(self) -> bool:
        return self._publisher.get_subscription_count() > 0

    def move(self, velocity: Vector) -> None:
        padded = [*velocity, 0.0]
        self._publish(encode_floats([padded[column] for column in self._columns]))

    def stop(self) -> None:
        self._publish(self._stop)
