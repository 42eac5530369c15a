import base64
import json
from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest

import bc_policy
from bc_policy.control.familiar import Familiar, watched_names
from bc_policy.control.network import Network
from bc_policy.control.policy import Policy
from bc_policy.control.scene_features import SceneFeatures
from bc_policy.control.sensors import NUMBERS, Sensor
from bc_policy.control.setting import Gripper, Setting
from bc_policy.data.checks.thinning import rows_of
from bc_policy.data.folder import write_dataset
from bc_policy.report.summaries import describe_policy

pytest.importorskip("matplotlib")

TAGS = {"html", "head", "meta", "title", "style", "body", "h1", "h2", "p", "img"}
TAGS |= {"ul", "li", "table", "tr", "th", "td"}


class Reader(HTMLParser):
    """Reads a page, and checks that it has no script and needs no other file."""

    def __init__(self, path):
        super().__init__()
        self.text, self.plots = "", []
        self.feed(Path(path).read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        assert tag in TAGS
        if tag == "img":
            (_, source), (_, name) = attributes
            assert base64.b64decode(source.removeprefix("data:image/png;base64,"))[1:4] == b"PNG"
            self.plots.append(name)

    def handle_data(self, text):
        self.text += text


@pytest.fixture
def plain(cli):
    rng = np.random.default_rng(0)
    states = rng.normal(size=(200, 3))
    np.savez("plain.npz", states=states, actions=states[:, :2] + rng.normal(0, [0.1, 1], (200, 2)))


def test_a_datasets_page_has_its_plots_and_its_findings(cli, demos):
    gappy = rows_of(demos.episodes[1], np.r_[:100, 150:250])
    episodes = [replace(e, sensors=e.time[:, None]) for e in (demos.episodes[0], gappy)]
    sensors = [Sensor("wrench", NUMBERS, ("force.z",))]
    write_dataset(replace(demos, episodes=episodes, sensors=sensors), Path("demos"))
    values = cli.ok("inspect", "demos", "--html", "page")
    page = Reader("page")
    assert set(values) == {"episodes", "frames", "joints", "duration_s", "findings"}
    assert page.plots == ["Joint paths", "Actions", "Sensors", "Tip paths", "Coverage", "Timing"]
    assert values["findings"] and all(finding in page.text for finding in values["findings"])


def test_names_stay_text(cli, demos):
    joints = ["<script>alert(1)</script>", r'"><b x=$\frac$ &amp; 肩']
    e = demos.episodes[0]
    pair = replace(e, q=e.q[:, :2] * [1, 0] + 1, qd=e.qd[:, :2], action=e.action[:, :2])
    pair = replace(pair, gripper=np.zeros((len(e.time), 2)), goal=np.nan * e.goal)
    odd = replace(demos, joints=joints, episodes=[pair], urdf="", tip_link="")
    write_dataset(replace(odd, gripper=Gripper("finger", 1.0, 0.0)), Path("<i>"))
    cli.ok("inspect", "<i>", "--html", "data.html")
    assert "Gripper" in Reader("data.html").plots and joints[1] in Reader("data.html").text
    cli.ok("train", "<i>", "-o", "<u>")
    cli.ok("inspect", "<u>", "--html", "policy.html")
    assert all(name in Reader("policy.html").text for name in [*joints, "<u>"])


def test_plain_matrices_and_their_ridge_policy(cli, plain):
    cli.ok("inspect", "plain.npz", "--html", "page")
    assert Reader("page").plots == ["States", "Actions"]
    trained = cli.ok("train", "plain.npz", "-o", "policy")
    details = cli.ok("inspect", "policy", "--html", "page")["details"]
    assert Reader("page").plots == ["Errors by output", "Choice of λ"] and "details" not in trained
    assert details["validation_sigma"] == pytest.approx([0.1, 1], rel=0.15)
    chosen = min(details["l2_curve"], key=lambda row: row[2])
    assert chosen == pytest.approx([trained[k] for k in ("l2", "train_mse", "validation_mse")])


def test_an_arms_policy_has_its_curve_in_strict_json(cli, policy_file):
    values = cli.ok("inspect", policy_file, "--html", "page")
    assert '"l2_curve": [[null' in json.dumps(values, allow_nan=False)
    held_out = np.square(values["details"]["validation_sigma"]).mean()
    assert held_out == pytest.approx(values["validation_mse"])
    assert "Choice of λ" in Reader("page").plots and "goal_minus_tip.z" in Reader("page").text


def test_an_mlps_loss_curve_ends_at_its_training_error(cli, plain):
    pytest.importorskip("torch")
    cli.ok("train", "plain.npz", "-o", "policy", "--model", "mlp", "--preset", "textbook")
    values = cli.ok("inspect", "policy", "--html", "page")
    first, *_, last = values["details"]["loss_curve"]
    assert last == pytest.approx([50, values["train_mse"]], rel=0.05) and last[1] < first[1]
    assert Reader("page").plots == ["Errors by output", "Loss"]


def test_a_policy_with_sensors_shows_its_network_and_its_familiar_ranges(cli, demos):
    sensors = [Sensor.of_pose("<object>")]
    setting = Setting(
        demos.joints, demos.urdf, demos.tip_link, sensors=sensors, memory_period_s=0.05
    )
    setting.home, setting.end, setting.visited = [0.0] * 6, [0.0] * 6, [[0.0] * 6]
    layers = [(np.ones(shape), np.ones(shape[0])) for shape in ((8, 8), (6, 6), (6, 2))]
    network = Network(layers[:1], modes=2, memory=layers[1:])
    familiar = Familiar(watched_names(setting), [-0.5] * 12, [0.75] * 12, [0.125] * 9 + [0.0] * 3)
    training = {"preset": None, "samples": 9, "episodes": 1, "frames": 9, "duration_s": 1.0}
    training |= {"train_mse": 1.0, "notes": [], "choice": "It won.", "spectral_radius": 1.25}
    training |= {"details": {"loss_curve": [[1, 0.5], [2, -1.5]]}}
    policy = Policy("mixture", network, SceneFeatures(points=[0]), setting, training, familiar)
    bc_policy.save_policy(policy, "policy")
    values = cli.ok("inspect", "policy", "--html", "page")
    last = {"input": "<object>.z", "least": -0.5, "greatest": 0.75, "margin": 0.125, "unit": "m"}
    assert values["familiar"][-1] == last and values["input_units"][-4:-2] == ["m", "rad"]
    for text in (Reader("page").text, " ".join(describe_policy(policy)[1])):
        for words in ("It won.", "1.2500", "memory of 2 numbers", "2 candidates", "0.125"):
            assert words in text


def test_an_empty_dataset_and_a_hand_made_policy_have_pages(cli, demos):
    write_dataset(replace(demos, episodes=[]), Path("empty"))
    bc_policy.save_policy(Policy("ridge", Network([(np.eye(2), np.ones(2))])), "policy")
    for path, words in (("empty", "0 episodes"), ("policy", "no record of its training")):
        cli.ok("inspect", path, "--html", "page")
        assert words in Reader("page").text


def test_a_page_never_replaces_demonstrations(cli, plain, policy_file):
    assert "is an input" in cli.refused("inspect", "plain.npz", "--html", "plain.npz")
    assert "never replaced" in cli.refused("inspect", policy_file, "--html", "plain.npz")


def test_a_tables_column_names_reach_its_page_and_its_policys_export(cli, samples):
    source = samples / "lerobot/so101_v3"
    assert cli.ok("inspect", source, "--html", "page")["joints"][0] == "shoulder_pan.pos"
    assert Reader("page").plots == ["States", "Actions", "Coverage", "Timing"]
    cli.ok("train", source, "-o", "policy", "--model", "ridge")
    cli.ok("export", "policy", "--format", "c", "-o", "policy.h")
    assert '0  "shoulder_pan.pos"' in Path("policy.h").read_text()
