"""`sim_node`: the simulated arm behind ros2_control's topics.

As with a real driver, joints come in alphabetical order, efforts that are not measured are NaN,
continuous joints wrap at ±π, and a gripper sends messages of its own on the same topic.
"""

import math
import time

import numpy as np
from geometry_msgs.msg import Pose, PoseArray, PoseStamped
from sensor_msgs.msg import Image, JointState, PointCloud2
from std_msgs.msg import Float64MultiArray, Header, String

from bc_policy.control.goals import goal_quaternion
from bc_policy.control.rollout import Trial
from bc_policy.control.sensors import CLOUD, POSE, sensor_spans
from bc_policy.control.setting import Gripper
from bc_policy.control.urdf import read_urdf
from bc_policy.data.camera_messages import frame_message
from bc_policy.data.messages import JointStateEncoder, decode_floats, typestore
from bc_policy.errors import listing
from bc_policy.nodes.inlets import LATCHED, Inlet
from bc_policy.nodes.onlooker import OBJECTS_TOPIC
from bc_policy.nodes.pacing import Every
from bc_policy.nodes.parameters import TEACHING, gripper_of
from bc_policy.nodes.runtime import Runtime
from bc_policy.nodes.sim_controllers import SimulatedController
from bc_policy.sim.arm import SimulatedArm
from bc_policy.sim.camera import Camera
from bc_policy.sim.drawing import Moment
from bc_policy.sim.task import EVALUATION, LIVE, Task, episode_rng
from bc_policy.sim.tasks import make_task

_LONGEST_STEP_S = 0.1
_GRIPPER_PERIOD_S = 0.02
_GRIPPER_STROKE_S = 0.4
_TRACKER_PERIOD_S = 1 / 60
_CAMERA_PERIOD_S = 1 / 30


class _SimulatedGripper:
    """Fingers that move to the position on their topic, or else to the arm controller's.

    Only a task's own can hold anything.
    """

    def __init__(self, runtime: Runtime, gripper: Gripper, arm: SimulatedArm | None) -> None:
        self._arm, topic = arm, runtime.settings.gripper_interface
        self._inlet = Inlet(runtime, topic, Float64MultiArray) if topic else ()
        self._publisher = runtime.node.create_publisher(JointState, runtime.settings.state_topic, 1)
        self._encode = JointStateEncoder([gripper.joint])
        self.position = self._target = self._open = gripper.open
        self._step = abs(gripper.closed - gripper.open) * _GRIPPER_PERIOD_S / _GRIPPER_STROKE_S
        self._timer = Every(_GRIPPER_PERIOD_S)

    def reset(self) -> None:
        self.position = self._target = self._open

    def tick(self, now: float, target: float | None) -> None:
        if self._timer.due(now):
            self._target = self._target if target is None else target
            for data, _ in self._inlet:
                self._target = next(iter(decode_floats(data)), self._target)
            self.position += min(max(self._target - self.position, -self._step), self._step)
            if self._arm:
                self._arm.move_finger(self._target)
                self.position = self._arm.finger
            self._publisher.publish(
                self._encode(time.time_ns(), [self.position], [math.nan], [math.nan])
            )


def _pose(pose: np.ndarray) -> Pose:
    message = Pose()
    point, turn = message.position, message.orientation
    point.x, point.y, point.z = pose[:3].tolist()
    if len(pose) > 3:
        turn.x, turn.y, turn.z, turn.w = goal_quaternion(pose)
    return message


class _Tracker:
    """Publishes the task's sensors as a tracker would, and all its objects for onlookers."""

    def __init__(self, runtime: Runtime, task: Task) -> None:
        self._task, self._node, self._timer = task, runtime.node, Every(_TRACKER_PERIOD_S)
        self._objects = runtime.node.create_publisher(PoseArray, OBJECTS_TOPIC, 1)
        self._sensors = [
            runtime.node.create_publisher(PoseStamped if s.kind == POSE else PoseArray, s.topic, 1)
            for s in task.sensors
        ]

    def tick(self, now: float, arm: SimulatedArm) -> None:
        if not self._timer.due(now):
            return
        objects, header = arm.objects(), Header(stamp=self._node.get_clock().now().to_msg())
        if self._objects.get_subscription_count():
            self._objects.publish(PoseArray(header=header, poses=[*map(_pose, objects)]))
        readings = self._task.readings(objects)
        for publisher, (sensor, span) in zip(self._sensors, sensor_spans(self._task.sensors)):
            if sensor.kind == POSE:
                publisher.publish(PoseStamped(header=header, pose=_pose(readings[span])))
            else:
                points = readings[span].reshape(-1, 3)
                publisher.publish(PoseArray(header=header, poses=[*map(_pose, points)]))


class _Cameras:
    """Like a real driver, it only makes the frames that someone subscribes to."""

    def __init__(self, runtime: Runtime, task: Task, trial: Trial) -> None:
        self._task, self._camera, self._timer = task, Camera(task, trial), Every(_CAMERA_PERIOD_S)
        self._publishers = {
            camera: runtime.node.create_publisher(
                PointCloud2 if camera.kind == CLOUD else Image, camera.topic, 1
            )
            for camera in task.cameras
        }
        typestore()  # slow to load, so not in a tick

    def tick(self, now: float, arm: SimulatedArm) -> None:
        if not self._timer.due(now):
            return
        if seen := [c for c, out in self._publishers.items() if out.get_subscription_count()]:
            moment = Moment(np.array(arm.read()[0]), None, arm.objects(), arm.closure)
            for camera, frame in zip(seen, self._camera.shoot(moment, seen)):
                self._publishers[camera].publish(
                    frame_message(camera.kind, frame, time.time_ns())[1]
                )


class SimNode:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime, settings, node = runtime, runtime.settings, runtime.node
        self._task = task = make_task(
            settings.task or "reach", settings.urdf and read_urdf(settings.urdf), settings.tip_link
        )
        self._robot = robot = self._task.robot
        self._controller = SimulatedController(runtime, robot)
        self._arm = SimulatedArm(task)
        gripper, holding = gripper_of(settings), self._arm if task.gripper else None
        self._gripper = _SimulatedGripper(runtime, gripper, holding) if gripper else None
        trial = self._draw(0)._replace(start=task.ready)
        self._arm.reset(trial)
        self._episode = 0

        self._order = np.argsort(robot.joints).tolist()
        self._encode = JointStateEncoder(sorted(robot.joints), robot.description.root)
        self._states = node.create_publisher(JointState, settings.state_topic, LATCHED)
        self._goals = node.create_publisher(PoseStamped, "goal", LATCHED)
        self._senders: list[_Tracker | _Cameras] = []
        if len(trial.objects):
            self._senders += [_Tracker(runtime, task), _Cameras(runtime, task, trial)]
        node.create_publisher(String, "robot_description", LATCHED).publish(String(data=robot.urdf))
        runtime.offer("reset", self._reset)
        runtime.log.info(
            f"Simulating {listing(robot.joints)}. For a new trial: {runtime.call_command('reset')}"
        )

    def tick(self, now: float, elapsed: float) -> None:
        self._read_commands()
        self._controller.drive(self._arm, min(elapsed, _LONGEST_STEP_S))
        self._publish_state()
        if self._gripper:
            self._gripper.tick(now, self._controller.finger)
        for sender in self._senders:
            sender.tick(now, self._arm)

    def _read_commands(self) -> None:
        finger = [self._gripper.position] if self._gripper else []
        self._controller.read(self._arm.read()[0] + finger)

    def _publish_state(self) -> None:
        q, qd = self._arm.read()
        for joint in self._robot.continuous:
            q[joint] = math.remainder(q[joint], math.tau)
        q, qd = ([values[index] for index in self._order] for values in (q, qd))
        self._states.publish(self._encode(time.time_ns(), q, qd, [math.nan] * len(q)))

    def _draw(self, episode: int) -> Trial:
        settings = self._runtime.settings
        stream = LIVE if settings.trials == TEACHING else EVALUATION
        return self._task.draw(episode_rng(settings.seed, stream, episode))

    def _reset(self) -> str:
        trial = self._draw(self._episode)
        self._episode += 1
        self._read_commands()
        self._controller.reset()
        self._arm.reset(trial)
        if self._gripper and self._task.gripper:
            self._gripper.reset()
        self._publish_state()
        if trial.goal is None:
            return "The arm is at a new start."
        header = Header(frame_id=self._robot.description.root)
        self._goals.publish(PoseStamped(header=header, pose=_pose(trial.goal)))
        return f"The goal is at {trial.goal[:3].round(3).tolist()}."


def run(runtime: Runtime) -> None:
    sim, period = SimNode(runtime), 1 / runtime.settings.state_rate
    last = time.monotonic() - period
    for now in runtime.ticks(period):
        sim.tick(now, now - last)
        last = now
        runtime.serve(now, period=0.02)
