"""Numbers that are likely in the wrong units."""

from collections.abc import Iterator

import numpy as np

from bc_policy.control.spaces import JointPosition, JointVelocity
from bc_policy.data.checks import Fault
from bc_policy.data.checks.motion import usual_speed
from bc_policy.data.checks.thinning import every, last_goal
from bc_policy.data.episode import Dataset, Episode
from bc_policy.data.glitches import short_way

_MAX_RAD = 6 * np.pi
_PAST_LIMIT = 0.1  # rad or m
_RATIO = 5.0  # two measures of one motion differ by less than this
_MIN_SPANS = 4
_SPAN_S = 0.1  # over which positions are differenced, so that their noise does not count


def unit_faults(dataset: Dataset, episode: Episode) -> Iterator[Fault]:
    robot, names = dataset.robot, dataset.joints
    low, high = np.percentile(episode.q, (2, 98), axis=0)
    sizes = np.maximum(-low, high)
    if robot:
        beyond = np.maximum(robot.lower - low, high - robot.upper)
        joint = int(beyond.argmax())
        if beyond[joint] > _PAST_LIMIT:
            yield Fault(
                f"{names[joint]} spans {low[joint]:.3g} to {high[joint]:.3g}, outside the URDF's "
                f"{robot.lower[joint]:.3g} to {robot.upper[joint]:.3g}",
                "Check the units (radians and metres), the joints' zeros, and the URDF",
            )
            return
        goal = last_goal(episode)
        if goal is not None and np.linalg.norm(goal - robot.skeleton()[0]) > _RATIO * robot.length:
            yield Fault(
                f"the goal is {np.linalg.norm(goal):.3g} from the root of an arm "
                f"{robot.length:.2g} m long",
                "Check its units, which must be metres, and its frame",
            )
    # One joint may turn for ever, as a wrist does; several at once are in other units.
    if (sizes > _MAX_RAD).sum() >= min(2, len(names)):
        likely = "degrees or percent" if sizes.max() <= 360 else "a servo's ticks"
        yield Fault(
            f"positions reach {sizes.max():.4g}, so their units are likely {likely}",
            "The executor needs radians: convert them, or use the policy only in these same units",
        )
    yield from _against_motion(dataset.action_space, episode)


def _against_motion(space: str, episode: Episode) -> Iterator[Fault]:
    """Sizes must differ overall, and also while the arm moves: at rest, they are all noise."""
    coarse = every(episode, _SPAN_S)
    speeds = np.linalg.norm(short_way(np.diff(coarse.q, axis=0)), axis=1) / np.diff(coarse.time)
    moving = speeds > usual_speed(speeds) / 3
    pairs = {"velocities": (coarse.qd, speeds)}
    if space == JointVelocity.name and not np.array_equal(coarse.action, coarse.qd, True):
        pairs["actions"] = coarse.action, speeds
    elif space == JointPosition.name:
        pairs["actions"] = coarse.action, np.linalg.norm(coarse.q, axis=1)[1:]
    for name, (table, implied) in pairs.items():
        given = np.linalg.norm(table[1:] + table[:-1], axis=1) / 2
        rows = moving & (given > 0) & (implied > 0)
        if rows.sum() < _MIN_SPANS:
            continue
        ratio = np.median(given[rows] / implied[rows])
        overall = np.nanmean(given) / implied.mean()  # holds where positions come in stairs
        if max(ratio, overall) < 1 / _RATIO or min(ratio, overall) > _RATIO:
            yield Fault(
                f"the {name} are {ratio:.3g} times what the positions imply",
                "Check their units (a radian is 57.3 degrees), and that the time is in seconds",
            )
