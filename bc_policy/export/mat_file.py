"""A policy's layers as the textbook's `policy_params.mat`, where a layer is `W' * s + b`."""

import io

from scipy.io import savemat

from bc_policy.export.contract import Contract


def mat_file(contract: Contract) -> bytes:
    usage = [
        "The variable block holds the code for a MATLAB Function block in Simulink. Any constants",
        "are in the struct constants. This text counts from 0, where MATLAB counts from 1.",
    ]
    variables: dict = dict(contract.arrays)
    for suffix, (weights, bias) in zip(_suffixes(contract), contract.policy.network.layers):
        variables |= {f"W{suffix}": weights.T, f"b{suffix}": bias[:, None]}
    variables["description"] = "\n".join(contract.layers_text(usage))
    variables["block"] = "\n".join(simulink_block(contract))
    # One struct, so that loading the file hides none of MATLAB's functions, such as `duration`.
    constants = {n: variables.pop(n) for n in contract.arrays if not n.startswith("test_")}
    file = io.BytesIO()
    savemat(file, variables | ({"constants": constants} if constants else {}))
    return file.getvalue()


def simulink_block(contract: Contract) -> list[str]:
    """A function of the input, and of the weights as the block's parameters."""
    *hidden, last = suffixes = _suffixes(contract)
    parameters = ", ".join(f"W{suffix}, b{suffix}" for suffix in suffixes)
    lines, given = [f"function action = policy({contract.input}, {parameters})"], contract.input
    given += "(:)"
    for suffix in hidden:
        lines.append(f"  h{suffix} = max(W{suffix}' * {given} + b{suffix}, 0);")
        given = f"h{suffix}"
    return [*lines, f"  action = W{last}' * {given} + b{last};", "end"]


def _suffixes(contract: Contract) -> list[str]:
    count = len(contract.policy.network.layers)
    return [str(number) for number in range(1, count + 1)] if count > 1 else [""]
