import numpy as np
import pytest

from bc_policy import InputError
from bc_policy.control.robot import Robot
from bc_policy.control.urdf import read_urdf
from bc_policy.sim.tasks import TASKS

PLANAR = TASKS["planar"].bundled_urdf()


@pytest.mark.parametrize(
    ("name", "tip", "joints"),
    [
        ("ur5", "tool0", 6),
        ("panda", "panda_hand_tcp", 7),
        ("so101", "gripper_frame_link", 5),
        ("kinova_gen3", "EndEffector_Link", 7),
        ("iiwa14", "tool0", 7),
        ("xarm7", "link_eef", 7),
    ],
)
def test_finds_the_arm_in_real_urdfs(samples, name, tip, joints):
    robot = Robot(read_urdf(samples / "urdf" / f"{name}.urdf"))
    assert (robot.tip_link, len(robot.joints)) == (tip, joints)


def test_two_arms_need_a_tip_or_joints(samples):
    urdf = read_urdf(samples / "urdf/baxter.urdf")
    with pytest.raises(InputError, match="right_gripper"):
        Robot(urdf)
    right = Robot(urdf, "right_gripper").joints
    assert Robot(urdf, among=right).joints == right


def test_planar_tip_matches_trigonometry():
    tip = Robot(PLANAR).tips(np.array([[0.3, 0.9]]))[0]
    assert tip == pytest.approx(
        [0.4 * np.cos(0.3) + 0.3 * np.cos(1.2), 0.4 * np.sin(0.3) + 0.3 * np.sin(1.2), 0]
    )


def test_jacobian_matches_finite_differences(task):
    robot = task.robot
    for q in robot.sample(np.random.default_rng(0), 5):
        steps = 1e-6 * np.eye(6)
        expected = (robot.tips(q + steps) - robot.tips(q - steps)).T / 2e-6
        robot.update(q)
        assert robot.jacobian[:3] == pytest.approx(expected, abs=1e-6)


def test_continuous_joints_have_one_unbounded_coordinate():
    robot = Robot(PLANAR.replace('type="revolute"', 'type="continuous"'))
    assert np.isinf(robot.upper).all()
    assert robot.tips(np.array([[7.0, 1.0]])) == pytest.approx(
        robot.tips(np.array([[7.0 - 2 * np.pi, 1.0]]))
    )


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_reads_files_as_editors_save_them(tmp_path, encoding):
    (tmp_path / "arm.urdf").write_bytes(PLANAR.replace("\n", "\r\n").encode(encoding))
    assert not Robot(read_urdf(tmp_path / "arm.urdf")).difference(Robot(PLANAR))


@pytest.mark.parametrize(
    ("urdf", "tip", "words"),
    [
        (PLANAR, "hand", "Unknown link 'hand'.*tool0"),
        (PLANAR, "base_link", "No joint moves"),
        ("hello", "", "not a URDF"),
        ("<html/>", "", "<robot>"),
        (PLANAR.replace('upper="2.9"', 'upper="2,9"'), "", "elbow_joint.*bad limit"),
        (PLANAR.replace('upper="2.9"', 'upper="-2.9"'), "", "no room"),
        (PLANAR.replace('<parent link="base_link"', '<parent link="floor"'), "", "floor"),
        ('<robot xmlns:xacro="http://ros.org/wiki/xacro"><xacro:arg/></robot>', "", "xacro"),
    ],
)
def test_bad_descriptions_are_named(urdf, tip, words):
    with pytest.raises(InputError, match=words):
        Robot(urdf, tip)
