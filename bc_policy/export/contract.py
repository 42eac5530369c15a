"""What every export of a policy says of itself: inputs, outputs, constants and test vectors."""

import json
import re
from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from bc_policy.control.features import Features, PathFeatures
from bc_policy.control.network import Layer
from bc_policy.control.policy import Policy
from bc_policy.control.spaces import POSITION_LEAD_S
from bc_policy.errors import InputError
from bc_policy.export import POLICY_TITLE
from bc_policy.export.constants import constants_of
from bc_policy.export.recipe import feature_names, layers_recipe, recipe_of
from bc_policy.report.units import input_units, output_units

if TYPE_CHECKING:
    from bc_policy.export.scene import Scene

NO_LIMITS = (
    "This export has none of the executor's limits: not on speed, acceleration, joint range or\n"
    "workspace. It has no stop on stale or non-finite input, and no out-of-distribution stop: it\n"
    "acts however far the state is from the demonstrations. Your controller must add them."
)
_KINDS = ("state", "tip", "path", "scene")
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
        _check_exportable(policy)
        if policy.network.memory:  # the test vectors start from an empty memory of their own
            policy = replace(policy, network=replace(policy.network))
        self.policy, self.scene = policy, _scene_of(policy)
        self.needs_features = type(policy.features) is not Features
        self.feature_names = self.scene.feature_names() if self.scene else feature_names(policy)
        self.input = "features" if self.needs_features else "state"  # what the layers take
        self.output = "output" if self.scene else "action"  # and what they give
        self.memory_size = policy.network.memory[1][0].shape[1] if policy.network.memory else 0
        states = _test_states(policy, self.scene)
        self.test_inputs = policy.features_of(states)
        self.test_outputs = self.outputs_for(self.test_inputs)
        self.arrays = constants_of(policy, self.scene) | {"test_states": states}
        if self.needs_features:
            self.arrays["test_features"] = self.test_inputs
        if self.scene:
            self.arrays["test_outputs"] = self.test_outputs
        self.arrays["test_actions"] = policy(states)

    def outputs_for(self, inputs: np.ndarray) -> np.ndarray:
        """What the layers give for the rows of one run."""
        return replace(self.policy.network)(inputs)

    @property
    def layers(self) -> dict[str, Layer]:
        """Any layers of the memory and then the others, by what follows W and b in their names."""
        network = self.policy.network
        numbered = {str(number): layer for number, layer in enumerate(network.layers, start=1)}
        return dict(zip(("_given", "_own"), network.memory)) | numbered

    def memory_text(self) -> list[str]:
        if not self.memory_size:
            return []
        period = self.policy.setting.memory_period_s if self.policy.setting else 0.0
        when = f"every {period:g} s" if period else "for each row, at the training data's rate"
        return [
            f"It has a memory of {self.memory_size} numbers, which you keep. Set them to 0 when a "
            "run begins.",
            f"The memory must step once {when}.",
        ]

    def text(self, usage: Iterable[str]) -> list[str]:
        """Lines of ASCII. `usage` says how this format is called."""
        policy, setting = self.policy, self.policy.setting
        lines = [f"{POLICY_TITLE} its model is {quoted(policy.model)}.", ""]
        lines += [*usage, *self.memory_text(), "", *NO_LIMITS.splitlines(), ""]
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
        if setting and any(sensor.positions for sensor in setting.sensors):
            lines += ["Sensors' positions and rotation vectors (turn) are in the root frame."]
        if setting and setting.has_start:
            lines += ["start is q as it was when the run began."]
        lines += ["", *_table("The action", policy.outputs, output_units(policy))]
        if setting and setting.action_space in _MEANINGS:
            lines += [_MEANINGS[setting.action_space]]
        if recipe := recipe_of(policy, self.scene):
            lines += ["", *recipe]
        if self.needs_features:
            units = ["as computed above"] * len(self.feature_names)
            lines += ["", *_table("The features", self.feature_names, units)]
        if self.scene:
            named = self.scene.output_units()
            lines += ["", *_table("The output", list(named), list(named.values()))]
        results = ", then of ".join([name for name in self.arrays if name.startswith("test_")][1:])
        lines += ["", f"Each row of test_states must give that row of {results}."]
        return lines + ["The rows are successive steps of one run."] * bool(self.memory_size)

    def layers_text(self, usage: Iterable[str]) -> list[str]:
        """The text for a format that holds only the layers."""
        warning = [
            f"THE INPUT IS NOT THE STATE. It is {len(self.feature_names)} features, which you "
            "compute from the state as",
            "described below. (`--format c` computes them for you.)",
        ]
        if self.scene:
            warning += ["THE OUTPUT IS NOT THE ACTION, which you compute from it as described too."]
        layers = layers_recipe(self.policy.network, self.input, self.output)
        return self.text([*warning * self.needs_features, *usage, *layers])

    def arrays_text(self) -> list[str]:
        lines = []
        for name, array in self.arrays.items():
            rows = np.atleast_2d(array)
            lines += ["", f"{name} ({len(rows)} x {rows.shape[1]}):"]
            lines += [f"  {numbers(row)}" for row in rows]
        return lines


def _check_exportable(policy: Policy) -> None:
    if policy.encoder:
        raise InputError("A policy with cameras cannot be exported. Only the executor runs it.")
    if name := policy.features.custom:
        raise InputError(
            f"This policy cannot be exported: {policy.features.added} of its inputs come from the "
            f"Python function {name!r}. Train it without --features, or record those numbers as a "
            "sensor or as columns of the state."
        )
    if policy.features.kind not in _KINDS:
        raise InputError(f"A policy with {policy.features.kind!r} features cannot be exported.")


def _scene_of(policy: Policy) -> "Scene | None":
    if policy.features.kind != "scene":
        return None
    from bc_policy.export.scene import Scene  # it needs Pinocchio

    return Scene(policy)


def _table(title: str, names: list[str], units: list[str]) -> list[str]:
    pairs = enumerate(zip(names, units, strict=True))
    rows = [f"{i:5d}  {quoted(name)}  ({unit})" for i, (name, unit) in pairs]
    return [f"{title}: {len(names)} numbers, counting from 0.", *rows]


def _test_states(policy: Policy, scene: "Scene | None") -> np.ndarray:
    """States within the range of the training data, chosen to take each branch of the recipe."""
    size, setting = len(policy.inputs), policy.setting
    ranges = policy.training.get("details", {}).get("input_ranges", [[-1.0, 1.0]] * size)
    rng = np.random.default_rng(0)
    low, high = np.transpose(ranges)
    states = rng.uniform(low, high, (_TEST_ROWS, size))
    if setting and isinstance(policy.features, PathFeatures):
        states[:, -1] = np.linspace(0, 1, _TEST_ROWS)
        offsets = np.array(
            [policy.features.locate(None, state)[2] for state in setting.split(states)]
        )
        astray = policy.features.tolerance * rng.uniform(-2, 2, offsets.shape)
        states[:, : len(setting.joints)] += offsets + astray
    elif setting:
        states[-1, 2 * len(setting.joints) :][: setting.goal_size] *= 0.01
    if scene:
        scene.settle(states[-1])
    return states
