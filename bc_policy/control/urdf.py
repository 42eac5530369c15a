"""Finds the arm in a robot description: the chain of joints from the root link to the tip."""

import copy
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

from bc_policy.control.urdf_limits import joint_limits
from bc_policy.errors import InputError, check_choice, listing
from bc_policy.files import PathLike

MAX_URDF_BYTES = 16 * 2**20
MAX_LINKS = 2000
MAX_DEPTH = 64  # of nested elements

_FINGER = re.compile("finger|gripper|jaw|knuckle", re.IGNORECASE)
# Customary names of an arm's tip, the most specific first.
_TIP_NAMES = ("tcp", "tool0", "gripper_frame", "tool|eef|(^|_)ee($|_)|end_?effector", "gripper$")
_MOVING = ("revolute", "continuous", "prismatic")
_UNBOUNDED = 1e9  # stands in for a missing limit, in a form that Pinocchio and MuJoCo both read


@dataclass(frozen=True)
class Joint:
    """One URDF joint, with the tightest of each limit that the URDF states, or else infinity.

    Limits are in rad, or m if it is prismatic, with seconds, and N·m or N. A joint is
    `continuous` only if nothing bounds its position.
    """

    name: str
    kind: str
    parent: str
    child: str
    mimic: bool
    lower: float
    upper: float
    velocity: float
    effort: float
    acceleration: float


def read_urdf(path: PathLike) -> str:
    """Read the text of a URDF file."""
    file = Path(path).expanduser()
    if file.stat().st_size > MAX_URDF_BYTES:
        raise InputError(f"{file} is larger than a URDF may be ({MAX_URDF_BYTES >> 20} MiB).")
    try:
        return ElementTree.tostring(_shallow(ElementTree.parse(file).getroot()), encoding="unicode")
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise InputError(f"{file} is not a URDF: {error}.") from error


def _shallow(root: ElementTree.Element) -> ElementTree.Element:
    """Refuse XML that is too deep to copy or write, since both recurse."""
    level = [root]
    for _ in range(MAX_DEPTH):
        level = [child for element in level for child in element]
    if level:
        raise ValueError(f"its elements are nested more than {MAX_DEPTH} deep, which is the limit")
    return root


def _roll_pitch_yaw(quat_xyzw: str) -> tuple[float, float, float]:
    """By half angles, which stay exact at a pitch of ±90° and need no unit quaternion."""
    x, y, z, w = map(float, quat_xyzw.split())
    if not 0 < math.hypot(x, y, z, w) < math.inf:
        raise ValueError(quat_xyzw)
    half_sum, half_difference = math.atan2(z + x, w - y), math.atan2(z - x, w + y)
    pitch = 2 * math.atan2(math.hypot(z - x, w + y), math.hypot(z + x, w - y)) - math.pi / 2
    return half_sum - half_difference, pitch, half_sum + half_difference


class Description:
    """The links and joints of a URDF."""

    def __init__(self, text: str) -> None:
        if len(text) > MAX_URDF_BYTES:
            raise InputError(f"The URDF is larger than {MAX_URDF_BYTES >> 20} MiB.")
        try:
            self._xml = _shallow(ElementTree.fromstring(text.strip()))
        except (ElementTree.ParseError, ValueError) as error:
            raise InputError(f"The robot description is not a URDF: {error}.") from error
        if any("xacro}" in element.tag for element in self._xml.iter()):
            raise InputError("The URDF is a xacro template. Expand it: xacro FILE > robot.urdf")
        self.links = [link.get("name", "") for link in self._xml.findall("link")]
        if self._xml.tag != "robot" or not 0 < len(self.links) <= MAX_LINKS:
            raise InputError(f"A URDF is a <robot> with 1 to {MAX_LINKS} links; this one is not.")
        self._spell_out_rotations()
        self.joints = {j.name: j for j in map(self._joint, self._xml.findall("joint"))}
        self._above = {joint.child: joint for joint in self.joints.values()}
        roots = [link for link in self.links if link not in self._above]
        if len(roots) != 1:
            raise InputError(f"A URDF has one root link, but this has: {listing(roots)}.")
        self.root = roots[0]

    def _joint(self, element: ElementTree.Element) -> Joint:
        name, kind = element.get("name", ""), element.get("type", "")
        given = {child.tag: child.attrib for child in element}
        parent, child = (given.get(end, {}).get("link", "") for end in ("parent", "child"))
        for link in (parent, child):
            check_choice(f"link, in the URDF's joint {name!r},", link, self.links)
        try:
            limits = joint_limits(element, self._xml)
        except ValueError as error:
            raise InputError(f"The URDF's joint {name!r} has a bad limit: {error}.") from error
        if kind == "continuous" and math.isfinite(limits.upper - limits.lower):
            kind = "revolute"
        return Joint(name, kind, parent, child, "mimic" in given, *limits)

    def _spell_out_rotations(self) -> None:
        """Turn each `quat_xyzw` into `rpy`, which every reader of a URDF knows."""
        has_quaternions = self._xml.get("version", "1.0").strip() != "1.0"
        for owner in (*self._xml.findall("joint"), *self._xml.findall("link")):
            where = f"The origin of the URDF's {owner.tag} {owner.get('name')!r}"
            for origin in (*owner.findall("origin"), *owner.findall("inertial/origin")):
                if (quaternion := origin.attrib.pop("quat_xyzw", None)) is None:
                    continue
                if "rpy" in origin.attrib:
                    if has_quaternions:
                        raise InputError(f"{where} has both rpy and quat_xyzw. Keep one.")
                elif not has_quaternions:
                    raise InputError(
                        f"{where} has quat_xyzw, which ROS ignores in a URDF of version 1.0. "
                        'Use rpy, or add version="1.1" to <robot>.'
                    )
                else:
                    try:
                        origin.set("rpy", " ".join(map(repr, _roll_pitch_yaw(quaternion))))
                    except ValueError as error:
                        raise InputError(
                            f"{where} has quat_xyzw={quaternion!r}, which is not a rotation: "
                            "give four finite numbers, not all zero."
                        ) from error

    def chain(self, link: str) -> list[Joint]:
        """The moving joints between the root and a link, from the root outwards."""
        check_choice("link", link, self.links)
        path: list[Joint] = []
        while link in self._above:
            path.append(self._above[link])
            link = path[-1].parent
            if len(path) > len(self.joints):
                raise InputError(f"The URDF's joints form a loop through link {link!r}.")
        return [joint for joint in reversed(path) if joint.kind != "fixed"]

    def arm(self, tip_link: str) -> list[Joint]:
        """The chain to a tip, checked to be one that can be controlled."""
        joints = self.chain(tip_link)
        if not joints:
            moved = [j.child for j in self.joints.values() if j.kind in _MOVING]
            raise InputError(f"No joint moves link {tip_link!r}. Moving links: {listing(moved)}.")
        for joint in joints:
            check_choice(f"type, for the arm's joint {joint.name!r},", joint.kind, _MOVING)
            if joint.mimic:
                raise InputError(
                    f"The mimic joint {joint.name!r} moves link {tip_link!r}. "
                    f"Choose a tip before it, such as {joint.parent!r}."
                )
            if not joint.lower < joint.upper:
                raise InputError(
                    f"The URDF leaves joint {joint.name!r} no room to move: its limits are "
                    f"{joint.lower} and {joint.upper}."
                )
        return joints

    def find_tip(self, joints: Sequence[str] = ()) -> str:
        """The customary tip of the one longest arm, made only of `joints` if any are given."""
        if joints and not set(joints) & set(self.joints):
            moving = [joint.name for joint in self.joints.values() if joint.kind in _MOVING]
            raise InputError(
                f"The URDF has none of the joints {listing(joints)}. It has: {listing(moving)}."
            )
        arms = {}
        for link in self.links:
            chain = self.chain(link)
            if not any(joint.mimic or _FINGER.search(joint.name) for joint in chain):
                arms[link] = [joint.name for joint in chain]
        # An arm only partly among the joints is still the arm: callers name what is missing.
        arms = {k: v for k, v in arms.items() if not joints or set(v) & set(joints)} or arms
        longest = max(map(len, arms.values()))
        candidates = [link for link, chain in arms.items() if len(chain) == longest]
        parents = {joint.parent for joint in self.joints.values()}
        if len({tuple(arms[link]) for link in candidates}) == 1:
            guesses = [[k for k in candidates if re.search(name, k, re.I)] for name in _TIP_NAMES]
            for guess in [*guesses, [k for k in candidates if k not in parents], candidates]:
                if len(guess) == 1:
                    return guess[0]
        raise InputError(
            f"Name the arm's tip with --tip-link or tip_link. Choose from: {listing(candidates)}."
        )

    def bare_arm(self, tip_link: str) -> str:
        """A URDF with no shapes, in which only the arm moves, with one coordinate a joint."""
        arm = {joint.name: joint for joint in self.arm(tip_link)}
        robot = ElementTree.Element("robot", name="arm")
        for link in self._xml.findall("link"):
            bare = ElementTree.SubElement(robot, "link", name=link.get("name", ""))
            bare.extend(copy.deepcopy(link.findall("inertial")))
        for element in self._xml.findall("joint"):
            name = element.get("name", "")
            kind = arm[name].kind.replace("continuous", "revolute") if name in arm else "fixed"
            bare = ElementTree.SubElement(robot, "joint", name=name, type=kind)
            bare.extend(c for c in element if c.tag in ("parent", "child", "origin", "axis"))
            if name in arm:
                limits = {
                    key: str(max(-_UNBOUNDED, min(_UNBOUNDED, getattr(arm[name], key))))
                    for key in ("lower", "upper", "velocity", "effort")
                }
                ElementTree.SubElement(bare, "limit", limits)
        return ElementTree.tostring(robot, encoding="unicode")
