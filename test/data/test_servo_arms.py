"""LeRobot's forms of a servo arm's positions. Each is made from known angles, as LeRobot would."""

import json
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import bc_policy

MOTORS = ["shoulder_pan", "shoulder_lift", "elbow_flex", "gripper"]
LOW, HIGH = np.array([700, 820, 900, 2030]), np.array([3249, 3123, 3105, 3230])
MIDDLE, TICK = (LOW + HIGH) / 2, 2 * np.pi / 4095
LIMITS = [(-1.9, 2.0), (-1.75, 1.75), (-1.7, 1.7), (-0.2, 1.8)]
TIME = np.arange(240) / 30


def ticks_at(time):
    swing = np.sin(np.outer(time, [1.0, 1.3, 1.7, 0.9]) + np.arange(4))
    return np.round(MIDDLE + swing * [700, 600, 500, 400])


TICKS = np.array([ticks_at(TIME), ticks_at(TIME + 0.1)])  # of the state, and of the action
ANGLES = (TICKS - MIDDLE)[..., :3] * TICK
PERCENT = 100 * (TICKS - LOW) / (HIGH - LOW)
JAW = -0.2 + (TICKS - LOW)[..., 3] * TICK
FORMS = {
    "normalised": np.dstack((2 * PERCENT[..., :3] - 100, PERCENT[..., 3])),
    "degrees": np.dstack((np.degrees(ANGLES), PERCENT[..., 3])),
    "ticks": TICKS,
}


def write_arm(values, names=None, robot="so101_follower", limits=LIMITS, **changed):
    """Write the dataset `arm`, with `arm.json` and `arm.urdf`."""
    names = names or [f"{motor}.pos" for motor in MOTORS]
    feature = {"dtype": "float32", "shape": [len(names)], "names": names}
    info = {"codebase_version": "v2.1", "fps": 30, "robot_type": robot}
    info["features"] = {"observation.state": feature, "action": feature}
    for folder in ("arm/meta", "arm/data"):
        Path(folder).mkdir(parents=True, exist_ok=True)
    Path("arm/meta/info.json").write_text(json.dumps(info))
    columns = dict(zip(info["features"], map(list, np.float32(values))))
    pq.write_table(pa.table(columns | {"episode_index": [0] * len(TIME)}), "arm/data/0.parquet")
    motors = {
        name: {"id": i + 1, "drive_mode": 0, "homing_offset": -1100 + 700 * i}
        | {"range_min": int(LOW[i]), "range_max": int(HIGH[i])}
        | changed
        for i, name in enumerate(MOTORS)
    }
    Path("arm.json").write_text(json.dumps(motors, sort_keys=True))
    parts = [f'<link name="link{i}"/>' for i in range(5)]
    parts += [
        f'<joint name="{name}" type="revolute"><parent link="link{i}"/><child link="link{i + 1}"/>'
        f'<origin xyz="0 0.02 0.1"/><axis xyz="{"0 1 0" if i else "0 0 1"}"/>'
        f'<limit lower="{lower}" upper="{upper}" effort="1" velocity="5"/></joint>'
        for i, (name, (lower, upper)) in enumerate(zip(MOTORS, limits))
    ]
    Path("arm.urdf").write_text(f'<robot name="arm">{"".join(parts)}</robot>')


def imported(cli, options="--calibration arm.json"):
    """The angles and the gripper's positions, each of the state and then of the action."""
    cli.ok("import", "arm", "--urdf", "arm.urdf", *options.split(), "-o", "demos")
    dataset = bc_policy.load_dataset("demos")
    (episode,) = dataset.episodes
    assert dataset.joints == MOTORS[:3] and np.array_equal(episode.target, episode.action)
    return np.array([episode.q, episode.action]), dataset.gripper.position(episode.gripper.T)


def close_to(expected):
    return pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("form", FORMS)
def test_the_calibration_alone_gives_the_true_angles(cli, form):
    write_arm(FORMS[form])
    angles, jaw = imported(cli)
    assert angles == close_to(ANGLES) and jaw == close_to(JAW)


@pytest.mark.parametrize("form", FORMS)
def test_a_motor_that_is_mounted_backwards_gives_the_same_angles(cli, form):
    mirrored = {
        "normalised": FORMS["normalised"],
        "degrees": FORMS["degrees"] * [-1, -1, -1, 1],
        "ticks": LOW + HIGH - TICKS,
    }
    write_arm(mirrored[form], drive_mode=1)
    angles, jaw = imported(cli)
    assert angles == close_to(ANGLES) and jaw == close_to(JAW)


def test_a_dynamixel_reverses_its_own_ticks_and_a_jaw_may_open_downwards(cli):
    limits = [*LIMITS[:3], (-1.8, 0.2)]
    write_arm(TICKS, robot="koch_follower", limits=limits, drive_mode=1)
    angles, jaw = imported(cli)
    assert angles == close_to(ANGLES) and jaw == close_to(-JAW)


def test_the_urdfs_ranges_serve_when_asked_for(cli):
    write_arm(FORMS["normalised"])
    lower, upper = np.transpose(LIMITS)
    expected = lower + PERCENT / 100 * (upper - lower)
    angles, jaw = imported(cli, "--units range")
    assert angles == close_to(expected[..., :3]) and jaw == close_to(expected[..., 3])


def test_degrees_need_no_calibration_and_a_grippers_ends_may_be_chosen(cli):
    write_arm(FORMS["degrees"])
    angles, jaw = imported(cli, "--units deg --gripper gripper,40,0")
    assert angles == close_to(ANGLES) and jaw == close_to(-0.2 + PERCENT[..., 3] / 50)
    assert bc_policy.load_dataset("demos").gripper.open == pytest.approx(0.6)


@pytest.mark.parametrize("form", ["degrees", "ticks"])
def test_the_earlier_format_is_moved_to_the_urdfs_zero(cli, form):
    degrees = np.degrees(ANGLES) * [1, -1, 1] + [0, 90, 90]
    signs, homing = np.array([1, -1, 1]), np.array([-2048, 3100, -1000])
    ticks = signs * (degrees / 180 * 2048 - homing)
    jaws = {"degrees": PERCENT[..., 3], "ticks": TICKS[..., 3]}
    values = np.dstack((degrees if form == "degrees" else ticks, jaws[form]))
    write_arm(values, [f"main_{motor}" for motor in MOTORS], "so100")
    earlier = {
        "homing_offset": [*homing.tolist(), 0],
        "drive_mode": [0, 1, 0, 0],
        "start_pos": [0, 0, 0, 2030],
        "end_pos": [0, 0, 0, 3230],
        "calib_mode": ["DEGREE"] * 3 + ["LINEAR"],
        "motor_names": MOTORS,
    }
    Path("arm.json").write_text(json.dumps(earlier))
    angles, jaw = imported(cli)
    assert angles == close_to(ANGLES) and jaw == pytest.approx(JAW, abs=1e-3)


def test_one_of_two_arms_is_chosen_by_its_columns(cli):
    names = [f"arm{arm}_j{joint}" for arm in (1, 2) for joint in range(1, 5)]
    write_arm(np.dstack((TICKS[:, ::-1], TICKS)), names)
    assert "--state" in cli.refused("import", "arm", "--calibration", "arm.json", "-o", "demos")
    assert imported(cli, "--calibration arm.json --state 5-8")[0] == close_to(ANGLES)


@pytest.mark.parametrize(
    ("values", "options", "way_out"),
    [
        (FORMS["normalised"], "", "--units range"),
        (FORMS["normalised"], "--units deg", "--calibration"),
        ((100 * ANGLES[..., [0, 1, 2, 2]] ** 3).clip(-100, 100), "--units deg", "exactly ±100"),
        (FORMS["degrees"], "--units range", "--units deg"),
        (TICKS, "--units range", "--calibration"),
        (TICKS, "--units deg", "--calibration"),
        (np.dstack((ANGLES, JAW)), "--calibration arm.json", "radians"),
    ],
)
def test_units_that_the_readings_contradict_are_refused(cli, values, options, way_out):
    write_arm(values)
    words = "import", "arm", "--urdf", "arm.urdf", *options.split(), "-o", "demos"
    assert way_out in cli.refused(*words)


@pytest.mark.parametrize(
    ("changed", "cause"),
    [
        ({"range_max": 700}, "shoulder_pan, 700 to 700, is empty"),
        ({"range_min": None}, "range_min of shoulder_pan is None"),
        ({"drive_mode": -1}, "drive_mode of shoulder_pan"),
    ],
)
def test_a_bad_calibration_is_refused_with_its_cause(cli, changed, cause):
    write_arm(TICKS, **changed)
    assert cause in cli.refused("import", "arm", "--calibration", "arm.json", "-o", "demos")


@pytest.mark.parametrize("offset", [0.2, -1.2])
def test_a_leader_that_is_calibrated_apart_is_named(cli, offset):
    values = FORMS["degrees"].copy()
    values[1, :, 2] += np.degrees(offset)
    write_arm(values)
    words = "import", "arm", "--urdf", "arm.urdf", "--units", "deg", "-o", "demos"
    for result in (cli.ok(*words), cli.ok("inspect", "demos")):
        (finding,) = [text for text in result["findings"] if "offset" in text]
        assert f"offset of {offset:+.2f} rad at elbow_flex. " in finding
