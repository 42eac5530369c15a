"""Tells what each column holds from its heading, such as q1, elbow.vel or `J2 (deg)`."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass

from bc_policy.data.units import Unit, split_unit

_MARKERS = {
    "position": "q qpos pos position positions angle angles theta",
    "velocity": "qd dq qdot qvel dot v vel velocity velocities speed omega",
    "other": "qdd ddq acc accel acceleration accelerations jerk eff effort efforts tau torque "
    "torques force moment temp temperature temperatures err error deviation ratio current "
    "currents voltage power pwm battery pressure mode status stiffness damping dt",
    "command": "cmd command commanded des desired target ref reference setpoint action actions u",
    "neutral": "actual measured meas field state states obs observation value",
}
_ROLES = {word: role for role, words in _MARKERS.items() for word in words.split()}
_AMBIGUOUS = {"u", "v"}  # markers that are also found in the names of joints
JOINT_WORDS = {"joint", "joints", "j", "jnt", "axis"}
_YASKAWA = set("SLURBT")
_SIDES = {"left", "right", "l", "r"}
PARTS = re.compile(
    r"base|waist|torso|shoulder|elbow|forearm|wrist|hip|knee|ankle|neck|lift|rail|slide|gantry|stage"
)
_MOTIONS = re.compile(r"pan|tilt|flex|roll|pitch|yaw|rotate|rotation|twist|upper|lower|arm")


def words_of(heading: str) -> list[str]:
    """Return the words and numbers of a heading such as `jointVel_2`, in lower case."""
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z][a-z])", " ", heading)
    return re.findall(r"[^\W\d_]+|\d+", spaced.lower())


def is_plain(word: str) -> bool:
    """Return whether the word is one that joints are commonly named with."""
    return bool(word in _SIDES or PARTS.fullmatch(word) or _MOTIONS.fullmatch(word))


@dataclass(frozen=True)
class Heading:
    """What a heading says of its column."""

    quantity: str  # position, velocity, other, or empty if the heading does not say
    command: tuple[str, ...]  # the words that mark it as a command
    markers: tuple[str, ...]  # all the words that say what it holds, and not of which joint
    key: tuple[str, ...]  # the other words, which are equal for all columns of one joint
    joint: str
    known: bool  # whether that is one of the names that joints are known to have
    unit: Unit


def is_axis_letter(heading: str, letter: str, headings: Collection[str]) -> bool:
    """Return whether this letter of a heading is one of Yaskawa's axes S, L, U, R, B and T."""
    return any(
        all(
            heading[: found.start()]
            + (other if found[0].isupper() else other.lower())
            + heading[found.end() :]
            in headings
            for other in "SL"
        )
        for found in re.finditer(rf"(?<![^\W_]){letter}(?![^\W_])", heading, re.IGNORECASE)
    )


def parse_headings(headings: Collection[str], joints: Collection[str] = ()) -> dict[str, Heading]:
    """Read a table's headings together. No word in the name of one of `joints` is a marker."""
    names = sorted((name for name in joints if not name.isdigit()), key=len, reverse=True)
    known = re.compile(rf"(?<![^\W_])({'|'.join(map(re.escape, names)) or '(?!)'})(?![^\W_])", re.I)
    literal = {heading: _parse(heading, known, _AMBIGUOUS) for heading in headings}
    keys = {heading.key for heading in literal.values()}
    leading = Counter(key[0] for key in keys if key)

    def is_marker(word: str, heading: str) -> bool:
        """It is one in `u_elbow`, and in `elbow_u` beside `elbow`; but not in `joint_3_u`."""
        key, words = literal[heading].key, words_of(heading)
        if word not in key or is_axis_letter(heading, word, headings):
            return False
        if tuple(other for other in key if other != word) in keys:
            return True
        return words[0] == word and (len(key) == 1 or leading[word] > 1)

    return {
        heading: _parse(heading, known, {w for w in _AMBIGUOUS if not is_marker(w, heading)})
        for heading in headings
    }


def _is_numbered(heading: str) -> bool:
    *before, last = words_of(heading) or [""]
    return last.isdigit() and bool(JOINT_WORDS & set(before))


def _is_present_joint(words: list[str]) -> bool:
    """`current_joint_1` is where a joint is now, and `joint_1_current` is in amperes."""
    return words[0] == "current" and bool(JOINT_WORDS & set(words))


def _parse(heading: str, known: re.Pattern[str], literal: set[str]) -> Heading:
    """The words in `literal` are taken as a part of the joint's name."""
    bare, unit = (heading, Unit()) if known.fullmatch(heading) else split_unit(heading)
    bare = re.sub(r"\bjoint_states[/.]", "", bare)  # the topic, as PlotJuggler puts it
    if unit.quantity in ("", "time") and (inside := words_of(unit.text)):
        if all(word in _ROLES for word in inside):  # as in `elbow (target)`
            bare, unit = f"{bare} {unit.text}", Unit()
        elif all(map(is_plain, inside)) or (unit.text in _YASKAWA and _is_numbered(bare)):
            bare, unit = heading, Unit()  # as in `Joint 1 (Base)`
    words = words_of(bare)
    if words[1:] == ["joint"] and _ROLES.get(words[0]) in ("other", "command"):
        literal = {words[0]}  # as in `power_joint`, where no other word could be the name
    if name := known.search(bare):
        literal = literal | (set(words_of(name[0])) - set(words_of(known.sub(" ", bare, 1))))
    roles = {
        word: _ROLES[word] for word in words_of(bare) if word in _ROLES and word not in literal
    }
    if "current" in roles and ("position" in roles.values() or _is_present_joint(words)):
        roles["current"] = "neutral"
    stated = {*roles.values(), unit.quantity if unit.quantity != "position" else ""}
    pieces = re.split(r"([\s._/:]+)", bare)
    kept = [p + s for p, s in zip(pieces[::2], [*pieces[1::2], ""]) if p.lower() not in roles]
    joint = "".join(kept).strip(" ._/:")
    return Heading(
        next((role for role in ("other", "velocity", "position") if role in stated), ""),
        tuple(word for word, role in roles.items() if role == "command"),
        tuple(word for word in words if word in roles or word in JOINT_WORDS),
        tuple(word for word in words if word not in roles and word not in JOINT_WORDS),
        joint if re.search(r"[^\W\d_]", joint) else bare,
        bool(known.fullmatch(joint)),
        unit,
    )
