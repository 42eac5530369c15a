"""A live window on an arm, its goal and its task's objects."""

import os
import sys
import threading
import time

import mujoco
import numpy as np

from bc_policy.control.robot import Robot
from bc_policy.control.rollout import Rollout
from bc_policy.errors import InputError
from bc_policy.sim.drawing import Block, Moment, Rod, shapes
from bc_policy.sim.task import Task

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


class Viewer:
    def __init__(self, robot: Robot, task: Task | None = None) -> None:
        if sys.platform == "linux" and not {"DISPLAY", "WAYLAND_DISPLAY"} & set(os.environ):
            raise InputError("The viewer needs a display, and DISPLAY is not set.")
        import mujoco.viewer

        self._robot, self._task = robot, task
        model = mujoco.MjModel.from_xml_string(_WORLD)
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

    def show(self, moment: Moment) -> None:
        drawn = shapes(self._robot, self._task, moment)
        with self._window.lock():
            scene = self._window.user_scn
            scene.ngeom = len(drawn)
            for geom, shape in zip(scene.geoms, drawn):
                _make(geom, shape)
        self._window.sync()

    def play(self, run: Rollout) -> Rollout:
        """Show a run at its own pace, unless the window has been closed."""
        began = time.monotonic()
        while self.open and (elapsed := time.monotonic() - began) < run.time[-1]:
            self.show(Moment.of(run, elapsed))
            time.sleep(FRAME_PERIOD_S)
        return run


def _make(geom: "mujoco.MjvGeom", shape: Rod | Block) -> None:
    kinds, colour = mujoco.mjtGeom, np.array(shape.colour, "f")
    if isinstance(shape, Block):
        size, rotation = np.array(shape.half_size), shape.rotation.flatten()
        mujoco.mjv_initGeom(geom, kinds.mjGEOM_BOX, size, shape.centre.copy(), rotation, colour)
        return
    size, start, end = np.full(3, shape.radius), shape.start.copy(), shape.end.copy()
    mujoco.mjv_initGeom(geom, kinds.mjGEOM_SPHERE, size, start, np.eye(3).ravel(), colour)
    if np.linalg.norm(end - start) > 1e-6:
        mujoco.mjv_connector(geom, kinds.mjGEOM_CAPSULE, shape.radius, start, end)
