"""What every export of a policy says of itself: inputs, outputs, constants and test vectors."""

import json
import re
from collections.abc import Iterable

import numpy as np

from bc_policy.control.features import Features, PathFeatures
from bc_policy.control.policy import Policy
from bc_policy.control.spaces import POSITION_LEAD_S
from bc_policy.export.constants import constants_of
from bc_policy.export.recipe import feature_names, recipe_of
from bc_policy.report.units import input_units, output_units

NO_LIMITS = (
    "This export has none of the executor's limits: not on speed, acceleration, joint range or\n"
    "workspace, and no stop on stale or non-finite input. Your controller must add them."
)
_TEST_ROWS = 4
_MEANINGS = {
    "joint_position": f"Each position is a target, to be reached in {POSITION_LEAD_S} s.",
    "joint_torque": "The torques include gravity's. Subtract it if the arm's driver adds it.",
    "twist": "The twist is the tip's velocity, along the root frame's axes.",
}


def quoted(name: str) -> str:
    """A JSON string, which can end no line and no comment, and holds no C trigraph."""
    return re.sub(r"[*?]", lambda found: f"\\u{ord(found[0]):04x}", json.dumps(name))


def numbers(values: np.ndarray, separator: str = " ") -> str:
    """Text that reads back as exactly these numbers."""
    return separator.join(map(repr, values.ravel().tolist()))


class Contract:
    """`arrays` holds the constants and the test vectors, by the names that the text uses."""

    def __init__(self, policy: Policy) -> None:
        self.policy = policy
        self.needs_features = type(policy.features) is not Features
        self.feature_names = feature_names(policy)
        self.input = "features" if self.needs_features else "state"  # what the layers take
        states = _test_states(policy)
        self.test_inputs = policy.features_of(states)
        self.arrays = constants_of(policy) | {"test_states": states}
        if self.needs_features:
            self.arrays["test_features"] = self.test_inputs
        self.arrays["test_actions"] = policy(states)

    def text(self, usage: Iterable[str]) -> list[str]:
        """Lines of ASCII. `usage` says how this format is called."""
        policy, setting = self.policy, self.policy.setting
        lines = [f"A policy exported by bc_policy; its model is {quoted(policy.model)}.", ""]
        lines += [*usage, "", *NO_LIMITS.splitlines(), ""]
        lines += _table("The state", policy.inputs, input_units(policy))
        if setting:
            lines += ["Below, q is the joint positions and qd the joint velocities."]
        if policy.robot:
            root, tip = map(quoted, (policy.robot.description.root, policy.robot.tip_link))
            lines += [f"The root frame is link {root}, and the tip is link {tip}."]
        if setting and setting.goal_size:
            lines += ["goal_minus_tip is the goal's position less the tip's, in the root frame."]
            if setting.goal_size == 6:
                lines += [
                    "turn_to_goal is the rotation vector of (goal orientation) (tip orientation)'."
                ]
            if not setting.needs_goal:
                end = numbers(np.array(setting.end))
                lines += [f"It was taught without goals. Its own is the tip's pose at q = {end}"]
        lines += ["", *_table("The action", policy.outputs, output_units(policy))]
        if setting and setting.action_space in _MEANINGS:
            lines += [_MEANINGS[setting.action_space]]
        if recipe := recipe_of(policy):
            lines += ["", *recipe]
        if self.needs_features:
            units = ["as computed above"] * len(self.feature_names)
            lines += ["", *_table("The features", self.feature_names, units)]
        result = "test_features, and then of " * self.needs_features + "test_actions"
        return [*lines, "", f"Each row of test_states must give that row of {result}."]

    def layers_text(self, usage: Iterable[str]) -> list[str]:
        """The text for a format that holds only the layers."""
        warning = [
            f"THE INPUT IS NOT THE STATE. It is {len(self.feature_names)} features, which you "
            "compute from the state as",
            "described below. (`--format c` computes them for you.)",
        ]
        return self.text([*warning * self.needs_features, *usage])

    def arrays_text(self) -> list[str]:
        lines = []
        for name, array in self.arrays.items():
            rows = np.atleast_2d(array)
            lines += ["", f"{name} ({len(rows)} x {rows.shape[1]}):"]
            lines += [f"  {numbers(row)}" for row in rows]
        return lines


def _table(title: str, names: list[str], units: list[str]) -> list[str]:
    rows = [f"{i:5d}  {quoted(name)}  ({unit})" for i, (name, unit) in enumerate(zip(names, units))]
    return [f"{title}: {len(names)} numbers, counting from 0.", *rows]


def _test_states(policy: Policy) -> np.ndarray:
    """States within the range of the training data, chosen to take each branch of the recipe."""
    size, setting = len(policy.inputs), policy.setting
    ranges = policy.training.get("details", {}).get("input_ranges", [[-1.0, 1.0]] * size)
    rng = np.random.default_rng(0)
    low, high = np.transpose(ranges)
    states = rng.uniform(low, high, (_TEST_ROWS, size))
    if setting and isinstance(policy.features, PathFeatures):
        knots = np.array(policy.features.knots)
        states[:, -1] = np.linspace(0, 1, _TEST_ROWS)
        on_path = knots[np.round(states[:, -1] * (len(knots) - 1)).astype(int)]
        astray = policy.features.tolerance * rng.uniform(-2, 2, on_path.shape)
        states[:, : knots.shape[1]] = on_path + astray
    elif setting:
        states[-1, 2 * len(setting.joints) :][: setting.goal_size] *= 0.01
    return states
