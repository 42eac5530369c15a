"""Tells what a table's columns hold from their headings, such as q1, elbow.vel or `J2 (deg)`."""

import math
import re
from collections import defaultdict
from dataclasses import dataclass

from bc_policy.data.options import ImportOptions, is_gripper
from bc_policy.data.table import Table

SECONDS = {"s": 1.0, "sec": 1.0, "seconds": 1.0, "ms": 1e-3, "us": 1e-6, "µs": 1e-6, "ns": 1e-9}
SECONDS |= {"msec": 1e-3, "millis": 1e-3, "milliseconds": 1e-3, "micros": 1e-6, "usec": 1e-6}
_SCALES = dict.fromkeys(("deg", "degree", "degrees", "°"), math.pi / 180)
_SCALES |= {"rad": 1.0, "radians": 1.0, "m": 1.0, "mm": 1e-3}
UNITS = {*SECONDS, *_SCALES}

_MARKERS = {
    "position": "q pos position positions angle angles theta",
    "velocity": "qd dq qdot dot v vel velocity velocities speed omega",
    "other": "qdd ddq acc accel acceleration eff effort tau torque force temp err error",
    "command": "cmd command commanded des desired target ref reference setpoint action actions u",
    "neutral": "actual measured meas field state states obs observation",
}
_ROLES = {word: role for role, words in _MARKERS.items() for word in words.split()}
_NOT_JOINTS = re.compile(
    r"\b([pqrvf]?[xyz]|qw|goal|tip|tcp|eef?|object|index|idx|frame|step|seq|id|sample|row|unnamed"
    r"|reward|done|success|episode|time|timestamp|stamp)\b"
)
_UNIT = re.compile(r"\s*[(\[]\s*([^\d\s/)\]]+)(?:/\w+)?\s*[)\]]$|[_ ](deg|rad|mm)(?:_?s)?$", re.I)


def words_of(heading: str) -> list[str]:
    return re.findall(r"[^\W\d_]+|\d+|°", heading.lower())


@dataclass(frozen=True)
class _Heading:
    quantity: str  # position, velocity, other, or empty if the heading does not say
    command: tuple[str, ...]  # the words that mark it as a command
    key: str  # equal for all columns of one joint
    joint: str
    scale: float | None


def _parse(heading: str) -> _Heading:
    unit = _UNIT.search(heading)
    bare = heading[: unit.start()] if unit else heading
    words = words_of(bare)
    roles = [_ROLES.get(word, "") for word in words]
    quantity = next((role for role in ("other", "velocity", "position") if role in roles), "")
    key = " ".join(w for w, role in zip(words, roles) if not role and w not in ("joint", "j"))
    pieces = re.split(r"([\s._/:]+)", bare)
    kept = [p + s for p, s in zip(pieces[::2], [*pieces[1::2], ""]) if p.lower() not in _ROLES]
    joint = "".join(kept).strip(" ._/:")
    return _Heading(
        quantity,
        tuple(word for word, role in zip(words, roles) if role == "command"),
        key,
        joint if re.search(r"[^\W\d_]", joint) else bare,
        _SCALES.get((unit[1] or unit[2]).lower()) if unit else None,
    )


def assign_roles(table: Table, names: list[str], options: ImportOptions) -> None:
    """Fill in the table's state, joints, velocities and commands, from among these columns."""
    parsed = {name: _parse(name) for name in table.columns}
    table.scales = {name: h.scale for name, h in parsed.items() if h.scale}
    table.state = table.find(options.state) or _state(names, parsed)
    state = [parsed[name] for name in table.state]
    table.action = table.find(options.action) or [
        name for name in names if {"action", "actions"} & set(parsed[name].command)
    ]
    others = any(h.quantity in ("velocity", "other") or _NOT_JOINTS.search(h.key) for h in state)
    if others and not options.joints:
        return
    table.joints = [heading.joint for heading in state]
    if len(set(table.joints)) < len(state):
        table.joints = table.state

    families: dict[tuple[str, tuple[str, ...]], dict[str, str]] = defaultdict(dict)
    for name in names:
        families[parsed[name].quantity, parsed[name].command][parsed[name].key] = name
    keys = [heading.key for heading in state]
    for (quantity, command), family in families.items():
        columns = [family.get(key, "") for key in keys]
        if quantity == "velocity" and not command:
            table.velocities = columns
        elif command and quantity != "other" and len(set(columns) - {""}) == len(keys):
            table.commands.append(columns)
    by_key = {parsed[name].key: name for name in table.action}
    # Where --state chooses one of two servo arms, the action is that arm's part.
    fits = set(by_key) == set(keys) or (options.of_servos and set(by_key) > set(keys))
    if fits and len(table.action) == len(by_key) and len(set(keys)) == len(keys):
        table.action = [by_key[key] for key in keys]


def _state(names: list[str], parsed: dict[str, _Heading]) -> list[str]:
    """The columns that most plainly say that they are joint positions."""
    measured = [name for name in names if not parsed[name].command]
    if declared := [name for name in measured if words_of(name)[:1] in (["state"], ["obs"])]:
        return declared
    possible = [
        name
        for name in measured
        if parsed[name].quantity in ("position", "") and not _NOT_JOINTS.search(parsed[name].key)
    ]
    marked = [name for name in possible if parsed[name].quantity]
    named = [name for name in possible if {"joint", "j"} & set(words_of(name))]
    plain = [name for name in marked if not is_gripper(name)] or named or possible
    return [name for name in possible if name in plain or is_gripper(name)]
