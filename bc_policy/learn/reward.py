"""The reward of a run: `−α·chamfer(y, y_goal) − β·‖u‖²` a second, discounted by γ a second.

The tip's distance from `y` costs ρ too, or a policy that misses its object would have no lead.
"""

import numpy as np
from scipy.spatial.distance import cdist

from bc_policy.control.rollout import Rollout
from bc_policy.learn.plan import Plan
from bc_policy.sim.task import Task

PERIOD_S = 0.2  # between decisions


def chamfer(one: np.ndarray, other: np.ndarray) -> float:
    """The mean distance from a point to the nearest of the other set, summed over both ways."""
    distances = cdist(one, other)
    return float(distances.min(axis=0).mean() + distances.min(axis=1).mean())


def discounted(rewards: np.ndarray, discount: float) -> np.ndarray:
    """The return from each step."""
    returns = rewards.copy()
    for step in range(len(returns) - 2, -1, -1):
        returns[step] += discount * returns[step + 1]
    return returns


def discount(plan: Plan) -> float:
    """From one decision to the next."""
    return plan.gamma**PERIOD_S


def rewards(plan: Plan, task: Task, run: Rollout) -> np.ndarray:
    """For each decision, and then for all time after the run.

    A failure leaves its last shape for good. A success costs nothing more.
    """
    firsts = np.unique(np.floor(run.time / PERIOD_S + 1e-6), return_index=True)[1]
    goal, lasts = task.goal_shape(run.trial), np.append(firsts[1:], len(run.time)) - 1
    shapes = [(run.tip[row], task.shape(run.tip[row], run.objects[row])) for row in lasts]
    costs = np.array(
        [plan.alpha * chamfer(y, goal) + plan.reach * cdist([tip], y).min() for tip, y in shapes]
    )
    effort = np.add.reduceat((run.action**2).sum(axis=1), firsts) / (lasts + 1 - firsts)
    after = (not run.success) * costs[-1] / (1 - discount(plan))
    return -PERIOD_S * np.append(costs + plan.beta * effort, after)
