import numpy as np
import pytest

import bc_policy


@pytest.mark.parametrize(
    ("bag", "frames", "seconds"),
    [
        ("ur3e_toolpath", 3436, 6.877),
        ("ur3e_toolpath/hardware_toolpath_0.db3", 3436, 6.877),
        ("controller_manager_mock_arm.mcap", 4862, 10.0),
        ("iiwa_states", 3586, 15.986),
    ],
)
def test_imports_and_trains(cli, samples, bag, frames, seconds):
    imported = cli.ok("import", samples / "bags" / bag, "-o", "demos")
    assert (imported["episodes"], imported["frames"]) == (1, frames)
    assert cli.ok("inspect", "demos")["duration_s"] == pytest.approx(seconds, abs=0.05)
    direct = cli.ok("train", samples / "bags" / bag, "-o", "direct")
    assert cli.ok("train", "demos", "-o", "policy")["train_mse"] == direct["train_mse"]


def test_a_urdf_puts_the_joints_in_chain_order(cli, samples):
    cli.ok(
        "import", samples / "bags/ur3e_toolpath", "--urdf", samples / "urdf/ur5.urdf", "-o", "demos"
    )
    dataset = bc_policy.load_dataset("demos")
    assert dataset.joints[0] == "shoulder_pan_joint"
    assert dataset.episodes[0].q[0, 0] == pytest.approx(-5.33503, abs=1e-5)


def test_commands_follow_the_order_in_the_metadata(samples):
    (episode,) = bc_policy.load_dataset(samples / "bags/controller_manager_mock_arm.mcap").episodes
    known = np.isfinite(episode.action).all(axis=1)
    assert known.mean() > 0.99 and not np.array_equal(episode.action[known], episode.qd[known])
    assert np.abs(episode.action - episode.qd)[known].mean() < 0.05 * np.abs(episode.qd).mean()


@pytest.mark.parametrize(
    ("bag", "options", "words"),
    [
        ("ur3e_still", [], "never moves"),
        ("iiwa_velocity_commands", [], "no JointState"),
        ("dual_servo_arm_mcap", [], "/servo/out/state"),
        ("ur3e_toolpath", ["--topic", "/joints"], "/joint_states"),
        ("ur3e_toolpath", ["--state", "elbow"], "elbow_joint"),
    ],
)
def test_says_why_a_bag_cannot_be_used(cli, samples, bag, options, words):
    assert words in cli.refused("import", samples / "bags" / bag, *options, "-o", "demos")
