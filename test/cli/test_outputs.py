"""What the options that write may replace, what a full disk leaves, and what reaches a terminal."""

import json
import resource
import shutil
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import bc_policy
from bc_policy.console import screen
from bc_policy.data.episode import Matrices
from bc_policy.data.folder import write_dataset
from bc_policy.export import DATASET_FORMATS, POLICY_FORMATS
from bc_policy.sim.video import is_own_video, write_video

STATES = np.random.default_rng(0).normal(size=(300, 3))
PLAIN = Matrices(STATES, 2 * STATES[:, :2], np.array([100, 300]))
WRITERS = [
    "train demos -o",
    "predict policy states.npy -o",
    *(f"export policy --format {format} -o" for format in POLICY_FORMATS),
    *(f"export demos --format {format} -o" for format in DATASET_FORMATS),
]


@pytest.fixture
def run(cli, monkeypatch):
    """The `cli` fixture for whole command lines, beside a dataset, its policy and its states."""
    monkeypatch.setattr(bc_policy.cli, "build_parser", cache(bc_policy.cli.build_parser))
    write_dataset(PLAIN, Path("demos"))
    np.save("states.npy", STATES)
    cli.ok("train", "demos", "-o", "policy")
    ok, refused = cli.ok, cli.refused
    cli.ok, cli.refused = lambda line: ok(*line.split()), lambda line: refused(*line.split())
    return cli


def test_each_writer_replaces_its_own_kind_and_no_other(run):
    for number, writer in enumerate(WRITERS):
        run.ok(f"{writer} out{number}")
    np.savez("arrays.npz", header=STATES)
    np.save("recorded.npy", PLAIN.actions + 0.01)
    Path("main.c").write_text(Path("out2").read_text() + "int main(void) { return 0; }\n")
    outputs = [f"out{number}" for number in range(len(WRITERS))]
    names = set(Path().iterdir())
    for own, writer in zip(outputs, WRITERS):
        for other in {*outputs, "arrays.npz", "recorded.npy", "main.c"} - {own}:
            assert other in run.refused(f"{writer} {other}")
        run.ok(f"{writer} {own}")
    assert set(Path().iterdir()) == names


def test_force_replaces_a_file_or_a_dataset(run):
    for number, writer in enumerate([*WRITERS, "episodes merge demos demos -o"]):
        Path(f"notes{number}").write_text("mine")
        assert "--force" in run.refused(f"{writer} notes{number}")
        run.ok(f"{writer} notes{number} --force")
    assert "--force" in run.refused(f"collect --task planar -o notes{number}")
    run.ok(f"collect --task planar --episodes 1 -o notes{number} --force")
    assert len(bc_policy.load_dataset(f"notes{number}").episodes) == 1


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("predict policy states.npy -o missing/../states.npy", "is an input"),
        ("export policy --format c -o link", "is an input"),
        ("episodes merge demos mine/demos -o mine/demos", "is an input"),
        ("export mine/demos --format txt -o mine", "holds an input"),
        ("train mine -o mine/dataset.json.txt", "part of an input"),
        ("export demos --format txt -o mine", "folder of other files"),
        ("train mine/demos -o demos/episodes/9.npz", "part of a dataset"),
        ("train demos -o policy/new", "cannot be written"),
    ],
)
def test_even_force_keeps_inputs_and_other_peoples_folders(run, line, words):
    shutil.copytree("demos", "mine/demos")
    Path("mine/dataset.json.txt").write_text("mine")
    Path("link").symlink_to("policy")
    assert words in run.refused(f"{line} --force")


def test_the_refusal_comes_before_the_work(run):
    """Each of these would be refused for its task or its data, if it came so far."""
    Path("notes.gif").write_text("mine")
    for writer in (
        "train nowhere -o",
        "inspect nowhere --html",
        "export nowhere --format npz -o",
        "evaluate policy --task reach --video",
        "finetune policy --task reach -o",
        "dagger policy --data demos -o",
    ):
        assert "never replaced without --force" in run.refused(f"{writer} notes.gif")
    assert "is an input" in run.refused("finetune policy --task reach -o policy")
    assert "plain matrices" in run.refused("finetune policy --task reach -o policy --force")


def test_what_was_added_to_an_export_is_kept(run):
    run.ok("export demos --format txt -o folder")
    Path("folder/notes").write_text("mine")
    assert "--force" in run.refused("export demos --format txt -o folder")
    run.ok("export demos --format robomimic -o out")
    config = Path("out.config.json")
    config.write_text(config.read_text().replace("min_max", "gaussian"))
    assert "out.config.json" in run.refused("export demos --format robomimic -o out")


def test_unmarked_outputs_of_release_0_2_are_replaced(run):
    np.save("actions.npy", bc_policy.load_policy("policy")(STATES))
    run.ok("predict policy states.npy -o actions.npy")
    np.save("states.npy", STATES[:5])
    run.ok("predict policy states.npy -o actions.npy")
    assert np.load("actions.npy") == pytest.approx(PLAIN.actions[:5], abs=1e-4)
    shutil.copy(Path(__file__).parents[1] / "format_1/tip.policy", "old")
    run.ok("train demos -o old")
    Path("page").write_text(
        '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8"><meta name="viewport" '
        'content="width=device-width, initial-scale=1"><meta http-equiv="Content-Security-Policy" '
        "content=\"default-src 'none'; img-src data:; style-src 'unsafe-inline'\"><title>demos"
    )
    run.ok("inspect policy --html page")


def test_a_video_is_known_by_its_comment_or_by_the_look_of_release_0_2(tmp_path):
    for name in ("new.gif", "new.mp4"):
        write_video([np.zeros((16, 16, 3), np.uint8)] * 2, tmp_path / name)
        assert is_own_video(tmp_path / name)
    for colour, own in (((245, 246, 248), True), ((255, 255, 255), False)):
        Image.new("RGB", (480, 360), colour).save(tmp_path / "old.gif")
        assert is_own_video(tmp_path / "old.gif") == own


@contextmanager
def files_limited_to(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def test_a_full_disk_gives_one_message_and_leaves_nothing(run):
    names = set(Path().iterdir())
    for writer in [*WRITERS, "episodes merge demos demos -o"]:
        with files_limited_to(800):
            message = run.refused(f"{writer} new/out")
        assert "new/out: File too large" in message and set(Path().iterdir()) == names


def test_robomimics_config_needs_no_simulator(run):
    run.ok("export demos --format robomimic -o out.hdf5")
    config = json.loads(Path("out.hdf5.config.json").read_text())
    assert config["experiment"]["rollout"] == {"enabled": False}
    assert config["train"]["data"] == [{"path": str(Path("out.hdf5").resolve())}]
    assert config["observation"]["modalities"]["obs"]["low_dim"] == ["state"]


def test_names_reach_the_terminal_as_text(cli, capsys):
    name, shown = "é[red]\x1b[2J\x9b\r\n\u202e", r"é[red]\x1b[2J\x9b\r\n\u202e"
    assert shown in cli.refused("inspect", name)
    write_dataset(PLAIN, Path("demos"))
    assert bc_policy.cli.main(["export", "demos", "--format", "npz", "-o", name]) == 0
    assert f"to {shown}.\n" in capsys.readouterr().out

    drawn = []

    class Window:
        erase = refresh = staticmethod(lambda: None)
        getmaxyx = staticmethod(lambda: (50, 100))
        addnstr = staticmethod(lambda row, column, line, *rest: drawn.append(line))

    screen._draw(Window, {"Last": name})
    assert drawn[-1].endswith(shown)
