"""A policy's layers as plain matrices in one text file. All else in it is a comment."""

import numpy as np

from bc_policy.export.contract import Contract, numbers


def text_file(contract: Contract) -> bytes:
    usage = [
        "Each layer is a matrix X at the end of this file. Its last row is the bias, so that for a",
        "row of inputs, its result is [input, 1] X.",
    ]
    lines = [f"# {line}".rstrip() for line in contract.layers_text(usage) + contract.arrays_text()]
    for suffix, (weights, bias) in contract.layers.items():
        matrix = np.vstack((weights.T, bias))
        title = f"# layer {suffix.lstrip('_')} ({len(matrix)} x {len(bias)}):"
        lines += ["", title, *map(numbers, matrix)]
    return "\n".join([*lines, ""]).encode("ascii")
