"""Every number, besides the weights, that turns an arm's state into a policy's action."""

from typing import TYPE_CHECKING

import numpy as np

from bc_policy.control.features import Features, PathFeatures, TipFeatures
from bc_policy.control.policy import Policy
from bc_policy.control.spaces import POSITION_LEAD_S, SERVO_GAIN, JointPosition, JointTorque

if TYPE_CHECKING:
    from bc_policy.control.robot import Robot
    from bc_policy.export.scene import Scene


def constants_of(policy: Policy, scene: "Scene | None") -> dict[str, np.ndarray]:
    """By the names that the recipe uses. Each is a number, a vector or a matrix."""
    setting, features, robot = policy.setting, policy.features, policy.robot
    if setting is None:
        return {}
    found = _chain(robot) if robot else {}
    if robot and (scene or isinstance(features, TipFeatures)):
        found |= {"damping": robot.damping, "turn_weight": robot.turn_weight}
    if scene:
        found |= scene.constants()
    elif isinstance(features, TipFeatures):
        found["radii"] = features.radii
        found |= {"turn_radii": features.turn_radii} if setting.goal_size == 6 else {}
        found |= {"near_goal": features.near} if setting.has_gripper else {}
    elif isinstance(features, PathFeatures):
        found |= {
            "knots": features.knots,
            "wraps": np.isin(np.arange(len(setting.joints)), features.wrapping),
            "duration": features.duration,
            "tolerance": features.tolerance,
            "speed": features.speed,
            "gain": features.gain,
        }
        found |= {"closures": features.closures} if setting.has_gripper else {}
        found |= {"anchors": features.anchors} if features.anchors else {}
    if policy.network.memory and setting.memory_period_s:
        found["memory_period"] = setting.memory_period_s
    if type(features) is not Features:
        if setting.action_space == JointPosition.name:
            found["lead"] = POSITION_LEAD_S
        elif robot and setting.action_space == JointTorque.name:
            found |= _bodies(robot)
    return {name: np.array(value, dtype=float) for name, value in found.items()}


def _chain(robot: "Robot") -> dict:
    """The joints' axes and the tip's pose, in the root frame with every joint at zero."""
    robot.update(np.zeros(len(robot.joints)))
    slides = np.array([robot.description.joints[name].kind == "prismatic" for name in robot.joints])
    return {
        "joint_slides": slides,
        "joint_axes": np.where(slides, robot.jacobian[:3], robot.jacobian[3:]).T,
        "joint_points": robot.skeleton()[:-1],
        "tip_point": robot.tip,
        "tip_rotation": robot.link_pose(robot.tip_link)[0],
    }


def _bodies(robot: "Robot") -> dict:
    """All that each joint carries up to the next one, in the same frame and pose as the chain."""
    import pinocchio

    from bc_policy.control.dynamics import ROTOR_INERTIA

    model = pinocchio.buildModelFromXML(robot.description.bare_arm(robot.tip_link))
    data = model.createData()
    pinocchio.forwardKinematics(model, data, np.zeros(model.nq))
    bodies = [data.oMi[joint].act(model.inertias[joint]) for joint in range(1, model.njoints)]
    return {
        "body_masses": [body.mass for body in bodies],
        "body_centres": [body.lever.copy() for body in bodies],
        "body_inertias": [body.inertia.flatten() for body in bodies],
        "gravity": model.gravity.linear.copy(),
        "rotor_inertia": ROTOR_INERTIA,
        "servo_gain": SERVO_GAIN,
    }
