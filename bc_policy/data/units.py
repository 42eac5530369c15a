"""Finds the unit that a column's heading states, as in `lift (cm)`, `q1_deg` or `v1 [deg/s]`."""

import math
import re
from dataclasses import dataclass


def _spelt(scales: dict[str, float]) -> dict[str, float]:
    return {word: scale for words, scale in scales.items() for word in words.split()}


TIME_UNITS = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9, "min": 60.0, "h": 3600.0, "d": 86400.0}
SECONDS = TIME_UNITS | _spelt(
    {
        "sec secs second seconds": 1.0,
        "msec msecs millis millisecond milliseconds": 1e-3,
        "µs μs usec usecs micros microsecond microseconds": 1e-6,
        "nsec nsecs nanos nanosec nanosecond nanoseconds": 1e-9,
        "mins minute minutes": 60.0,
        "hr hrs hour hours": 3600.0,
        "day days": 86400.0,
    }
)
_POSITIONS = _spelt(  # to rad or m
    {
        "rad rads radian radians m metre metres meter meters": 1.0,
        "deg degs degree degrees ° º": math.pi / 180,
        "mdeg millideg millidegrees": math.pi / 180e3,
        "rev revs revolutions turn turns": 2 * math.pi,
        "mrad milliradians mm millimetres millimeters": 1e-3,
        "cm centimetres centimeters": 1e-2,
        "um µm μm urad µrad μrad": 1e-6,
        "in inch inches": 0.0254,
        "ft feet": 0.3048,
        "arcmin": math.pi / 10800,
        "arcsec": math.pi / 648000,
    }
)
_SPEEDS = {"rpm": math.pi / 30, "dps": math.pi / 180}  # to rad/s
_OTHERS = re.compile(r"n[ .·*-]?m|n|m?[av]|w|°c|degc|kg|hz|k?pa|bar|.+/s(ec)?(\^?[23]|[²³]|/s)")
# These have no fixed size. "Grad" is a degree in German, and 0.9 of one in English.
_UNSIZED = "tick ticks counts cnt pulse pulses steps cycles frames samples grad gon pct percent"
# Outside brackets, these are more often a part of the name.
_ALSO_WORDS = {"m", "in", "turn", "rev", "ft", "feet"}

_BRACKETS = re.compile(r"\s*[(\[{]\s*(?:in )?([^()\[\]{}]*[^\d\s()\[\]{}][^()\[\]{}]*)[)\]}]")
_WORDS = "|".join(sorted({*_POSITIONS, *_SPEEDS, *_UNSIZED.split()} - _ALSO_WORDS))
_WORD = re.compile(
    rf"(?:(?: in)?[\s_./]+|(?<=\d)|(?=[°º])|(?<=[a-z])(?=[A-Z]))"
    rf"(?i:({_WORDS})(?:(?:[_ ]per[_ ]|[_/])(s|sec|ms|min)(\^?2|²)?)?)(?![^\W\d_])"
)


@dataclass(frozen=True)
class Unit:
    """A unit as it was written. Both other fields are empty if it is not understood."""

    text: str = ""
    quantity: str = ""  # time, position, velocity or other
    scale: float | None = None  # to s, rad, m, rad/s or m/s


def read_unit(text: str) -> Unit:
    """Return what a unit such as `deg/s` measures, and its size in SI units."""
    spelling = text.strip().lower().rstrip(".")
    top, _, bottom = (part.strip() for part in spelling.partition("/"))
    for quantity, scales in (("time", SECONDS), ("position", _POSITIONS), ("velocity", _SPEEDS)):
        if spelling in scales:
            return Unit(text, quantity, scales[spelling])
    if top in _POSITIONS and bottom in SECONDS:
        return Unit(text, "velocity", _POSITIONS[top] / SECONDS[bottom])
    return Unit(text, "other" if _OTHERS.fullmatch(spelling) else "")


def split_unit(heading: str) -> tuple[str, Unit]:
    """Return the heading without its unit, and the unit.

    Whatever is in brackets counts as a unit, unless it is an index or another unit is understood.
    """
    found = [(match, read_unit(match[1])) for match in _BRACKETS.finditer(heading)][::-1]
    if word := _WORD.search(_BRACKETS.sub(lambda match: "#" * len(match[0]), heading)):
        per = f"/{word[2]}{word[3] or ''}" if word[2] else ""
        found.append((word, read_unit(word[1] + per)))
    if last := re.search(r"_(in|rev|ft)$", heading):  # a unit, or else the end of a name
        found.append((last, Unit(last[1])))
    if not found:
        return heading, Unit()
    match, unit = max(found, key=lambda pair: bool(pair[1].quantity))
    return heading[: match.start()] + heading[match.end() :], unit
