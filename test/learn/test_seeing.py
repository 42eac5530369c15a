"""Policies that see through cameras."""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

import bc_policy
from bc_policy.control.encoder import Memory
from bc_policy.data.folder import write_dataset
from bc_policy.learn import seeing
from bc_policy.learn.encoders import CameraEncoder
from bc_policy.sim.camera import Camera
from bc_policy.sim.runs import as_dataset, demonstrate, evaluate
from bc_policy.sim.tasks import make_task

RGBD = ["camera/image", "camera/depth"]
FOLDING = Path(__file__).parent.parent / "format_1" / "camera.policy"


def test_the_graph_network_minds_neither_the_order_nor_the_number_of_points():
    torch.manual_seed(0)
    cloud = 0.05 * torch.randn(1, 100, 3)
    network = CameraEncoder(["cloud"], [cloud], keypoints=4)
    padded = torch.cat((cloud, torch.full((1, 30, 3), torch.nan)), dim=1)
    seen = network(cloud).detach()
    for same in (padded[:, torch.randperm(130)], cloud.repeat(1, 3, 1)):
        assert network(same).detach() == pytest.approx(seen, abs=1e-5)
    assert network(cloud + 0.01).detach() != pytest.approx(seen, abs=1e-3)


def test_the_memory_keeps_what_was_seen_clearly_at_any_rate():
    clear, blocked, held = np.array([1.0, 1.0]), np.array([9.0, 8.0]), []
    for steps in (1, 50):
        memory = Memory()
        for reading in (blocked, clear, blocked, blocked):
            for _ in range(steps):
                memory.add(reading, 1 / steps)
        held.append(memory.held)
    assert held[0] == pytest.approx(clear, abs=0.01) and held[1] == pytest.approx(held[0], abs=1e-5)


def blocked_from(monkeypatch, frame):
    """Something grey stands right before the lens, from this frame of each run on."""
    shoot = Camera.shoot

    def blocked(camera, *arguments):
        camera.count = getattr(camera, "count", 0) + 1
        frames = shoot(camera, *arguments)
        return frames if camera.count <= frame else [np.full_like(f, 120) for f in frames]

    monkeypatch.setattr(Camera, "shoot", blocked)


def test_a_fold_goes_on_through_an_occlusion(monkeypatch):
    blocked_from(monkeypatch, 3)
    runs = evaluate(make_task("cloth"), bc_policy.load_policy(FOLDING), 2, seed=0)
    assert all(run.success for run in runs)


def test_a_policy_that_has_seen_nothing_does_not_move(monkeypatch):
    blocked_from(monkeypatch, 0)
    (run,) = evaluate(make_task("cloth"), bc_policy.load_policy(FOLDING), 1, seed=0)
    assert "encoder.doubt is" in run.reason and not run.action.any()


def test_a_cable_is_routed_from_pictures(cli, monkeypatch):
    monkeypatch.setattr(seeing, "STEPS", 800)
    task = make_task("cable")
    write_dataset(as_dataset(task, demonstrate(task, "clean", 24, 100), topics=RGBD), Path("data"))
    cli.ok("train", "data", "-o", "policy")
    assert sum(run.success for run in evaluate(task, bc_policy.load_policy("policy"), 6, 7)) >= 3
    assert b"bc_policy/learn" not in Path("policy").read_bytes()
    assert "cameras cannot be exported" in cli.refused(
        "export", "policy", "--format", "c", "-o", "h"
    )
    assert cli.ok("inspect", "policy", "--html", "page.html")["inputs"].count("encoder.doubt") == 1


@pytest.fixture(scope="module")
def glimpse():
    """Half a second of one demonstration."""
    task = make_task("cable")
    data = as_dataset(task, demonstrate(task, "clean", 1, 0), "twist", ["keypoints"])
    return replace(data, episodes=[data.episodes[0].part(slice(50))])


def test_the_deformable_preset_is_least_squares_without_a_bias_or_two_layers_of_256(cli, glimpse):
    from scipy.io import loadmat

    (episode,) = glimpse.episodes
    states = np.hstack((episode.q, episode.qd, episode.gripper[:, :1], episode.sensors))
    actions = np.hstack((episode.action, episode.gripper[:, 1:]))
    bc_policy.save_policy(bc_policy.train(glimpse, preset="textbook-deformable"), "linear")
    cli.ok("export", "linear", "--format", "mat", "-o", "policy_weights.mat")
    saved = loadmat("policy_weights.mat")
    best = states @ np.linalg.lstsq(states, actions, rcond=None)[0]
    assert states @ saved["W"] == pytest.approx(best, abs=1e-6) and not saved["b"].any()
    mlp = bc_policy.train(glimpse, "mlp", "textbook-deformable")
    assert [weights.shape[0] for weights, _ in mlp.network.layers] == [256, 256, 7]
    assert mlp.training["details"]["loss_curve"][-1][0] == 50


def test_two_torchrun_processes_train_the_encoder_and_the_policy_that_one_does(cli):
    task = make_task("cable")
    data = as_dataset(task, demonstrate(task, "clean", 1, 0), topics=["camera/points"])
    write_dataset(replace(data, episodes=[data.episodes[0].part(slice(50))]), Path("data"))
    words = "train", "data", "--preset", "textbook-deformable", "-o"
    torchrun = sys.executable, "-m", "torch.distributed.run", "--standalone", "--nproc-per-node=2"
    with subprocess.Popen([*torchrun, "-m", "bc_policy", *words, "two"]) as process:
        cli.ok(*words, "one")
    assert process.returncode == 0
    one, two = map(bc_policy.load_policy, ("one", "two"))
    frame = data.episodes[0].footage["camera/points"].at(0.0)
    assert 125 < len(one.inputs) <= 128
    assert two.encoder([frame]) == pytest.approx(one.encoder([frame]), abs=1e-3)
    curves = [np.array(policy.training["details"]["loss_curve"]) for policy in (one, two)]
    assert curves[1] == pytest.approx(curves[0], rel=0.02, abs=1e-5)
