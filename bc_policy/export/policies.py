"""Writes a policy for a controller that has no Python."""

from bc_policy.control.policy import Policy
from bc_policy.errors import check_choice, listing
from bc_policy.export import ONNX_INPUTS, PREFIX
from bc_policy.export.c_header import c_header, signature
from bc_policy.export.contract import NO_LIMITS, Contract
from bc_policy.export.text_file import text_file
from bc_policy.files import PathLike, staged

_TOLERANCE = 1e-5


def export_policy(
    policy: Policy,
    format: str,
    output: PathLike,
    prefix: str = PREFIX,
    onnx_input: str = ONNX_INPUTS[0],
) -> list[str]:
    """Write exactly `output`, whole or not at all, and return what its user must know."""
    contract, notes = Contract(policy), []
    if format == "c":
        content = c_header(contract, prefix)
        notes.append(f"Call {signature(contract, prefix)}. Its first comment has the units.")
    elif format == "onnx":
        from bc_policy.export.onnx_graph import onnx_graph, rounding_error

        check_choice("ONNX input type", onnx_input, ONNX_INPUTS)
        content = onnx_graph(contract, onnx_input)
        notes.append(f"It takes {onnx_input} and gives float64. Its doc_string describes both.")
        if (error := rounding_error(contract, onnx_input)) > _TOLERANCE:
            notes.append(
                f"Rounding the inputs to {onnx_input} moves the test vectors' outputs by up to "
                f"{error:.1g}. To avoid that, add --onnx-input float64."
            )
    elif format == "mat":
        from bc_policy.export.mat_file import mat_file, simulink_block

        content = mat_file(contract)
        notes += ["Its variable `description` has the units. For a MATLAB Function block:"]
        notes += [f"  {line}" for line in simulink_block(contract)]
    else:
        content = text_file(contract)
        notes.append("The comments at its top have the layout and the units.")
    with staged(output) as draft:
        draft.write_bytes(content)

    takes = f"It takes the state, {len(policy.inputs)} numbers: {listing(policy.inputs)}."
    if contract.needs_features and format != "c":
        takes = (
            f"It takes {len(contract.feature_names)} features, NOT the state. It says how to "
            "compute them, and has test vectors. `--format c` computes them for you."
        )
    if contract.scene and format != "c":
        notes.insert(0, "It gives a twist, NOT the action, and says how to compute that from it.")
    if contract.memory_size:
        notes.append(" ".join(contract.memory_text()))
    return [f"Wrote {output}.", takes, *notes, NO_LIMITS.replace("\n", " ")]
