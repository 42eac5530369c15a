"""Converts a servo arm's positions, in any of LeRobot's forms, to the radians of its URDF."""

import math
from dataclasses import dataclass

import numpy as np

from bc_policy.control.setting import Gripper
from bc_policy.control.urdf import Description, Joint
from bc_policy.data.calibration import TICKS_PER_TURN, Motor
from bc_policy.data.episode import Dataset
from bc_policy.data.options import RADIAN_RANGE, ImportOptions, is_gripper, widest_reading
from bc_policy.data.servo_scale import DEGREES, NORMALISED, TICKS, evident_form, ticks_in_range
from bc_policy.data.table import Table
from bc_policy.errors import InputError, listing

LEGACY_PREFIX = "main_"  # of the columns that LeRobot recorded with its earlier calibration

_CALIBRATE = (
    "--calibration FILE, the follower's file under ~/.cache/huggingface/lerobot/calibration/robots"
)
_ADVICE = {
    NORMALISED: f"Give {_CALIBRATE}; or, without it, --units range --urdf FILE",
    TICKS: f"Give {_CALIBRATE}",
    DEGREES: "If they are degrees, add --units deg",
}
# From the earlier calibration's angles of an SO-100 or SO-101, which are zero with the arm
# stretched out, to those that are zero in the middle of each range: a sign and an offset in rad.
_RECENTRED = {"shoulder_lift": (-1, math.pi / 2), "elbow_flex": (1, -math.pi / 2)}
_OTHER_RANGE = math.radians(2)  # ranges that differ by more than this are remarked on


@dataclass
class Units:
    """A joint's position in SI units is `scales` times its reading, plus `offsets`.

    Both have an entry for each of a table's joints. `said` names the readings' units.
    """

    scales: np.ndarray
    offsets: np.ndarray
    said: str


def unit_advice(table: Table) -> str:
    """Say how to import a table whose positions are too large to be radians."""
    form, reason = _evident_form(table)
    if form == NORMALISED or (form == TICKS and table.robot_type is not None):
        return f"They are in {form}: {reason}. {_ADVICE[form]}"
    if not form and table.robot_type is not None:
        return f"They may be in {NORMALISED}. {_ADVICE[NORMALISED]}. {_ADVICE[DEGREES]}"
    if form == TICKS:
        return f"They may be {TICKS}. {_ADVICE[TICKS]}. {_ADVICE[DEGREES]}"
    return _ADVICE[DEGREES]


def stated_form(table: Table, options: ImportOptions) -> str:
    """Return the form of the positions, and refuse a `--units` that the readings contradict."""
    found, reason = _evident_form(table)
    stated = {"deg": DEGREES, "range": NORMALISED}.get(options.units, "")
    # Outside LeRobot, a joint may well turn through that many degrees.
    proven = found != TICKS or stated != DEGREES or table.robot_type is not None
    if stated and found not in ("", stated) and proven:
        raise InputError(
            f"--units {options.units} would put the arm in the wrong place. The positions are in "
            f"{found}: {reason}. {_ADVICE[found]}."
        )
    return stated or found


def _evident_form(table: Table) -> tuple[str, str]:
    def arm_columns(names: list[str]) -> np.ndarray:
        kept = [name for name in names if not is_gripper(name)]
        return table.matrix(kept) if kept else np.empty((table.frames, 0))

    return evident_form(arm_columns(table.state), arm_columns(table.action))


def servo_units(
    table: Table, options: ImportOptions, arm: Dataset, names: list[str], motors: list[Motor]
) -> Units:
    """Return each joint's conversion, and give `arm` its gripper in the URDF joint's positions.

    `names` are the arm's names for the table's joints. `motors` has one for each, or is empty.
    """
    legacy = any(m.legacy for m in motors) or table.joints[0].startswith(LEGACY_PREFIX)
    form = stated_form(table, options)
    if not form and widest_reading(table.state, table.matrix(table.state)) <= RADIAN_RANGE:
        options.refuse(["calibration"], "the positions seem to be radians already")
    form = form or (DEGREES if legacy else NORMALISED)
    joints = Description(arm.urdf).joints if arm.urdf else {}
    scales, offsets = np.ones(len(names)), np.zeros(len(names))
    gripper = _gripper_name(table, options, arm, names)
    for place, name in enumerate(names):
        motor, joint = motors[place] if motors else None, joints.get(name)
        if name == gripper and (motor or joint):
            scales[place], offsets[place], arm.gripper = _gripper(name, form, motor, joint, options)
        elif name in arm.joints and name != gripper:
            scales[place], offsets[place] = _arm_joint(form, motor, joint)
            own = motor.name if motor else table.joints[place].removeprefix(LEGACY_PREFIX)
            if legacy and own in _RECENTRED and _is_centred_so_arm(table, joint):
                sign, offset = _RECENTRED[own]
                scales[place], offsets[place] = sign * scales[place], sign * offsets[place] + offset
                table.remarks.append(f"the zero of {name} is moved to the middle of its range")
    arm.joints = [joint for joint in arm.joints if joint != gripper]
    if form == NORMALISED:
        _remark_on_ranges(table, arm, names, scales)
    by = " by the calibration" if motors else " by the URDF's ranges" if form == NORMALISED else ""
    return Units(scales, offsets, f"{form}, converted to radians{by}")


def _gripper_name(table: Table, options: ImportOptions, arm: Dataset, names: list[str]) -> str:
    if options.gripper:
        return options.gripper.joint
    found = [
        name
        for name, own in zip(names, table.joints)
        if (is_gripper(name) or is_gripper(own)) and not (arm.urdf and name in arm.joints)
    ]
    if len(found) > 1:
        raise InputError(
            f"It has several grippers: {listing(found)}. Choose one arm's columns with --state."
        )
    return found[0] if found else ""


def _limits(joint: Joint) -> tuple[float, float]:
    """LeRobot gives a joint without stops one whole turn."""
    return (-math.pi, math.pi) if joint.kind == "continuous" else (joint.lower, joint.upper)


def _arm_joint(form: str, motor: Motor | None, joint: Joint | None) -> tuple[float, float]:
    """The scale and the offset of a joint whose angle is zero at the motor's zero."""
    if form == DEGREES:
        # Only the earlier format's degrees take account of the drive mode.
        return math.radians(motor.direction if motor and not motor.legacy else 1), 0.0
    if motor is None:
        assert joint is not None
        lower, upper = _limits(joint)
        return (upper - lower) / 200, (upper + lower) / 2
    if form == TICKS:
        return motor.direction * motor.tick, -motor.direction * motor.tick * motor.zero
    if motor.ends is None:
        raise InputError(
            f"The positions are in {NORMALISED}, but the calibration is in LeRobot's earlier "
            "format, which has no ranges. Give the file that they were recorded with."
        )
    return abs(motor.ends[1] - motor.ends[0]) * motor.tick / 200, 0.0


def _gripper(
    name: str, form: str, motor: Motor | None, joint: Joint | None, options: ImportOptions
) -> tuple[float, float, Gripper]:
    """The scale and the offset of a gripper that reads 0 when closed, and its two positions."""
    travel = math.pi / 2  # of the earlier calibration's second pose
    if motor and motor.ends:
        travel = abs(motor.ends[1] - motor.ends[0]) * motor.tick
    closed, opened = sorted(_limits(joint), key=abs) if joint else (0.0, travel)
    if closed == opened:
        raise InputError(f"The URDF gives the gripper's joint {name!r} no range to move in.")
    given = options.gripper
    gripper = given if given and _is_in_radians(given) else Gripper(name, opened, closed)
    stroke = gripper.open - gripper.closed
    if motor and not (joint and joint.kind == "prismatic"):
        stroke = math.copysign(travel, stroke)

    low, high = 0.0, 100.0 if motor is None or motor.ends else 90.0
    if motor and form == TICKS:
        low, high = motor.ends or (motor.zero, motor.zero + motor.direction * TICKS_PER_TURN / 4)
    scale = stroke / (high - low)
    offset = gripper.closed - scale * low
    if given and not _is_in_radians(given):
        gripper = Gripper(name, scale * given.open + offset, scale * given.closed + offset)
    return scale, offset, gripper


def _is_in_radians(gripper: Gripper) -> bool:
    """No stroke in a servo's own units is this small."""
    return max(abs(gripper.open), abs(gripper.closed)) <= 2 * math.pi


def _is_centred_so_arm(table: Table, joint: Joint | None) -> bool:
    """Whether this is an SO-100 or SO-101 whose URDF has the joint's zero in mid-range."""
    if joint is None or not (table.robot_type or "so").startswith("so"):
        return False
    lower, upper = _limits(joint)
    return abs(lower + upper) < 0.2 * (upper - lower)


def _remark_on_ranges(table: Table, arm: Dataset, names: list[str], scales: np.ndarray) -> None:
    """The size of a joint's steps shows the range that it was really calibrated to."""
    others = []
    for name, column, scale in zip(names, table.state, scales):
        shown = ticks_in_range(table.columns[column]) * 2 * math.pi / TICKS_PER_TURN
        if name in arm.joints and shown and abs(shown - 200 * scale) > _OTHER_RANGE:
            others.append(f"{name} {math.degrees(shown):.0f}° for {math.degrees(200 * scale):.0f}°")
    if others:
        table.remarks.append(
            f"the readings' steps show other ranges than those used ({listing(others)}), which "
            "the follower's own --calibration would put right"
        )
