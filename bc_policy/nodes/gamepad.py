"""`gamepad_node`: turns a gamepad into twists, gripper commands, the enable signal and services.

The layout is that of `joy`'s `game_controller_node`, which is the same for every pad it knows.
"""

import math

from rclpy.serialization import deserialize_message
from sensor_msgs.msg import Joy
from std_msgs.msg import Bool

from bc_policy.nodes.inlets import Inlet
from bc_policy.nodes.remote import Remote
from bc_policy.nodes.runtime import Runtime
from bc_policy.nodes.steering import ENABLE_TOPIC

# Sticks read +1 for left and up; triggers go from 0 to −1.
_LEFT_X, _LEFT_Y, _RIGHT_X, _RIGHT_Y, _LEFT_TRIGGER, _RIGHT_TRIGGER = range(6)
_A, _B, _X, _Y, _BACK, _, _START, _, _, _ENABLE, _, _UP, _DOWN, _LEFT, _RIGHT = range(15)
_SERVICES = {
    _START: "executor_node/start",
    _BACK: "executor_node/stop",
    _Y: "executor_node/home",
    _A: "recorder_node/start",
    _B: "recorder_node/stop",
    _X: "recorder_node/discard",
}
_TURN_SPEED = 0.6  # rad/s at full deflection


class Gamepad:
    """It only passes on what the pad sends. An unplugged pad is silent, and so then is this."""

    def __init__(self, runtime: Runtime) -> None:
        self._log, self._speed = runtime.log, runtime.settings.max_tip_speed
        self._joy = Inlet(runtime, "joy", Joy)
        self._enable = runtime.node.create_publisher(Bool, ENABLE_TOPIC, 1)
        self._remote = Remote(runtime, _SERVICES.values())
        self._held: set[int] | None = None

    def tick(self) -> None:
        for data, _ in self._joy:
            self._take(deserialize_message(data, Joy))
        for _, message in self._remote.answers():
            self._log.info(message)

    def _take(self, joy: Joy) -> None:
        if (
            len(joy.axes) <= _RIGHT_TRIGGER
            or len(joy.buttons) <= _RIGHT
            or not math.isfinite(sum(joy.axes))
        ):
            self._log.error("joy does not have game_controller_node's layout.", repeated=True)
            return
        held = {button for button, value in enumerate(joy.buttons) if value}
        before = held if self._held is None else self._held  # held from the start is not a press
        self._held, enabled = held, _ENABLE in held
        self._enable.publish(Bool(data=enabled))
        if enabled:
            axes = joy.axes
            linear = (axes[_LEFT_Y], axes[_LEFT_X], axes[_LEFT_TRIGGER] - axes[_RIGHT_TRIGGER])
            angular = ((_RIGHT in held) - (_LEFT in held), axes[_RIGHT_Y], axes[_RIGHT_X])
            self._remote.send_twist(
                [self._speed * v for v in linear] + [_TURN_SPEED * v for v in angular]
            )
        elif _ENABLE in before:
            self._remote.send_twist([0.0] * 6)
        for button in held - before:
            if button in _SERVICES:
                self._remote.request(_SERVICES[button])
            elif enabled and button in (_UP, _DOWN):
                self._remote.send_grip(float(button == _DOWN))


def run(runtime: Runtime) -> None:
    gamepad = Gamepad(runtime)
    for now in runtime.ticks(0.01):
        gamepad.tick()
        runtime.serve(now)
