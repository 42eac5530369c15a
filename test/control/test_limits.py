import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bc_policy.control.limits import Limiter, Limits
from bc_policy.control.robot import Robot
from bc_policy.sim.tasks import TASKS

PERIOD = 0.004
# Narrow joint ranges and one slow joint, so that a few seconds of motion meet every limit.
ROBOT = Robot(
    TASKS["reach"]
    .bundled_urdf()
    .replace("6.2832", "1.2")
    .replace('"3.1416" effort="28"', '"0.6" effort="28"'),
    tip_offset=(0.02, 0.0, 0.1),
)
requests = st.lists(
    st.lists(st.floats(-3, 3) | st.floats(-1e12, 1e12), min_size=6, max_size=6),
    min_size=1,
    max_size=4,
)


def drive(limiter, q, requests, ticks=200):
    """Yield the position before each command, and the command."""
    for request in requests:
        for _ in range(ticks):
            ROBOT.update(q)
            command = np.array(limiter(q.tolist(), request))
            yield q, command
            q = q + PERIOD * command


@given(requests, st.integers(0, 1000))
def test_any_request_keeps_to_every_limit(requests, seed):
    start, last = ROBOT.sample(np.random.default_rng(seed), 1)[0], np.zeros(6)
    for q, command in drive(Limiter(ROBOT, Limits(), PERIOD), start, requests):
        assert (q >= ROBOT.lower).all() and (q <= ROBOT.upper).all()
        assert (np.abs(command) <= np.array([1, 1, 1, 0.6, 0.6, 0.6]) + 1e-9).all()
        assert np.abs(command - last).max() <= 4 * PERIOD + 1e-9
        assert np.linalg.norm(np.dot(ROBOT.tool_rows, command)) <= 0.25 * 1.02
        last = command


@given(requests)
def test_a_joint_past_its_limit_only_comes_back(requests):
    start = np.array([1.4, -1.3, 1.0, 0.0, 1.0, 0.0])
    for q, command in drive(Limiter(ROBOT, Limits(), PERIOD), start, requests):
        assert (command[q >= ROBOT.upper] <= 0).all() and (command[q <= ROBOT.lower] >= 0).all()


def test_a_request_within_the_limits_is_followed_exactly():
    request = [0.1, -0.1, 0.05, 0.2, 0.0, -0.3]
    start = np.array([0.0, -0.8, 1.6, 0.0, 0.9, 0.0])
    *_, (_, command) = drive(Limiter(ROBOT, Limits(), PERIOD), start, [request], 50)
    assert command == pytest.approx(request)


def test_the_arm_slows_near_a_singularity_but_can_leave_it():
    def speed(elbow):
        start = np.array([0.0, -0.8, elbow, 0.0, 0.9, -0.8])
        *_, (_, command) = drive(Limiter(ROBOT, Limits(), PERIOD), start, [[0, 0, 0, 0, 0, 5]], 60)
        return command[5]

    assert speed(elbow=1.6) == pytest.approx(0.6)
    assert speed(elbow=0.0) == pytest.approx(0.15)


def boxed(start, margins):
    """A limiter with a box around the tool point, and that box."""
    ROBOT.update(start)
    point = np.array(ROBOT.tool_point())
    box = np.r_[point - margins[:3], point + margins[3:]]
    return Limiter(ROBOT, Limits(workspace=box.tolist()), PERIOD), box[:3], box[3:]


@given(requests, st.integers(0, 1000), st.lists(st.floats(0.011, 0.3), min_size=6, max_size=6))
def test_any_request_keeps_to_the_workspace_too(requests, seed, margins):
    start, last = ROBOT.sample(np.random.default_rng(seed), 1)[0], np.zeros(6)
    limiter, least, greatest = boxed(start, margins)
    for q, command in drive(limiter, start, requests):
        assert (least <= ROBOT.tool_point()).all() and (ROBOT.tool_point() <= greatest).all()
        assert (q >= ROBOT.lower).all() and (q <= ROBOT.upper).all()
        assert np.abs(command - last).max() <= 4 * PERIOD + 1e-9
        last = command


@given(requests, st.integers(0, 1000), st.integers(0, 2))
def test_from_outside_the_workspace_or_in_contact_commands_only_lead_back(requests, seed, axis):
    start, margins = ROBOT.sample(np.random.default_rng(seed), 1)[0], np.ones(6)
    margins[axis] = -0.5
    for _, command in drive(boxed(start, margins)[0], start, requests, ticks=100):
        assert np.dot(ROBOT.tool_rows[axis], command) >= 0

    limiter, force = Limiter(ROBOT, Limits(), PERIOD), (40 * np.eye(3)[axis]).tolist()
    for q, _ in drive(limiter, start, requests, ticks=20):
        assert np.dot(ROBOT.tool_rows[axis], limiter(q.tolist(), requests[0], force)) >= 0


def test_pushing_straight_into_a_wall_brings_the_whole_arm_to_rest():
    q = np.array([0.0, -0.8, 1.6, -0.8, 0.9, 0.0])
    limiter = boxed(q, np.array([1, 1, 0.03, 1, 1, 1]))[0]
    for _ in range(600):
        ROBOT.update(q)
        command = np.array(
            limiter(q.tolist(), ROBOT.resolve(np.array([0, 0, -0.2, 0, 0, 0])).tolist())
        )
        q = q + PERIOD * command
    assert np.abs(command).max() < 0.005
