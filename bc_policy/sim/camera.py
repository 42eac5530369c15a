"""An RGB-D camera above the far side of the table. It needs no display and no OpenGL.

Each surface is a flat polygon. Their numbers are painted from back to front, and each pixel's
depth is then where its ray meets its polygon's plane.
"""

import numpy as np
import pinocchio
from PIL import Image, ImageDraw

from bc_policy.control import pictures
from bc_policy.control.rollout import Trial
from bc_policy.control.sensors import CLOUD, COLOUR, DEPTH, Sensor
from bc_policy.sim import drawing
from bc_policy.sim.drawing import Block, Moment, Rod
from bc_policy.sim.task import Task

_OUTWARD_M, _ABOVE_M = 0.35, 0.65  # from the middle of the table
_HALF_VIEW = 0.4  # the tangent of half the angle of view
_OVERSAMPLING = 2
_PIXELS = _OVERSAMPLING * pictures.SIDE
_FLOOR = (0.3, 0.3, 0.32)
_SOFT = (0.25, 0.4, 0.8, 1.0)
_LIGHT = np.array((0.3, -0.5, 0.8))
_LINK_GIRTH = 3.0  # a real arm is this much thicker than the drawn one, and hides that much more
_TABLE_BAND_M = 0.003  # points this near the table's top are cropped from the cloud
_NEAREST_M = 0.05

_Faces = tuple[np.ndarray, np.ndarray]  # the four corners of each, and its colour


class Camera:
    """A trial's conditions displace it. Its points are placed as if they did not."""

    def __init__(self, task: Task, trial: Trial) -> None:
        self._task, self._conditions = task, trial.conditions
        self._rng = rng = np.random.default_rng(trial.seed)
        table = task.boxes[0]
        self._top = top = table.centre + np.array((0, 0, table.half_size[2]))
        outward = top * (1, 1, 0) / max(float(np.hypot(*top[:2])), 1e-9)
        origin = top + _OUTWARD_M * outward + (0, 0, _ABOVE_M)
        ahead, right = (top - origin) / np.linalg.norm(top - origin), np.cross((0, 0, 1), outward)
        axes = np.array((right, np.cross(ahead, right), ahead))
        self._calibrated = axes, origin
        shift, turn = (way / np.linalg.norm(way) for way in rng.normal(size=(2, 3)))
        self._origin = origin + shift * trial.conditions.get("camera_shift", 0.0)
        self._axes = axes @ pinocchio.exp3(turn * trial.conditions.get("camera_turn", 0.0))
        line = ((np.arange(1, _PIXELS, _OVERSAMPLING) + 0.5) / _PIXELS * 2 - 1) * _HALF_VIEW
        self._rays = np.dstack(np.broadcast_arrays(line, line[:, None], 1.0))

    def shoot(self, moment: Moment, cameras: list[Sensor]) -> list[np.ndarray]:
        corners, colours = self._faces(moment)
        normals = _unit(np.cross(corners[:, 2] - corners[:, 0], corners[:, 3] - corners[:, 1]))
        normals *= np.sign(np.einsum("fx,fx->f", normals, self._origin - corners[:, 0]))[:, None]
        seen = (corners - self._origin) @ self._axes.T
        numbers = self._paint(seen)

        planes = normals @ self._axes.T
        hit = numbers[1::_OVERSAMPLING, 1::_OVERSAMPLING]
        slopes = np.einsum("ijx,ijx->ij", planes[hit], self._rays)
        depth = (planes * seen[:, 0]).sum(axis=1)[hit] / np.where(slopes, slopes, 1e-9)
        depth = depth.clip(seen[..., 2].min(axis=1)[hit], seen[..., 2].max(axis=1)[hit])
        depth = np.where(hit < 0, np.nan, depth)
        frames = {}
        for kind in {camera.kind for camera in cameras}:
            if kind == COLOUR:
                lit = colours * (0.75 + 0.25 * normals @ _LIGHT)[:, None]
                palette = (255 * np.vstack((lit, _FLOOR))).astype(np.uint8)
                frames[kind] = pictures.colour_frame(palette.take(numbers, axis=0))
            elif kind == DEPTH:
                frames[kind] = depth
            else:
                frames[kind] = self._cloud(depth)
        return [self._noisy(camera.kind, frames[camera.kind]) for camera in cameras]

    def _noisy(self, kind: str, frame: np.ndarray) -> np.ndarray:
        if sigma := self._conditions.get("colour_noise" if kind == COLOUR else "sensor_noise"):
            frame = frame + self._rng.normal(
                0.0, sigma * (255 if kind == COLOUR else 1), frame.shape
            )
        if kind == COLOUR:
            return frame.clip(0, 255).astype(np.uint8)
        return pictures.cloud_frame(frame) if kind == CLOUD else pictures.depth_frame(frame, 1.0)

    def _cloud(self, depth: np.ndarray) -> np.ndarray:
        """All that stands on or above the table, the arm included."""
        points = (self._rays * depth[..., None]).reshape(-1, 3)
        heights = points @ self._axes[:, 2] + self._origin[2] - self._top[2]
        axes, origin = self._calibrated
        return points[heights > _TABLE_BAND_M] @ axes + origin

    def _paint(self, seen: np.ndarray) -> np.ndarray:
        """The number of the face at each pixel, or −1. The first, the table's top, is lowest."""
        depths = seen[..., 2:].clip(min=_NEAREST_M)
        places = (seen[..., :2] / depths / _HALF_VIEW + 1) * (_PIXELS / 2)
        outlines = places.reshape(-1, 8).tolist()
        picture = Image.new("I", (_PIXELS, _PIXELS), -1)
        polygon = ImageDraw.Draw(picture).polygon
        for face in (0, *(1 + np.argsort(-depths[1:].sum(axis=(1, 2)))).tolist()):
            polygon(outlines[face], face)
        return np.asarray(picture)

    def _faces(self, moment: Moment) -> _Faces:
        task, soft, points = self._task, self._task.soft, moment.objects[:, :3]
        drawn = drawing.rigid_shapes(task.robot, task, moment._replace(goal=None), _LINK_GIRTH)
        if soft and len(soft.elements[0]) == 2:
            drawn += [Rod(points[a], points[b], soft.radius, _SOFT) for a, b in soft.elements]
        parts = [self._block(shape) for shape in drawn if isinstance(shape, Block)]
        parts.append(self._rods([s for s in drawn if isinstance(s, Rod) and s.start is not s.end]))
        if soft and len(soft.elements[0]) == 3:
            corners = points[np.array(soft.elements)[:, [0, 1, 2, 2]]] + (0, 0, soft.radius)
            parts.append((corners, np.tile(_SOFT[:3], (len(corners), 1))))
        corners, colours = map(np.concatenate, zip(*parts))
        return corners, colours

    def _block(self, block: Block) -> _Faces:
        """Its sides that face the camera, with the top first."""
        sides = [
            corners
            for normal, corners in drawing.sides(block)[::-1]
            if normal @ (self._origin - corners[0]) > 0
        ]
        return np.array(sides), np.tile(block.colour[:3], (len(sides), 1))

    def _rods(self, rods: list[Rod]) -> _Faces:
        """Each is a strip that faces the camera."""
        starts, ends, radii, colours = map(np.array, zip(*rods))
        along, toward = _unit(ends - starts), _unit(self._origin - starts)
        across = _unit(np.cross(along, toward))
        along, toward, across = (way * radii[:, None] for way in (along / 2, toward, across))
        starts, ends = starts - along + toward, ends + along + toward
        corners = np.stack((starts - across, starts + across, ends + across, ends - across), axis=1)
        return corners, colours[:, :3]


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-12)
