"""Brings the policy files of earlier releases up to the present format."""

from dataclasses import replace
from typing import Any

import numpy as np

from bc_policy.control.familiar import Familiar, watched_names, widest_margins
from bc_policy.control.policy import Policy


def header_from_version_1(header: dict[str, Any], has_encoder: bool) -> dict[str, Any]:
    """Return the header with the keys that its writer did not have, and no others, filled in."""
    features, setting = header["features"], header["setting"]
    if not {"activation", "modes", "familiar"} & set(header):  # the format's first form
        header = header | {"activation": "relu", "modes": 1, "familiar": None}
        features = {"custom": "", "added": 0} | features
        if features["kind"] == "path":
            features = {"anchors": []} | features
        later = {"sensors": [], "has_start": False, "cues": [], "memory_period_s": 0.0}
        setting = setting and later | setting
    if features["kind"] == "guided" and not has_encoder:
        features = {"encoded": 0, "looking": 0.0} | features
    setting = setting and setting | {"continuous": features.get("wrapping", []), "servo": None}
    return header | {"features": features, "setting": setting}


def with_familiar(policy: Policy) -> Policy:
    """Return an arm's policy with out-of-distribution bounds, made from the poses that it keeps."""
    setting = policy.require_setting()
    names, values = watched_names(setting), np.array(setting.visited)
    turn, shift = widest_margins(int(policy.training.get("episodes", 1)))
    margins = [turn] * len(setting.joints)
    if policy.robot and setting.goal_size:
        values, margins = np.hstack((values, policy.robot.tips(values))), margins + [shift] * 3
    unwatched = [0.0] * (len(names) - len(margins))
    columns = values.min(axis=0).tolist(), values.max(axis=0).tolist(), margins
    low, high, margins = (column + unwatched for column in columns)
    turning = policy.robot.continuous if policy.robot else setting.continuous
    return replace(policy, familiar=Familiar(names, low, high, margins, turning))
