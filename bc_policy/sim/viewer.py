"""A live window on an arm and its goal. The arm is drawn as a skeleton, so it needs no meshes."""

import os
import sys
import threading
import time
from itertools import pairwise

import mujoco
import numpy as np

from bc_policy.control.robot import Robot
from bc_policy.control.rollout import GOAL_TOLERANCE_M, Rollout
from bc_policy.errors import InputError

FRAME_PERIOD_S = 1 / 30

_WORLD = """
<mujoco model="bc_policy">
  <asset>
    <texture name="tiles" type="2d" builtin="checker" rgb1=".25 .3 .35" rgb2=".3 .35 .4"
             width="64" height="64"/>
    <material name="tiles" texture="tiles" texrepeat="8 8"/>
  </asset>
  <worldbody>
    <light pos="0 0 3" castshadow="false"/>
    <geom type="plane" size="2 2 .1" pos="0 0 -.03" material="tiles" rgba="1 1 1 .7"/>
  </worldbody>
</mujoco>
"""
_LINK, _JOINT, _TIP, _GOAL = (
    (0.8, 0.8, 0.85, 1),
    (0.3, 0.5, 0.9, 1),
    (1, 0.5, 0.1, 1),
    (0.2, 0.9, 0.3, 0.6),
)


class Viewer:
    def __init__(self, robot: Robot) -> None:
        if sys.platform == "linux" and not {"DISPLAY", "WAYLAND_DISPLAY"} & set(os.environ):
            raise InputError("The viewer needs a display, and DISPLAY is not set.")
        import mujoco.viewer

        self._robot, model = robot, mujoco.MjModel.from_xml_string(_WORLD)
        before = set(threading.enumerate())
        try:
            self._window = mujoco.viewer.launch_passive(
                model, mujoco.MjData(model), show_left_ui=False, show_right_ui=False
            )
        except RuntimeError as error:
            raise InputError(f"The viewer cannot open: {error}") from error
        self._threads = set(threading.enumerate()) - before
        camera = self._window.cam
        camera.lookat[:], camera.distance = (0, 0, 0.3 * robot.length), 2.2 * robot.length
        camera.azimuth, camera.elevation = 135, -25

    @property
    def open(self) -> bool:
        return self._window.is_running()

    def close(self) -> None:
        self._window.close()
        for thread in self._threads:  # the interpreter crashes if it ends while one still draws
            thread.join(timeout=10)

    def show(self, q: np.ndarray, goal: np.ndarray | None) -> None:
        self._robot.update(q)
        points, radius = self._robot.skeleton(), 0.022 * self._robot.length
        points = np.vstack((points[0] * (1, 1, 0), points))
        with self._window.lock():
            self._window.user_scn.ngeom = 0
            for start, end in pairwise(points):
                if np.linalg.norm(end - start) > 1e-6:
                    capsule = mujoco.mjtGeom.mjGEOM_CAPSULE
                    mujoco.mjv_connector(
                        self._ball(start, radius, _LINK), capsule, radius, start, end
                    )
                self._ball(start, 1.3 * radius, _JOINT)
            self._ball(points[-1], 1.4 * radius, _TIP)
            if goal is not None:
                self._ball(goal[:3].copy(), radius + GOAL_TOLERANCE_M, _GOAL)
        self._window.sync()

    def play(self, run: Rollout) -> Rollout:
        """Show a run at its own pace, unless the window has been closed."""
        began = time.monotonic()
        while self.open and (elapsed := time.monotonic() - began) < run.time[-1]:
            self.show(run.q[np.searchsorted(run.time, elapsed)].copy(), run.goal)
            time.sleep(FRAME_PERIOD_S)
        return run

    def _ball(
        self, centre: np.ndarray, radius: float, colour: tuple[float, ...]
    ) -> "mujoco.MjvGeom":
        scene = self._window.user_scn
        shape = scene.geoms[scene.ngeom]
        scene.ngeom += 1
        sphere = mujoco.mjtGeom.mjGEOM_SPHERE
        mujoco.mjv_initGeom(
            shape, sphere, np.full(3, radius), centre, np.eye(3).ravel(), np.array(colour, "f")
        )
        return shape
