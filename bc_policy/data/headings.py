"""Chooses a table's joint positions, velocities and commands, by their headings."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection

import numpy as np

from bc_policy.data.column_names import JOINT_WORDS, SIDES, Heading, parse_headings, words_of
from bc_policy.data.options import ImportOptions, is_gripper
from bc_policy.data.table import Table
from bc_policy.errors import InputError, listing

_WHOLE_ARM = 6  # joints; beside so many that are headed alike, a doubtful column is not one more
_PARTS = re.compile(
    r"base|waist|torso|shoulder|elbow|forearm|wrist|hip|knee|ankle|neck|lift|rail|slide|gantry"
)
_MOTIONS = re.compile(r"pan|tilt|flex|roll|pitch|yaw|rotate|rotation|twist|upper|lower|arm")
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
    return any(map(_PARTS.fullmatch, heading.key))


def _is_coordinate(heading: Heading) -> bool:
    return any(map(_COORDINATE.fullmatch, heading.key))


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
    if _is_coordinate(heading):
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
        doubtful = [name for name in arm if name not in joints and _is_signal(table, name, arm)]
        if not stated:
            joints |= set(doubtful)
        elif not any(h.known or h.quantity for h in stated.values()):
            _refuse_doubtful(table, [name for name in found if name in joints | grippers], doubtful)
    return [name for name in found if name in joints or name in grippers]


def _is_plain(word: str) -> bool:
    """Whether the word is one that joints are commonly named with."""
    return bool(word in SIDES or _PARTS.fullmatch(word) or _MOTIONS.fullmatch(word))


def _without_attributes(columns: dict[str, Heading]) -> dict[str, Heading]:
    """Leave out such columns as `elbow_load` and `wrist_load`, beside `elbow` and `wrist`."""
    keys = {heading.key for heading in columns.values() if heading.key}
    added = {
        name: word
        for name, h in columns.items()
        for place, word in enumerate(h.key)
        if h.key[:place] + h.key[place + 1 :] in keys
        and not (h.known or word.isdigit() or len(word) == 1)
        and not (_is_plain(word) or is_gripper(word))
    }
    counts = Counter(added.values())
    return {name: h for name, h in columns.items() if counts[added.get(name, "")] < 2}


def _whole_arms(columns: dict[str, Heading]) -> set[str]:
    """The columns of each large set that is headed alike. Sets that say `position` come first."""
    counts = Counter(heading.markers for heading in columns.values())
    whole = {name for name, h in columns.items() if counts[h.markers] >= _WHOLE_ARM}
    return {name for name in whole if columns[name].quantity} or whole


def _is_extra_axis(heading: Heading) -> bool:
    """`rail` is a joint beside a whole arm, and `elbow_position_0` and `wrist_x` are not."""
    if heading.joint.lower().endswith("joint"):
        return True
    return _names_part(heading) and all(
        _is_plain(word) or (word.isdigit() and not heading.quantity) for word in heading.key
    )


def _has_numbers(table: Table, name: str) -> bool:
    return bool(np.isfinite(table.columns[name]).any())


def _is_signal(table: Table, name: str, others: Collection[str]) -> bool:
    """Whether a column holds numbers, and is no counter or flag among finer readings."""

    def is_whole(column: str) -> bool:
        return not (table.columns[column] % 1 > 0).any()

    if not _has_numbers(table, name):
        return False
    with np.errstate(invalid="ignore"):
        return not (is_whole(name) and table.changes(name)) or all(map(is_whole, others))


def _refuse_doubtful(table: Table, joints: list[str], doubtful: list[str]) -> None:
    if moving := [name for name in doubtful if table.changes(name)]:
        both = [name for name in table.columns if name in (*joints, *doubtful)]
        raise InputError(
            f"The headings do not say whether these are joints: {listing(moving)}. If they are, "
            f"add --state '{','.join(both)}'; if not, --state '{','.join(joints)}'."
        )
