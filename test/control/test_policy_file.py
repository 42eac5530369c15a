import json
import subprocess
import sys

import numpy as np
import pytest

import bc_policy
from bc_policy import InputError
from bc_policy.control.network import Network
from bc_policy.control.policy import Policy
from bc_policy.sim.tasks import make_task


def rewritten(source, target, change):
    arrays = dict(np.load(source))
    header = json.loads(arrays["header"].tobytes())
    change(header, arrays)
    np.savez(target, **arrays | {"header": np.frombuffer(json.dumps(header).encode(), np.uint8)})
    return target


def test_a_saved_policy_acts_the_same_on_one_state_and_on_many(policy, policy_file):
    loaded, states = (
        bc_policy.load_policy(policy_file),
        np.random.default_rng(0).normal(size=(5, 15)),
    )
    assert loaded.setting == policy.setting
    assert np.array_equal(loaded(states), policy(states))
    assert np.array([loaded(state) for state in states]) == pytest.approx(policy(states))


def test_a_plain_policy_needs_only_numpy(tmp_path):
    bc_policy.save_policy(
        Policy("ridge", Network([(np.array([[2.0, 3.0]]), np.array([1.0]))])), tmp_path / "p"
    )
    program = (
        "import sys, bc_policy; p = bc_policy.load_policy(sys.argv[1]);"
        "p.reset(); print(p([1, 1]));"
        "print({'torch', 'scipy', 'pinocchio', 'mujoco', 'mcap', 'rich'} & set(sys.modules))"
    )
    assert (
        subprocess.check_output([sys.executable, "-c", program, tmp_path / "p"]) == b"[6.]\nset()\n"
    )


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda header, arrays: header.update(version=99), "Upgrade"),
        (lambda header, arrays: header.update(layers=2), "damaged"),
        (lambda header, arrays: header["setting"]["joints"].pop(), "damaged"),
        (lambda header, arrays: arrays.update(W0=arrays["W0"][:, 1:]), "damaged"),
        (lambda header, arrays: arrays.update(b0=arrays["b0"] + np.nan), "finite"),
        (lambda header, arrays: arrays.update(W0=np.array([print], dtype=object)), "not a policy"),
    ],
)
def test_bad_files_are_refused(policy_file, tmp_path, change, words):
    with pytest.raises(InputError, match=words):
        bc_policy.load_policy(rewritten(policy_file, tmp_path / "bad.npz", change))


def test_a_failed_write_keeps_the_old_file(policy, tmp_path, monkeypatch):
    (tmp_path / "p").write_text("old")

    def interrupted(file, **arrays):
        file.write(b"half")
        raise KeyboardInterrupt

    monkeypatch.setattr(np, "savez", interrupted)
    with pytest.raises(KeyboardInterrupt):
        bc_policy.save_policy(policy, tmp_path / "p")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_another_arm_is_refused_by_name(policy, task):
    with pytest.raises(InputError, match=r"shoulder_pan_joint.*shoulder_joint"):
        policy.check_fits(make_task("planar").robot)
    longer = make_task("reach", task.robot.urdf.replace('"-0.425 0 0"', '"-0.6 0 0"'))
    with pytest.raises(InputError, match="another arm"):
        policy.check_fits(longer.robot)
