import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest

import bc_policy

numcodecs = pytest.importorskip("numcodecs")
pytest.importorskip("zarr")

RAMP = np.arange(30, dtype="<f4")[:, None]
STATE = np.sin(RAMP / 20 + np.arange(5, dtype="<f4"))
ACTION = RAMP * np.float32([1, -2])


def write(ends=(10, 30), **arrays):
    """Zarr format 2, by its specification, in chunks of 10 rows."""
    codec = numcodecs.Blosc("zstd")
    named = {f"data/{key}": array for key, array in arrays.items()}
    for key, array in (named | {"meta/episode_ends": np.array(ends)}).items():
        (folder := Path("buffer.zarr", key)).mkdir(parents=True)
        chunks = [min(len(array), 10), *array.shape[1:]]
        description = {"zarr_format": 2, "shape": array.shape, "chunks": chunks, "order": "C"}
        description |= {"dtype": array.dtype.str, "compressor": codec.get_config()}
        (folder / ".zarray").write_text(
            json.dumps(description | {"fill_value": 0, "filters": None})
        )
        for number, row in enumerate(range(0, len(array), 10)):
            chunk = codec.encode(np.ascontiguousarray(array[row : row + 10]))
            (folder / f"{number}{'.0' * (array.ndim - 1)}").write_bytes(chunk)
    for group in ("", "data", "meta"):
        Path("buffer.zarr", group, ".zgroup").write_text('{"zarr_format": 2}')


def edit(key, **changes):
    file = Path("buffer.zarr", key, ".zarray")
    file.write_text(json.dumps(json.loads(file.read_text()) | changes))


def test_a_diffusion_policy_buffer_is_read_from_its_folder_or_an_archive(cli):
    write(
        state=STATE,
        action=ACTION,
        keypoint=np.tile(ACTION[:, None], (1, 9, 1)),
        img=np.ones((30, 4, 4, 3)),
    )
    shutil.make_archive("own.zarr", "zip", "buffer.zarr")
    shutil.make_archive("zipped", "zip", ".", "buffer.zarr")
    for name in ("buffer.zarr", "own.zarr.zip", "zipped.zip"):
        data = bc_policy.load_dataset(name)
        assert np.array_equal(data.states, STATE) and np.array_equal(data.actions, ACTION)
        assert data.episode_ends.tolist() == [10, 30]
    (said,) = cli.ok("import", "buffer.zarr", "-o", "demos")["taken"]
    assert "keypoint" in said and "img" in said
    Path("own.zarr.zip").write_bytes(Path("own.zarr.zip").read_bytes()[:900])
    assert "cut short" in cli.refused("import", "own.zarr.zip", "-o", "more")


def test_umi_acts_by_its_next_pose_whatever_the_codec_of_its_pictures(cli):
    pose = {"robot0_eef_pos": STATE[:, :3], "robot0_eef_rot_axis_angle": STATE[:, 2:]}
    pose["robot0_gripper_width"] = RAMP / 400
    write(**pose, robot0_demo_end_pose=np.ones((30, 6)), camera0_rgb=np.ones((30, 4, 4, 3), "u1"))
    edit("data/camera0_rgb", compressor={"id": "imagecodecs_jpegxl", "level": 99})
    data = bc_policy.load_dataset("buffer.zarr")
    assert np.array_equal(data.states, np.hstack(list(pose.values())))
    assert np.array_equal(data.actions, data.states[[*range(1, 10), 9, *range(11, 30), 29]])


def test_joints_with_a_time_are_an_arms_and_may_have_a_camera(cli):
    pictures = np.tile(RAMP.astype("u1")[..., None, None], (1, 4, 4, 3))
    write(
        robot_joint=STATE, action=STATE + 0.01, timestamp=1.7e9 + np.arange(30) / 10, top=pictures
    )
    cli.ok("import", "buffer.zarr", "--sensors", "top", "-o", "demos")
    second = bc_policy.load_dataset("demos").episodes[1]
    assert second.q == pytest.approx(STATE[10:]) and second.time[-1] == pytest.approx(1.9)
    assert second.footage["top"].read(0, 20)[:, 0, 0, 0].tolist() == list(range(10, 30))


@pytest.mark.parametrize("place", ["compressor", "filters"])
def test_nothing_is_unpickled(cli, monkeypatch, place):
    write(state=STATE, action=ACTION)
    edit(
        "data/action", **{place: {"id": "pickle"} if place == "compressor" else [{"id": "pickle"}]}
    )
    monkeypatch.setattr(pickle, "loads", lambda *_, **__: pytest.fail("unpickled"))
    assert "codec pickle" in cli.refused("import", "buffer.zarr", "-o", "demos")


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        (lambda: Path("buffer.zarr/data/state/1.0").unlink(), "2 of the 3 chunks"),
        (lambda: Path("buffer.zarr/data/state/1.0").write_text("version"), "state is damaged"),
        (lambda: [file.unlink() for file in Path().glob("*/data/action/?.0")], "all zeros"),
        (lambda: shutil.rmtree("buffer.zarr/meta"), "has meta/episode_ends"),
        (lambda: edit("meta/episode_ends", shape=[1]), "end at 30"),
        (lambda: edit("data/state", shape=[10**12, 5]), "limit is"),
        (lambda: edit("data/state", shape=[20, 5]), "20 rows"),
        (lambda: edit("data/state", chunks=[10**12, 5]), "limit is"),
    ],
)
def test_a_faulty_buffer_is_refused(cli, fault, words):
    write(state=STATE, action=ACTION)
    fault()
    assert words in cli.refused("import", "buffer.zarr", "-o", "demos")
