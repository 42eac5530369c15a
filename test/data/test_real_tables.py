import numpy as np
import pyarrow.parquet as pq
import pytest

import bc_policy


@pytest.mark.parametrize(
    ("source", "options", "episodes", "frames", "drives_an_arm"),
    [
        ("lerobot/so101_v3", "", 4, 1492, False),
        ("lerobot/so101_v3", "--units range --urdf {}/urdf/so101.urdf", 4, 1492, True),
        ("lerobot/so101_bimanual_v21", "", 25, 5541, False),
        ("lerobot/piper_v3_partial", "", 19, 4958, False),
        ("hdf5/franka_robomimic.hdf5", "", 5, 986, False),
        ("hdf5/robosuite_sawyer_lift.hdf5", "", 2, 1895, False),
        ("hdf5/robosuite_baxter_peg.hdf5", "", 2, 2520, False),
        ("csv/baxter_open_drawer", "", 10, 3371, True),
        ("csv/iiwa_long_format.csv", "", 1, 3586, True),
        ("csv/xarm_lite6_tracking.csv", "", 1, 2001, True),
        ("csv/kuka_lbr_no_time.csv", "--rate 10", 1, 135, True),
        ("csv/panda_no_header.csv", "--rate 10", 1, 100, True),
        ("mat/sarcos_inv_test.mat", "--state 1-21 --action 22-28", 1, 4449, False),
    ],
)
def test_imports_and_trains(cli, samples, source, options, episodes, frames, drives_an_arm):
    imported = cli.ok("import", samples / source, *options.format(samples).split(), "-o", "demos")
    assert (imported["episodes"], imported["frames"]) == (episodes, frames)
    assert cli.ok("train", "demos", "-o", "policy", "--model", "ridge")["frames"] == frames
    assert (bc_policy.load_policy("policy").setting is not None) == drives_an_arm


def test_the_long_format_gives_what_its_bag_gives(samples):
    table, bag = (
        bc_policy.load_dataset(samples / name)
        for name in ("csv/iiwa_long_format.csv", "bags/iiwa_states")
    )
    assert table.joints == bag.joints
    assert table.episodes[0].q == pytest.approx(bag.episodes[0].q)
    assert table.episodes[0].qd == pytest.approx(bag.episodes[0].qd)


def test_a_real_so101_is_imported_in_its_urdfs_radians(cli, samples):
    source = samples / "lerobot/so101_v3"
    words = "import", source, "--urdf", samples / "urdf/so101.urdf", "-o", "demos"
    for wrong in ([], ["--units", "deg"]):
        message = cli.refused(*words, *wrong)
        assert "--calibration" in message and "add --units deg" not in message
    result = cli.ok(*words, "--units", "range")
    assert "wrist_roll 337° for 320°" in result["taken"][0]
    assert "offset" not in " ".join(result["findings"])  # it only sags and sticks
    dataset = bc_policy.load_dataset("demos")
    given = np.array(pq.read_table(source / "data")["action"].to_pylist())
    assert dataset.action_space == "joint_position"
    assert np.vstack([e.target for e in dataset.episodes])[:, 2] == pytest.approx(
        1.69 * given[:, 2] / 100
    )
    assert (dataset.gripper.open, dataset.gripper.closed) == (1.74533, -0.174533)
    closures = np.vstack([e.gripper for e in dataset.episodes])
    assert closures[:, 1] == pytest.approx(1 - given[:, 5] / 100)


def test_sarcos_gives_the_published_error(cli, samples):
    source = samples / "mat/sarcos_inv_test.mat"
    assert "--state" in cli.refused("import", source, "-o", "demos")
    cli.ok("import", source, "--state", "1-21", "--action", "22", "-o", "demos")
    error = cli.ok("train", "demos", "-o", "policy", "--l2", 0)["train_mse"]
    assert error / bc_policy.load_dataset("demos").actions.var() == pytest.approx(0.075, abs=1e-3)
