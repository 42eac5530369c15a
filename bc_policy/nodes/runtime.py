"""What every node needs from ROS: start-up, parameters, services, signals, and a paced loop.

Nodes have one thread. Topics and services are polled, since one turn of rclpy's executor costs
several whole control steps. It is only spun now and then, for the parameter services.
"""

import ctypes
import gc
import math
import os
import signal
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any

import rclpy
from rcl_interfaces.msg import ParameterDescriptor
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions
from std_srvs.srv import Trigger

from bc_policy.errors import InputError, check_choice, printable
from bc_policy.nodes.pacing import ENDING_SIGNALS, Every, Phase, ticks
from bc_policy.nodes.parameters import PARAMETERS, settings_for
from bc_policy.nodes.transport import without_shared_memory

# Holds the id of the process that started a node. The node ends when that process does, since
# `ros2 launch` leaves its nodes running when it is terminated.
LAUNCHER_VARIABLE = "BC_POLICY_LAUNCHER"

_ANSWER_PERIOD_S = 0.02
_LOCK_PAGES_IN_USE = 1 | 4  # MCL_CURRENT and MCL_ONFAULT
_SPIN_PERIOD_S = 0.2


class Polled(ReentrantCallbackGroup):
    """Keeps rclpy's executor from taking an entity's messages."""

    def can_execute(self, entity: object) -> bool:
        return False


class _Log:
    """A node's logger, through which names from files and topics reach a terminal as text."""

    def __init__(self, logger: Any) -> None:
        self._logger = logger

    def info(self, message: str) -> None:
        self._logger.info(printable(message))

    def warning(self, message: str) -> None:
        self._logger.warning(printable(message))

    def error(self, message: str, repeated: bool = False) -> None:
        """Of `repeated` messages, one is logged every two seconds."""
        if repeated:
            self._logger.error(printable(message), throttle_duration_sec=2.0)
        else:
            self._logger.error(printable(message))


class Runtime:
    """One node in a ROS context of its own."""

    def __init__(self, name: str, arguments: list[str]) -> None:
        self.context = rclpy.Context()
        try:
            with without_shared_memory():
                # rclpy's own handlers would close the context before a last stop could be sent.
                rclpy.init(
                    args=arguments,
                    context=self.context,
                    signal_handler_options=SignalHandlerOptions.NO,
                )
                self.node = Node(
                    name, context=self.context, automatically_declare_parameters_from_overrides=True
                )
        except (RuntimeError, ValueError) as error:
            raise InputError(f"ROS could not start: {error}") from error
        self.executor = SingleThreadedExecutor(context=self.context)
        self.executor.add_node(self.node)
        self.log = _Log(self.node.get_logger())
        self.settings = SimpleNamespace()
        self.ending = ""  # why the process is to end
        self.simulated_time: bool = self.node.get_parameter("use_sim_time").value
        self._launcher = 0
        self._spun, self._answering = -math.inf, Every(_ANSWER_PERIOD_S)
        self._services: list[Any] = []
        self._waiting_for = ""

    @classmethod
    @contextmanager
    def for_executable(cls, name: str) -> Iterator["Runtime"]:
        """The runtime of one of this package's executables, with its settings and signals."""
        runtime = cls(name, sys.argv)
        try:
            for ending in ENDING_SIGNALS:
                signal.signal(ending, runtime._on_signal)
            runtime._launcher = int(os.environ.get(LAUNCHER_VARIABLE, 0))
            runtime.read_settings(name)
            yield runtime
        finally:
            runtime.close()

    def close(self) -> None:
        self.executor.shutdown()
        self.node.destroy_node()
        self.context.try_shutdown()

    def _on_signal(self, number: int, frame: object) -> None:
        self.ending = f"it received {signal.Signals(number).name}"

    def read_settings(self, name: str) -> None:
        given = {key: p.value for key, p in self.node.get_parameters_by_prefix("").items()}
        self.settings = settings_for(name, given)
        for key, value in vars(self.settings).items():
            if key in given:
                self.node.undeclare_parameter(key)
            descriptor = ParameterDescriptor(
                description=PARAMETERS[key].description, read_only=True, dynamic_typing=True
            )
            self.node.declare_parameter(key, "" if value == [] else value, descriptor, True)

    def ticks(self, period: float, phase: Phase | None = None) -> Iterator[float]:
        """Tick until the process is to end."""
        gc.freeze()  # or a full collection walks every imported module in the middle of a tick
        gc.enable()
        if sys.platform == "linux":
            # Code that runs rarely, such as a stop's, must not have to be read from disk again.
            # Where locking is not permitted, this changes nothing.
            ctypes.CDLL(None).mlockall(_LOCK_PAGES_IN_USE)
        watching = Every(_ANSWER_PERIOD_S)
        for now in ticks(period, phase):
            if self._launcher and watching.due(now) and os.getppid() != self._launcher:
                self.ending = "the process that launched it ended"
            if self.ending:
                return
            yield now

    def serve(self, now: float, period: float = _SPIN_PERIOD_S) -> None:
        """Answer this node's own services. Each `period`, let rclpy do one job of its own too."""
        if self._answering.due(now):
            for service in self._services:
                request, header = service.handle.service_take_request(Trigger.Request)
                if header is not None:
                    service.send_response(service.callback(request, Trigger.Response()), header)
        if now - self._spun >= period:
            self._spun = now
            self.executor.spin_once(timeout_sec=0)

    def prioritise(self, above: int = 0) -> None:
        """Give this thread the priority and the core that the settings ask for, if permitted."""
        priority, cpu = self.settings.priority, getattr(self.settings, "cpu", -1)
        if cpu >= 0:
            check_choice("cpu", cpu, sorted(os.sched_getaffinity(0)))
            os.sched_setaffinity(0, {cpu})
        if priority:
            try:
                os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(priority + above))
            except PermissionError:
                self.log.warning(
                    "Real-time priority is not permitted: raise rtprio in limits.conf."
                )

    def call_command(self, service: str) -> str:
        """The command that calls one of this node's services."""
        name = self.node.get_fully_qualified_name()
        return f"ros2 service call {name}/{service} std_srvs/srv/Trigger"

    def offer(self, name: str, action: Callable[[], str]) -> None:
        """Offer `~/name`. The action returns its message, or refuses with an `InputError`."""

        def answer(request: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
            try:
                response.message, response.success = action(), True
            except (InputError, OSError) as error:
                response.message, response.success = str(error), False
            return response

        self._services.append(
            self.node.create_service(Trigger, f"~/{name}", answer, callback_group=Polled())
        )

    def resolve(self, topic: str) -> str:
        """A topic's full name, after namespace and remapping."""
        try:
            return self.node.resolve_topic_name(topic)
        except (RuntimeError, ValueError) as error:
            raise InputError(
                f"{topic!r} is not a ROS name. Use letters, digits, underscores and slashes."
            ) from error

    def say_waiting(self, missing: list[str], ready: str) -> None:
        """Log what is missing, or `ready` if nothing is, whenever that changes."""
        text = f"Waiting for {'; '.join(missing)}." if missing else ready
        if text != self._waiting_for:
            self._waiting_for = text
            self.log.info(text)


def ros_arguments(namespace: str, parameters: Mapping[str, object] | None = None) -> list[str]:
    """Command-line arguments for a node. Values are passed as text, whatever they hold."""
    words = ["--ros-args", "-r", f"__ns:=/{namespace.strip('/')}"]
    for name, value in (parameters or {}).items():
        text = str(value).replace("'", "''")
        words += [
            "-p",
            f"{name}:={text.lower()}" if name == "use_sim_time" else f"{name}:='{text}'",
        ]
    return words
