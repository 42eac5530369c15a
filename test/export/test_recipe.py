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


def to_goal(c, j, error):
    def block(w, twist, r):
        d = np.diag([1, 1, 1, w**2, w**2, w**2])
        inverse = np.linalg.inv(j.T @ d @ j + c.damping * np.eye(j.shape[1])) @ j.T @ d
        return inverse @ twist / (np.linalg.norm(twist) + r)

    move = np.r_[error[:3], 0, 0, 0]
    if hasattr(c, "turn_radii"):
        blocks = [block(c.turn_weight, move, r) for r in c.radii]
        blocks += [block(c.turn_weight, np.r_[0, 0, 0, error[3:6]], r) for r in c.turn_radii]
    else:
        blocks = [block(w, move, r) for r in c.radii for w in (0, c.turn_weight)]
    if not hasattr(c, "near_goal"):
        return blocks, []
    return blocks, [0, 1] if np.linalg.norm(move) < c.near_goal else [1, 0]


def along_path(c, q, progress):
    n = len(c.knots) - 1
    place = n * np.clip(progress, 0, 1)
    k = min(int(place), n - 1)
    step = c.knots[k + 1] - c.knots[k]
    offset = c.knots[k] + (place - k) * step - q
    offset = np.where(c.wraps, np.angle(np.exp(1j * offset)), offset)
    lag = max(np.abs(offset).max(), 1e-12)
    pace = np.clip(1.5 - lag / (2 * c.tolerance), 0, 1) / c.duration * (progress < 1)
    grip = [c.closures[k if progress < 1 else -1]] if hasattr(c, "closures") else []
    return [n * pace * step, min(c.gain, c.speed / lag) * offset], grip


def features(text, c, state):
    n = len(re.findall(r'\d  "\w+\.position"', text.partition("The action")[0]))
    q, qd, rest = np.split(state, [n, 2 * n])
    j = jacobian(c, q, c.tip_point, n - 1)[0] if hasattr(c, "tip_point") else None
    blocks, grip = along_path(c, q, rest[-1]) if hasattr(c, "knots") else to_goal(c, j, rest)
    if "(lead v)" in text:
        blocks = [*(c.lead * v for v in blocks), q]
    elif "(J v)" in text:
        blocks = [j @ v for v in blocks]
    elif "(servo_gain M v)" in text:
        gain = c.servo_gain * mass_and_potential(c, q)[0]
        blocks = [*(gain @ v for v in blocks), bias_torques(c, q, qd) - gain @ qd]
    return np.concatenate([*blocks, grip])


def test_the_description_is_enough_to_compute_the_features(policies, states_for, tmp_path):
    described = 0
    for name, policy in policies.items():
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
    assert described == 13


def test_units_follow_the_kind_of_joint(policies, tmp_path):
    export_policy(policies["pose_joint_torque"], "txt", tmp_path / "policy")
    text = (tmp_path / "policy").read_text()
    for row in ('0  "joint1.position"  (rad)', '5  "joint2.velocity"  (m/s)', 'torque"  (N)'):
        assert row in text
