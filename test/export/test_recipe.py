"""Follows an export's own description, with nothing but the constants that it prints."""

import re
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from bc_policy.export.policies import export_policy


def constants_in(text):
    found = re.findall(r"^# (\w+) \(\d+ x \d+\):\n((?:#   .*\n)+)", text, re.M)
    arrays = {name: np.loadtxt(rows.replace("#", "").splitlines()) for name, rows in found}
    return SimpleNamespace(**arrays)


def jacobian(c, q, point, last):
    """Of a point that joint `last` carries. Also that point, and its body's rotation."""
    rotation, p, axes = np.eye(3), np.zeros(3), []
    for i in range(last + 1):
        a, o = rotation @ c.joint_axes[i], rotation @ c.joint_points[i] + p
        axes.append((a, o))
        if c.joint_slides[i]:
            p = p + q[i] * a
        else:
            rotation = Rotation.from_rotvec(q[i] * a).as_matrix() @ rotation
            p = o - rotation @ c.joint_points[i]
    x, matrix = rotation @ point + p, np.zeros((6, len(q)))
    for i, (a, o) in enumerate(axes):
        matrix[:, i] = np.r_[a, 0, 0, 0] if c.joint_slides[i] else np.r_[np.cross(a, x - o), a]
    return matrix, x, rotation


def mass_and_potential(c, q):
    matrix, potential = c.rotor_inertia * np.eye(len(q)), 0.0
    for i, mass in enumerate(c.body_masses):
        j, centre, rotation = jacobian(c, q, c.body_centres[i], i)
        inertia = rotation @ c.body_inertias[i].reshape(3, 3) @ rotation.T
        matrix += mass * j[:3].T @ j[:3] + j[3:].T @ inertia @ j[3:]
        potential -= mass * c.gravity @ centre
    return matrix, potential


def bias_torques(c, q, qd):
    """By Lagrange's equations, with finite differences."""
    torques = np.zeros(len(q))
    for i, step in enumerate(1e-5 * np.eye(len(q))):
        ahead, behind = mass_and_potential(c, q + step), mass_and_potential(c, q - step)
        d_mass, d_potential = ((a - b) / 2e-5 for a, b in zip(ahead, behind))
        torques += d_mass @ qd * qd[i]
        torques[i] += d_potential - qd @ d_mass @ qd / 2
    return torques


def inverse(c, j, w):
    d = np.diag([1, 1, 1, w**2, w**2, w**2])
    return np.linalg.inv(j.T @ d @ j + c.damping * np.eye(j.shape[1])) @ j.T @ d


def to_goal(c, j, error):
    def block(w, twist, r):
        return inverse(c, j, w) @ twist / (np.linalg.norm(twist) + r)

    move = np.r_[error[:3], 0, 0, 0]
    if hasattr(c, "turn_radii"):
        blocks = [block(c.turn_weight, move, r) for r in c.radii]
        blocks += [block(c.turn_weight, np.r_[0, 0, 0, error[3:6]], r) for r in c.turn_radii]
    else:
        blocks = [block(w, move, r) for r in c.radii for w in (0, c.turn_weight)]
    if not hasattr(c, "near_goal"):
        return blocks, []
    return blocks, [0, 1] if np.linalg.norm(move) < c.near_goal else [1, 0]


def along_path(c, q, start, progress):
    n, knots = len(c.knots) - 1, c.knots
    if hasattr(c, "anchors"):
        shift = np.where(c.wraps, np.angle(np.exp(1j * (start - knots[0]))), start - knots[0])
        knots = knots + np.outer(c.anchors, shift)
    place = n * np.clip(progress, 0, 1)
    k = min(int(place), n - 1)
    step = knots[k + 1] - knots[k]
    offset = knots[k] + (place - k) * step - q
    offset = np.where(c.wraps, np.angle(np.exp(1j * offset)), offset)
    lag = max(np.abs(offset).max(), 1e-12)
    pace = np.clip(1.5 - lag / (2 * c.tolerance), 0, 1) / c.duration * (progress < 1)
    grip = [c.closures[k if progress < 1 else -1]] if hasattr(c, "closures") else []
    return [n * pace * step, min(c.gain, c.speed / lag) * offset], grip


def features(text, c, state):
    n = len(re.findall(r'\d  "\w+\.position"', text.partition("The action")[0]))
    q, qd, rest = np.split(state, [n, 2 * n])
    j = jacobian(c, q, c.tip_point, n - 1)[0] if hasattr(c, "tip_point") else None
    if hasattr(c, "knots"):
        blocks, grip = along_path(c, q, rest[-1 - n : -1], rest[-1])
    else:
        blocks, grip = to_goal(c, j, rest)
    if "(lead v)" in text:
        blocks = [*(c.lead * v for v in blocks), q]
    elif "(J v)" in text:
        blocks = [j @ v for v in blocks]
    elif "(servo_gain M v)" in text:
        gain = c.servo_gain * mass_and_potential(c, q)[0]
        blocks = [*(gain @ v for v in blocks), bias_torques(c, q, qd) - gain @ qd]
    return np.concatenate([*blocks, grip])


def in_a_scene(text, c, state, output):
    """The features of a state, and the action that an output stands for there."""

    def columns(name):
        return np.atleast_1d(getattr(c, f"{name}_columns", [])).astype(int)

    q, qd, e, turn_to_goal = state[:4], state[4:8], state[8:11], state[11:14]
    j, x, rotation = jacobian(c, q, c.tip_point, 3)
    tilt = Rotation.from_matrix(c.usual_rotation @ (rotation @ c.tip_rotation).T).as_rotvec()
    points = [state[i : i + 3] for i in columns("point")]
    g = [x + e - points[0]] if "Let g =" in text else []
    facing = np.arctan2(g[0][1], g[0][0]) if "atan2(g[1], g[0])" in text else 0
    axes = Rotation.from_euler("z", -facing).as_matrix()
    offsets = [point - x for point in points] + [c.usual_point - x] * ("usual_point - x" in text)
    offsets += [e] * ("d = A e" in text)
    found = [axes @ d for d in offsets]
    found += [axes @ d / (np.linalg.norm(d) + c.soft_radius) for d in offsets + g]
    turns = [Rotation.from_rotvec(state[i : i + 3]).as_matrix() for i in columns("turn")]
    found += [(axes @ turn)[:, :2].ravel() for turn in turns]
    found += [turn_to_goal] * ("#   turn_to_goal\n" in text) + [tilt] * ("#   tilt\n" in text)

    turn = output[3:6]
    if "output[3..5]" not in text:
        turn = min(c.level_gain, c.level_speed / np.linalg.norm(tilt)) * tilt
    twist = np.r_[axes.T @ output[:3], turn]
    twist[2] = max(twist[2], c.floor_gain * (c.lowest - x[2]))
    rests = "|g| < settled" in text and np.linalg.norm(g) < c.settled
    v = inverse(c, j, c.turn_weight) @ twist * (not rests)
    action = {
        "v": lambda: v,
        "q + lead v": lambda: q + c.lead * v,
        "J v": lambda: j @ v,
        "servo_gain M (v - qd) + h": lambda: (
            c.servo_gain * mass_and_potential(c, q)[0] @ (v - qd) + bias_torques(c, q, qd)
        ),
    }[re.search("action = (.*)", text)[1]]()
    action = np.r_[action, [output[-1]] * ("append the output's last" in text)]
    return np.concatenate([*found, state[columns("number")]]), action


@pytest.mark.parametrize("name", ["push", "rich", "posed", "felt"])
def test_a_scenes_description_gives_its_features_and_its_actions(policies, name, tmp_path):
    assert "NOT the action" in " ".join(export_policy(policies[name], "txt", tmp_path / name))
    text = (tmp_path / name).read_text()
    c = constants_in(text)
    found, actions = zip(*(in_a_scene(text, c, *row) for row in zip(c.test_states, c.test_outputs)))
    assert np.array(found) == pytest.approx(c.test_features, abs=1e-5)
    assert np.array(actions) == pytest.approx(c.test_actions, abs=1e-5)
    assert f"The features: {len(found[0])} numbers" in text
    assert (not c.test_actions[-1].any()) == (name == "push")  # whose object is then at its goal


def test_the_description_is_enough_to_compute_the_features(policies, states_for, tmp_path):
    described = 0
    for name, policy in policies.items():
        if policy.features.kind == "scene":
            continue
        export_policy(policy, "txt", tmp_path / name)
        text = (tmp_path / name).read_text()
        if "THE INPUT IS NOT THE STATE" not in text:
            assert policy.features.kind == "state"
            continue
        c, others, described = constants_in(text), states_for(policy)[::3], described + 1
        computed = np.array([features(text, c, state) for state in [*c.test_states, *others]])
        expected = np.vstack((c.test_features, policy.features_of(others)))
        assert computed == pytest.approx(expected, abs=1e-5), name
        assert policy.network(c.test_features) == pytest.approx(c.test_actions)
        listed = text.partition("# The features: ")[2].partition("#\n")[0]
        assert len(set(re.findall('".*"', listed))) == computed.shape[1]
    assert described == 14


@pytest.mark.parametrize(
    ("name", "rows"),
    [
        ("pose_joint_torque", ['0  "joint1.position"  (rad)', '5  "joint2.velocity"  (m/s)']),
        ("rich", ['torque"  (N)', '.b"  (as on its topic)', '13  "object.z"  (m)']),
        (
            "anchored",
            ['"object.turn.x"  (rad)', '21  "joint2.start"  (m)', '24  "progress"  (0 at'],
        ),
    ],
)
def test_units_follow_the_kind_of_joint_and_of_sensor(policies, name, rows, tmp_path):
    export_policy(policies[name], "txt", tmp_path / "policy")
    text = (tmp_path / "policy").read_text()
    assert [row for row in rows if row not in text] == []
