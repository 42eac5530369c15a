"""What a policy is shown of a camera: a small picture, or a few points, whatever was sent."""

import numpy as np

from bc_policy.control.sensors import CLOUD, COLOUR, DEPTH

SIDE = 64
CLOUD_POINTS = 512
MM = 1e-3

# A depth is in mm, and 0 where unknown. A cloud is in m in the root frame, and padded with NaN.
FRAMES = {
    COLOUR: np.dtype(("u1", (SIDE, SIDE, 3))),
    DEPTH: np.dtype(("<u2", (SIDE, SIDE))),
    CLOUD: np.dtype(("<f4", (CLOUD_POINTS, 3))),
}

_SCRAMBLE = np.array((0x9E3779B1, 0x85EBCA77, 0xC2B2AE3D), np.uint32)


def colour_frame(rgb: np.ndarray) -> np.ndarray:
    """The whole picture, squeezed into a square."""
    from PIL import Image

    return np.asarray(Image.fromarray(rgb).resize((SIDE, SIDE), Image.Resampling.BOX))


def depth_frame(depth: np.ndarray, unit: float) -> np.ndarray:
    """Pixels are picked, as the mean across an edge is a depth at which nothing is."""
    rows, columns = (((np.arange(SIDE) + 0.5) * size / SIDE).astype(int) for size in depth.shape)
    picked = depth[rows[:, None], columns] * (unit / MM)
    return np.where((picked > 0) & (picked < 2**16 - 1), picked.round(), 0).astype("<u2")


def cloud_frame(points: np.ndarray) -> np.ndarray:
    """A sample that is spread as a random one is, and is the same for any order of the points."""
    points = np.ascontiguousarray(points[np.isfinite(points.sum(axis=1))], "<f4")
    if len(points) > CLOUD_POINTS:
        keys = points.view("<u4") @ _SCRAMBLE
        keys = (keys ^ keys >> 15) * _SCRAMBLE[0]
        points = points[np.argpartition(keys, CLOUD_POINTS)[:CLOUD_POINTS]]
    frame = np.full((CLOUD_POINTS, 3), np.nan, "<f4")
    frame[: len(points)] = points
    return frame
