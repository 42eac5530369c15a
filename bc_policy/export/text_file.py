"""A policy's layers as plain matrices in one text file. All else in it is a comment."""

import numpy as np

from bc_policy.export.contract import Contract, numbers


def text_file(contract: Contract) -> bytes:
    layers = contract.policy.network.layers
    usage = [
        "Each layer is a matrix X at the end of this file. Its last row is the bias, so that for a",
        f"row of inputs, output = [input, 1] X. The first layer takes the {contract.input}, and "
        "the last gives",
        "the action." + " Between layers, set negative numbers to 0." * (len(layers) > 1),
    ]
    lines = [f"# {line}".rstrip() for line in contract.layers_text(usage) + contract.arrays_text()]
    for number, (weights, bias) in enumerate(layers, start=1):
        matrix = np.vstack((weights.T, bias))
        lines += ["", f"# layer {number} ({len(matrix)} x {len(bias)}):", *map(numbers, matrix)]
    return "\n".join([*lines, ""]).encode("ascii")
