"""What an export says of a policy that steers the tip by objects and sensors."""

import numpy as np
import pinocchio

from bc_policy.control import scene_features
from bc_policy.control.policy import Policy
from bc_policy.control.scene_features import SceneFeatures

_ACTIONS = {
    "joint_velocity": "v",
    "joint_position": "q + lead v",
    "twist": "J v",
    "joint_torque": "servo_gain M (v - qd) + h",
}
_FACING = """\
Let c and s be the cosine and sine of atan2(g[1], g[0]). A has the rows [c, s, 0], [-s, c, 0] and
[0, 0, 1], so that its first axis faces from the object to the goal."""
_TILT = "Let tilt = the rotation vector of usual_rotation (the tip's orientation)'."
_TURNS = """\
  for each i in turn_columns:  the first two columns of A Q, row after row (6 numbers), where Q is
    the matrix of the rotation vector state[i..i+2]"""


class Scene:
    """The constants, the words and the names of one policy's recipe."""

    def __init__(self, policy: Policy) -> None:
        assert isinstance(policy.features, SceneFeatures)
        self._policy, self._features = policy, policy.features
        self._setting = setting = policy.require_setting()
        closure = 2 * len(setting.joints) + setting.goal_size
        first = closure + setting.has_gripper
        self._points, self._turns, self._numbers = (
            [first + column for column in columns]
            for columns in (policy.features.points, policy.features.turns, policy.features.numbers)
        )
        self._numbers += [closure] * setting.has_gripper

    def constants(self) -> dict:
        """C has no empty arrays, so what is not used is left out."""
        features = self._features
        columns = {"point": self._points, "turn": self._turns, "number": self._numbers}
        found: dict = {f"{name}_columns": values for name, values in columns.items() if values}
        found |= {
            "usual_point": features.usual[:3],
            "usual_rotation": pinocchio.exp3(np.array(features.usual[3:], dtype=float)),
            "soft_radius": scene_features.NEAR_M,
            "lowest": features.floor,
            "floor_gain": scene_features.FLOOR_GAIN,
        }
        if not features.turning:
            found["level_gain"] = scene_features.LEVEL_GAIN
            found["level_speed"] = scene_features.LEVEL_SPEED
        return found | ({"settled": features.settled} if features.settled else {})

    def switches(self) -> dict[str, int]:
        """The macros that choose among the branches of the C template."""
        features = self._features
        return {
            "POINTS": len(self._points),
            "TURNS": len(self._turns),
            "NUMBERS": len(self._numbers),
            "AIMS": int(features.aims),
            "FACING": int(features.facing),
            "PLACED": int(features.placed),
            "TURNING": int(features.turning),
            "SETTLES": int(bool(features.settled)),
            "HAS_REST": int(self._setting.action_space in ("joint_position", "joint_torque")),
        }

    def recipe(self) -> list[str]:
        """From the state to the features, and from the output to the action."""
        features, setting, points = self._features, self._setting, bool(self._points)
        to_goal = points and features.aims
        lines = ["Let g = x + e - state[i..i+2], where i is the first of point_columns."] * to_goal
        lines += [_FACING if features.facing else "Let A = the 3x3 identity.", _TILT]
        lines += ["The offsets d from the tip are, in this order:"]
        lines += ["  for each i in point_columns:  d = A (state[i..i+2] - x)"] * points
        lines += ["  d = A (usual_point - x)"] * features.placed
        lines += ["  d = A e"] * (features.aims and not points)
        lines += ["The features are, in this order:", "  each d"]
        lines += ["  d / (|d| + soft_radius), for each d"]
        lines += ["  A g / (|g| + soft_radius)"] * to_goal + [_TURNS] * bool(self._turns)
        lines += ["  turn_to_goal" if setting.goal_size == 6 else "  tilt"] * features.turning
        lines += ["  for each i in number_columns:  state[i]"] * bool(self._numbers)
        level = "min(level_gain, level_speed / max(|tilt|, 1e-9)) tilt"
        turn = "output[3..5]" if features.turning else level
        lines += ["The layers turn the features into the output. To get the action from that:"]
        lines += [f"  twist = [A' output[0..2]; {turn}]"]
        lines += ["  twist[2] = max(twist[2], floor_gain (lowest - x[2]))"]
        lines += ["  if |g| < settled:  twist = 0"] * bool(features.settled)
        lines += ["  v = P(turn_weight) twist", f"  action = {_ACTIONS[setting.action_space]}"]
        return lines + ["  append the output's last number to the action"] * setting.has_gripper

    def feature_names(self) -> list[str]:
        features, inputs = self._features, self._policy.inputs
        offsets = [f"{inputs[i].removesuffix('.x')}_minus_tip" for i in self._points]
        offsets += ["usual_minus_tip"] * features.placed
        offsets += ["goal_minus_object" if self._points else "goal_minus_tip"] * features.aims
        vectors = offsets[: features.tip_offsets] + [f"soft({name})" for name in offsets]
        names = [f"{name}.{axis}" for name in vectors for axis in "xyz"]
        for turn in (inputs[i].removesuffix(".x") for i in self._turns):
            names += [f"{turn}[{row},{column}]" for row in range(3) for column in range(2)]
        names += [f"turn.{axis}" for axis in "xyz"] * features.turning
        return names + [inputs[i] for i in self._numbers]

    def output_units(self) -> dict[str, str]:
        """By the name of each number that the layers give."""
        units = {f"linear.{axis}": "m/s, along the rows of A" for axis in "xyz"}
        if self._features.turning:
            units |= {f"angular.{axis}": "rad/s, in the root frame" for axis in "xyz"}
        return units | ({"gripper.closure": "as the action's"} if self._setting.has_gripper else {})

    def settle(self, state: np.ndarray) -> None:
        """Move the first object to near enough the goal for the arm to rest, if it ever does."""
        if self._features.settled and (robot := self._policy.robot):
            left = self._features.to_goal(robot, next(self._policy.posed(state)))
            state[self._points[0] :][:3] += left - self._features.settled / 3
