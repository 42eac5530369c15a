"""A policy as one C99 header, which is also C++. It computes the features too."""

import re
import textwrap
from importlib.resources import files
from string import Template

import numpy as np

from bc_policy.control.features import PathFeatures
from bc_policy.errors import InputError
from bc_policy.export.contract import Contract, numbers


def c_header(contract: Contract, prefix: str) -> bytes:
    if not re.fullmatch(r"[A-Za-z](_?[A-Za-z0-9]){0,40}", prefix):
        raise InputError(
            f"The prefix {prefix!r} cannot begin a C name. Use a letter, and then up to 40 "
            "letters or digits, with single underscores between them."
        )
    policy, setting = contract.policy, contract.policy.setting
    sizes = {"STATE_SIZE": len(policy.inputs), "ACTION_SIZE": len(policy.outputs)}
    sizes |= {"TEST_ROWS": len(contract.test_inputs)}
    usage = [f"{prefix}_act(state, action) computes the action for a state, laid out as below."]
    usage += ["It keeps nothing between calls and allocates nothing. The two must not overlap."]
    usage += [f"{prefix}_self_test() is the largest error on the test vectors; expect under 1e-5."]
    parts = []
    if setting:
        sizes["JOINTS"] = len(setting.joints)
    if policy.robot:
        parts += ["chain"]
        usage += [f"{prefix}_tip(q, position, rotation) gives the tip's pose. Link with -lm."]
    if setting and contract.needs_features:
        follows_path = isinstance(policy.features, PathFeatures)
        parts += [setting.action_space, "path" if follows_path else "goal"]
        sizes |= {
            "FEATURE_SIZE": len(contract.feature_names),
            "GOAL_SIZE": setting.goal_size,
            "HAS_GRIPPER": int(setting.has_gripper),
        }
        usage += ["The header computes the features itself; their recipe is here for reference."]
        usage += [f"{prefix}_pace(state) is the rate of progress. Link with -lm."] * follows_path

    arrays = dict(contract.arrays)
    for number, (weights, bias) in enumerate(policy.network.layers, start=1):
        arrays |= {f"W{number}": weights, f"b{number}": bias}
    arrays.pop("test_features", None)
    names = {"p": prefix, "P": prefix.upper()}
    header = _template("header").substitute(
        names,
        description="\n".join(f" * {line}".rstrip() for line in contract.text(usage)),
        includes="\n#include <math.h>\n" * bool(parts),
        sizes="\n".join(f"#define {prefix.upper()}_{name} {size}" for name, size in sizes.items()),
        arrays="\n".join(_array(f"{prefix}_{name}", array) for name, array in arrays.items()),
        state_names=_strings(policy.inputs),
        action_names=_strings(policy.outputs),
        features="".join(_template(part).substitute(names) + "\n" for part in parts),
        act=textwrap.indent("\n".join(_act(contract, prefix)), "    "),
    )
    return header.encode("ascii")


def _template(name: str) -> Template:
    return Template((files("bc_policy.export") / "templates" / f"{name}.h.in").read_text("ascii"))


def _act(contract: Contract, prefix: str) -> list[str]:
    """The body of `act`."""
    layers, given = contract.policy.network.layers, contract.input
    buffers, calls = [], []
    if contract.needs_features:
        buffers += [f"double features[{len(contract.feature_names)}];"]
        calls += [f"{prefix}_features(state, features);"]
    for number, (weights, _) in enumerate(layers, start=1):
        hidden = number < len(layers)
        result, (rows, columns) = f"hidden{number}" if hidden else "action", weights.shape
        buffers += [f"double {result}[{rows}];"] * hidden
        calls += [
            f"{prefix}_layer({prefix}_W{number}, {prefix}_b{number}, {rows}, {columns}, "
            f"{int(hidden)}, {given}, {result});"
        ]
        given = result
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
