"""Writes policies and datasets in other programs' formats."""

POLICY_FORMATS = ("c", "onnx", "mat", "txt")
PREFIX = "bc_policy"
ONNX_INPUTS = ("float32", "float64")
