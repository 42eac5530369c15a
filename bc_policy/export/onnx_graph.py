"""A policy's layers as an ONNX graph with a batch axis.

It computes in float64, as float32 cannot hold a value above 256 to 1e-5.
"""

from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper

from bc_policy.control.network import RELU, Layer, Network
from bc_policy.export.contract import Contract

_OPSET, _IR_VERSION = 14, 7  # old enough for any runtime since 2021


class _Nodes:
    """A graph as it is built. Each method returns the name of its result."""

    def __init__(self) -> None:
        self.nodes: list[NodeProto] = []
        self.arrays: list[TensorProto] = []

    def add(self, operator: str, *inputs: str, named: str = "", **attributes: Any) -> str:
        result = named or f"x{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [result], **attributes))
        return result

    def constant(self, array: np.ndarray) -> str:
        self.arrays.append(numpy_helper.from_array(array, f"c{len(self.arrays)}"))
        return self.arrays[-1].name

    def affine(self, given: str, layer: Layer, rows: slice = slice(None)) -> str:
        weights, bias = (self.constant(array[rows].astype(float)) for array in layer)
        return self.add("Gemm", given, weights, bias, transB=1)


def _next_memory(graph: _Nodes, given: str, layers: list[Layer], size: int) -> str:
    seen, kept = (
        [graph.affine(source, layer, slice(third * size, (third + 1) * size)) for third in range(3)]
        for source, layer in zip((given, "memory"), layers)
    )
    reset, update = (graph.add("Sigmoid", graph.add("Add", seen[i], kept[i])) for i in range(2))
    news = graph.add("Tanh", graph.add("Add", seen[2], graph.add("Mul", reset, kept[2])))
    held = graph.add("Mul", update, graph.add("Sub", "memory", news))
    return graph.add("Add", news, held, named="next_memory")


def _stack(graph: _Nodes, given: str, network: Network) -> str:
    *hidden, last = network.layers
    for weights, bias in hidden:
        if network.activation == RELU:
            given = graph.add("Relu", graph.affine(given, (weights, bias)))
        else:  # runtimes have a float64 Sin more often than a float64 Cos
            given = graph.add("Sin", graph.affine(given, (weights, bias + np.pi / 2)))
    if (modes := network.modes) == 1:
        return graph.affine(given, last)
    shape = graph.constant(np.array([-1, modes, network.output_size], np.int64))
    outputs = graph.add("Reshape", graph.affine(given, last, slice(-modes)), shape)
    best = graph.add("ArgMax", graph.affine(given, last, slice(-modes, None)), axis=1)
    return graph.add("GatherND", outputs, best, batch_dims=1)


def onnx_graph(contract: Contract, input_type: str) -> bytes:
    network, built = contract.policy.network, _Nodes()
    takes = [(contract.input, input_type, len(contract.feature_names))]
    gives = [(contract.output, "float64", network.output_size)]
    given = built.add("Cast", contract.input, to=TensorProto.DOUBLE)
    if size := contract.memory_size:
        takes.append(("memory", "float64", size))
        gives.append(("next_memory", "float64", size))
        given = built.add("Concat", given, _next_memory(built, given, network.memory, size), axis=1)
    built.add("Identity", _stack(built, given, network), named=contract.output)

    inputs, outputs = ([_port(*port) for port in ports] for ports in (takes, gives))
    graph = helper.make_graph(built.nodes, "bc_policy", inputs, outputs, built.arrays)
    usage = [
        f'The graph {verb} "{name}" ({element}, batch x {width}).'
        for verb, ports in (("takes", takes), ("gives", gives))
        for name, element, width in ports
    ]
    usage += ["Each run is one step. Give its next_memory to the next as memory."] * bool(size)
    model = helper.make_model(
        graph,
        producer_name="bc_policy",
        doc_string="\n".join(contract.layers_text(usage) + contract.arrays_text()),
        opset_imports=[helper.make_opsetid("", _OPSET)],
        ir_version=_IR_VERSION,
    )
    return model.SerializeToString()


def _port(name: str, element: str, width: int) -> ValueInfoProto:
    code = helper.np_dtype_to_tensor_dtype(np.dtype(element))
    return helper.make_tensor_value_info(name, code, ["batch", width])


def rounding_error(contract: Contract, input_type: str) -> float:
    """How far the test vectors' outputs move when their inputs are rounded to this type."""
    rounded = contract.test_inputs.astype(input_type).astype(float)
    return float(np.abs(contract.outputs_for(rounded) - contract.test_outputs).max())
