"""Where a frame is, in the URDF's root frame: by the arm's kinematics, or else by tf."""

from importlib.util import find_spec

import numpy as np

from bc_policy.control.robot import Robot
from bc_policy.control.states import Vector
from bc_policy.errors import InputError
from bc_policy.nodes.runtime import Runtime
from bc_policy.nodes.tf_listener import TfListener


class Frames:
    """Places frames. Call `poll` regularly, or a slow tf frame may have to be waited for."""

    def __init__(self, runtime: Runtime, robot: Robot) -> None:
        self._runtime, self._robot, description = runtime, robot, robot.description
        self._links = [
            link
            for link in description.links
            if all(joint.name in robot.joints for joint in description.chain(link))
        ]
        self._has_tf = find_spec("tf2_msgs") is not None
        self._tf: TfListener | None = None

    def poll(self, now: float) -> None:
        """Keep up with tf, once a frame has needed it."""
        if self._tf:
            self._tf.poll(now)

    def pose(self, frame: str, q: Vector, now: float) -> tuple[np.ndarray, np.ndarray] | None:
        """Return a frame's 3×3 rotation and its origin in m, with the arm at `q`. "" is the root.

        Returns None while tf may yet tell, and raises `InputError` once it has failed to.
        """
        self._robot.nudge(np.array(q))
        frame = frame.lstrip("/")
        if not frame or frame in self._links or not self._has_tf:
            try:
                return self._robot.link_pose(frame)
            except InputError as error:
                raise InputError(f"{error} Other frames need tf2_msgs.") from error
        self._tf = self._tf or TfListener(self._runtime, self._links)
        if (found := self._tf.lookup(frame, now)) is None:
            return None
        link, pose = found
        rotation, origin = self._robot.link_pose(link)
        return rotation @ pose[:3, :3], rotation @ pose[:3, 3] + origin
