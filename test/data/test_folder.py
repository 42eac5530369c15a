import json

import bags
import numpy as np
import pytest

import bc_policy
from bc_policy.data import folder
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
