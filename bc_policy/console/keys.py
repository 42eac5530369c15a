"""What each key does. A terminal reports no key release, so a key is held while it repeats."""

import math

from bc_policy.console import station
from bc_policy.console.station import Station

HELP = """\
 w s  x      i k  turn about x     Enter  start: jog, or run the policy
 a d  y      j l  turn about y     Space  STOP
 r f  z      u o  turn about z     h      hold to go to the start pose
 + -  speed  g    gripper          n      new start and goal (simulation)
 e    start or save an episode     x      discard it          q  quit"""

HELD_S = 0.15  # after a key's last repeat

_JOG = {
    key: (axis, sign)
    for axis, keys in enumerate(("ws", "ad", "rf", "ik", "jl", "uo"))
    for key, sign in zip(keys, (1.0, -1.0))
}
_REQUESTS = {"\n": station.START, "\r": station.START, "x": station.DISCARD, "n": station.RESET}
_SPEEDS = (0.01, 0.025, 0.05, 0.1, 0.25)  # m/s
_TURN_PER_METRE = 4.0


class Keys:
    def __init__(self, target: Station) -> None:
        self._station = target
        self._gear = _SPEEDS.index(0.1)
        self._key, self._pressed = "", -math.inf
        self._homing = self._jogging = False
        self.closure = 0.0

    @property
    def speed(self) -> float:
        return _SPEEDS[self._gear]

    def press(self, now: float, key: str) -> None:
        key = key.lower()
        repeated = key == self._key and now - self._pressed < HELD_S
        self._key, self._pressed = key, now
        if key == " ":
            self._station.request(station.STOP)
        elif key == "h" and not self._homing:
            self._homing = True
            self._station.request(station.HOME)
        elif key in "+=-":
            self._gear = min(max(self._gear + (-1 if key == "-" else 1), 0), len(_SPEEDS) - 1)
        elif repeated:
            return  # a key that is left down must not toggle, or restart after a fault
        elif key in _REQUESTS:
            self._station.request(_REQUESTS[key])
        elif key == "e":
            recording = self._station.status.recorder.startswith("recording")
            self._station.request(station.SAVE if recording else station.RECORD)
        elif key == "g":
            self.closure = 1.0 - self.closure
            self._station.grip(self.closure)

    def twist(self, now: float) -> list[float] | None:
        """The twist for the held key; one of zeros on its release; and otherwise None."""
        held = self._key if now - self._pressed < HELD_S else ""
        if self._homing and held != "h":
            self._homing = False
            self._station.request(station.STOP)
        was_jogging, self._jogging = self._jogging, held in _JOG
        twist = [0.0] * 6
        if self._jogging:
            axis, sign = _JOG[held]
            twist[axis] = sign * self.speed * (_TURN_PER_METRE if axis >= 3 else 1.0)
        return twist if self._jogging or was_jogging else None
