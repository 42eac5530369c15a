from contextlib import closing
from pathlib import Path

import bags
import numpy as np
import pytest

import bc_policy
from bc_policy.data import folder
from bc_policy.data.episode import Dataset
from bc_policy.data.log import LogWriter


@pytest.fixture
def logs(cli):
    """The bytes of the three logs in the dataset `demos`."""
    folder.write_dataset(Dataset(["a", "b"], []), Path("demos"))
    for count in (100, 150, 200):
        path = folder.next_log_path(Path("demos"))
        bags.write_bag(path, bags.swing_states(np.arange(count) / 100))
    return [file.read_bytes() for file in folder.episode_files(Path("demos"))]


def frames(cli, dataset="demos"):
    return [episode["frames"] for episode in cli.ok("episodes", "list", dataset)["list"]]


def test_drops_and_trims_can_be_undone_and_change_no_log(cli, logs):
    cli.ok("episodes", "trim", "demos", 3, "--start", 0.495, "--end", 1.495)
    cli.ok("episodes", "drop", "demos", 1, "000003")
    assert frames(cli) == [150]
    cli.ok("episodes", "restore", "demos", 1, 3)
    assert frames(cli) == [100, 150, 100]
    trimmed = bc_policy.load_dataset("demos").episodes[2]
    assert trimmed.time[0] == 0 and trimmed.q[0] == pytest.approx(bags.swing(0.5)[0])
    cli.ok("episodes", "trim", "demos", 3)
    assert frames(cli) == [100, 150, 200]
    assert [file.read_bytes() for file in folder.episode_files(Path("demos"))] == logs


def test_a_merge_copies_logs_with_their_trims(cli, logs):
    cli.ok("episodes", "trim", "demos", 2, "--end", 0.495)
    cli.ok("import", "demos/episodes/000001.mcap", "-o", "more")
    cli.ok("episodes", "merge", "more", "demos", "-o", "all")
    assert frames(cli, "all") == [100, 100, 50, 200]
    assert [file.read_bytes() for file in folder.episode_files(Path("all"))[1:]] == logs


def test_an_episode_that_is_being_recorded_is_left_alone(cli, logs):
    folder.write_dataset(Dataset(["a", "b"], []), Path("empty"))
    with closing(LogWriter(folder.next_log_path(Path("demos")), {})):
        assert "being recorded" in cli.refused("episodes", "drop", "demos", 1, 4)
        assert cli.ok("episodes", "merge", "demos", "empty", "-o", "all")["episodes"] == 3
        assert cli.ok("episodes", "drop", "demos", 1)["episodes"] == 3
    assert cli.ok("episodes", "drop", "demos", 4)["episodes"] == 2


def test_plain_matrices_are_trimmed_by_row(cli):
    rows = np.arange(20.0)[:, None]
    np.savez("plain.npz", states=rows, actions=-rows, episode_ends=[5, 12, 20])
    cli.ok("import", "plain.npz", "-o", "demos")
    cli.ok("episodes", "drop", "demos", 1)
    cli.ok("episodes", "trim", "demos", 2, 3, "--start", 2, "--end", 4)
    assert bc_policy.load_dataset("demos").states.ravel().tolist() == [7, 8, 9, 14, 15, 16]


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("drop demos 1 7", "000001, 000002, 000003"),
        ("drop demos", "Name the episodes"),
        ("restore demos 1", "Unknown episode"),
        ("trim demos 3 1 --start 1.2", "fewer than two frames"),
        ("trim demos 1 --start nan", "fewer than two frames"),
        ("merge demos demos -o other", "already exists"),
        ("merge demos other -o all", "differ in joints"),
        ("merge demos other", "-o"),
        ("list nowhere", "not a dataset"),
    ],
)
def test_a_refused_edit_changes_nothing(cli, logs, command, words):
    folder.write_dataset(Dataset(["a", "c"], []), Path("other"))
    assert words in cli.refused("episodes", *command.split())
