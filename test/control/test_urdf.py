import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from bc_policy import InputError
from bc_policy.control.dynamics import ROTOR_INERTIA
from bc_policy.control.robot import Robot
from bc_policy.control.urdf import Description, read_urdf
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


def one_joint(inside="", kind="revolute", after="", version="1.1", inertial=""):
    return f"""<robot name="arm" version="{version}">
      <link name="base"/><link name="tool0"/>
      <link name="arm"><inertial><origin xyz="0.1 0 0" {inertial}/><mass value="1"/>
        <inertia ixx="0.2" iyy="0.3" izz="0.4" ixy="0" ixz="0" iyz="0"/></inertial></link>
      <joint name="turn" type="{kind}"><parent link="base"/><child link="arm"/><axis xyz="0 0 1"/>
        <limit lower="-2" upper="2" velocity="3" effort="4"/>{inside}</joint>
      <joint name="flange" type="fixed"><parent link="arm"/><child link="tool0"/>
        <origin xyz="0.1 0.2 0.3"/></joint>{after}</robot>"""


@pytest.mark.parametrize(
    "xyzw", ["0 0 0.7071 0.7071", "0.5 0.5 -0.5 0.5", "0.1 -0.7 0.1 0.7", "1 0 0 0", "1 -2 3 -4"]
)
def test_quaternion_origins_reach_pinocchio_and_mujoco(xyzw):
    mujoco = pytest.importorskip("mujoco")
    robot = Robot(one_joint(f'<origin quat_xyzw="{xyzw}"/>', inertial=f'quat_xyzw="{xyzw}"'))
    turn = Rotation.from_quat(np.array(xyzw.split(), float)).as_matrix()
    assert robot.rotation == pytest.approx(turn)
    assert robot.tip == pytest.approx(turn @ (0.1, 0.2, 0.3))
    about_axis = turn[2] ** 2 @ (0.2, 0.3, 0.4) + 0.1**2
    assert robot.dynamics.inertia(robot.q)[0, 0] == pytest.approx(about_axis + ROTOR_INERTIA)
    model = mujoco.MjModel.from_xml_string(robot.description.bare_arm("tool0"))
    simulated = Rotation.from_quat(np.roll(model.body("arm").quat, -1))
    assert simulated.as_matrix() == pytest.approx(turn)


@pytest.mark.parametrize(
    ("origin", "version", "words"),
    [
        ('quat_xyzw="0 0 1 0" rpy="0 0 0"', "1.1", "both rpy and quat_xyzw"),
        ('quat_xyzw="0 0 1 0"', "1.0", 'add version="1.1"'),
        ('quat_xyzw="0 0 0 0"', "1.1", "not a rotation"),
        ('quat_xyzw="0 0 1"', "1.1", "not a rotation"),
        ('quat_xyzw="0 0 nan 1"', "1.2", "not a rotation"),
    ],
)
def test_unclear_quaternions_are_refused(origin, version, words):
    with pytest.raises(InputError, match=f"joint 'turn'.*{words}"):
        Robot(one_joint(f"<origin {origin}/>", version=version))


def soft(bounds):
    return {"inside": f'<safety_controller k_velocity="10" {bounds}/>'}


def commanded(interface, least, most, switch=""):
    return {
        "after": f"""<ros2_control><joint name="turn"><command_interface name="{interface}">
        <param name="min">{least}</param><param name="max">{most}</param>{switch}
        </command_interface></joint></ros2_control>"""
    }


ENDLESS = {"kind": "continuous"}


@pytest.mark.parametrize(
    ("parts", "limits"),
    [
        (soft('soft_lower_limit="-1" soft_upper_limit="1.5"'), (-1, 1.5, 3, 4)),
        (soft('soft_lower_limit="-9" soft_upper_limit="1.5"'), (-2, 1.5, 3, 4)),
        (soft('soft_lower_limit="0" soft_upper_limit="0"'), (-2, 2, 3, 4)),
        (soft(""), (-2, 2, 3, 4)),
        (soft('soft_upper_limit="1.5"'), (0, 1.5, 3, 4)),
        (soft("") | ENDLESS, (-np.inf, np.inf, 3, 4)),
        (soft('soft_lower_limit="-4" soft_upper_limit="4"') | ENDLESS, (-4, 4, 3, 4)),
        (commanded("position", -9, 1), (-2, 1, 3, 4)),
        (commanded("position", -1, 1, '<limits enable="false"/>'), (-2, 2, 3, 4)),
        (commanded("position", "{-pi}", 1), (-2, 2, 3, 4)),
        (commanded("position", -1, 1) | ENDLESS, (-1, 1, 3, 4)),
        (commanded("position", -6.283, 6.283) | ENDLESS, (-np.inf, np.inf, 3, 4)),
        (commanded("velocity", -0.5, 1), (-2, 2, 0.5, 4)),
        (commanded("effort", -9, 2), (-2, 2, 3, 2)),
    ],
)
def test_the_tightest_limit_that_ros2_control_enforces_holds(parts, limits):
    robot = Robot(one_joint(**parts))
    assert np.r_[robot.lower, robot.upper, robot.max_velocity, robot.max_effort].tolist() == [
        *limits
    ]
    assert (robot.description.joints["turn"].kind == "continuous") == np.isinf(limits[0])
    bare = Description(robot.description.bare_arm("tool0")).joints["turn"]
    assert (bare.lower, bare.upper) == tuple(np.clip(limits[:2], -1e9, 1e9))


def test_acceleration_limits_are_read():
    stated = one_joint(version="1.2").replace("<limit", '<limit acceleration="2" deceleration="1"')
    urdfs = one_joint(), stated, one_joint(**commanded("acceleration", -3, 0.5))
    assert [Description(urdf).joints["turn"].acceleration for urdf in urdfs] == [np.inf, 1, 0.5]


def test_deeply_nested_xml_is_refused(tmp_path):
    text = PLANAR.replace("</robot>", "<a>" * 5000 + "</a>" * 5000 + "</robot>")
    (tmp_path / "deep.urdf").write_text(text)
    for read in (lambda: read_urdf(tmp_path / "deep.urdf"), lambda: Description(text)):
        with pytest.raises(InputError, match="nested more than 64 deep"):
            read()
