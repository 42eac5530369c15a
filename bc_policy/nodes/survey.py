"""Finds the arm in the live graph, and says what stands in the way of moving it.

`bc_policy check` and the executor's `~/start` both ask this. It commands nothing.
"""

import time

from rclpy.qos import DurabilityPolicy
from sensor_msgs.msg import JointState

from bc_policy.control.policy import Policy
from bc_policy.control.policy_file import load_policy
from bc_policy.control.robot import Robot
from bc_policy.control.sensors import on_topics
from bc_policy.control.spaces import JointTorque
from bc_policy.control.states import STATE_TIMEOUT_S
from bc_policy.errors import InputError, listing
from bc_policy.nodes.inlets import Inlet
from bc_policy.nodes.joint_states import JointTracker
from bc_policy.nodes.outputs import UNKNOWN_NODE, listeners
from bc_policy.nodes.parameters import EFFORT, command_topic
from bc_policy.nodes.probes import ControllerProbe, ManagerProbe, RobotFinder
from bc_policy.nodes.runtime import Runtime
from bc_policy.nodes.transport import uses_shared_memory

_OUR_NODES = ("executor_node", "watchdog_node")  # dead ones linger in the graph, and are no rivals
_TOO_SLOW_HZ = 1.2 / STATE_TIMEOUT_S
_SLOW_HZ = 50.0
_SKEW_S = 1.0


class Survey:
    """Once `poll` returns true, `robot`, `tracker` and `topic` are set."""

    robot: Robot
    tracker: JointTracker
    topic: str

    def __init__(self, runtime: Runtime) -> None:
        self._runtime, settings = runtime, runtime.settings
        self.policy: Policy | None = load_policy(settings.policy) if settings.policy else None
        taught_tip = self.policy.require_setting().tip_link if self.policy else ""
        self.probe = ControllerProbe(runtime)
        self.manager = ManagerProbe(runtime, self.probe.name)
        self._finder = RobotFinder(
            runtime, settings.urdf, settings.tip_link or taught_tip, settings.joints
        )
        self.states = Inlet(runtime, settings.state_topic, JointState)
        self._shared_memory = uses_shared_memory()
        self.found = False
        self.state_rate: float | None = None
        self._counted = 0.0, 0

    def poll(self, now: float) -> bool:
        self.probe.poll()
        if not self.found and self._finder.poll() and self.probe.known:
            self._find_arm()
            self._counted = now, 0
        if self.found and now - self._counted[0] >= 1.0:
            count = self.tracker.count - self._counted[1]
            # A second in which states began to come says nothing of their rate.
            steady = self._counted[1] > 0 and count > 0 and self.state_rate != 0
            self.state_rate = count / (now - self._counted[0]) if steady or not count else None
            self._counted = now, self.tracker.count
        return self.found

    def _find_arm(self) -> None:
        settings, kind = self._runtime.settings, self.probe.kind
        self.robot = robot = self._finder.build(self.probe.joints, settings.tip_offset)
        if self.policy:
            self.policy.check_fits(robot)
            setting = self.policy.require_setting()
            if setting.action_space == JointTorque.name and kind != EFFORT:
                raise InputError(
                    f"The policy gives torques, but {self.probe.name} is a {kind} controller. "
                    "Choose an effort controller."
                )
            if setting.has_gripper and not settings.gripper_joint:
                raise InputError(
                    "The policy works a gripper. Set gripper_joint as it was recorded."
                )
        self.topic = self._runtime.resolve(command_topic(settings.controller, kind))
        self.tracker, self.found = JointTracker(robot.joints), True

    def missing(self, now: float, commanding: bool = True) -> list[str]:
        """What must change before the arm may move, each with its remedy."""
        missing = self._finder.missing() + self.probe.missing()
        if not self.found:
            return missing + self._missing_states()
        if stale := self.tracker.missing(self.states.topic, now, STATE_TIMEOUT_S):
            missing += self._missing_states() or stale
        if self.state_rate and self.state_rate < _TOO_SLOW_HZ:
            missing.append(
                f"faster joint states (they come at {self.state_rate:.0f} Hz; "
                "set state_topic to the driver's own topic)"
            )
        for sensor in on_topics(self.policy.require_setting().sensors) if self.policy else ():
            if not self._runtime.node.count_publishers(
                topic := self._runtime.resolve(sensor.topic)
            ):
                missing.append(f"a publisher on {topic}, which the policy reads")
        return (
            missing + self.manager.missing() + self._missing_commands() if commanding else missing
        )

    def _missing_states(self) -> list[str]:
        node = self._runtime.node
        if node.count_publishers(self.states.topic):
            return []
        others = [
            topic
            for topic, types in node.get_topic_names_and_types()
            if "sensor_msgs/msg/JointState" in types and not topic.endswith("/action")
            if node.count_publishers(topic)
        ]
        remedy = f"set state_topic to one of: {listing(others)}" if others else "start the driver"
        return [f"joint states on {self.states.topic} ({remedy})"]

    def _missing_commands(self) -> list[str]:
        node = self._runtime.node
        missing = [
            f"{publisher.node_name} to stop publishing on {self.topic} (two drivers would fight)"
            for publisher in node.get_publishers_info_by_topic(self.topic)
            if publisher.node_name not in (*_OUR_NODES, UNKNOWN_NODE)
        ]
        subscribers = listeners(node, self.topic)
        latching = DurabilityPolicy.TRANSIENT_LOCAL
        if not subscribers:
            missing.append(f"a subscriber to {self.topic} (is the controller configured?)")
        elif all(listener.qos_profile.durability == latching for listener in subscribers):
            missing.append(f"a compatible QoS on {self.topic} (make its subscriber volatile)")
        return missing

    def warnings(self) -> list[str]:
        """What is amiss, but does not keep the arm from moving."""
        warnings = []
        if self._shared_memory:
            warnings.append(
                "Your Fast DDS settings use shared memory, where a killed executor can keep the "
                "watchdog from the controller for seconds. Allow UDP only."
            )
        if self.state_rate and _TOO_SLOW_HZ <= self.state_rate < _SLOW_HZ:
            warnings.append(
                f"Joint states come at only {self.state_rate:.0f} Hz, so motion will be rough. "
                "If the driver has a faster topic, set state_topic."
            )
        stamp = self.tracker.stamp if self.found else 0.0
        if (
            stamp
            and not self._runtime.simulated_time
            and abs(skew := stamp - time.time()) > _SKEW_S
        ):
            warnings.append(
                f"The driver's clock is {abs(skew):.1f} s {'ahead of' if skew > 0 else 'behind'} "
                "this one. Synchronise them, or set use_sim_time:=true for a simulator."
            )
        return warnings
