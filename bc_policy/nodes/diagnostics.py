"""Reports a node's state on `/diagnostics`."""

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.serialization import deserialize_message

from bc_policy.nodes.inlets import Inlet
from bc_policy.nodes.pacing import Every
from bc_policy.nodes.runtime import Runtime

TOPIC = "/diagnostics"
_HARDWARE_ID = "bc_policy"
OK, WARN, ERROR = DiagnosticStatus.OK, DiagnosticStatus.WARN, DiagnosticStatus.ERROR


class Diagnostics:
    """Publishes once a second, and at once when anything but a rate changes."""

    def __init__(self, runtime: Runtime) -> None:
        self._node = runtime.node
        self._publisher = runtime.node.create_publisher(DiagnosticArray, TOPIC, 10)
        self._timer = Every(1.0)
        self._content: tuple = ()

    def report(self, now: float, level: bytes, message: str, **values: object) -> None:
        content = message, {**values, "rate": None}
        if not self._timer.due(now) and content == self._content:
            return
        self._content = content
        status = DiagnosticStatus(
            level=level,
            name=self._node.get_fully_qualified_name(),
            hardware_id=_HARDWARE_ID,
            message=message,
            values=[KeyValue(key=key, value=str(value)) for key, value in values.items()],
        )
        array = DiagnosticArray(status=[status])
        array.header.stamp = self._node.get_clock().now().to_msg()
        self._publisher.publish(array)


class DiagnosticsReader:
    """The current report of each of this package's nodes, in any namespace."""

    def __init__(self, runtime: Runtime) -> None:
        self._inlet = Inlet(runtime, TOPIC, DiagnosticArray, 64)
        self._reports: dict[str, tuple[float, dict[str, str]]] = {}

    def read(self, now: float) -> dict[str, dict[str, str]]:
        for data, _ in self._inlet:
            for status in deserialize_message(data, DiagnosticArray).status:
                if status.hardware_id == _HARDWARE_ID:
                    values = {item.key: item.value for item in status.values}
                    self._reports[status.name] = now, values | {"message": status.message}
        return {name: report for name, (came, report) in self._reports.items() if now - came < 2.5}
