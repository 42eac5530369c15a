"""Readings that wrap at ±π say nothing else than the angles that they stand for."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import bc_policy
from bc_policy.control.angles import wrapped
from bc_policy.data.checks.findings import findings
from bc_policy.data.episode import Dataset, Episode
from bc_policy.data.folder import write_dataset
from bc_policy.export.datasets import export_dataset

TIME = np.arange(200) / 50
URDF = """<robot name="arm"><link name="base"/><link name="upper"/><link name="lower"/>
<link name="tool0"/><joint name="turn" type="continuous"><parent link="base"/>
<child link="upper"/><axis xyz="0 0 1"/></joint><joint name="bend" type="revolute">
<parent link="upper"/><child link="lower"/><origin xyz="0.3 0 0"/><axis xyz="0 1 0"/>
<limit lower="-2" upper="2" effort="1" velocity="1"/></joint><joint name="end" type="fixed">
<parent link="lower"/><child link="tool0"/><origin xyz="0.3 0 0"/></joint></robot>"""


def taught(urdf, turn, reading=wrapped):
    """Episodes of one motion, which start on either side of π."""
    episodes = []
    for number, start in enumerate([3.13, 3.153, 3.12, 3.16, 3.10, 3.135]):
        q, ahead = (
            np.outer(1 - np.cos(time * np.pi / 4), [turn, 0.3]) + np.array([start, 0.2])
            for time in (TIME, TIME + 0.07)
        )
        qd = np.gradient(q, TIME, axis=0)
        episode = Episode.of_motion(str(number), TIME, reading(q), qd, reading(ahead))
        episodes.append(replace(episode, target=episode.action))
    return Dataset(["turn", "bend"], episodes, urdf, "tool0" if urdf else "", "joint_position")


@pytest.mark.parametrize("urdf", [URDF, ""], ids=["urdf", "readings"])
@pytest.mark.parametrize("turn", [0.004, -0.4, 2.0])
def test_wrapping_changes_no_finding(urdf, turn):
    dataset = taught(urdf, turn)
    assert findings(dataset) == []
    dataset.episodes[0].q[100, 0] -= 2.0
    assert "turn jumps by" in findings(dataset)[0]


def test_only_a_continuous_joint_is_the_same_some_turns_later():
    dataset = taught(URDF, 0.2, reading=np.copy)
    for table in (dataset.episodes[0].q, dataset.episodes[0].action):
        table[:, 0] -= 4 * np.pi
    assert findings(dataset) == []
    limited = URDF.replace('"continuous">', '"revolute"><limit lower="-10" upper="10"/>')
    assert "from where the other episodes" in findings(replace(dataset, urdf=limited))[0]


def test_a_real_gen3_that_wraps_has_no_jump(cli, samples):
    old, new = (",".join(f"{stem}{n}" for n in range(1, 8)) for stem in ("joint_", "Actuator"))
    bag, urdf = samples / "bags/kinova_gen3_circle.bag", samples / "urdf/kinova_gen3.urdf"
    cli.ok("import", bag, "--urdf", urdf, "--state", old, "--joints", new, "-o", "demos")
    cli.ok("export", "demos", "--format", "npz", "-o", "out.npz")
    assert np.abs(np.diff(np.load("out.npz")["states"][:, :7], axis=0)).max() < 0.1


def test_an_export_has_no_jumps(tmp_path):
    said = export_dataset(taught(URDF, -0.4), "npz", tmp_path / "out.npz")
    exported, true = np.load(tmp_path / "out.npz"), taught(URDF, -0.4, np.copy).episodes
    assert exported["states"][:, :2] == pytest.approx(np.vstack([e.q for e in true]))
    assert exported["actions"] == pytest.approx(np.vstack([e.action for e in true]))
    assert "unwrapped" in " ".join(said)


def test_a_rest_on_the_seam_splits_a_recording(cli):
    bend = np.interp(TIME, [0, 1, 3, 4], [0, 1, 1, 0])
    q = np.column_stack((wrapped(np.pi + 1e-4 * np.cos(50 * np.pi * TIME)), bend))
    episode = Episode.of_motion("1", TIME, q, 0 * q, 0 * q)
    write_dataset(Dataset(["turn", "bend"], [episode], URDF, "tool0"), Path("whole"))
    cli.ok("import", "whole", "--split", 1, "-o", "parts")
    assert len(bc_policy.load_dataset("parts").episodes) == 2
