"""A policy as one C99 header, which is also C++. It computes the features too."""

import re
import textwrap
from importlib.resources import files
from string import Template

import numpy as np

from bc_policy.control.features import PathFeatures
from bc_policy.control.network import COSINE, RELU
from bc_policy.errors import InputError
from bc_policy.export.contract import Contract, numbers

_ACTIVATIONS = {RELU: "(sum < 0.0 ? 0.0 : sum)", COSINE: "cos(sum)"}
_MEMORY_ARGUMENTS = ", memory, remember"


def c_header(contract: Contract, prefix: str) -> bytes:
    if not re.fullmatch(r"[A-Za-z](_?[A-Za-z0-9]){0,40}", prefix):
        raise InputError(
            f"The prefix {prefix!r} cannot begin a C name. Use a letter, and then up to 40 "
            "letters or digits, with single underscores between them."
        )
    policy, remembers = contract.policy, bool(contract.memory_size)
    parts, sizes = _parts(contract), _sizes(contract)
    arrays = dict(contract.arrays)
    for suffix, (weights, bias) in contract.layers.items():
        arrays |= {f"W{suffix}": weights, f"b{suffix}": bias}
    names = {"p": prefix, "P": prefix.upper()}
    names["activation"] = _ACTIVATIONS[policy.network.activation]
    needs_math = bool(set(parts) - {"layer", "modes"}) or policy.network.activation == COSINE
    usage = _usage(contract, prefix, parts) + ["Link with -lm."] * needs_math
    header = _template("header").substitute(
        names,
        description="\n".join(f" * {line}".rstrip() for line in contract.text(usage)),
        includes="\n#include <math.h>\n" * needs_math,
        sizes="\n".join(f"#define {prefix.upper()}_{name} {size}" for name, size in sizes.items()),
        arrays="\n".join(_array(f"{prefix}_{name}", array) for name, array in arrays.items()),
        state_names=_strings(policy.inputs),
        action_names=_strings(policy.outputs),
        parameters=", double *memory, int remember" * remembers,
        memory=f", memory[{prefix.upper()}_MEMORY_SIZE] = {{0}}" * remembers,
        arguments=", memory, 1" * remembers,
        parts="".join(_template(part).substitute(names) + "\n" for part in parts),
        act=textwrap.indent("\n".join(_act(contract, prefix)), "    "),
    )
    return header.encode("ascii")


def signature(contract: Contract, prefix: str) -> str:
    return f"{prefix}_act(state, action{_MEMORY_ARGUMENTS * bool(contract.memory_size)})"


def _parts(contract: Contract) -> list[str]:
    """The templates of the functions that `act` needs, each after those that it calls."""
    policy, parts = contract.policy, ["chain"] * bool(contract.policy.robot)
    if policy.setting and contract.needs_features:
        kind = policy.features.kind
        parts += [policy.setting.action_space, *["resolve"] * (kind != PathFeatures.kind), kind]
    parts += ["layer"] + ["memory"] * bool(contract.memory_size)
    return parts + ["modes"] * (policy.network.modes > 1)


def _sizes(contract: Contract) -> dict[str, int]:
    policy, setting = contract.policy, contract.policy.setting
    sizes = {"STATE_SIZE": len(policy.inputs), "ACTION_SIZE": len(policy.outputs)}
    sizes |= {"TEST_ROWS": len(contract.test_inputs)}
    if contract.memory_size:
        sizes["MEMORY_SIZE"] = contract.memory_size
    if policy.network.modes > 1:
        sizes["MODES"] = policy.network.modes
    if setting:
        sizes["JOINTS"] = len(setting.joints)
    if setting and contract.needs_features:
        sizes |= {
            "FEATURE_SIZE": len(contract.feature_names),
            "GOAL_SIZE": setting.goal_size,
            "HAS_GRIPPER": int(setting.has_gripper),
        }
    if isinstance(policy.features, PathFeatures):
        sizes["ANCHORED"] = int(bool(policy.features.anchors))
    return sizes | (contract.scene.switches() if contract.scene else {})


def _usage(contract: Contract, prefix: str, parts: list[str]) -> list[str]:
    usage = [f"{signature(contract, prefix)} computes the action for a state, laid out as below."]
    usage += ["It keeps nothing between calls and allocates nothing. The arrays must not overlap."]
    if contract.memory_size:
        usage += ["With remember = 1 it steps the memory first; with 0 it only reads it."]
    usage += [f"{prefix}_self_test() is the largest error on the test vectors; expect under 1e-5."]
    usage += [f"{prefix}_tip(q, position, rotation) gives the tip's pose."] * ("chain" in parts)
    usage += [f"{prefix}_pace(state) is the rate of progress."] * ("path" in parts)
    if contract.needs_features:
        usage += ["The header follows the recipe below itself; it is here for reference."]
    return usage


def _template(name: str) -> Template:
    return Template((files("bc_policy.export") / "templates" / f"{name}.h.in").read_text("ascii"))


def _act(contract: Contract, prefix: str) -> list[str]:
    """The body of `act`."""
    network, given, width = contract.policy.network, contract.input, len(contract.feature_names)
    buffers, calls = [], []
    if contract.scene:
        buffers += [f"{prefix}_scene scene;", f"double output[{network.output_size}];"]
        calls += [f"{prefix}_view(state, &scene);"]
    if contract.needs_features:
        buffers += [f"double features[{width}];"]
        calls += [f"{prefix}_features(state, {'&scene, ' * bool(contract.scene)}features);"]
    if contract.memory_size:
        buffers += [f"double joined[{width + contract.memory_size}];"]
        calls += [f"{prefix}_recall({given}, {width}{_MEMORY_ARGUMENTS}, joined);"]
        given = "joined"
    for number, (weights, _) in enumerate(network.layers, start=1):
        hidden, (rows, columns) = number < len(network.layers), weights.shape
        result = f"layer{number}" if hidden or network.modes > 1 else contract.output
        buffers += [f"double {result}[{rows}];"] * (result != contract.output)
        calls += [
            f"{prefix}_layer({prefix}_W{number}, {prefix}_b{number}, {rows}, {columns}, "
            f"{int(hidden)}, {given}, {result});"
        ]
        given = result
    if network.modes > 1:
        calls += [f"{prefix}_choose({given}, {network.output_size}, {contract.output});"]
    if contract.scene:
        calls += [f"{prefix}_steer(state, &scene, output, action);"]
    return buffers + calls


def _array(name: str, array: np.ndarray) -> str:
    if not array.ndim:
        return f"static const double {name} = {numbers(array)};"
    size = " * ".join(map(str, array.shape))
    rows = ",\n".join(
        textwrap.fill(numbers(row, ", "), 96, break_on_hyphens=False)
        for row in np.atleast_2d(array)
    )
    return f"static const double {name}[{size}] = {{\n{textwrap.indent(rows, '    ')}\n}};"


def _strings(names: list[str]) -> str:
    """String literals that hold each name's UTF-8 bytes, whatever those are."""
    literals = (
        re.sub(rb"[^\w .\[\]-]", lambda byte: b"\\%03o" % byte[0][0], name.encode(errors="replace"))
        for name in names
    )
    return "\n".join(f'        "{literal.decode()}",' for literal in literals)
