import json
import shutil
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import bc_policy
from bc_policy.data import discovery

TIME = np.arange(40) / 20
Q = np.column_stack((0.3 * np.sin(TIME), 0.2 * np.cos(TIME)))


def take(name, rows):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    cells = np.column_stack((TIME, Q))[:rows]
    np.savetxt(name, cells, delimiter=",", header="time,hip,knee", comments="")


def test_every_file_in_a_folder_is_read_or_named(cli):
    names = "1.csv", "2.txt", "day_2/1.csv", "day_10/deep/1.TXT", "failed/1.csv"
    for rows, name in enumerate(names, start=20):
        take(f"takes/{name}", rows)
    Path("takes/notes.txt").write_text("1. Took 2 takes, at 20 Hz.\n2. Took 3 more, on 4 May.\n")
    Path("takes/photos").mkdir()
    Path("takes/photos/1.jpg").write_bytes(b"\xff\xd8")
    Path("takes/day_2/up").symlink_to("..")
    np.savez("takes/policy.npz", header=np.zeros(1), W0=np.zeros(1))
    np.savez("takes/day_10/fitted.npz", states=Q, actions=Q)
    shutil.make_archive("takes/report", "zip", "takes/photos")
    said = " ".join(cli.ok("import", "takes", "takes/day_2", "-o", "demos")["taken"])
    direct = bc_policy.load_dataset("takes")
    for dataset in (bc_policy.load_dataset("demos"), direct):
        assert [len(episode.time) for episode in dataset.episodes] == [20, 21, 22, 23]
    others = "notes.txt", "photos", "policy.npz", "report.zip", "day_10/fitted.npz"
    for name in ("failed", "day_10/deep", *others):
        assert f"takes/{name}" in said and f"takes/{name}" in " ".join(direct.notes)
    assert cli.ok("import", "takes", "takes/failed", "-o", "all")["episodes"] == 5


def test_a_folder_of_too_many_files_or_of_no_recording_is_refused(cli, monkeypatch):
    Path("takes").mkdir()
    for name in ("a.txt", "b.xlsx"):
        Path("takes", name).write_text("Monday")
    assert "takes/b.xlsx" in cli.refused("import", "takes", "-o", "demos")
    monkeypatch.setattr(discovery, "MAX_ENTRIES", 1)
    assert "limit, 1" in cli.refused("import", "takes", "-o", "demos")


def parquet(name, episode, state="observation.state", action="action", q=Q, **more):
    Path("set/data").mkdir(parents=True, exist_ok=True)
    columns = {state: q.tolist(), action: (q + 0.01).tolist(), "timestamp": TIME, **more}
    pq.write_table(pa.table(columns | {"episode_index": [episode] * 40}), f"set/data/{name}")


def lerobot(state="observation.state", action="action", **edits):
    for episode in range(2):
        parquet(f"episode_00000{episode}.parquet", episode, state, action)
    feature = {"dtype": "float32", "shape": [2], "names": ["hip", "knee"]}
    info = {"codebase_version": "v2.1", "fps": 20, "total_episodes": 2}
    info["features"] = {state: feature, action: feature}
    Path("set/meta").mkdir(exist_ok=True)
    Path("set/meta/info.json").write_text(json.dumps(info | edits))


def test_lerobot_columns_may_be_called_state_and_actions(cli):
    lerobot("state", "actions")
    dataset = bc_policy.load_dataset("set")
    assert (dataset.joints, dataset.action_space) == (["hip", "knee"], "joint_position")
    assert dataset.episodes[1].action == pytest.approx(Q + 0.01)


def test_sound_files_that_are_not_a_lerobot_datasets_own_are_read_or_named(cli):
    lerobot()
    parquet("episode_000002.parquet", 2, extra=TIME)
    parquet("episode_000003.parquet", 3, q=Q[:, :1])
    parquet("episode_000000 (copy).parquet", 0)
    pq.write_table(pa.table({"score": [1.0]}), "set/data/annotations.parquet")
    take("set/more/1.csv", 20)
    result = cli.ok("import", "set", "-o", "demos")
    assert (result["episodes"], result["frames"]) == (3, 120)
    said = " ".join(result["taken"])
    assert all(name in said for name in ("000003", "(copy)", "annotations", "more/1.csv"))
    assert "damaged" not in said and len(bc_policy.load_dataset("set").notes) == 4


@pytest.mark.parametrize(
    ("edits", "words"),
    [
        ({"fps": "thirty"}, "fps is 'thirty'"),
        ({"fps": 10**400}, "fps is 1000"),
        ({"fps": -30}, "fps is -30"),
        ({"codebase_version": 2.1}, "codebase_version 2.1"),
        ({"features": ["action"]}, "features must"),
    ],
)
def test_a_faulty_edit_of_info_json_is_named(cli, edits, words):
    lerobot(**edits)
    assert words in cli.refused("import", "set", "-o", "demos")


@pytest.mark.parametrize("feature", [{"shape": [10**12]}, {"names": 5}, {"names": ["a", "a"]}])
def test_lerobot_values_do_not_depend_on_what_is_declared(cli, feature):
    lerobot(features={"observation.state": feature})
    assert bc_policy.load_dataset("set").episodes[0].q == pytest.approx(Q)
