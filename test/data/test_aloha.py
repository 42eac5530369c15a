from io import BytesIO
from pathlib import Path

import h5py
import numpy as np
import pytest
from PIL import Image

import bc_policy

TIME = np.arange(30) / 50
QPOS = 0.5 + 0.3 * np.sin(2 * TIME[:, None] + np.arange(14))
QVEL = 0.6 * np.cos(2 * TIME[:, None] + np.arange(14))
ACTION = QPOS + 0.02 * QVEL
ACTION[:, [6, 13]] = (TIME < 0.1)[:, None]  # squeezing something, far from the fingers' position
COLOURS = np.array([(250 - 5 * row, 100, 10) for row in range(30)], np.uint8)


def episode(name, compressed=False):
    Path(name).parent.mkdir(exist_ok=True)
    images = np.tile(COLOURS[:, None, None], (1, 12, 16, 1))
    with h5py.File(name, "w") as file:
        file.attrs.update(sim=False, compress=compressed)
        if compressed:
            padded = np.zeros((30, 1000), np.uint8)
            for row, image in zip(padded, images):  # as cv2.imencode, which takes RGB for BGR
                Image.fromarray(image[..., ::-1]).save(jpeg := BytesIO(), "JPEG")
                row[: jpeg.tell()] = np.frombuffer(jpeg.getvalue(), np.uint8)
            images, file["compress_len"] = padded, np.full((1, 30), 1000.0)
        file["observations/images/cam_high"] = images
        file["observations/qpos"], file["observations/qvel"], file["action"] = QPOS, QVEL, ACTION
        file["base_action"] = QVEL[:, :2]


def test_a_folder_of_episodes_is_two_arms_at_50_hz(cli):
    episode("task/episode_0.hdf5")
    episode("task/episode_1.hdf5", compressed=True)
    (said,) = cli.ok("import", "task", "-o", "demos")["taken"]
    assert "base_action" in said and "cam_high" in said
    dataset = bc_policy.load_dataset("demos")
    assert dataset.joints[5:8] == ["left_wrist_rotate", "left_gripper", "right_waist"]
    assert (dataset.action_space, len(dataset.episodes)) == ("joint_position", 2)
    for read in dataset.episodes:
        assert read.time == pytest.approx(TIME)
        assert np.hstack((read.q, read.qd, read.action)) == pytest.approx(
            np.hstack((QPOS, QVEL, ACTION))
        )


@pytest.mark.parametrize("compressed", [False, True])
def test_one_arm_comes_with_its_gripper_and_a_camera(cli, compressed):
    episode("episode_0.hdf5", compressed)
    cli.ok("import", "episode_0.hdf5", "--state", "right", "--sensors", "cam_high", "-o", "demos")
    dataset = bc_policy.load_dataset("demos")
    (read,) = dataset.episodes
    assert dataset.joints[0] == "waist" and read.action == pytest.approx(ACTION[:, 7:13])
    assert read.gripper == pytest.approx(1 - np.column_stack((QPOS[:, 13], ACTION[:, 13])))
    assert read.footage["cam_high"].read(0, 30)[:, 9, 9] == pytest.approx(COLOURS * 1.0, abs=4)


def test_an_action_that_the_joints_do_not_follow_is_no_position_target(cli):
    episode("episode_0.hdf5")
    with h5py.File("episode_0.hdf5", "a") as file:
        file["action"][...] = -3 * QPOS[::-1]
    assert cli.ok("import", "episode_0.hdf5", "-o", "demos")["joints"] == []


@pytest.mark.parametrize(
    ("key", "shape", "words"),
    [
        ("observations/qpos", (10**12, 14), "limit is"),
        ("observations/qpos", (10**7, 14), "never written"),
        ("observations/qpos", (2, 10**6), "1000000 columns"),
        ("action", (29, 14), "each of its 30 frames"),
        ("observations/images/cam_high", (30, 10**5, 10**5, 3), "pixels a frame"),
        ("observations/images/cam_high", (30, 100), "no sound JPEG"),
    ],
)
def test_arrays_of_impossible_shapes_are_refused(cli, key, shape, words):
    episode("episode_0.hdf5")
    with h5py.File("episode_0.hdf5", "a") as file:
        del file[key]
        file.create_dataset(key, shape, "u1", chunks=True)
    assert words in cli.refused("import", "episode_0.hdf5", "--sensors", "cam_high", "-o", "demos")
