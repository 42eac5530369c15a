"""A tf tree without tf2: the newest transform of each frame, and whether it is still alive."""

import math
import struct
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from statistics import median
from typing import NamedTuple

import numpy as np

from bc_policy.control.goals import quaternion_matrix

MAX_AGE_S = 3.0  # of a moving frame's transform, however slow its publisher is

_MIN_TIMEOUT_S = 0.5
_MISSED = 3  # transforms in a row, after which a frame is dead
_WALL_CLOCK_S = 1e9  # smaller stamps count from a boot or a simulation's start


class Transform(NamedTuple):
    """A child frame's pose in its parent: x, y, z in m, then qx, qy, qz, qw. The stamp is in s."""

    parent: str
    child: str
    stamp: float
    pose: tuple[float, ...]


@lru_cache(maxsize=64)
def _matrix(pose: tuple[float, ...]) -> np.ndarray:
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = quaternion_matrix(np.array(pose[3:])), pose[:3]
    return matrix


def decode_transforms(data: bytes) -> Iterator[Transform]:
    """Yield the transforms of a serialised `TFMessage`, except those that are not poses."""
    order, offset = "<" if data[1] & 1 else ">", 8
    for _ in range(*struct.unpack_from(f"{order}I", data, 4)):
        seconds, nanoseconds = struct.unpack_from(f"{order}iI", data, offset)
        offset, names = offset + 8, []
        for _ in ("parent", "child"):
            start = offset + -offset % 4 + 4
            offset = start + struct.unpack_from(f"{order}I", data, start - 4)[0]
            names.append(data[start : offset - 1].decode(errors="replace").lstrip("/"))
        offset += (4 - offset) % 8
        pose = struct.unpack_from(f"{order}7d", data, offset)
        offset += 56
        if math.isfinite(sum(pose)) and math.hypot(*pose[3:]) > 1e-6:
            yield Transform(names[0], names[1], seconds + nanoseconds * 1e-9, pose)


class Route(NamedTuple):
    """The way from a frame to a link. Each frame in `up` and `down` stands for its transform."""

    link: str
    up: list[str]  # from the frame to the ancestor that it shares with the link
    down: list[str]  # from the link to that ancestor

    def matrix(self, poses: Mapping[str, np.ndarray]) -> np.ndarray:
        """Return the frame's 4×4 pose in the link, given each child's 4×4 pose in its parent."""
        pose = np.eye(4)
        for child in self.up:
            pose = poses[child] @ pose
        for child in reversed(self.down):
            pose = np.linalg.solve(poses[child], pose)
        return pose


def lineage(frame: str, parents: Mapping[str, str]) -> list[str]:
    """List a frame and then its ancestors, nearest first."""
    frames = [frame]
    while frames[-1] in parents and parents[frames[-1]] not in frames:
        frames.append(parents[frames[-1]])
    return frames


def find_route(frame: str, links: Sequence[str], parents: Mapping[str, str]) -> Route | None:
    """Find the shortest way from a frame to any of these links, or None if there is none."""
    up, routes = lineage(frame, parents), []
    for link in [ancestor for ancestor in up if ancestor in links] or links:
        down = lineage(link, parents)
        if shared := [ancestor for ancestor in down if ancestor in up]:
            routes.append(Route(link, up[: up.index(shared[0])], down[: down.index(shared[0])]))
    return min(routes, key=lambda route: len(route.up) + len(route.down), default=None)


@dataclass
class _Moving:
    transform: Transform
    came: float
    intervals: deque[float] = field(default_factory=lambda: deque(maxlen=9))

    def alive(self, now: float) -> bool:
        usual = median(self.intervals) if self.intervals else _MIN_TIMEOUT_S
        return abs(now - self.came) <= min(max(_MISSED * usual, _MIN_TIMEOUT_S), MAX_AGE_S)


class TransformTree:
    """Holds what `/tf_static` and `/tf` last said. Times are in s, on the caller's clock."""

    def __init__(self) -> None:
        self.parents: dict[str, str] = {}
        self._fixed: dict[str, np.ndarray] = {}
        self._moving: dict[str, _Moving] = {}

    def add_fixed(self, transform: Transform) -> None:
        """Store a transform that holds until it is replaced."""
        self.parents[transform.child] = transform.parent
        self._fixed[transform.child] = _matrix(transform.pose)

    def add_moving(self, transform: Transform, came: float, sent: float) -> None:
        """Store a transform, unless it is a repeat, is out of order, or was old when it was sent.

        `sent` is on its publisher's wall clock, as its stamp is; or 0 under simulated time.
        """
        child, stamp = transform.child, transform.stamp
        if stamp > _WALL_CLOCK_S and sent - stamp > MAX_AGE_S:
            return
        if known := self._moving.get(child):
            step = stamp - known.transform.stamp
            if stamp and (step == 0 or (step < 0 and known.alive(came))):
                return
            if math.isfinite(known.came):
                known.intervals.append(came - known.came)
            known.transform, known.came = transform, came
        else:
            self._moving[child] = _Moving(transform, came)
        self.parents[child] = transform.parent
        self._fixed.pop(child, None)

    def distrust(self, but: Sequence[str] = ()) -> None:
        """Count moving frames as silent until their next transform, as some may go unread."""
        for child, known in self._moving.items():
            if child not in but:
                known.came = -math.inf

    def moving(self, route: Route) -> list[str]:
        """List the frames on a route that come from `/tf`."""
        return [child for child in route.up + route.down if child not in self._fixed]

    def silent(self, route: Route, now: float) -> list[str]:
        """List the frames on a route whose next transform is overdue."""
        return [child for child in self.moving(route) if not self._moving[child].alive(now)]

    def matrix(self, route: Route) -> np.ndarray:
        """Return the 4×4 pose of a route's frame in its link."""
        moving = {
            child: _matrix(self._moving[child].transform.pose) for child in self.moving(route)
        }
        return route.matrix(self._fixed | moving)
