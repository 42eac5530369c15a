import json
import shutil
import time
from dataclasses import replace

import bags
import numpy as np
import pytest

import bc_policy
from bc_policy.control.setting import Gripper
from bc_policy.data import editing, folder
from bc_policy.data.appender import Appender
from bc_policy.data.episode import Dataset


@pytest.fixture
def recorded(tmp_path):
    path = tmp_path / "demos"
    folder.write_dataset(Dataset(["a", "b"], []), path)
    for _ in range(2):
        bags.write_bag(folder.next_log_path(path), bags.swing_states(np.arange(200) / 100))
    return path


def test_a_written_dataset_reads_back_whole(demos, tmp_path):
    folder.write_dataset(demos, tmp_path / "demos")
    loaded = bc_policy.load_dataset(tmp_path / "demos")
    assert (loaded.joints, loaded.urdf, loaded.tip_link) == (demos.joints, demos.urdf, "tool0")
    for before, after in zip(demos.episodes, loaded.episodes, strict=True):
        np.testing.assert_equal(vars(after), {key: vars(before)[key] for key in vars(after)})


def test_a_log_cut_at_any_byte_gives_its_synced_part_and_harms_no_other(recorded):
    file = folder.episode_files(recorded)[1]
    whole, frames = file.read_bytes(), []
    for size in range(0, len(whole), 97):
        file.write_bytes(whole[:size])
        first, *rest = (dataset := bc_policy.load_dataset(recorded)).episodes
        assert len(first.time) == 200
        assert (
            "cut short" in rest[0].notes[0]
            if rest
            else "000002.mcap is left out" in dataset.notes[0]
        )
        frames.append(len(rest[0].time) if rest else 0)
    assert frames == sorted(frames) and set(frames) == {0, 50, 100, 150, 200}


def test_a_discarded_episode_is_kept_and_its_number_is_not_reused(recorded):
    assert folder.discard(folder.episode_files(recorded)[1]).is_file()
    assert len(bc_policy.load_dataset(recorded).episodes) == 1
    assert folder.next_log_path(recorded).name == "000003.mcap"


def test_a_newer_format_is_refused(recorded):
    manifest = recorded / folder.MANIFEST
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"version": 99}))
    with pytest.raises(bc_policy.InputError, match="Upgrade"):
        bc_policy.load_dataset(recorded)


def test_no_new_episode_inherits_a_trim(recorded):
    editing.trim(recorded, ["2"], 0.5, 1.0)
    editing.drop(recorded, ["2"])
    shutil.rmtree(recorded / "discarded")
    assert [file.name for file in (recorded / "episodes").iterdir()] == ["000001.mcap"]
    (recorded / "episodes/000002.trim").write_text('{"start": 0.5, "end": 1.0}')
    bags.write_bag(folder.next_log_path(recorded), bags.swing_states(np.arange(200) / 100))
    assert bc_policy.load_dataset(recorded).frames == 400


@pytest.mark.parametrize("silence", [0.0, 2.1])
def test_a_take_whose_driver_died_is_named_with_its_real_duration(
    task, tmp_path, monkeypatch, silence
):
    robot = task.robot
    appender = Appender(tmp_path / "demos")
    monkeypatch.setattr(time, "time_ns", lambda: bags.EPOCH)
    appender.begin(Dataset(robot.joints, [], robot.urdf, robot.tip_link), {}, None)
    for seconds in np.arange(81) / 100:
        message = bags.joint_state(robot.joints, [seconds] * len(robot.joints))
        appender.log.write("/joint_states", *message, *(bags.EPOCH + round(seconds * 1e9),) * 2)
    monkeypatch.setattr(time, "time_ns", lambda: bags.EPOCH + round((0.8 + silence) * 1e9))
    said = appender.end()
    notes = bc_policy.load_dataset(tmp_path / "demos").episodes[0].notes
    assert "(0.8 s)" in said
    assert ["stop 2.1 s before" in text for text in (said, str(notes))] == [bool(silence)] * 2


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"gripper": Gripper("jaw", 1.0, 0.0)}, "differ in gripper"),
        ({"joints": ["b", "a"]}, "differ in joints"),
        ({"action_space": "joint_torque"}, "differ in action_space"),
    ],
)
def test_an_episode_from_another_dataset_is_left_out(recorded, tmp_path, change, words):
    other = replace(bc_policy.load_dataset(recorded), **change)
    folder.write_dataset(other, tmp_path / "other")
    shutil.copy(tmp_path / "other/episodes/000001.npz", recorded / "episodes/000003.npz")
    dataset = bc_policy.load_dataset(recorded)
    assert len(dataset.episodes) == 2 and words in dataset.notes[0]


def test_a_log_or_an_undescribed_episode_with_another_gripper_is_left_out(recorded):
    states = bags.swing_states(np.arange(50) / 100)
    gripper = json.dumps({"joint": "b", "open": 1, "closed": 0})
    bags.write_bag(folder.next_log_path(recorded), states, gripper=gripper)
    arrays = dict.fromkeys(("q", "qd", "gripper"), np.zeros((3, 2)))
    np.savez(recorded / "episodes/000004.npz", time=[0, 1, 2], source=[1] * 3, notes=[], **arrays)
    dataset = bc_policy.load_dataset(recorded)
    assert len(dataset.episodes) == 2 and ["gripper" in n for n in dataset.notes] == [True] * 2


@pytest.mark.parametrize(
    ("key", "text"),
    [
        ("joints", '"ab"'),
        ("joints", '["a", "a"]'),
        ("version", '"1"'),
        ("tip_link", '"tool0"'),
        ("action_space", '"twist"'),
        ("gripper", '{"joint": "b", "open": "1", "closed": 0}'),
        ("gripper", '{"joint": "b", "open": 0, "closed": 0}'),
        ("sensors", '[{"topic": "object", "kind": "pose", "columns": ["x"]}]'),
        pytest.param("nested", "[" * 100_000, id="nested"),
    ],
)
def test_a_wrong_edit_of_the_manifest_is_named(recorded, key, text):
    manifest = recorded / folder.MANIFEST
    manifest.write_text(manifest.read_text().rstrip("}\n") + f', "{key}": {text}}}')
    with pytest.raises(bc_policy.InputError, match=f"needs correcting.*({key}|pose)"):
        bc_policy.load_dataset(recorded)


@pytest.mark.parametrize(
    ("text", "frames"),
    [('{"end": 0.495}', [50]), ('{"start": 0, "stop": 1}', []), ('{"start": true}', []), ("1", [])],
)
def test_a_trim_that_was_typed_is_followed_or_named(recorded, text, frames):
    (recorded / "episodes/000002.trim").write_text(text)
    dataset = bc_policy.load_dataset(recorded)
    assert [len(episode.time) for episode in dataset.episodes[1:]] == frames
    assert ("000002.trim is damaged" in str(dataset.notes)) == (not frames)
