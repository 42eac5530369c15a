"""Trains a policy again, once its dataset has corrections."""

from bc_policy.control.policy import Policy
from bc_policy.data.episode import CORRECTED, Dataset
from bc_policy.errors import InputError
from bc_policy.learn import AUTO
from bc_policy.learn.fit import Track
from bc_policy.learn.training import train


def retrain(policy: Policy, data: Dataset, seed: int, track: Track) -> Policy:
    """Train again, in the way that this policy was."""
    asked = policy.training.get("asked", {})
    model, preset = asked.get("model", AUTO), policy.training.get("preset")
    return train(data, model, preset, asked.get("l2"), seed, track, policy.features.custom)


def learn_from_takeovers(policy: Policy, data: Dataset, seed: int, track: Track) -> Policy:
    if not any((episode.source == CORRECTED).any() for episode in data.episodes):
        raise InputError(
            "The dataset has no takeover. Record with policy:=FILE and steer where it goes wrong, "
            "or give --task to have a scripted expert correct it."
        )
    return retrain(policy, data, seed, track)
