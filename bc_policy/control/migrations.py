"""Brings the policy files of earlier releases up to the present format."""

from typing import Any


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
