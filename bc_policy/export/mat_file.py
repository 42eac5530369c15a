"""A policy's layers as the textbook's `policy_params.mat`, where a layer is `W' * s + b`."""

import io

from scipy.io import savemat

from bc_policy.control.network import COSINE, RELU, Layer
from bc_policy.export.contract import Contract

_ACTIVATIONS = {RELU: "max({}, 0)", COSINE: "cos({})"}
_MEMORY = """\
  seen = reshape(W_given' * {input}(:) + b_given, [], 3);
  kept = reshape(W_own' * memory(:) + b_own, [], 3);
  gates = 1 ./ (1 + exp(-seen(:, 1:2) - kept(:, 1:2)));
  news = tanh(seen(:, 3) + gates(:, 1) .* kept(:, 3));
  next_memory = news + gates(:, 2) .* (memory(:) - news);"""


def mat_file(contract: Contract) -> bytes:
    usage = [
        "The variable block holds the code for a MATLAB Function block in Simulink. Any constants",
        "are in the struct constants. This text counts from 0, where MATLAB counts from 1.",
    ]
    if contract.memory_size:
        usage += ["Feed next_memory back to memory through a Unit Delay."]
    variables: dict = dict(contract.arrays)
    for suffix, (weights, bias) in _layers(contract).items():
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
    network, layers = contract.policy.network, _layers(contract)
    parameters = ", ".join(f"W{suffix}, b{suffix}" for suffix in layers)
    takes, gives, given, lines = contract.input, contract.output, f"{contract.input}(:)", []
    if network.memory:
        lines += _MEMORY.format(input=takes).splitlines()
        takes, gives = f"{takes}, memory", f"[{gives}, next_memory]"
        given = f"[{given}; next_memory]"
    *hidden, last = list(layers)[len(network.memory) :]
    for suffix in hidden:
        activated = _ACTIVATIONS[network.activation].format(f"W{suffix}' * {given} + b{suffix}")
        lines.append(f"  h{suffix} = {activated};")
        given = f"h{suffix}"
    result = f"W{last}' * {given} + b{last}"
    if network.modes > 1:
        size = network.output_size
        lines += [
            f"  modes = {result};",
            f"  [~, best] = max(modes({network.modes * size + 1}:end));",
        ]
        result = f"modes((best - 1) * {size} + (1:{size}))"
    lines.append(f"  {contract.output} = {result};")
    return [f"function {gives} = policy({takes}, {parameters})", *lines, "end"]


def _layers(contract: Contract) -> dict[str, Layer]:
    """A lone layer is plain W and b."""
    return contract.layers if len(contract.layers) > 1 else {"": contract.layers["1"]}
