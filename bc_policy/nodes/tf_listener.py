"""Reads `/tf_static` and `/tf` in the caller's thread, and no more of them than is needed.

`/tf` is subscribed to only while a frame that moves is in use, or one is being looked for. It is
then emptied on every poll, so that a busy frame cannot push a slow one out of the queue, and only
messages that name a frame in use are decoded.
"""

import math
import time
from itertools import islice

import numpy as np
from rclpy.qos import DurabilityPolicy, QoSProfile

from bc_policy.data.transforms import TransformTree, decode_transforms, find_route
from bc_policy.errors import InputError, listing
from bc_policy.nodes.inlets import Inlet, arrival_ns
from bc_policy.nodes.runtime import Runtime

_PATIENCE_S = 4.0  # for tf's publishers to be discovered, and for a slow one's next transform
_POLLED_S = 0.015  # a poll this recent serves a lookup too
_IN_USE_S = 30.0  # after a frame's last lookup
_QUEUE = 1000


class TfListener:
    """Places frames relative to `links`. Call `poll` regularly. Times are in s."""

    def __init__(self, runtime: Runtime, links: list[str]) -> None:
        from tf2_msgs.msg import TFMessage

        self._runtime, self._links, self._tree = runtime, links, TransformTree()
        latched = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        self._static = Inlet(runtime, "/tf_static", TFMessage, latched)
        self._dynamic: Inlet | None = None
        self._watched: dict[str, float] = {}  # moving frames, and when each was last used
        self._missing_since: dict[str, float] = {}
        self._missed = self._polled = -math.inf

    def poll(self, now: float) -> None:
        """Take all waiting transforms."""
        for data, _ in self._static:
            for transform in decode_transforms(data):
                self._tree.add_fixed(transform)
        if abs(now - self._missed) > _PATIENCE_S:
            self._missing_since.clear()
        self._watched = {k: used for k, used in self._watched.items() if now - used < _IN_USE_S}
        if not self._missing_since:
            self._tree.distrust(but=list(self._watched))
        if self._missing_since or self._watched:
            self._read_dynamic(now)
        elif self._dynamic:
            self._dynamic.close()
            self._dynamic = None
        self._polled = now

    def _listen(self) -> Inlet:
        if self._dynamic is None:
            self._dynamic = Inlet(self._runtime, "/tf", self._static.type, QoSProfile(depth=_QUEUE))
        return self._dynamic

    def _read_dynamic(self, now: float) -> None:
        waiting, wall = list(islice(self._listen(), _QUEUE)), time.time()
        if len(waiting) == _QUEUE:
            self._tree.distrust()
        names = [f"{child}\0".encode() for child in self._watched]
        for data, info in waiting:
            if self._missing_since or any(name in data for name in names):
                came = now - (wall - arrival_ns(info) * 1e-9)
                sent = 0.0 if self._runtime.simulated_time else info["source_timestamp"] * 1e-9
                for transform in decode_transforms(data):
                    self._tree.add_moving(transform, came, sent)

    def lookup(self, frame: str, now: float) -> tuple[str, np.ndarray] | None:
        """Return a link and the frame's 4×4 pose in it, or None while that may yet be learnt.

        A frame that stays unknown or silent raises `InputError`.
        """
        if not 0 < now - self._polled < _POLLED_S:
            self.poll(now)
        route = find_route(frame, self._links, self._tree.parents)
        silent = self._tree.silent(route, now) if route else []
        if route and not silent:
            self._missing_since.pop(frame, None)
            self._watched |= dict.fromkeys(self._tree.moving(route), now)
            return route.link, self._tree.matrix(route)
        self._missed = now
        if now - self._missing_since.setdefault(frame, now) <= _PATIENCE_S:
            self._listen()
            return None
        if silent:
            raise InputError(f"/tf has no recent transform of {listing(silent)}.")
        raise InputError(
            f"Neither the arm's joints nor tf join the frame {frame!r} to the arm. "
            f"The arm's links: {listing(self._links)}."
        )
