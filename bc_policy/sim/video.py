"""Films runs. Shapes are painted from back to front, so no display and no OpenGL is needed."""

import io
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from bc_policy.control.rollout import Rollout
from bc_policy.errors import InputError, check_choice
from bc_policy.files import file_start, staged
from bc_policy.sim.drawing import Block, Moment, Rod, shapes, sides
from bc_policy.sim.task import Task

SUFFIXES = (".gif", ".mp4")
FILMED = 5  # runs, of however many there are
_FRAME_RATE = 20
_SIZE = (480, 360)
_COMMENT = "Filmed by bc_policy"
_OVERSAMPLING = 2
_BACKGROUND = (245, 246, 248)
_FROM = np.array((0.8, -0.45, 0.62))  # the way to the camera
_LIGHT = np.array((0.3, -0.5, 0.8))


def check_video(path: Path) -> None:
    check_choice("kind of video", path.suffix.lower(), SUFFIXES)
    if path.suffix.lower() == ".mp4":
        import av  # noqa: F401  (so that its absence shows before any run)


def write_video(frames: Iterable[np.ndarray], path: Path, rate: float = _FRAME_RATE) -> None:
    """Frames are height × width × 3 bytes."""
    frames = iter(frames)
    if (first := next(frames, None)) is None:
        raise InputError("There is no picture to make a video of.")
    content = io.BytesIO()  # so that a full disk fails one plain write, and not an encoder
    if path.suffix.lower() == ".gif":
        rest = map(Image.fromarray, frames)
        options = {"duration": 1000 / rate, "loop": 0, "comment": _COMMENT}
        Image.fromarray(first).save(content, "gif", save_all=True, append_images=rest, **options)
    else:
        import av

        with av.open(content, "w", "mp4") as file:
            file.metadata["comment"] = _COMMENT
            stream = file.add_stream("h264", round(rate))
            codec = stream.codec_context
            codec.height, codec.width = (size // 2 * 2 for size in first.shape[:2])
            for frame in chain([first], frames):
                picture = av.VideoFrame.from_ndarray(np.ascontiguousarray(frame), "rgb24")
                file.mux(stream.encode(picture))
            file.mux(stream.encode())
    with staged(path) as draft:
        draft.write_bytes(content.getbuffer())


def is_own_video(path: Path) -> bool:
    """Whether `write_video` wrote a file.

    Release 0.2 wrote no comment, so its films of an arm are known by their size and background.
    """
    start = file_start(path)
    opening = None
    if start.startswith(b"GIF8"):
        opening = _gif_opening(path)
    elif start[4:8] == b"ftyp":
        opening = _mp4_opening(path)
    if opening is None:
        return False
    comment, picture = opening
    top = np.median(np.asarray(picture)[0], axis=0)
    return comment == _COMMENT or (picture.size == _SIZE and np.allclose(top, _BACKGROUND, atol=3))


def _gif_opening(path: Path) -> tuple[str, Image.Image] | None:
    """A GIF's comment and first frame, if it can be read."""
    try:
        with Image.open(path, formats=["GIF"]) as gif:
            return gif.info.get("comment", b"").decode("latin-1"), gif.convert("RGB")
    except (OSError, ValueError, Image.DecompressionBombError):
        return None


def _mp4_opening(path: Path) -> tuple[str, Image.Image] | None:
    """An MP4 file's comment and first frame, if it can be read."""
    import av

    try:
        with av.open(str(path), format="mp4") as file:
            return file.metadata.get("comment", ""), next(file.decode(video=0)).to_image()
    except (av.FFmpegError, ValueError, IndexError, StopIteration):
        return None


def film(task: Task, runs: Iterable[Rollout]) -> Iterator[np.ndarray]:
    camera = _Camera(task)
    for number, run in enumerate(runs, start=1):
        caption = f"{task.name}, run {number}: {'success' if run.success else 'failure'}"
        for time in np.arange(0.0, run.time[-1] + 0.3, 1 / _FRAME_RATE):
            picture = camera.paint(shapes(task.robot, task, Moment.of(run, time)))
            ImageDraw.Draw(picture).text((10, 8), caption, (40, 40, 40))
            yield np.asarray(picture)


class _Camera:
    """Orthographic. It looks at the table if there is one, and else at the whole arm."""

    def __init__(self, task: Task) -> None:
        toward = _FROM / np.linalg.norm(_FROM)
        right = np.cross((0, 0, 1), toward) / np.hypot(*toward[:2])
        self._axes = np.array((right, np.cross(right, toward), toward))  # right, down, nearer
        self._centre, extent = task.home[:3] / 2, 1.4 * task.robot.length
        if task.boxes:
            self._centre, extent = (2 * task.boxes[0].centre + task.home[:3]) / 3, 0.75
        self._size = tuple(_OVERSAMPLING * side for side in _SIZE)
        self._scale = self._size[0] / extent

    def _project(self, points: np.ndarray) -> np.ndarray:
        placed = (points - self._centre) @ self._axes.T * self._scale
        return placed + np.array((self._size[0] / 2, self._size[1] / 2, 0.0))

    def paint(self, drawn: list[Rod | Block]) -> Image.Image:
        picture = Image.new("RGB", (self._size[0], self._size[1]), _BACKGROUND)
        canvas = ImageDraw.Draw(picture, "RGBA")
        for shape in sorted(drawn, key=self._nearness):
            if isinstance(shape, Block):
                self._block(canvas, shape)
            else:
                self._rod(canvas, shape)
        return picture.reduce(_OVERSAMPLING)

    def _nearness(self, shape: Rod | Block) -> tuple[bool, float]:
        """Flat things lie under all else, the lowest first."""
        if isinstance(shape, Rod):
            return True, float((shape.start + shape.end) @ self._axes[2] / 2)
        if shape.half_size[2] < max(shape.half_size) / 10:
            return False, float(shape.centre[2])
        return True, float(shape.centre @ self._axes[2])

    def _rod(self, canvas: ImageDraw.ImageDraw, rod: Rod) -> None:
        ends, radius = (
            self._project(np.array((rod.start, rod.end)))[:, :2],
            rod.radius * self._scale,
        )
        colour = _bytes(rod.colour, 0.9)
        if (ends[0] != ends[1]).any():
            canvas.line(ends.ravel().tolist(), colour, round(2 * radius))
        for end in np.unique(ends, axis=0):
            canvas.ellipse([*(end - radius), *(end + radius)], colour)

    def _block(self, canvas: ImageDraw.ImageDraw, block: Block) -> None:
        for normal, corners in sides(block):
            if normal @ self._axes[2] > 0:
                colour = _bytes(block.colour, 0.75 + 0.25 * normal @ _LIGHT)
                canvas.polygon(self._project(corners)[:, :2].ravel().tolist(), colour)


def _bytes(colour: tuple[float, ...], brightness: float) -> tuple[int, ...]:
    return (*(round(255 * part * brightness) for part in colour[:3]), round(255 * colour[3]))
