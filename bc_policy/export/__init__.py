"""Writes policies and datasets in other programs' formats."""

POLICY_FORMATS = ("c", "onnx", "mat", "txt")
DATASET_FORMATS = ("lerobot", "robomimic", "npz", "mat", "txt")
FOLDER_FORMATS = ("lerobot", "txt")  # of a dataset
POLICY_TITLE = "A policy exported by bc_policy;"  # begins each description, and so marks an export
PREFIX = "bc_policy"
ONNX_INPUTS = ("float32", "float64")
