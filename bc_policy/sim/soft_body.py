"""A cloth or a cable in MuJoCo, as a flex whose edges resist stretching.

It collides with the table and the pegs, and not with itself or the fingers. Fingers that close
within 2 cm of a vertex hold it until they open.
"""

from collections.abc import Mapping

import mujoco
import numpy as np

from bc_policy.sim import props
from bc_policy.sim.props import Soft

TOOL_BODY = "bc_policy tool"
MAX_TIMESTEP_S = 0.005

_PREFIX = "bc_policy soft/"
_REACH_M = 0.02
_CLOSED = 0.7  # closure
_FRICTION = 0.8
_STRETCH_S = 0.02  # the time constant with which an edge regains its length

# Without the body, MuJoCo 3 loses a pinned flex when it is attached.
_MODEL = """
<mujoco><worldbody><body name="anchor">
  <flexcomp name="vertex" type="direct" dim="{dim}" point="{points}" element="{elements}"
            radius="{radius}" mass="{mass}">
    <edge equality="true" solref="{stretch} 1"/>
    <contact selfcollide="none" priority="1" friction="{friction}"/>
    {pin}
  </flexcomp>
</body></worldbody></mujoco>
"""


def add_soft_body(
    spec: "mujoco.MjSpec", soft: Soft, objects: np.ndarray, factors: Mapping[str, float]
) -> None:
    """`factors` are on the usual stiffness, mass and friction."""
    vertices, pegs = np.split(objects[:, :3], [soft.vertices])
    text = _MODEL.format(
        dim=len(soft.elements[0]) - 1,
        points=" ".join(map(str, vertices.ravel().tolist())),
        elements=" ".join(map(str, np.ravel(soft.elements).tolist())),
        radius=soft.radius,
        mass=soft.mass * factors["mass"],
        stretch=_STRETCH_S / factors["stiffness"] ** 0.5,
        friction=_FRICTION * factors["friction"],
        pin='<pin id="0"/>' * soft.pinned,
    )
    body = mujoco.MjSpec.from_string(text)
    body.option.integrator = spec.option.integrator
    spec.attach(body, prefix=_PREFIX, frame=spec.worldbody.add_frame())
    for peg in pegs:
        ends = (*peg, *peg[:2], peg[2] + props.PEG_HEIGHT_M)
        size = (props.PEG_RADIUS_M, 0.0, 0.0)
        spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_CAPSULE, fromto=ends, size=size)
    for geom in spec.body(TOOL_BODY).find_all(mujoco.mjtObj.mjOBJ_GEOM):
        geom.contype = geom.conaffinity = 0
    for vertex in range(soft.pinned, soft.vertices):
        spec.add_equality(
            name=f"{_PREFIX}pinch {vertex}",
            type=mujoco.mjtEq.mjEQ_CONNECT,
            objtype=mujoco.mjtObj.mjOBJ_BODY,
            name1=TOOL_BODY,
            name2=f"{_PREFIX}vertex_{vertex}",
            active=False,
        )


class SoftBody:
    def __init__(
        self, model: "mujoco.MjModel", data: "mujoco.MjData", soft: Soft, objects: np.ndarray
    ) -> None:
        self._model, self._data, self._soft, self._objects = model, data, soft, objects
        self._closed = False
        self._pinch: int | None = None

    def objects(self) -> np.ndarray:
        objects = self._objects.copy()
        objects[: self._soft.vertices, :3] = self._data.flexvert_xpos
        return objects

    def follow(self, closure: float) -> None:
        """Take hold or let go, as the fingers close or open."""
        data, was_closed, self._closed = self._data, self._closed, closure > _CLOSED
        if self._pinch is not None and not self._closed:
            data.eq_active[self._pinch], self._pinch = False, None
        if self._closed and not was_closed:
            tool, first = data.body(TOOL_BODY), int(self._soft.pinned)
            offsets = data.flexvert_xpos[first:] - tool.xpos
            nearest = int(np.linalg.norm(offsets, axis=1).argmin())
            if np.linalg.norm(offsets[nearest]) < _REACH_M:
                self._pinch = self._model.equality(f"{_PREFIX}pinch {first + nearest}").id
                anchor = offsets[nearest] @ tool.xmat.reshape(3, 3)
                self._model.eq_data[self._pinch, :6] = *anchor, 0.0, 0.0, 0.0
                data.eq_active[self._pinch] = True
