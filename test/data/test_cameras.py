"""Images, clouds and keypoints: from other people's recordings, and through a dataset folder."""

import io
import json
import tracemalloc
from pathlib import Path

import bags
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore

import bc_policy
from bc_policy.control import pictures
from bc_policy.data import messages
from bc_policy.data.camera_messages import frame_message, frame_of
from bc_policy.sim.tasks import make_task
from bc_policy.sim.video import write_video

ROBOT = make_task("planar").robot
STATES = bags.swing_states(np.arange(200) / 100, ROBOT.joints)
STATES.append((0, "/robot_description", bags.text(ROBOT.urdf)))
RGB = np.random.default_rng(0).integers(256, size=(64, 64, 3), dtype=np.uint8)
LARGE = RGB.repeat(3, axis=0).repeat(4, axis=1)
MILLIMETRES = 500 + RGB[..., 0].astype(np.uint16)
POINTS = np.array([(0.1, 0.0, 0.5), (0.0, 0.2, 0.5)])


def read(message):
    return frame_of(messages.decode(message[1], message[0]))


def png():
    Image.fromarray(LARGE).save(file := io.BytesIO(), "png")
    return file.getvalue()


@pytest.mark.parametrize(
    "message",
    [
        bags.image(LARGE, "rgb8", padding=5),
        bags.image(LARGE[..., ::-1], "bgr8"),
        bags.image(np.dstack((LARGE[..., ::-1], LARGE[..., 0])), "bgra8"),
        bags.compressed(png()),
        frame_message("colour", RGB, 0),
    ],
    ids=range(5),
)
def test_every_colour_encoding_gives_the_same_frame(message):
    kind, frame = read(message)
    assert kind == "colour" and np.array_equal(frame, RGB)


def test_every_depth_encoding_gives_millimetres_and_zero_where_unknown():
    metres, expected = np.float32(MILLIMETRES / 1000), MILLIMETRES.copy()
    metres[0, :3], expected[0, :3] = (np.nan, np.inf, -1), 0
    for message in (
        bags.image(metres.repeat(2, axis=1), "32FC1"),
        bags.image(expected, "16UC1", padding=2, big_endian=True),
        frame_message("depth", expected, 0),
    ):
        kind, frame = read(message)
        assert kind == "depth" and np.array_equal(frame, expected)


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        (bags.image(RGB[..., :2], "yuv422"), "Unknown image encoding 'yuv422'"),
        (bags.image(RGB[..., 0], "rgb8"), "damaged"),
        (bags.compressed(b"no picture"), "damaged"),
        (bags.compressed(png(), "16UC1; compressedDepth"), "raw topic"),
    ],
    ids=range(4),
)
def test_an_unusable_image_is_refused(message, cause):
    with pytest.raises(bc_policy.InputError, match=cause):
        read(message)


@given(st.integers(0, 2000), st.integers(0, 99))
def test_a_clouds_sample_is_its_own_points_in_whatever_order_they_came(count, seed):
    rng = np.random.default_rng(seed)
    points = np.float32(rng.normal(size=(count, 3)))
    points[::7] = np.nan
    one, other = (pictures.cloud_frame(rng.permutation(points)) for _ in range(2))
    kept = {*map(tuple, one[np.isfinite(one[:, 0])])}
    assert kept == {*map(tuple, other[np.isfinite(other[:, 0])])} <= {*map(tuple, points)}
    assert len(kept) == min(np.isfinite(points[:, 0]).sum(), pictures.CLOUD_POINTS)


def filmed(frame="optical"):
    """A camera 1 m above the root that looks down, and a mount that the URDF does not know."""
    entries = [*STATES]
    entries.append((0, "/tf_static", bags.fixed_frame("mount", ROBOT.description.root, (0, 0, -1))))
    entries.append((0, "/tf_static", bags.fixed_frame("mount", "optical", (0, 0, 0), (1, 0, 0, 0))))
    for number, time in enumerate(np.arange(20) / 10 + 0.005):
        entries.append((time, "/rgb", bags.image(np.full_like(LARGE, number), "rgb8")))
        entries.append((time, "/points", bags.cloud(POINTS, frame)))
        entries.append((time, "/keypoints", bags.keypoints(POINTS, ROBOT.tip_link)))
    return entries


@pytest.mark.parametrize("storage", ["SQLITE3", "MCAP", "ros1"])
def test_a_bags_sensors_are_aligned_and_placed_in_the_root_frame(cli, storage):
    if storage == "ros1":
        store = get_typestore(Stores.ROS1_NOETIC)
        store.register({messages.TRANSFORMS: bags.STORE.fielddefs[messages.TRANSFORMS]})
        bags.fill(rosbag1.Writer(bag := "demo.bag"), filmed(), store, bags.STORE.cdr_to_ros1)
    else:
        plugin = rosbag2.StoragePlugin[storage]
        bags.fill(rosbag2.Writer(bag := "demo", version=9, storage_plugin=plugin), filmed())
    assert (
        "--sensors: /keypoints, /points, /rgb" in cli.ok("import", bag, "-o", "blind")["taken"][1]
    )
    assert bc_policy.load_dataset("blind").sensors == []

    cli.ok("import", bag, "--sensors", "rgb,/points,keypoints", "-o", "data")
    (episode,) = bc_policy.load_dataset("data").episodes
    assert [episode.footage["rgb"].at(time).max() for time in (0.1, 0.11, 1.95)] == [0, 1, 19]
    cloud = episode.footage["/points"].at(1.0)
    assert (
        cloud[:2] == pytest.approx(POINTS * (1, -1, -1) + (0, 0, 1)) and np.isnan(cloud[2:]).all()
    )
    ROBOT.update(episode.q[100].copy())
    assert episode.sensors[101] == pytest.approx((POINTS @ ROBOT.rotation.T + ROBOT.tip).ravel())
    assert np.isnan(episode.sensors[0]).all() and not episode.is_filmed(episode.time)[0]


def test_sensors_that_cannot_be_found_or_placed_are_refused(cli):
    bags.write_bag(Path("demo.mcap"), filmed("elsewhere"))
    importing = "import", "demo.mcap", "-o", "data", "--sensors"
    assert "Choose from: /keypoints, /points, /rgb" in cli.refused(*importing, "colour")
    assert "joins the frame 'elsewhere' to the arm" in cli.refused(*importing, "points")


def test_frames_follow_their_episode_through_a_trim_and_a_merge_and_stay_on_disk(cli):
    bags.write_bag(Path("demo.mcap"), filmed())
    cli.ok("import", "demo.mcap", "--sensors", "rgb", "-o", "data")
    cli.ok("episodes", "trim", "data", "1", "--start", "0.5")
    cli.ok("episodes", "merge", "data", "data", "-o", "merged")
    footage = bc_policy.load_dataset("merged").episodes[0].footage["rgb"]
    assert [footage.at(time).max() for time in (0.0, 0.01, 1.0)] == [4, 5, 14]
    assert "cameras are left out" in str(cli.ok("export", "data", "--format", "npz", "-o", "flat"))
    assert cli.ok("inspect", "data", "--html", "page.html")["episodes"] == 1

    episode = dict(np.load("data/episodes/000001.npz"))
    np.savez("data/episodes/000001.npz", **episode | {"camera_0_time": np.arange(20_000) / 1e4})
    assert "does not hold 20000 colour frames" in bc_policy.load_dataset("data").notes[0]
    np.lib.format.open_memmap("data/episodes/000001.camera_0.npy", "w+", "u1", (20_000, 64, 64, 3))
    tracemalloc.start()
    frame = bc_policy.load_dataset("data").episodes[0].footage["rgb"].at(1.0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert frame.shape == RGB.shape and peak < 200 * frame.nbytes


@pytest.mark.parametrize("version", ["v2.1", "v3.0"])
def test_lerobot_videos_give_each_row_its_frame(cli, version):
    import pyarrow as pa
    import pyarrow.parquet as pq

    key, rows = "observation.images.top", np.arange(40)
    greys = [np.full((48, 64, 3), 5 * row + 20, np.uint8) for row in rows]
    features = {"observation.state": {"dtype": "float32", "shape": [2], "names": ROBOT.joints}}
    features[key] = {"dtype": "video", "shape": [48, 64, 3]}
    for folder in ("meta/episodes/chunk-000", "data"):
        Path("set", folder).mkdir(parents=True)
    info = {"codebase_version": version, "fps": 10, "features": features}
    Path("set/meta/info.json").write_text(json.dumps(info))
    table = {"episode_index": rows // 20, "timestamp": rows % 20 / 10}
    table["observation.state"] = [bags.swing(time)[0] for time in table["timestamp"]]
    pq.write_table(pa.table(table), "set/data/file-000.parquet")
    videos = {f"chunk-000/{key}/episode_00000{i}.mp4": greys[20 * i :][:20] for i in range(2)}
    if version == "v3.0":
        videos = {f"{key}/chunk-000/file-000.mp4": greys}
        where = {"chunk_index": [0, 0], "file_index": [0, 0], "from_timestamp": [0.0, 2.0]}
        listed = {f"videos/{key}/{name}": values for name, values in where.items()}
        file = "set/meta/episodes/chunk-000/file-000.parquet"
        pq.write_table(pa.table({"episode_index": [0, 1], **listed}), file)
    assert "is missing" in cli.refused("import", "set", "--sensors", key, "-o", "data")
    for name, frames in videos.items():
        write_video(frames, Path("set/videos", name), 10)
    cli.ok("import", "set", "--sensors", key, "-o", "data")
    episodes = bc_policy.load_dataset("data").episodes
    seen = [episode.footage["top"].at(time).mean() for episode in episodes for time in episode.time]
    assert seen == pytest.approx(5 * rows + 20, abs=2.4)
