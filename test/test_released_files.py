"""Files of format version 1, which every later release must open whole. Never remake them."""

from pathlib import Path

import numpy as np
import pytest

import bc_policy

FILES = Path(__file__).parent / "format_1"
EXPECTED = {**np.load(FILES / "expected.npz"), **np.load(FILES / "expected_more.npz")}


@pytest.mark.parametrize(
    "name", ["tip", "path", "plain", "scene", "guided", "mixture", "recurrent", "camera"]
)
def test_a_policy_gives_the_same_actions(name):
    policy = bc_policy.load_policy(FILES / f"{name}.policy")
    assert policy(EXPECTED[f"{name}_states"]) == pytest.approx(
        EXPECTED[f"{name}_actions"], abs=1e-9
    )


def test_a_dataset_gives_the_same_episodes():
    """The first episode is a scripted one, and the second is the recorder's log of another."""
    dataset = bc_policy.load_dataset(FILES / "demos")
    assert (dataset.joints, len(dataset.episodes), dataset.notes) == (
        ["shoulder_joint", "elbow_joint"],
        2,
        [],
    )
    for index, episode in enumerate(dataset.episodes):
        rows = np.column_stack(
            (episode.time, episode.q, episode.qd, episode.action, episode.goal, episode.source)
        )
        np.testing.assert_allclose(rows, EXPECTED[f"episode_{index}"], atol=1e-9)


def test_sensors_matrices_and_frames_read_the_same():
    (sensed,) = bc_policy.load_dataset(FILES / "sensed").episodes
    assert np.array_equal(np.hstack((sensed.q, sensed.gripper, sensed.sensors)), EXPECTED["sensed"])
    plain = bc_policy.load_dataset(FILES / "matrices")
    assert (plain.state_names, plain.episode_ends.tolist()) == (["a", "b"], [20, 40])
    rows = np.column_stack((plain.time, plain.states, plain.actions))
    assert np.array_equal(rows, EXPECTED["matrices"])
    (filmed,) = bc_policy.load_dataset(FILES / "filmed").episodes
    *pictures, cloud = (footage.at(0.1) for footage in filmed.footage.values())
    encoder = bc_policy.load_policy(FILES / "camera.policy").encoder
    assert encoder(pictures) == pytest.approx(EXPECTED["encoded"], abs=1e-4)
    assert np.nanmean(cloud, axis=0) == pytest.approx(EXPECTED["cloud_mean"])
