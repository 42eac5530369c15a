"""Reports a node's state on `/diagnostics`."""

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue

from bc_policy.nodes.pacing import Every
from bc_policy.nodes.runtime import Runtime

TOPIC = "/diagnostics"
OK, WARN, ERROR = DiagnosticStatus.OK, DiagnosticStatus.WARN, DiagnosticStatus.ERROR


class Diagnostics:
    """Publishes once a second, and at once when the message changes."""

    def __init__(self, runtime: Runtime) -> None:
        self._node = runtime.node
        self._publisher = runtime.node.create_publisher(DiagnosticArray, TOPIC, 10)
        self._timer = Every(1.0)
        self._message = ""

    def report(self, now: float, level: bytes, message: str, **values: object) -> None:
        if not self._timer.due(now) and message == self._message:
            return
        self._message = message
        status = DiagnosticStatus(
            level=level,
            name=self._node.get_fully_qualified_name(),
            message=message,
            values=[KeyValue(key=key, value=str(value)) for key, value in values.items()],
        )
        array = DiagnosticArray(status=[status])
        array.header.stamp = self._node.get_clock().now().to_msg()
        self._publisher.publish(array)
