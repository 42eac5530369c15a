"""Whether an arm's closed loop converges near where a demonstration ended."""

from dataclasses import replace

import numpy as np

from bc_policy.control.policy import Policy
from bc_policy.learn.samples import Lesson

PERIOD_S = 0.01
_NUDGE = 1e-5
NEUTRAL = 1e-4  # an eigenvalue this near 1 neither shrinks nor grows, by 1% a second
_ENDS = 5


def is_stable(radius: float) -> bool:
    return radius < 1 + NEUTRAL


def spectral_radius(policy: Policy, lessons: list[Lesson]) -> float:
    """The greatest over several ends, of the loop `q' = q + q̇'·dt`, `q̇' = policy(q, q̇)`.

    Motions that leave the tip at its goal are free to stay as they are, and do not count.
    """
    return max(_radius_at(policy, lesson) for lesson in lessons[:_ENDS])


def _radius_at(policy: Policy, lesson: Lesson) -> float:
    setting, robot = policy.require_setting(), policy.robot
    state = next(policy.posed(lesson.states[-1]))
    count, size = len(state.q), setting.goal_size
    goal, basis, free = lesson.goals[-1], np.eye(count), 0
    if robot and size:
        goal = goal if setting.sensors else robot.pose()
        _, singular, basis = np.linalg.svd(robot.jacobian[:size])
        free = count - int((singular > 1e-6).sum())

    def velocity(change: np.ndarray) -> np.ndarray:
        q, qd = state.q + change[:count] @ basis, change[count:] @ basis
        if robot:
            robot.update(q)
        error = robot.error_to(goal, size) if robot and size else state.error
        nudged = replace(state, q=q, qd=qd, error=error, progress=np.ones_like(state.progress))
        action = policy.act(robot, nudged, remember=False)
        action = action[: len(action) - setting.has_gripper]
        return basis @ setting.space.to_velocity(robot, q, qd, action)

    nudges = _NUDGE * np.eye(2 * count)
    gains = np.transpose([velocity(nudge) - velocity(-nudge) for nudge in nudges]) / (2 * _NUDGE)
    values = np.linalg.eigvals(np.vstack((np.eye(count, 2 * count) + PERIOD_S * gains, gains)))
    values = values[np.argsort(np.abs(values - 1))]
    return float(np.abs(values[(np.abs(values[:free] - 1) < NEUTRAL).sum() :]).max())
