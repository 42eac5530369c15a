"""Makes an arm's dataset of a table if it holds joints in known units, and else plain matrices."""

import re
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from bc_policy.control.sensors import COLOUR, Sensor
from bc_policy.control.urdf import Description, read_urdf
from bc_policy.data import folder
from bc_policy.data.calibration import Motor, match_motors, read_calibration
from bc_policy.data.episode import Dataset, Episode, Matrices
from bc_policy.data.gripper import inferred_commands
from bc_policy.data.layout import on_arm
from bc_policy.data.motion import POSITION, TORQUE, VELOCITY, fill_velocities, follows
from bc_policy.data.options import (
    RADIAN_RANGE,
    Imported,
    ImportOptions,
    from_degrees,
    is_gripper,
    missing_joints,
    widest_reading,
)
from bc_policy.data.plausibility import check_rate, check_speeds
from bc_policy.data.servo_units import LEGACY_PREFIX, Units, servo_units, stated_form, unit_advice
from bc_policy.data.table import Table
from bc_policy.data.timing import Timed, order_rows
from bc_policy.errors import InputError, check_choice, listing

_KINDS = {POSITION: "position targets", VELOCITY: "velocities", TORQUE: "torques"}
_DYNAMIXEL_ARMS = ("koch", "omx")  # how their names start in LeRobot
_INDICES = ("index", "frame_index", "task_index", "timestamp")  # LeRobot's, which are no readings


class _NotAnArm(Exception):
    """Says why a table can only be plain matrices."""


def import_table(table: Table, options: ImportOptions) -> Imported:
    if not table.state:
        raise InputError(
            "No column looks like a state. Choose with --state from: "
            f"{listing(table.groups or table.columns)}."
        )
    timed = order_rows(table, options)
    if not np.ptp(table.matrix(table.state), axis=0).any():
        raise InputError("It holds no demonstration: the state never changes.")
    data: Dataset | Matrices
    if table.export and not (options.state or options.action):
        if not options.layout:
            given = ("urdf", "tip_link", "joints", "gripper", "units", "action_kind")
            options.refuse(
                [*given, "calibration"],
                "an export says what it holds, unless --state chooses otherwise",
            )
        data, said = _as_exported(table, timed), "the state and the action are as exported"
    else:
        try:
            data, said = _as_arm(table, timed, options)
        except _NotAnArm as reason:
            options.refuse(["sensors", "calibration"], str(reason))
            if not options.layout:
                options.refuse(["urdf", "tip_link", "joints", "gripper"], str(reason))
            data, said = _as_matrices(table, timed)
            _remark_on_unused(table, table.action)
            if not options.layout:
                table.remarks.append(f"these are plain matrices, which drive no arm: {reason}")
    clock = "there is no time" if timed.time is None else f"the time is {table.clock}"
    return Imported(data, [f"{'; '.join([clock, said, *dict.fromkeys(table.remarks)])}."])


def _named(table: Table, columns: list[str], most: int = 16) -> str:
    """The columns, with whole arrays by their own name."""
    chosen = set(columns)
    whole = {c: key for key, group in table.groups.items() if chosen >= {*group} for c in group}
    return listing(dict.fromkeys(whole.get(column, column) for column in columns), most)


def _remark_on_unused(table: Table, used: list[str]) -> None:
    """Name each column that changes, or holds text, and is neither the state nor in `used`."""
    taken = {*table.state, *used, *table.indices}
    taken.update(column for key in _INDICES for column in table.groups.get(key, []))
    unused = [
        name
        for name, values in table.columns.items()
        if name not in taken
        and (name in table.texts or table.changes(name))
        and (table.time is None or not np.array_equal(values, table.time))
    ]
    if unused:
        table.remarks.append(
            "these columns are left out, unless --state or --action names them: "
            f"{_named(table, unused, len(unused))}"
        )


def _as_matrices(table: Table, timed: Timed) -> tuple[Matrices, str]:
    states = table.matrix(table.state)[timed.rows]
    if table.action:
        actions, names = table.matrix(table.action)[timed.rows], table.action
        action = _named(table, names)
    else:
        parts = np.split(states, timed.ends[:-1])
        actions = np.vstack([np.diff(part, axis=0, append=part[-1:]) for part in parts])
        names = [f"{name}.change" for name in table.state]
        action = "not recorded, so it is the state's change to the next frame"
    said = f"the state is {_named(table, table.state)}, in its own units; the action is {action}"
    return Matrices(states, actions, timed.ends, table.state, names, timed.time), said


def _as_exported(table: Table, timed: Timed) -> Dataset | Matrices:
    assert table.export is not None
    data, _ = _as_matrices(table, timed)
    try:
        header = folder.described(table.export, str(table.export["urdf"]))
        if not table.export["timed"]:
            data = replace(data, time=None)
    except (KeyError, TypeError) as error:
        raise InputError(f"Its description of the export is damaged ({error!r}).") from error
    if isinstance(header, Dataset):
        return on_arm(data, header)
    return replace(data, state_names=header.state_names, action_names=header.action_names)


def _as_arm(table: Table, timed: Timed, options: ImportOptions) -> tuple[Dataset, str]:
    if not table.joints or options.layout:
        raise _NotAnArm("the state is not only joint positions")
    if options.action_kind == "other" or len(table.action) not in (0, len(table.joints)):
        raise _NotAnArm("the action is not a command for each joint")
    units = _units(table, options)
    if timed.time is None:
        if table.action and not options.urdf:
            raise _NotAnArm("there is no time, which --rate HZ would give")
        raise InputError(
            "It has no time. Give its rate with --rate HZ, or choose a column with --time: "
            f"{listing(table.groups or table.columns)}."
        )
    check_rate(table, timed, options)
    motors = _motors(table, options)
    arm, names = _arm(table, options, motors)
    converted = units is None
    if units is None:
        units = servo_units(table, options, arm, names, motors)
    if unused := [n for n in names if n not in (*arm.joints, arm.gripper and arm.gripper.joint)]:
        table.remarks.append(f"{listing(unused)} are not the arm's joints, and are left out")
    places = [names.index(joint) for joint in arm.joints]

    def in_si(columns: list[str], values: np.ndarray, positions: bool = True) -> np.ndarray:
        own = [table.scales.get(column, scale) for column, scale in zip(columns, units.scales)]
        return (values * own + (units.offsets if positions else 0.0))[timed.rows]

    q = in_si(table.state, table.matrix(table.state))[:, places]
    qd, measured = np.full_like(q, np.nan), [name for name in table.velocities if name]
    if measured and len(table.velocities) == len(names):
        unknown = np.full(table.frames, np.nan)
        given = [table.columns.get(name, unknown) for name in table.velocities]
        qd = in_si(table.velocities, np.column_stack(given), positions=False)[:, places]
    episodes = [slice(*span) for span in zip([0, *timed.ends], timed.ends)]
    check_speeds(table, timed, arm.joints, q, qd, options)
    for rows in episodes:
        fill_velocities(timed.time[rows], q[rows], qd[rows])

    offered = [table.action] if table.action else table.commands
    arm.action_space, columns = _choose_action(
        table, [(c, in_si(c, table.matrix(c))[:, places]) for c in offered], q, qd, options
    )
    action, origin = qd, "the measured joint velocities"
    if columns:
        action = in_si(columns, table.matrix(columns), arm.action_space == POSITION)[:, places]
        if arm.action_space == TORQUE:
            action = table.matrix(columns)[timed.rows][:, places]
        origin = f"{_KINDS[arm.action_space]} in {_named(table, columns)}"
    whole = Episode.of_motion(table.name, timed.time, q, qd, action)
    if arm.action_space == POSITION:
        whole = replace(whole, target=action)
    if arm.gripper:
        check_choice("gripper", arm.gripper.joint, names)
        place = names.index(arm.gripper.joint)
        sources = [
            table.state[place],
            *(columns[place : place + 1] * (arm.action_space == POSITION)),
        ]
        positions = table.matrix(sources)[timed.rows]
        if converted:
            positions = positions * units.scales[place] + units.offsets[place]
            table.remarks.append(
                f"the gripper is {arm.gripper.joint}, open at {arm.gripper.open:.4g} and closed "
                f"at {arm.gripper.closed:.4g}"
            )
        closures = np.asarray(arm.gripper.closure(positions))
        if len(sources) == 1:
            told = np.concatenate(
                [inferred_commands(timed.time[rows], closures[rows, 0]) for rows in episodes]
            )
            closures = np.column_stack((closures, told))
        whole = replace(whole, gripper=closures)
    arm.episodes = [replace(whole.part(rows), origin=table.name) for rows in episodes]
    arm.sensors = [Sensor(topic, COLOUR) for topic in table.cameras]
    if table.cameras:
        arm.episodes = [_filmed(table, e, timed.rows[r]) for e, r in zip(arm.episodes, episodes)]
    if not any(episode.moves for episode in arm.episodes):
        raise InputError("It holds no demonstration: the arm never moves.")

    unfollowed = [] if columns else [name for command in table.commands for name in command]
    _remark_on_unused(table, [*measured, *columns, *unfollowed])
    state = _named(table, [table.state[place] for place in places])
    velocities = _named(table, measured) if measured else "worked out from the positions"
    return (
        arm,
        f"the state is {state}, in {units.said}; velocities are {velocities}; "
        f"the action is {origin}",
    )


def _filmed(table: Table, episode: Episode, rows: np.ndarray) -> Episode:
    """Each of the table's rows has a frame, counted from the first of its episode."""
    assert table.episodes is not None
    label = table.episodes[rows[0]]
    if not np.array_equal(rows, np.flatnonzero(table.episodes == label)):
        raise InputError(
            f"The times of episode {label:g} are out of order, so its video cannot fit."
        )
    reels = {topic: read(int(label), len(rows)) for topic, read in table.cameras.items()}
    return replace(episode, footage={t: reel.footage(episode.time) for t, reel in reels.items()})


def _units(table: Table, options: ImportOptions) -> Units | None:
    """None for a servo arm's, which depend on its calibration or on its URDF."""
    if options.calibration and options.units in ("rad", "other"):
        options.refuse(["calibration"], f"--units {options.units} leaves nothing to convert")
    if options.units == "other":
        raise _NotAnArm("its units are not SI")
    unknown = [n for n in (*table.state, *table.action) if n in table.unknown_units]
    unknown = [name for name in unknown if not is_gripper(name)]
    if unknown and not (options.units or options.calibration):
        raise InputError(
            f"Column {unknown[0]} is in {table.unknown_units[unknown[0]]!r}, which is no known "
            "unit of a joint. Convert it to rad, deg, m, cm or mm and say so in its heading; or "
            "add --units rad, deg or other; or choose the joints with --state."
        )
    if options.units == "range" and not (options.urdf or options.calibration):
        raise InputError("--units range takes each joint's range from the URDF. Add --urdf FILE.")
    default = from_degrees if options.units == "deg" else lambda name: 1.0
    scales = np.array([table.scales.get(name, default(name)) for name in table.state])
    units = partial(Units, scales, np.zeros(len(scales)))
    if all(name in table.scales or is_gripper(name) for name in table.state):
        if options.of_servos:
            raise InputError("Its headings state their units, so it needs no other conversion.")
        return units("the units of their headings" + ", converted" * (set(scales) != {1.0}))
    if options.of_servos or (options.units == "deg" and options.urdf and _is_servo_arm(table)):
        return None
    if options.units == "deg":
        return units(f"{stated_form(table, options)}, converted to radians")
    if options.units:
        return units("radians")
    widest = widest_reading(table.state, table.matrix(table.state) * scales)
    if widest > RADIAN_RANGE:
        raise _NotAnArm(f"positions of up to {widest:.4g} are not radians. {unit_advice(table)}")
    return units("radians, going by their range (--units says otherwise)")


def _is_servo_arm(table: Table) -> bool:
    """Whether LeRobot recorded it from servos, and so has the gripper from 0 to 100."""
    return bool(re.match("(bi_)?(so|koch|omx|lekiwi)", table.robot_type or ""))


def _motors(table: Table, options: ImportOptions) -> list[Motor]:
    """The calibration's motor for each of the table's joints, if there is a calibration."""
    if not options.calibration:
        return []
    dynamixels = (table.robot_type or "").startswith(_DYNAMIXEL_ARMS)
    known = read_calibration(Path(options.calibration), reversed_in_servo=dynamixels)
    motors = match_motors(known, table.joints, options.renamed(table.joints))
    if [motor.name for motor in motors] != table.joints:
        table.remarks.append(f"its joints are the motors {listing(m.name for m in motors)}")
    return motors


def _arm(table: Table, options: ImportOptions, motors: list[Motor]) -> tuple[Dataset, list[str]]:
    """The arm, and its name for each of the table's joints."""
    names = options.renamed(table.joints)
    if not options.joints and (motors or options.urdf):
        known = Description(read_urdf(options.urdf)).joints if options.urdf else {}
        if not set(names) & set(known):
            names = [m.name for m in motors] or [n.removeprefix(LEGACY_PREFIX) for n in names]
    in_order = table.anonymous and not (options.joints or motors)
    arm = options.arm(names, () if in_order else names)
    if arm.urdf and in_order and len(names) == len(arm.joints):
        table.remarks.append(f"the unnamed columns are taken in order as {listing(arm.joints)}")
        return arm, arm.joints
    spelling = {joint.lower(): joint for joint in arm.joints if joint not in names}
    names = [spelling.get(name.lower(), name) for name in names]
    if not set(arm.joints) <= set(names):
        raise missing_joints(arm, names)
    return arm, names


def _choose_action(
    table: Table,
    offered: list[tuple[list[str], np.ndarray]],
    q: np.ndarray,
    qd: np.ndarray,
    options: ImportOptions,
) -> tuple[str, list[str]]:
    """The action's space and its columns. With none, the action is the measured velocity."""
    if options.action_kind:
        if not table.action:
            options.refuse(["action_kind"], "it describes the columns that --action names")
        if options.action_kind == "torque" and not options.urdf:
            options.refuse(["action_kind"], "torques need --urdf FILE, or else the kind other")
        return f"joint_{options.action_kind}", table.action
    followed = [
        (space, columns)
        for columns, values in offered
        for space, measured in ((POSITION, q), (VELOCITY, qd))
        if follows(space, values, measured)
    ]
    if len(followed) > 1:
        choices = "; or ".join(
            f"--action {','.join(columns)} --action-kind {space.removeprefix('joint_')}"
            for space, columns in followed
        )
        raise InputError(f"The arm follows more than one command. Choose with {choices}.")
    if followed:
        return followed[0]
    if table.action:
        raise _NotAnArm(
            "the joints follow the action neither as positions nor as velocities. "
            "If it is a joint command, say which with --action-kind: position, velocity, torque"
        )
    table.remarks += [f"the arm does not follow {_named(table, c)}" for c, _ in offered]
    return VELOCITY, []
