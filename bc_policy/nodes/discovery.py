"""Learns what is being driven: the controller's joints and kind, and the robot's description."""

import math
from typing import Any

from rcl_interfaces.srv import GetParameters
from std_msgs.msg import String

from bc_policy.control.robot import Robot
from bc_policy.control.urdf import Description, read_urdf
from bc_policy.errors import InputError, check_choice, listing
from bc_policy.nodes.inlets import LatchedInlet
from bc_policy.nodes.parameters import PARAMETERS
from bc_policy.nodes.runtime import Runtime

_RETRY_S = 1.0


class ControllerProbe:
    """Asks a controller for its joints and kind. What the user gave must agree with its answer."""

    # Asked one by one, since an unknown name empties the whole reply.
    _QUESTIONS = ("joints", "interface_name")

    def __init__(self, runtime: Runtime) -> None:
        settings = runtime.settings
        self.name = runtime.resolve(settings.controller)
        self.joints: list[str] = settings.joints
        self.kind: str = settings.command_kind
        if len(set(self.joints)) < len(self.joints):
            raise InputError(f"joints names a joint twice: {listing(self.joints)}.")
        self._node = runtime.node
        self._client = runtime.node.create_client(GetParameters, f"{self.name}/get_parameters")
        self._answers: dict[str, Any] = {}
        self._pending: Any = None
        self._asked_at = -math.inf

    @property
    def answered(self) -> bool:
        return len(self._answers) == len(self._QUESTIONS)

    @property
    def present(self) -> bool:
        return self._client.service_is_ready()

    @property
    def known(self) -> bool:
        """A controller that is there is heard out, even if the user has said everything."""
        heard = self.answered or not self.present
        return bool(self.joints and self.kind and heard)

    def poll(self, now: float) -> None:
        if self.answered:
            return None
        if self._pending and self._pending.done():
            values = self._pending.result().values
            answer = values and (list(values[0].string_array_value) or values[0].string_value)
            self._answers[self._QUESTIONS[len(self._answers)]] = answer or None
            self._pending, self._asked_at = None, -math.inf
            if self.answered:
                return self._conclude()
        if now - self._asked_at > _RETRY_S and self.present:
            if self._pending:
                self._client.remove_pending_request(self._pending)
            request = GetParameters.Request(names=[self._QUESTIONS[len(self._answers)]])
            self._pending, self._asked_at = self._client.call_async(request), now
        return None

    def _conclude(self) -> None:
        joints, kind = self._answers["joints"], self._answers["interface_name"]
        for name, given, told in (
            ("joints", self.joints, joints),
            ("command_kind", self.kind, kind),
        ):
            if given and told and given != told:
                raise InputError(f"{name} is set to {given}, but {self.name} says {told}.")
            if not given and not told:
                raise InputError(
                    f"{self.name} does not say its {name}, and a guess could make the arm lunge. "
                    f"Choose another controller, or set {name}."
                )
        self.joints, self.kind = joints or self.joints, kind or self.kind
        check_choice(
            f"kind of controller {self.name}:", self.kind, PARAMETERS["command_kind"].choices
        )

    def missing(self) -> list[str]:
        if self.known:
            return []
        others = [
            name.removesuffix("/get_parameters")
            for name, _ in self._node.get_service_names_and_types()
            if name.endswith("_controller/get_parameters")
        ]
        return [
            f"the controller {self.name} (controllers found: {listing(others)}; "
            "or set joints and command_kind)"
        ]


class RobotFinder:
    """Builds the arm from the `urdf` parameter, or else from `robot_description`."""

    def __init__(self, runtime: Runtime, tip_link: str) -> None:
        self._tip_link = tip_link
        self._urdf = runtime.settings.urdf and read_urdf(runtime.settings.urdf)
        self._inlet = None if self._urdf else LatchedInlet(runtime, "robot_description", String)
        self._check(runtime.settings.joints)

    def poll(self) -> bool:
        """Whether the description has come."""
        if self._inlet and not self._urdf:
            self._inlet.match()
            if message := self._inlet.newest():
                self._urdf = message.data
                self._check([])
        return bool(self._urdf)

    def _check(self, joints: list[str]) -> None:
        if self._urdf:
            description = Description(self._urdf)
            if self._tip_link:
                description.arm(self._tip_link)
            for joint in joints:
                check_choice("joint", joint, description.joints)

    def build(self, controlled: list[str]) -> Robot:
        """The arm, all of whose joints must be among the controller's, if those are known."""
        self._check(controlled)
        robot = Robot(self._urdf, self._tip_link, among=controlled)
        if controlled and (loose := [joint for joint in robot.joints if joint not in controlled]):
            raise InputError(
                f"Link {robot.tip_link!r} is moved by {listing(loose)}, but the controller only "
                f"has {listing(controlled)}. Choose another controller or tip_link."
            )
        return robot

    def missing(self) -> list[str]:
        return (
            [f"a URDF on {self._inlet.topic} (or set urdf)"]
            if self._inlet and not self._urdf
            else []
        )
