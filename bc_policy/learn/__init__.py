"""Turns demonstrations into policies."""

AUTO = "auto"
CLOSED_FORM = ("ridge", "fourier")
MODELS = (AUTO, *CLOSED_FORM, "mlp", "gaussian", "mixture", "recurrent")
PRESETS = TEXTBOOK, DEFORMABLE = "textbook", "textbook-deformable"
