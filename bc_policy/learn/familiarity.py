"""Records where the demonstrations were, so that a policy can tell when it is far from them."""

import numpy as np

from bc_policy.control.familiar import Familiar, watched, watched_names, widest_margins
from bc_policy.control.policy import Policy
from bc_policy.control.sensors import ENCODED, NUMBERS, sensor_spans
from bc_policy.learn.samples import Lesson

_ROWS = 100  # of each episode
_DOUBT_SHARE = 0.75


def _share(episodes: int) -> float:
    """The margin, as a share of the range. Few episodes show only a part of their true range."""
    return 0.2 + 2.0 / episodes


def familiar_columns(
    low: np.ndarray, high: np.ndarray, names: list[str], episodes: int
) -> Familiar:
    """For plain matrices. A column that never changed is not watched."""
    return Familiar(names, low.tolist(), high.tolist(), ((high - low) * _share(episodes)).tolist())


def familiar_poses(policy: Policy, lessons: list[Lesson]) -> Familiar:
    """Inputs of one kind share a margin, from the widest of them: a narrow one may be luck."""
    setting, robot, rows, tips = policy.require_setting(), policy.robot, [], []
    for lesson in lessons:
        for state in policy.posed(lesson.states[:: max(len(lesson.states) // _ROWS, 1)]):
            rows.append(watched(robot, state))
            tips += [robot.tip] if robot else []
    low, high = np.min(rows, axis=0), np.max(rows, axis=0)
    joints = slice(len(setting.joints))
    goal = slice(joints.stop, joints.stop + 3 * bool(setting.goal_size))
    if setting.goal_size and not setting.sensors:  # wherever the tip has been is a familiar goal
        low[goal] = np.minimum(low[goal], np.min(tips, axis=0))
        high[goal] = np.maximum(high[goal], np.max(tips, axis=0))

    turn, shift = widest_margins(len(lessons))
    places = shift, shift  # the least and the greatest margin
    kinds = [(joints, (0.6 * turn, turn)), (goal, places)]
    for sensor, span in sensor_spans(setting.sensors):
        start = goal.stop + span.start
        if sensor.kind == NUMBERS:
            kinds.append((slice(start, start + len(span)), (0.0, np.inf)))
        elif sensor.kind == ENCODED:
            kinds.append((slice(start, start + len(span) - 1), places))
            doubt = start + len(span) - 1
            kinds.append((slice(doubt, doubt + 1), (_DOUBT_SHARE * high[doubt],) * 2))
        else:
            kinds.append((slice(start, start + sensor.positions), places))
    margins = np.zeros(len(low))
    for columns, bounds in kinds:
        widest = (high - low)[columns].max(initial=0.0)
        margins[columns] = np.clip(widest * _share(len(lessons)), *bounds)
    ranges = low.tolist(), high.tolist(), margins.tolist()
    return Familiar(watched_names(setting), *ranges, setting.continuous)
