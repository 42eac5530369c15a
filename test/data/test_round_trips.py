"""Exports, and what `import` makes of them."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest

import bc_policy
from bc_policy.control.sensors import NUMBERS, Sensor
from bc_policy.control.setting import Gripper
from bc_policy.control.spaces import POSITION_LEAD_S
from bc_policy.data import folder, table
from bc_policy.data.episode import EPISODE_ARRAYS, Matrices
from bc_policy.export import DATASET_FORMATS as FORMATS
from bc_policy.export.datasets import export_dataset
from bc_policy.learn.samples import lesson_of, setting_of
from bc_policy.sim.runs import as_dataset, demonstrate
from bc_policy.sim.tasks import make_task

RNG = np.random.default_rng(0)
PLAIN = Matrices(RNG.normal(size=(30, 3)), RNG.normal(size=(30, 1)), np.array([4, 18, 30]))


def assert_same(found, expected, arrays=EPISODE_ARRAYS):
    assert folder.describe(found) == folder.describe(expected)
    for after, before in zip(found.episodes, expected.episodes, strict=True):
        for name in arrays:
            np.testing.assert_allclose(getattr(after, name), getattr(before, name), atol=1e-6)


@pytest.mark.parametrize("format", FORMATS)
def test_matrices_come_back(cli, format):
    export_dataset(PLAIN, format, Path("out"))
    cli.ok("import", "out", "-o", "demos")
    back = bc_policy.load_dataset("demos")
    assert back.episode_ends.tolist() == [4, 18, 30] and back.time is None
    assert back.states == pytest.approx(PLAIN.states, rel=1e-7)
    assert back.actions == pytest.approx(PLAIN.actions, rel=1e-7)


@pytest.mark.parametrize("format", FORMATS)
def test_an_arms_dataset_comes_back(cli, demos, format):
    export_dataset(demos, format, Path("out"))
    Path("arm.urdf").write_text(demos.urdf)
    layout = "--layout textbook --urdf arm.urdf --rate 100" * (format in ("npz", "mat", "txt"))
    cli.ok("import", "out", *layout.split(), "-o", "demos")
    assert_same(bc_policy.load_dataset("demos"), demos)


@pytest.mark.parametrize("format", FORMATS)
def test_sensors_come_back(cli, demos, format):
    sensors = [Sensor("wrench", NUMBERS, ("force.z",)), Sensor.of_pose("object")]
    episode = demos.episodes[0].part(slice(100, 140))
    episode = replace(episode, sensors=RNG.normal(size=(40, 7)), gripper=RNG.random((40, 2)))
    data = replace(demos, episodes=[episode], sensors=sensors, gripper=Gripper("jaw", 1, 0))
    export_dataset(data, format, Path("out"))
    cli.ok("import", "out", "-o", "demos")
    back = bc_policy.load_dataset("demos")
    if format in ("lerobot", "robomimic"):
        assert_same(back, data)
    else:  # plain matrices, whose last state columns are the sensors'
        assert back.states[:, -7:] == pytest.approx(episode.sensors)


def test_lerobots_environment_state_is_the_goal_or_else_the_whole_state(cli, demos):
    key = "observation.environment_state"
    goal = [f"goal_minus_tip.{axis}" for axis in "xyz"]
    for data, names in ((demos, goal), (PLAIN, ["state[0]", "state[1]", "state[2]"])):
        export_dataset(data, "lerobot", Path("out"))
        assert json.loads(Path("out/meta/info.json").read_text())["features"][key]["names"] == names
        assert len(json.loads(Path("out/meta/stats.json").read_text())[key]["std"]) == 3
        row = pq.read_table("out/data").slice(7, 1).to_pylist()[0]
        assert row[key] == row["observation.state"][-3:]


def test_poses_grippers_and_action_spaces_come_back(cli):
    task = make_task("reach_pose")
    data = as_dataset(task, demonstrate(task, "clean", 1, seed=0))
    episodes = [replace(e, gripper=RNG.random((len(e.time), 2))) for e in data.episodes]
    data = replace(data, episodes=episodes, action_space="twist", gripper=Gripper("jaw", 1, 0))
    export_dataset(data, "robomimic", Path("out"))
    assert_same(bc_policy.load_dataset("out"), data)


def test_textbook_matrices_give_a_policy_that_reaches(cli, demos):
    export_dataset(demos, "txt", Path("out"))
    Path("out/episode_ends.txt").unlink()
    Path("arm.urdf").write_text(demos.urdf)
    given = "import", "out/Phi_tilde.txt", "out/A.txt", "--layout", "textbook", "-o", "demos"
    assert "--urdf FILE --rate HZ" in cli.refused(*given)
    assert cli.ok(*given, "--urdf", "arm.urdf", "--rate", 100)["frames"] == demos.frames
    cli.ok("train", "demos", "-o", "policy")
    assert cli.ok("evaluate", "policy", "--task", "reach", "--episodes", 4)["success_rate"] >= 0.75


@pytest.mark.parametrize("lead", [0.0, 0.02, 0.3])
def test_position_targets_teach_the_demonstrated_speed_whatever_their_lead(demos, lead):
    episodes = [replace(e, action=e.q + lead * e.qd) for e in demos.episodes]
    data = replace(demos, episodes=episodes, action_space="joint_position")
    lesson = lesson_of(data, setting_of(data, episodes), episodes[0])
    q, qd = lesson.states[:, :6], lesson.states[:, 6:12]
    assert (lesson.actions - q) / POSITION_LEAD_S == pytest.approx(qd, abs=1e-9)


def test_imported_position_targets_reach_goals(cli, demos):
    episodes = [replace(e, action=np.vstack((e.q[1:], e.q[-1:]))) for e in demos.episodes]
    data = replace(demos, episodes=episodes, action_space="joint_position")
    export_dataset(data, "lerobot", Path("out"))
    cli.ok("train", "out", "-o", "policy")
    assert bc_policy.load_policy("policy").setting.action_space == "joint_position"
    assert cli.ok("evaluate", "policy", "--task", "reach", "--episodes", 4)["success_rate"] >= 0.75


@pytest.mark.parametrize(
    ("format", "name", "file"),
    [
        ("lerobot", "out", "out/data/chunk-000/file-000.parquet"),
        ("lerobot", "out", "out/meta/info.json"),
        ("robomimic", "out.hdf5", "out.hdf5"),
        ("npz", "out.npz", "out.npz"),
        ("mat", "out.mat", "out.mat"),
        ("txt", "out", "out/A.txt"),
    ],
)
def test_damaged_exports_are_refused(cli, format, name, file):
    export_dataset(PLAIN, format, Path(name))
    whole = Path(file).read_bytes()
    for content in (whole[: len(whole) // 2], b"", b"something else " * 20, b"\xff\x00" * 200):
        Path(file).write_bytes(content)
        assert name in cli.refused("import", name, "-o", "demos")


@pytest.mark.parametrize("format", ["lerobot", "robomimic", "mat"])
def test_nan_and_sizes_past_the_limit_are_refused(cli, monkeypatch, format):
    states = np.where(np.arange(30)[:, None] == 7, np.nan, PLAIN.states)
    export_dataset(replace(PLAIN, states=states), format, Path("out"))
    assert "row 7" in cli.refused("import", "out", "-o", "demos")
    monkeypatch.setattr(table, "MAX_NUMBERS", 100)
    assert "limit is 100" in cli.refused("import", "out", "-o", "demos")


@pytest.mark.parametrize("format", ["npz", "mat", "txt"])
def test_an_exported_sensor_is_never_read_back_as_a_goal(cli, pushes, format):
    episodes = [replace(episode, goal=episode.goal * np.nan) for episode in pushes.episodes[:1]]
    export_dataset(replace(pushes, episodes=episodes), format, Path("flat"))
    Path("arm.urdf").write_text(pushes.urdf)
    layout = "--layout", "textbook", "--urdf", "arm.urdf", "--rate", 100
    assert "holds sensors" in cli.refused("import", "flat", *layout, "-o", "back")
