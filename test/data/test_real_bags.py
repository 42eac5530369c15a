import numpy as np
import pytest
from rosbags.highlevel import AnyReader

import bc_policy
from bc_policy.data.messages import typestore


@pytest.mark.parametrize(
    ("bag", "frames", "seconds"),
    [
        ("ur3e_toolpath", 3436, 6.877),
        ("ur3e_toolpath/hardware_toolpath_0.db3", 3436, 6.877),
        ("controller_manager_mock_arm.mcap", 4862, 10.0),
        ("iiwa_states", 3586, 15.986),
        ("kinova_gen3_circle.bag", 11000, 21.646),
    ],
)
def test_imports_and_trains(cli, samples, bag, frames, seconds):
    imported = cli.ok("import", samples / "bags" / bag, "-o", "demos")
    assert (imported["episodes"], imported["frames"]) == (1, frames)
    assert cli.ok("inspect", "demos")["duration_s"] == pytest.approx(seconds, abs=0.05)
    direct = cli.ok("train", samples / "bags" / bag, "-o", "direct")
    assert cli.ok("train", "demos", "-o", "policy")["train_mse"] == direct["train_mse"]


@pytest.mark.parametrize(
    ("bag", "topic"),
    [
        ("ur3e_toolpath", "/joint_states"),
        ("kinova_gen3_circle.bag", "/joint_states"),
        ("dual_servo_arm_mcap", "/servo/out/state"),
    ],
)
def test_positions_are_those_that_rosbags_reads(cli, samples, bag, topic):
    with AnyReader([samples / "bags" / bag], default_typestore=typestore()) as reader:
        found = reader.messages([c for c in reader.connections if c.topic == topic])
        expected = [reader.deserialize(data, c.msgtype).position for c, _, data in found]
    cli.ok("import", samples / "bags" / bag, "--topic", topic, "-o", "demos")
    assert np.array_equal(bc_policy.load_dataset("demos").episodes[0].q, expected)


def test_joints_can_be_given_the_names_of_a_urdf(cli, samples):
    given = samples / "bags/kinova_gen3_circle.bag", "--urdf", samples / "urdf/kinova_gen3.urdf"
    assert "--joints" in cli.refused("import", *given, "-o", "demos")
    old, new = (",".join(f"{stem}{n}" for n in range(1, 8)) for stem in ("joint_", "Actuator"))
    cli.ok("import", *given, "--state", old, "--joints", new, "-o", "demos")
    named, plain = (bc_policy.load_dataset(path).episodes[0] for path in ("demos", given[0]))
    assert np.array_equal(named.q, plain.q[:, 1:])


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
        ("panda_still.bag", [], "never moves"),
        ("iiwa_velocity_commands", [], "no JointState"),
        ("wx250_commands_only.bag", [], "no JointState"),
        ("dual_servo_arm_mcap", [], "/servo/out/state"),
        ("ur3e_toolpath", ["--topic", "/joints"], "/joint_states"),
        ("ur3e_toolpath", ["--state", "elbow"], "elbow_joint"),
    ],
)
def test_says_why_a_bag_cannot_be_used(cli, samples, bag, options, words):
    assert words in cli.refused("import", samples / "bags" / bag, *options, "-o", "demos")
