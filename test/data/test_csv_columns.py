"""Which columns of a CSV file are joints, and in which units."""

import csv
import random
import re
from pathlib import Path

import numpy as np
import pytest

from bc_policy import InputError
from bc_policy.data.sources import ImportOptions, import_sources

TIME = np.arange(40) / 50
UR = [
    f"{name}_joint"
    for name in ["shoulder_pan", "shoulder_lift", "elbow", "wrist_1", "wrist_2", "wrist_3"]
]


def motion(count):
    return np.sin(2 * TIME[:, None] + np.arange(count)) + 0.1 * np.arange(count)


Q = motion(6)


def numbered(pattern, count=6):
    return " ".join(pattern.format(number) for number in range(count))


@pytest.fixture
def read(tmp_path):
    def run(headings, *columns, separator=",", **options):
        with (tmp_path / "demo.csv").open("w", newline="", encoding="utf-8") as file:
            cells = np.column_stack([np.asarray(column, object) for column in columns])
            csv.writer(file, delimiter=separator).writerows([*headings, *cells])
        imported = import_sources([tmp_path / "demo.csv"], ImportOptions(**options))
        return imported.dataset, " ".join(imported.taken)

    return run


@pytest.mark.parametrize(
    ("joints", "others"),
    [
        ("joint_1_s joint_2_l joint_3_u joint_4_r joint_5_b joint_6_t", ""),
        ("joint_s joint_l joint_u joint_r joint_b joint_t", ""),
        ("S L U R B T", ""),
        ("s_axis l_axis u_axis r_axis b_axis t_axis", ""),
        ("base shoulder elbow wrist_u wrist_v wrist_w", ""),
        ("base shoulder elbow wrist_x wrist_y wrist_z", "tip_x tip_y tip_z"),
        ("base shoulder elbow roll pitch yaw", "cup_x cup_y"),
        ("base_joint shoulder_joint elbow_joint wrist_pitch wrist_yaw wrist_roll", "battery"),
        ("joint_x joint_y joint_z tip_joint ee_joint", "joint_index"),
        ("shoulder_angle elbow wrist index_finger", "x y z roll pitch yaw"),
        ("hip knee", "hip_load knee_load"),
        ("base power_joint ref_joint elbow", ""),
        ("turret boom bucket_x", ""),
        ("Axis1(S) Axis2(L) Axis3(U) Axis4(Wrist)", ""),
        ("current_joint_1 current_joint_2", "joint_1_current joint_2_current"),
        (numbered("joint_{}"), "joint_distance"),
        ("q1 q2", "u1 u2 current_1 current_2 sensor"),
        (f"rail {numbered('J{}')} gripper", "wrist_x wrist_y wrist_z humidity cup_position"),
        (f"{numbered('left_q{}')} {numbered('right_q{}', 7)}", ""),
        (numbered("joint{}"), numbered("joint{}_load")),
        (
            numbered("actual_q_{}"),
            f"joint_position_deviation_ratio {numbered('elbow_position_{}', 3)} "
            f"{numbered('joint_control_output_{}')} {numbered('actual_TCP_pose_{}')}",
        ),
    ],
    ids=range(21),
)
def test_joints_are_found_and_other_columns_that_move_are_named(read, joints, others):
    joints, others = joints.split(), others.split()
    values = motion(len(joints + others))
    dataset, said = read([["time", *joints, *others]], TIME, values)
    assert dataset.episodes[0].q == pytest.approx(values[:, : len(joints)])
    assert all(name in said for name in others)


@pytest.mark.parametrize(
    "names", ["base shoulder elbow head_x head_y head_z", "a_pos b_pos c_pos roll pitch yaw"]
)
def test_what_may_be_the_rest_of_an_arm_is_asked_about(read, names):
    table = [["time", *names.split()]], TIME, Q
    with pytest.raises(InputError, match="whether these are joints") as refusal:
        read(*table)
    advice = re.findall(r"--(\w+) '(.*?)'", str(refusal.value).partition("if not")[0])
    dataset, _ = read(*table, **{option: value.split(",") for option, value in advice})
    assert dataset.episodes[0].q == pytest.approx(Q)


def test_a_doubtful_column_is_asked_about_and_a_urdf_settles_it(read, tmp_path):
    names = ["a_joint", "b_joint", "force_arm"]
    with pytest.raises(InputError, match="--state 'a_joint,b_joint,swivel'"):
        read([["time", *names[:2], "swivel"]], TIME, Q[:, :3])
    chain = "".join(
        f'<link name="l{n + 1}"/><joint name="{name}" type="continuous">'
        f'<parent link="l{n}"/><child link="l{n + 1}"/></joint>'
        for n, name in enumerate(names)
    )
    (urdf := tmp_path / "arm.urdf").write_text(f'<robot name="r"><link name="l0"/>{chain}</robot>')
    dataset, _ = read([["time", *names, "swivel"]], TIME, Q[:, :4], urdf=str(urdf))
    assert dataset.joints == names and dataset.episodes[0].q == pytest.approx(Q[:, :3])


@pytest.mark.parametrize("numbers", [0, 10])
def test_a_joint_that_mostly_holds_text_is_refused(read, numbers):
    cells = [*Q[:numbers, 5], *["ERR"] * (40 - numbers)]
    with pytest.raises(InputError, match=f"wrist_3_joint holds 'ERR' in line {numbers + 2}"):
        read([["time", *UR]], TIME, Q[:, :5], cells)


@pytest.mark.parametrize("ros", [1, 2])
def test_names_in_the_cells_of_an_echoed_topic_name_the_joints(read, ros):
    order = np.array([np.roll(np.arange(6), row // 10) for row in range(40)])
    names, q = np.array(UR)[order], np.take_along_axis(Q, order, axis=1)
    arrays = " ".join(numbered(f"field.{array}{{}}") for array in ("name", "position", "velocity"))
    headings = [f"%time field.header.stamp field.header.frame_id {arrays}".split()]
    ns = np.arange(40) * 20_000_000
    stamps = (ns + 1_750_000_000 * 10**9, 0 * ns) if ros == 1 else (0 * ns + 17, ns)
    headings = headings if ros == 1 else []
    dataset, _ = read(headings, *stamps, [""] * 40, names, q, 2 * q)
    (episode,) = dataset.episodes
    assert dataset.joints == UR and episode.time == pytest.approx(TIME, abs=1e-6)
    assert episode.q == pytest.approx(Q) and episode.qd == pytest.approx(2 * Q)
    names[7, 0] = "finger"
    with pytest.raises(InputError, match="but others in line"):
        read(headings, *stamps, [""] * 40, names, q, 2 * q)


@pytest.mark.parametrize(
    ("headings", "time", "scale", "words", "answer"),
    [
        ("time (jiffies),a,b", TIME, 1, "'jiffies'", {"time_unit": "s"}),
        ("time_ticks,a,b", TIME, 1, "'ticks'", {"rate": 50}),
        ("time,a (grad),b", TIME, 1, "'grad'", {"units": "rad"}),
        ("time,a [0.1 deg],b", TIME, 1, "'0.1 deg'", {"units": "rad"}),
        ("time,a,b", TIME / 3600, 1, "rows a second", {"time_unit": "h"}),
        ("time (s),a,b", TIME * 1000, 1, "0.05 rows a second", {"time_unit": "ms"}),
        ("time,a,b", TIME / 60, 1, "too fast", {"time_unit": "min"}),
        ("time,a,b", TIME, 10, "too fast", {"max_speed": 25}),
    ],
    ids=range(8),
)
def test_a_doubtful_unit_is_asked_about(read, headings, time, scale, words, answer):
    table = [headings.split(",")], time, scale * Q[:, :2]
    with pytest.raises(InputError, match=words) as refusal:
        read(*table)
    assert f"--{next(iter(answer)).replace('_', '-')}" in str(refusal.value)
    (episode,) = read(*table, **answer)[0].episodes
    assert episode.time == pytest.approx(TIME) and episode.q == pytest.approx(table[2])


def test_velocities_in_another_unit_are_converted_or_asked_about(read):
    headings = ["time", "a", "b", "a_vel (rpm)", "b_vel_deg_s"]
    columns = TIME, Q[:, :2], Q[:, 2] * 30 / np.pi, np.degrees(Q[:, 3])
    assert read([headings], *columns)[0].episodes[0].qd == pytest.approx(Q[:, 2:4])
    with pytest.raises(InputError, match="By its velocities"):
        read([[*headings[:4], "b_vel"]], *columns)


def test_a_jump_in_the_readings_is_no_speed(read):
    q = np.vstack((np.zeros(6), Q[1:]))
    assert read([["time", *UR]], TIME, q)[0].episodes[0].q == pytest.approx(q)


NAMES = [
    UR,
    numbered("q{}").split(),
    list("SLURBT"),
    [f"joint_{n + 1}_{letter}" for n, letter in enumerate("slurbt")],
    ["base", "shoulder", "elbow", "wrist_x", "wrist_y", "wrist_z"],
    ["base_joint", "shoulder_joint", "elbow_joint", "wrist_pitch", "wrist_yaw", "wrist_roll"],
]
# Each unit's size in seconds or radians, and the clock's first reading.
CLOCKS = [
    *[("", 1, 0), ("", 1, 1.75e9), ("", 1e-3, 1.75e12), ("", 86400, 46000.5), ("", 60, 0)],
    *[("s", 1, 3), ("ms", 1e-3, 5000), ("ms", 1e-3, 900), ("µs", 1e-6, 0), ("ns", 1e-9, 0)],
    *[("min", 60, 0), ("hours", 3600, 0), ("Seconds", 1, 0), ("ticks", 0.1, 0)],
]
ANGLES = [
    *[("", 1), ("rad", 1), ("deg", np.pi / 180), ("°", np.pi / 180), ("Degrees", np.pi / 180)],
    *[("mrad", 1e-3), ("revs", 2 * np.pi), ("cm", 1e-2), ("mm", 1e-3), ("gon", np.pi / 200)],
]


def spelt(choose):
    """One table's rows in a random spelling; its separator; and its joints, by their columns."""
    names, (clock, tick, start), (angle, size) = choose(NAMES), choose(CLOCKS), choose(ANGLES)
    separator, point, thousands = choose([",.,", ";,.", ";, ", ";.'", "\t.,", "\t,.", "|.,"])
    grouping = choose(["", ","])
    marks = str.maketrans(".,", point + thousands)

    def cells(values, decimals):
        texts = (f"{value:{grouping}.{decimals}f}".rstrip("0").rstrip(".") for value in values)
        return [text.translate(marks) for text in texts]

    suffix = choose(["", "", ".pos", "_position"])
    columns = [(name + suffix, angle, cells(q / size, 7)) for name, q in zip(names, Q.T)]
    time = cells(start + TIME / tick, 11 if tick > 1 else 4)
    extras = [
        ("frame", "", list(map(str, range(40)))),
        ("tcp_x", "mm", cells(300 * Q[:, 0], 2)),
        ("Temperature", "°C", cells(30 + TIME, 2)),
        ("status", "", ["ok", "busy"] * 20),
    ]
    for column in (choose(["time", "Time", "t", "timestamp"]), clock, time), choose(extras):
        columns.insert(choose(range(len(columns) + 1)), column)
    headings, units, values = zip(*columns)
    form = choose(["{} ({})", "{} [{}]", "{}_{}", "{}/{}", "a row of units"])
    head = [[form.format(h, unit) if unit else h for h, unit in zip(headings, units)]]
    if form == "a row of units":
        head = [headings, [f"[{unit or '-'}]" for unit in units]]
    return [*choose([[], [["Robot log"], []]]), *head], values, separator, names, (clock, angle)


@pytest.mark.parametrize("seed", range(3))
def test_any_spelling_gives_the_same_table_or_a_refusal(read, seed):
    choose = random.Random(seed).choice
    for _ in range(40):
        head, values, separator, names, (clock, angle) = spelt(choose)
        try:
            dataset, _ = read(head, *values, separator=separator)
        except InputError as error:
            in_minutes = not clock and "too fast" in str(error)
            assert in_minutes or clock == "ticks" or angle == "gon", (head, error)
            continue
        (episode,) = dataset.episodes
        assert dataset.joints == names, head
        assert episode.time == pytest.approx(TIME, abs=1e-5), head
        assert np.abs(episode.q - Q).max() < 1e-6, head


@pytest.mark.parametrize(
    "name",
    ["axis_letters", "mixed_names", "wrist_xyz", "thousands", "minutes", "spreadsheet_dates"],
)
def test_awkward_samples_give_six_joints_at_100_hz(samples, name):
    path = Path(samples, "awkward", f"{name}.csv")
    (episode,) = import_sources([path], ImportOptions()).dataset.episodes
    assert episode.time == pytest.approx(np.arange(120) / 100, abs=1e-4)
    assert episode.q == pytest.approx(
        np.loadtxt(path, str, skiprows=1, delimiter=",", usecols=range(-6, 0)).astype(float)
    )
