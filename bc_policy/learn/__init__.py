"""Turns demonstrations into policies."""

MODELS = ("ridge", "mlp")
PRESETS = ("textbook",)
