"""Learns what is being driven: the controller's joints and kind, and the robot's description."""

from collections.abc import Sequence
from importlib.util import find_spec
from typing import Any

from rcl_interfaces.srv import GetParameters
from std_msgs.msg import String

from bc_policy.control.robot import Robot
from bc_policy.control.urdf import Description, read_urdf
from bc_policy.errors import InputError, check_choice, listing
from bc_policy.nodes.calls import Caller
from bc_policy.nodes.inlets import LatchedInlet
from bc_policy.nodes.parameters import KINDS, TRAJECTORY
from bc_policy.nodes.runtime import Runtime


class ControllerProbe:
    """Asks a controller for its joints and kind. What the user gave must agree with its answer."""

    # Asked one by one, since an unknown name empties the whole reply.
    _QUESTIONS = ("joints", "command_interfaces", "interface_name")

    def __init__(self, runtime: Runtime) -> None:
        settings = runtime.settings
        self.name = runtime.resolve(settings.controller)
        self.joints: list[str] = settings.joints
        self.kind: str = settings.command_kind
        if len(set(self.joints)) < len(self.joints):
            raise InputError(f"joints names a joint twice: {listing(self.joints)}.")
        self._node = runtime.node
        self.caller = Caller(runtime, GetParameters, f"{self.name}/get_parameters")
        self._answers: list[Any] = []

    @property
    def answered(self) -> bool:
        return len(self._answers) == len(self._QUESTIONS)

    @property
    def known(self) -> bool:
        """A controller that is there is heard out, even if the user has said everything."""
        heard = self.answered or not self.caller.present
        return bool(self.joints and self.kind and heard)

    def poll(self) -> None:
        while not self.answered:
            question = self._QUESTIONS[len(self._answers)]
            if (response := self.caller.ask(GetParameters.Request(names=[question]))) is None:
                return
            told = [
                list(value.string_array_value) or value.string_value for value in response.values
            ]
            self._answers.append(told[0] if told else None)
            if self.answered:
                self._conclude(*self._answers)

    def _conclude(self, joints: Any, command_interfaces: Any, interface_name: Any) -> None:
        # Some trajectory controllers' configs hold a stray interface_name, so that counts last.
        kind = TRAJECTORY if command_interfaces else interface_name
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
        check_choice(f"kind of controller {self.name}:", self.kind, KINDS)

    def missing(self) -> list[str]:
        if self.known:
            return []
        found = [
            f"{namespace.rstrip('/')}/{name}"
            for name, namespace in self._node.get_node_names_and_namespaces()
            if "controller" in name and name != "controller_manager"
        ]
        if self.caller.present:
            return [f"an answer from {self.name}"]
        return [
            f"the controller {self.name} (set controller to one that is loaded: {listing(found)}. "
            "Or set joints and command_kind)"
        ]


class ManagerProbe:
    """Asks the controller manager, if there is one, whether a controller is active."""

    def __init__(self, runtime: Runtime, controller: str) -> None:
        namespace, _, self._name = controller.rpartition("/")
        self._manager = f"{namespace}/controller_manager"
        self._caller = None
        self._controllers: list[Any] = []
        if find_spec("controller_manager_msgs"):
            from controller_manager_msgs.srv import ListControllers

            self._caller = Caller(runtime, ListControllers, f"{self._manager}/list_controllers")

    def poll(self, wait: float = 0.0) -> None:
        if self._caller is None or not self._caller.present:
            self._controllers = []
            return
        request = self._caller.type.Request()
        if response := self._caller.wait_for(request, wait) if wait else self._caller.ask(request):
            self._controllers = list(response.controller)

    def missing(self) -> list[str]:
        ours = next((c for c in self._controllers if c.name == self._name), None)
        if ours is None or ours.state == "active":
            return []
        joints = {name.rpartition("/")[0] for name in ours.required_command_interfaces}
        rivals = [
            other.name
            for other in self._controllers
            if any(name.rpartition("/")[0] in joints for name in other.claimed_interfaces)
        ]
        switch = f"ros2 control switch_controllers -c {self._manager} --activate {self._name}"
        switch += f" --deactivate {' '.join(rivals)}" * bool(rivals)
        return [f"{self._name}, which is {ours.state} (run: {switch})"]


class RobotFinder:
    """Builds the arm from the `urdf` parameter, or else from `robot_description`."""

    def __init__(
        self, runtime: Runtime, urdf_file: str, tip_link: str, joints: Sequence[str] = ()
    ) -> None:
        self._tip_link = tip_link
        self._urdf = urdf_file and read_urdf(urdf_file)
        self._inlet = None if self._urdf else LatchedInlet(runtime, "robot_description", String)
        self._check(joints)

    def poll(self) -> bool:
        """Whether the description has come."""
        if self._inlet and not self._urdf:
            self._inlet.match()
            if message := self._inlet.newest():
                self._urdf = message.data
                self._check([])
        return bool(self._urdf)

    def _check(self, joints: Sequence[str]) -> None:
        if self._urdf:
            description = Description(self._urdf)
            if self._tip_link:
                description.arm(self._tip_link)
            for joint in joints:
                check_choice("joint", joint, description.joints)

    def build(self, controlled: Sequence[str], tip_offset: Sequence[float] = ()) -> Robot:
        """The arm, all of whose joints must be among the controller's, if those are known."""
        self._check(controlled)
        robot = Robot(self._urdf, self._tip_link, controlled, tip_offset)
        if controlled and (loose := [joint for joint in robot.joints if joint not in controlled]):
            raise InputError(
                f"Link {robot.tip_link!r} is moved by {listing(loose)}, but the controller only "
                f"has {listing(controlled)}. Choose another controller or tip_link."
            )
        return robot

    def missing(self) -> list[str]:
        if self._inlet is None or self._urdf:
            return []
        return [f"a URDF on {self._inlet.topic} (start robot_state_publisher, or set urdf)"]
