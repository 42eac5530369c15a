"""Files of format version 1, which every later release must open whole. Never remake them."""

from pathlib import Path

import numpy as np
import pytest

import bc_policy

FILES = Path(__file__).parent / "format_1"
EXPECTED = np.load(FILES / "expected.npz")


@pytest.mark.parametrize("name", ["tip", "path", "plain"])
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
