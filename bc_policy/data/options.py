"""The options of `bc_policy import`, and what they mean for any source."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from bc_policy.control.setting import Gripper
from bc_policy.control.urdf import Description, read_urdf
from bc_policy.data.episode import Dataset, Matrices
from bc_policy.errors import InputError, listing

if TYPE_CHECKING:
    import numpy as np

RADIAN_RANGE = 4 * math.pi + 0.5  # no arm's joint reads more than two turns


@dataclass(frozen=True)
class ImportOptions:
    """Whatever is left empty is found in the source. `bc_policy import --help` describes each."""

    urdf: str = ""  # a path
    tip_link: str = ""
    topic: str = ""
    action_topic: str = ""
    state: Sequence[str] = ()
    action: Sequence[str] = ()
    joints: Sequence[str] = ()
    sensors: Sequence[str] = ()
    action_kind: str = ""
    gripper: Gripper | None = None
    units: str = ""
    calibration: str = ""  # a path
    time: str = ""
    time_unit: str = ""
    rate: float = 0.0
    max_speed: float = 0.0  # rad/s or m/s
    episode: str = ""
    split: float = 0.0
    layout: str = ""
    salvage: bool = False

    @property
    def of_servos(self) -> bool:
        """Whether the options ask for a conversion from a servo arm's own units."""
        return bool(self.calibration) or self.units == "range"

    def refuse(self, names: Sequence[str], reason: str) -> None:
        """Refuse the options that the source has no use for, rather than ignore them."""
        if given := [f"--{name.replace('_', '-')}" for name in names if getattr(self, name)]:
            raise InputError(f"{listing(given)} cannot be used here: {reason}.")

    def renamed(self, names: list[str]) -> list[str]:
        if self.joints and not len(self.joints) == len(set(self.joints)) == len(names):
            raise InputError(f"--joints must give a name of its own to each of: {listing(names)}.")
        return list(self.joints or names)

    def arm(
        self, joints: list[str], among: Sequence[str] = (), urdf: str = "", tip: str = ""
    ) -> Dataset:
        """The URDF's chain, or with no URDF these joints. The options override `urdf` and `tip`."""
        urdf = read_urdf(self.urdf) if self.urdf else urdf
        if not urdf:
            self.refuse(["tip_link"], "it needs the robot's description too, so add --urdf FILE")
            moved = [joint for joint in joints if not self.gripper or joint != self.gripper.joint]
            return Dataset(moved, [], gripper=self.gripper)
        from bc_policy.control.robot import Robot

        known = Description(urdf).joints
        robot = Robot(urdf, self.tip_link or tip, [name for name in among if name in known])
        if self.units == "deg" and (
            slides := [j for j in robot.joints if known[j].kind == "prismatic"]
        ):
            raise InputError(
                f"{listing(slides)} slides, so it is not in degrees. In a CSV file, give each "
                "heading its own unit, as in `lift (mm)` and `elbow (deg)`."
            )
        return Dataset(robot.joints, [], urdf, robot.tip_link, gripper=self.gripper)


@dataclass
class Imported:
    """Demonstrations, and lines that say what was taken from their sources."""

    dataset: Dataset | Matrices
    taken: list[str] = field(default_factory=list)

    @property
    def omissions(self) -> list[str]:
        """The remarks among those lines on columns, joints and cameras that were not taken."""
        remarks = (remark for line in self.taken for remark in line.rstrip(".").split("; "))
        return [f"On import, {text}." for text in dict.fromkeys(remarks) if "left out" in text]


def is_gripper(name: str) -> bool:
    """Grippers come in units of their own, so they neither tell an arm's units nor share them."""
    return bool(re.search("grip|finger|jaw", name, re.IGNORECASE))


def from_degrees(joint: str) -> float:
    return 1.0 if is_gripper(joint) else math.pi / 180


def widest_reading(joints: Sequence[str], q: "np.ndarray") -> float:
    """The largest size of any position but a gripper's, in a sample of the rows."""
    sample = abs(q[:: max(len(q) // 10_000, 1), [not is_gripper(joint) for joint in joints]])
    return float(sample[sample < math.inf].max(initial=0.0))


def missing_joints(arm: Dataset, names: Sequence[str]) -> InputError:
    return InputError(
        f"The arm's joints are {listing(arm.joints)}, but the recording has {listing(names)}. "
        "Choose the arm's with --state A,B,… and give them its names with --joints A,B,…"
    )
