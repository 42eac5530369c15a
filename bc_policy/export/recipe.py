"""Says in words how to get from an arm's state to the inputs of a policy's layers.

The words are plain ASCII, and use the names of `constants_of`.
"""

from bc_policy.control.features import PathFeatures, TipFeatures
from bc_policy.control.policy import Policy

_CHAIN = """\
Kinematics, in the root frame. Start with R = the 3x3 identity and p = 0. For each joint i:
  a[i] = R joint_axes[i];  o[i] = R joint_points[i] + p
  if joint_slides[i] is 1:  p = p + q[i] a[i]
  else:  R = (the rotation by q[i] about a[i]) R;  p = o[i] - R joint_points[i]
The tip is at x = R tip_point + p, and its orientation is R tip_rotation.
Column i of the 6-row Jacobian J is [cross(a[i], x - o[i]); a[i]], or [a[i]; 0] if i slides."""

_INVERSES = """\
Let e = goal_minus_tip, and let |.| be the Euclidean length. With J' the transpose of J,
  P(w) = inverse(J' D J + damping I) J' D,  where D = diag(1, 1, 1, w^2, w^2, w^2).
Each block is a joint velocity v. In this order:"""

_TO_POSITION = """\
  for each r in radii:  v = P(0) [e; 0] / (|e| + r),  then  v = P(turn_weight) [e; 0] / (|e| + r)"""

_TO_POSE = """\
  for each r in radii:       v = P(turn_weight) [e; 0] / (|e| + r)
  for each r in turn_radii:  v = P(turn_weight) [0; t] / (|t| + r),  where t = turn_to_goal"""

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
    "joint_torque": """\
The features are (servo_gain M v) for each block, and then (h - servo_gain M qd).
M is the mass matrix at q, plus rotor_inertia on its diagonal. h holds the Coriolis, centrifugal
and gravity torques at q and qd, where gravity is the acceleration of free fall. With R and p as
they stand after joint i, its body has the mass body_masses[i], its centre at
R body_centres[i] + p, and the inertia R I R' about that centre; I is body_inertias[i] as 3x3.""",
}

_TIP_GRIP = "Two more features follow: 0 and 1 if |e| < near_goal, and otherwise 1 and 0."
_PATH_GRIP = "One more feature follows: closures[k], or the last of closures once progress >= 1."


def recipe_of(policy: Policy) -> list[str]:
    """Lines of text; none for a policy that knows no arm."""
    setting, parts = policy.setting, [_CHAIN] * bool(policy.robot)
    if setting and isinstance(policy.features, TipFeatures):
        parts += [_INVERSES, _TO_POSE if setting.goal_size == 6 else _TO_POSITION]
        parts += [_SPACES[setting.action_space]] + [_TIP_GRIP] * setting.has_gripper
    elif setting and isinstance(policy.features, PathFeatures):
        parts += [_PATH, _SPACES[setting.action_space]] + [_PATH_GRIP] * setting.has_gripper
    return "\n".join(parts).splitlines()


def feature_names(policy: Policy) -> list[str]:
    """The name of each input of the first layer."""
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
