import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import bc_policy
from bc_policy.errors import run_program


@pytest.fixture
def files(cli, policy_file):
    states = np.random.default_rng(0).normal(size=(50, 3))
    np.savez("plain.npz", states=states, actions=2 * states[:, :2] + 1)
    np.savez("uneven.npz", states=states, actions=states[1:])
    np.savez("nan.npz", states=states, actions=np.where(states > 2, np.nan, states))
    np.savez("ends.npz", states=states, actions=states, episode_ends=[30, 20])
    np.savez("other.npz", x=states)
    np.save("states.npy", states)
    for name in ("junk.npz", "junk.mcap", "junk.db3", "junk.urdf"):
        Path(name).write_text("not what it is called")
    Path("reach").write_bytes(policy_file.read_bytes())
    cli.ok("collect", "--task", "planar", "--episodes", 2, "-o", "demos")
    cli.ok("train", "plain.npz", "-o", "plain")


def test_predict_writes_exactly_the_named_file(cli, files):
    cli.ok("predict", "plain", "states.npy", "-o", "out")
    assert np.load("out") == pytest.approx(2 * np.load("states.npy")[:, :2] + 1, abs=1e-4)


def test_inspect_describes_datasets_matrices_and_policies(cli, files):
    dataset = cli.ok("inspect", "demos")
    assert (dataset["episodes"], dataset["joints"]) == (2, ["shoulder_joint", "elbow_joint"])
    assert dataset["duration_s"] == pytest.approx(0.01 * (dataset["frames"] - 2))
    assert cli.ok("inspect", "plain.npz")["frames"] == 50
    assert cli.ok("inspect", "reach")["inputs"][-1] == "goal_minus_tip.z"


def test_a_policy_is_replaced_and_a_seed_repeats(cli, files):
    cli.ok("collect", "--task", "planar", "--episodes", 2, "-o", "again")
    assert cli.ok("train", "demos", "-o", "plain") == cli.ok("train", "again", "-o", "plain")
    assert bc_policy.load_policy("plain").setting.tip_link == "tool0"


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("fly", "collect"),
        ("train nowhere -o p", "nowhere does not exist"),
        ("train junk.npz -o p", "junk.npz is not"),
        ("train junk.mcap -o p", "not an MCAP"),
        ("train junk.db3 -o p", "not a readable ROS 2 bag"),
        ("train other.npz -o p", "holds: x"),
        ("train uneven.npz -o p", "50 rows"),
        ("train nan.npz -o p", "nan in row"),
        ("train ends.npz -o p", "episode_ends"),
        ("train demos -o p --model forest", "mlp"),
        ("train demos -o p --l2 -1", "l2"),
        ("train demos -o demos", "is a folder"),
        ("train demos -o plain.npz", "never replaced"),
        ("train demos -o demos/dataset.json", "never replaced"),
        ("train demos -o demos/episodes/000001.npz", "never replaced"),
        ("predict plain states.npy -o states.npy", "is an input"),
        ("predict reach states.npy -o a", "15 numbers"),
        ("predict plain junk.npz -o a", "not an .npy"),
        ("predict plain.npz states.npy -o a", "not a policy"),
        ("predict nowhere states.npy -o a", "nowhere"),
        ("collect --task planar -o demos", "already exists"),
        ("collect --task juggle -o d", "planar, reach"),
        ("collect --task reach --expert robot -o d", "clean, human"),
        ("collect --task reach --episodes 0 -o d", "from 1"),
        ("collect --task reach --tip-link hand -o d", "tool0"),
        ("collect --task reach --urdf junk.urdf -o d", "not a URDF"),
        ("evaluate reach --task planar", "The policy moves shoulder_pan_joint"),
        ("evaluate plain --task reach", "plain matrices"),
    ],
)
def test_bad_input_gets_one_message_and_changes_nothing(cli, files, command, words):
    assert words in cli.refused(*command.split())


def run_without(module, *words):
    program = f"import sys; sys.modules[{module!r}] = None; import bc_policy.__main__"
    return subprocess.run([sys.executable, "-c", program, *words], capture_output=True, text=True)


def test_ridge_needs_no_torch_and_the_mlp_says_how_to_get_it(files):
    assert run_without("torch", "train", "demos", "-o", "p").returncode == 0
    refusal = run_without("torch", "train", "demos", "-o", "p", "--model", "mlp")
    assert refusal.returncode == 2 and 'pip install ".[torch]"' in refusal.stderr


def test_help_needs_no_numpy():
    assert "evaluate" in run_without("numpy", "--help").stdout


def test_the_demo_runs_in_process_without_rclpy_and_says_so(cli):
    run = run_without("rclpy", "demo", "--json")
    result = json.loads(run.stdout)
    assert "without ROS" in run.stderr and not result["ros"] and result["success_rate"] >= 0.9


@pytest.mark.realtime
def test_the_demo_on_real_nodes(cli):
    pytest.importorskip("rclpy")
    result = cli.ok("demo", "--demonstrations", 3, "--episodes", 2)
    assert result["ros"] and result["success_rate"] == 1
    assert Path(result["plot"]).read_bytes().startswith(b"\x89PNG")
    assert cli.ok("inspect", Path(result["folder"], "demos"))["episodes"] == 3


def test_running_out_of_memory_is_one_message(capsys):
    assert run_program("verb", lambda: len(bytearray(2**60))) == 2
    assert capsys.readouterr().err == "verb: There is not enough memory for this input.\n"
