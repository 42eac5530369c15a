"""A policy's layers as an ONNX graph with a batch axis.

It computes in float64, as float32 cannot hold a value above 256 to 1e-5.
"""

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from bc_policy.export.contract import Contract

_OPSET, _IR_VERSION = 14, 7  # old enough for any runtime since 2021


def onnx_graph(contract: Contract, input_type: str) -> bytes:
    policy, name = contract.policy, contract.input
    nodes = [helper.make_node("Cast", [name], ["x0"], to=TensorProto.DOUBLE)]
    arrays: list[TensorProto] = []
    for number, (weights, bias) in enumerate(policy.network.layers, start=1):
        names = [f"W{number}", f"b{number}"]
        arrays += map(numpy_helper.from_array, (weights.astype(float), bias.astype(float)), names)
        result = f"sum{number}" if number < len(policy.network.layers) else "action"
        nodes.append(helper.make_node("Gemm", [f"x{number - 1}", *names], [result], transB=1))
        if result != "action":
            nodes.append(helper.make_node("Relu", [result], [f"x{number}"]))

    width, size = len(contract.feature_names), len(policy.outputs)
    element = helper.np_dtype_to_tensor_dtype(np.dtype(input_type))
    graph = helper.make_graph(
        nodes,
        "bc_policy",
        [helper.make_tensor_value_info(name, element, ["batch", width])],
        [helper.make_tensor_value_info("action", TensorProto.DOUBLE, ["batch", size])],
        arrays,
    )
    usage = [
        f'The graph takes "{name}" ({input_type}, batch x {width}), '
        f'and gives "action" (float64, batch x {size}).'
    ]
    model = helper.make_model(
        graph,
        producer_name="bc_policy",
        doc_string="\n".join(contract.layers_text(usage) + contract.arrays_text()),
        opset_imports=[helper.make_opsetid("", _OPSET)],
        ir_version=_IR_VERSION,
    )
    return model.SerializeToString()


def rounding_error(contract: Contract, input_type: str) -> float:
    """How far the test vectors' actions move when their inputs are rounded to this type."""
    rounded = contract.test_inputs.astype(input_type).astype(float)
    return float(np.abs(contract.policy.network(rounded) - contract.arrays["test_actions"]).max())
