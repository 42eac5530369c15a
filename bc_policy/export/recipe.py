"""Says in words how to get from an arm's state to a policy's layers, and through them.

The words are plain ASCII, and use the names of `constants_of`.
"""

from typing import TYPE_CHECKING

from bc_policy.control.features import PathFeatures, TipFeatures
from bc_policy.control.network import COSINE, RELU, Network
from bc_policy.control.policy import Policy

if TYPE_CHECKING:
    from bc_policy.export.scene import Scene

_CHAIN = """\
Kinematics, in the root frame. Start with R = the 3x3 identity and p = 0. For each joint i:
  a[i] = R joint_axes[i];  o[i] = R joint_points[i] + p
  if joint_slides[i] is 1:  p = p + q[i] a[i]
  else:  R = (the rotation by q[i] about a[i]) R;  p = o[i] - R joint_points[i]
The tip is at x = R tip_point + p, and its orientation is R tip_rotation.
Column i of the 6-row Jacobian J is [cross(a[i], x - o[i]); a[i]], or [a[i]; 0] if i slides."""

_INVERSES = """\
Let |.| be the Euclidean length, and e = goal_minus_tip if there is one. With J' the transpose of J,
  P(w) = inverse(J' D J + damping I) J' D,  where D = diag(1, 1, 1, w^2, w^2, w^2)."""

_BLOCKS = "Each block is a joint velocity v. In this order:"

_TO_POSITION = """\
  for each r in radii:  v = P(0) [e; 0] / (|e| + r),  then  v = P(turn_weight) [e; 0] / (|e| + r)"""

_TO_POSE = """\
  for each r in radii:       v = P(turn_weight) [e; 0] / (|e| + r)
  for each r in turn_radii:  v = P(turn_weight) [0; t] / (|t| + r),  where t = turn_to_goal"""

_ANCHORS = """\
The path bends toward where the run began. Let shift = start - knots[0], and where wraps[i] is 1,
wrap shift[i] into -pi..pi. Below, knots[k] stands for knots[k] + anchors[k] shift."""

_PATH = """\
Let n = the number of rows of knots, less 1. Rows count from 0.
  place = n clamp(progress, 0, 1);  k = min(floor(place), n - 1);  step = knots[k+1] - knots[k]
  offset = knots[k] + (place - k) step - q;  where wraps[i] is 1, wrap offset[i] into -pi..pi
  lag = the largest magnitude in offset, and at least 1e-12
  pace = clamp(1.5 - lag / (2 tolerance), 0, 1) / duration,  or 0 once progress >= 1
Each block is a joint velocity v. In this order:
  v = n pace step
  v = min(gain, speed / lag) offset
Start with progress = 0 and the arm near knots[0]. After each step of dt seconds, add pace dt to
progress. The run is over when progress >= 1 and lag < tolerance / 2."""

_SPACES = {
    "joint_velocity": "The features are the blocks v, one after another.",
    "joint_position": "The features are (lead v) for each block, and then q.",
    "twist": "The features are the 6 numbers (J v) for each block.",
    "joint_torque": "The features are (servo_gain M v) for each block, then (h - servo_gain M qd).",
}

_DYNAMICS = """\
M is the mass matrix at q, plus rotor_inertia on its diagonal. h holds the Coriolis, centrifugal
and gravity torques at q and qd, where gravity is the acceleration of free fall. With R and p as
they stand after joint i, its body has the mass body_masses[i], its centre at
R body_centres[i] + p, and the inertia R I R' about that centre; I is body_inertias[i] as 3x3."""

_TIP_GRIP = "Two more features follow: 0 and 1 if |e| < near_goal, and otherwise 1 and 0."
_PATH_GRIP = "One more feature follows: closures[k], or the last of closures once progress >= 1."

_BETWEEN = {RELU: "set negative numbers to 0", COSINE: "take the cosine of each number"}

_MEMORY = """\
Before the layers comes one step of the memory, a GRU. Cut the results of these two more layers
into thirds: [a1, a2, a3] = layer given (the {input}),  [b1, b2, b3] = layer own (the memory).
Then, number by number, with sigmoid(z) = 1 / (1 + exp(-z)):
  news = tanh(a3 + sigmoid(a1 + b1) b3);  next_memory = news + sigmoid(a2 + b2) (memory - news)"""


def layers_recipe(network: Network, given: str, result: str) -> list[str]:
    """How the layers make the `result` of what they are `given`."""
    lines = _MEMORY.format(input=given).splitlines() if network.memory else []
    lines += [f"The first layer takes the {given}{', then next_memory' * bool(network.memory)}."]
    lines += [f"Between layers, {_BETWEEN[network.activation]}."] * (len(network.layers) > 1)
    if network.modes == 1:
        return [*lines, f"The last layer gives the {result}."]
    return [
        *lines,
        f"The last layer gives {network.modes} candidates of {network.output_size} numbers, one "
        "after another, and then a score for each.",
        f"The {result} is the first candidate with the highest score.",
    ]


def recipe_of(policy: Policy, scene: "Scene | None") -> list[str]:
    """Lines of text; none for a policy that knows no arm."""
    setting, features, parts = policy.setting, policy.features, [_CHAIN] * bool(policy.robot)
    if setting is None or features.kind == "state":
        return "\n".join(parts).splitlines()
    space = _SPACES[setting.action_space]
    if scene:
        parts += [_INVERSES, *scene.recipe()]
    elif isinstance(features, PathFeatures):
        parts += [_ANCHORS] * bool(features.anchors) + [_PATH, space]
        parts += [_PATH_GRIP] * setting.has_gripper
    else:
        parts += [_INVERSES, _BLOCKS, _TO_POSE if setting.goal_size == 6 else _TO_POSITION, space]
        parts += [_TIP_GRIP] * setting.has_gripper
    parts += [_DYNAMICS] * (setting.action_space == "joint_torque")
    return "\n".join(parts).splitlines()


def feature_names(policy: Policy) -> list[str]:
    """The name of each number that the layers take, for all but a scene."""
    setting, features = policy.setting, policy.features
    if setting and isinstance(features, TipFeatures):
        tools = ("level",) if setting.goal_size == 6 else ("free", "level")
        blocks = [f"{tool}(r={radius})" for radius in features.radii for tool in tools]
        blocks += [f"turn(r={radius})" for radius in features.turn_radii if setting.goal_size == 6]
        grip = ["far_from_goal", "near_goal"]
    elif setting and isinstance(features, PathFeatures):
        blocks, grip = ["along_path", "back_to_path"], ["closure_on_path"]
    else:
        return policy.inputs
    parts, grip = setting.space.names(setting.joints), grip * setting.has_gripper
    names = [f"{block}:{part}" for block in [*blocks, "rest"] for part in parts]
    return names[: policy.network.input_size - len(grip)] + grip
