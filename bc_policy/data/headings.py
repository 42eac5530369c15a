"""Chooses a table's joint positions, velocities and commands, by their headings."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection

import numpy as np

from bc_policy.data.column_names import (
    JOINT_WORDS,
    PARTS,
    Heading,
    is_plain,
    parse_headings,
    words_of,
)
from bc_policy.data.options import ImportOptions, is_gripper
from bc_policy.data.table import Table
from bc_policy.errors import InputError, listing

_WHOLE_ARM = 6  # joints; beside so many that are headed alike, a doubtful column is not one more
_BOOKKEEPING = re.compile(
    r"index|idx|frame|step|seq|id|sample|row|unnamed|reward|done|success|episode|time|timestamp"
    r"|stamp|date|count|counter|names?|notes?|comments?|label"
)
_PLACES = re.compile(r"tip|tcp|eef?|object|pose|quat|orientation")
_COORDINATE = re.compile(r"[pqrvf]?[xyz]|qw")


def assign_roles(
    table: Table, names: list[str], options: ImportOptions, joints: Collection[str] = ()
) -> None:
    """Fill in the table's state, joints, velocities and commands, from among these columns.

    `joints` are names that joints are known to have, such as a URDF's.
    """
    parsed = parse_headings(table.columns, joints)
    table.scales = {
        name: h.unit.scale
        for name, h in parsed.items()
        if h.unit.scale and h.unit.quantity != "time"
    }
    table.unknown_units = {
        name: h.unit.text
        for name, h in parsed.items()
        if h.unit.text and h.unit.quantity in ("", "time")
    }
    keys = {heading.key for heading in parsed.values()}
    possible = {name: h for name, h in parsed.items() if _may_be_joint(h, keys)}
    table.state = table.find(options.state) or _state(table, names, parsed, possible)
    table.action = table.find(options.action) or [
        name for name in names if {"action", "actions"} & set(parsed[name].command)
    ]
    if not (options.joints or set(table.state) <= set(possible)):
        return
    state = [parsed[name] for name in table.state]
    table.joints = [heading.joint for heading in state]
    if len(set(table.joints)) < len(state):
        table.joints = table.state
    _match_to_joints(table, {name: parsed[name] for name in names}, [h.key for h in state])

    by_key = {parsed[name].key: name for name in table.action}
    own = {heading.key for heading in state}
    # Where --state chooses one of two servo arms, the action is that arm's part.
    fits = set(by_key) == own or (options.of_servos and set(by_key) > own)
    if fits and len(table.action) == len(by_key) and len(own) == len(state):
        table.action = [by_key[heading.key] for heading in state]


def _match_to_joints(table: Table, parsed: dict[str, Heading], keys: list[tuple[str, ...]]) -> None:
    families: dict[tuple[str, tuple[str, ...]], dict[tuple[str, ...], str]] = defaultdict(dict)
    for name, heading in parsed.items():
        if name not in table.unknown_units and np.isfinite(table.columns[name]).any():
            families[heading.quantity, heading.command][heading.key] = name
    for (quantity, command), family in families.items():
        columns = [family.get(key, "") for key in keys]
        if quantity == "velocity" and not command:
            table.velocities = columns
        elif command and quantity != "other" and len(set(columns) - {""}) == len(keys):
            table.commands.append(columns)


def _says_joint(heading: Heading) -> bool:
    return bool(JOINT_WORDS & set(heading.markers))


def _names_part(heading: Heading) -> bool:
    return any(map(PARTS.fullmatch, heading.key))


def _is_coordinate(heading: Heading) -> bool:
    return any(map(_COORDINATE.fullmatch, heading.key))


def _has_other_axes(key: tuple[str, ...], keys: set[tuple[str, ...]]) -> bool:
    return any(
        (*key[:place], word[:-1] + axis, *key[place + 1 :]) in keys
        for place, word in enumerate(key)
        for axis in "xyz"
        if _COORDINATE.fullmatch(word) and axis != word[-1]
    )


def _may_be_joint(heading: Heading, keys: set[tuple[str, ...]]) -> bool:
    """`tip_joint`, `index_finger` and `wrist_x` may be; `tip_x` and `joint_index` are not."""
    key = heading.key
    if heading.quantity not in ("position", "") or "goal" in key:
        return False
    if heading.known or (heading.markers[-1:] == ("joint",) and heading.joint.endswith("joint")):
        return True
    if key and _BOOKKEEPING.fullmatch(key[-1]):
        return False
    if _says_joint(heading):
        return True
    if _is_coordinate(heading) and (len(key) == 1 or _has_other_axes(key, keys)):
        return _names_part(heading)
    of_pose = key[-1:] in (("roll",), ("pitch",), ("yaw",)) and (*key[:-1], "x") in keys
    if of_pose and not _names_part(heading):
        return False
    return is_gripper(heading.joint) or not any(
        _BOOKKEEPING.fullmatch(word) or _PLACES.fullmatch(word) for word in key
    )


def _state(
    table: Table, names: list[str], parsed: dict[str, Heading], possible: dict[str, Heading]
) -> list[str]:
    """The columns that are joint positions; or all that are called the state, if several are."""
    measured = [name for name in names if not parsed[name].command]
    declared = [name for name in measured if words_of(name)[:1] in (["state"], ["obs"])]
    found = _without_attributes({name: possible[name] for name in measured if name in possible})
    if len(declared) > 1 or (declared and set(found) <= set(declared)):
        return declared
    if table.anonymous:
        return [name for name in found if _has_numbers(table, name)]

    grippers = {name for name in found if is_gripper(name) and _has_numbers(table, name)}
    found = {name: h for name, h in found.items() if name in grippers or not is_gripper(name)}
    arm = {name: h for name, h in found.items() if name not in grippers}
    stated = {name: h for name, h in arm.items() if h.quantity or _says_joint(h) or h.known}
    if whole := _whole_arms(stated):
        joints = whole | {name for name, h in arm.items() if h.known or _is_extra_axis(h)}
    else:
        joints = {*stated, *(name for name, h in arm.items() if _names_part(h))}
        unknown = _signals(table, {n: h for n, h in arm.items() if n not in joints}, arm)
        if not stated:
            joints |= set(unknown)
        if not any(heading.known for heading in stated.values()):
            doubtful = _doubtful({name: parsed[name] for name in measured}, joints, unknown)
            _refuse_doubtful(table, joints | grippers, doubtful, possible)
    return [name for name in found if name in joints or name in grippers]


def _without_attributes(columns: dict[str, Heading]) -> dict[str, Heading]:
    """Leave out such columns as `elbow_load` and `wrist_load`, beside `elbow` and `wrist`."""
    keys = {heading.key for heading in columns.values() if heading.key}
    positions = {heading.key for heading in columns.values() if heading.quantity}
    columns = {name: h for name, h in columns.items() if h.quantity or h.key not in positions}
    added = {
        name: word
        for name, h in columns.items()
        for place, word in enumerate(h.key)
        if h.key[:place] + h.key[place + 1 :] in keys
        and not (h.known or word.isdigit() or len(word) == 1)
        and not (is_plain(word) or is_gripper(word))
    }
    counts = Counter(added.values())
    return {name: h for name, h in columns.items() if counts[added.get(name, "")] < 2}


def _whole_arms(columns: dict[str, Heading]) -> set[str]:
    """The columns of each large set that is headed alike. Sets that say `position` come first."""
    forms = {name: (h.markers, "".join(h.key).isdigit()) for name, h in columns.items()}
    counts = Counter(forms.values())
    whole = {name for name, form in forms.items() if counts[form] >= _WHOLE_ARM}
    return {name for name in whole if columns[name].quantity} or whole


def _is_extra_axis(heading: Heading) -> bool:
    """`rail` is a joint beside a whole arm, and `elbow_position_0` and `wrist_x` are not."""
    if heading.joint.lower().endswith("joint"):
        return True
    return _names_part(heading) and all(
        is_plain(word) or (word.isdigit() and not heading.quantity) for word in heading.key
    )


def _has_numbers(table: Table, name: str) -> bool:
    return bool(np.isfinite(table.columns[name]).any())


def _signals(table: Table, names: Collection[str], among: Collection[str]) -> list[str]:
    """The columns that hold numbers, and are no counters or flags among finer readings."""
    fine = {name for name in among if (np.abs(np.modf(table.columns[name])[0]) > 0).any()}
    return [
        name
        for name in names
        if _has_numbers(table, name) and (name in fine or not fine or not table.changes(name))
    ]


def _doubtful(measured: dict[str, Heading], joints: set[str], unknown: list[str]) -> list[str]:
    """The columns that may be the rest of an arm of which too few joints are found."""
    marked = any(measured[name].quantity for name in joints)
    doubtful = [
        name
        for name in unknown
        if name not in joints and (not marked or any(map(is_plain, measured[name].key)))
    ]
    axes = [  # such as head_x, head_y and head_z, which may as well be a point
        name
        for name, h in measured.items()
        if name not in joints
        and not h.quantity
        and len(h.key) > 1
        and _is_coordinate(h)
        and not any(word == "goal" or _PLACES.fullmatch(word) for word in h.key)
    ]
    completes = len(joints) < _WHOLE_ARM == len({*joints, *doubtful, *axes})
    return doubtful + axes if joints and completes and not marked else doubtful


def _refuse_doubtful(
    table: Table, joints: set[str], doubtful: list[str], possible: Collection[str]
) -> None:
    if moving := [name for name in dict.fromkeys(doubtful) if table.changes(name)]:
        wanted = {*joints, *doubtful}
        sure, both = (",".join(n for n in table.columns if n in some) for some in (joints, wanted))
        named = "" if wanted <= set(possible) else f" --joints '{both}'"
        raise InputError(
            f"The headings do not say whether these are joints: {listing(moving)}. If they are, "
            f"add --state '{both}'{named}; if not, --state '{sure}'."
        )
