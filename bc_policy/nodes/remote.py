"""Works the nodes from outside, as an operator does: services, twists and the gripper."""

import time
from collections.abc import Iterable, Sequence

from geometry_msgs.msg import Twist
from std_msgs.msg import Float64
from std_srvs.srv import Trigger

from bc_policy.errors import InputError
from bc_policy.nodes.calls import Caller
from bc_policy.nodes.runtime import Runtime
from bc_policy.nodes.steering import GRIP_TOPIC, TWIST_TOPIC


class Remote:
    """`services` are connected to at once, so that their first call need not wait for that."""

    def __init__(self, runtime: Runtime, services: Iterable[str] = ()) -> None:
        self.runtime = runtime
        self._twists = runtime.node.create_publisher(Twist, TWIST_TOPIC, 1)
        self._grips = runtime.node.create_publisher(Float64, GRIP_TOPIC, 1)
        self._callers = {service: Caller(runtime, Trigger, service) for service in services}
        self._absent: list[tuple[bool, str]] = []

    def _caller(self, service: str) -> Caller:
        if service not in self._callers:
            self._callers[service] = Caller(self.runtime, Trigger, service)
        return self._callers[service]

    def _no_answer(self, service: str) -> tuple[bool, str]:
        return False, f"{self.runtime.resolve(service)} does not answer."

    def request(self, service: str) -> None:
        """Call a `Trigger` service without waiting. `answers` gives the outcome."""
        if self._caller(service).present:
            self._caller(service).send(Trigger.Request())
        else:
            self._absent.append(self._no_answer(service))

    def answers(self) -> list[tuple[bool, str]]:
        """The success and the message of each request that has been answered since last time."""
        answers, self._absent = self._absent, []
        responses = [caller.answer() for caller in self._callers.values()]
        return answers + [
            (response.success, response.message) for response in responses if response
        ]

    def call(self, service: str, timeout: float = 20.0) -> tuple[bool, str]:
        response = self._caller(service).wait_for(Trigger.Request(), timeout)
        return (response.success, response.message) if response else self._no_answer(service)

    def insist(self, service: str, timeout: float = 20.0) -> str:
        """Call a service until it succeeds, as nodes refuse while they are still starting."""
        deadline = time.monotonic() + timeout
        while True:
            success, message = self.call(service, timeout)
            if success:
                return message
            if time.monotonic() > deadline:
                raise InputError(message)
            time.sleep(0.05)

    def send_twist(self, twist: Sequence[float]) -> None:
        message = Twist()
        message.linear.x, message.linear.y, message.linear.z = map(float, twist[:3])
        message.angular.x, message.angular.y, message.angular.z = map(float, twist[3:])
        self._twists.publish(message)

    def send_grip(self, closure: float) -> None:
        self._grips.publish(Float64(data=float(closure)))
