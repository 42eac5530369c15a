import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import bc_policy
from bc_policy import InputError
from bc_policy.control.network import Network
from bc_policy.control.policy import Policy
from bc_policy.control.robot import Robot
from bc_policy.sim.tasks import make_task

RELEASED = Path(__file__).parents[1] / "format_1"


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
        (lambda header, arrays: header.pop("familiar"), "lacks familiar"),
        (lambda header, arrays: header.update(familiar=None), "lacks familiar"),
        (lambda header, arrays: header["familiar"].pop("turning"), "lacks turning"),
        (lambda header, arrays: header["setting"].pop("home"), "lacks home"),
        (lambda header, arrays: header["setting"].update(visited=[]), "visited lacks"),
        (lambda header, arrays: header["features"].pop("radii"), "lacks radii"),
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


def test_a_tool_frame_that_is_turned_is_another_arm(policy, task):
    turned = '<link name="t"/><joint name="j" type="fixed"><parent link="tool0"/><child link="t"/>'
    turned += '<origin rpy="0 0 {}"/></joint></robot>'
    policy.check_fits(Robot(task.robot.urdf.replace("</robot>", turned.format(0.01)), "t"))
    with pytest.raises(InputError, match="turned by up to 90°"):
        policy.check_fits(Robot(task.robot.urdf.replace("</robot>", turned.format(1.5708)), "t"))


@pytest.mark.parametrize(
    ("name", "part", "key"),
    [
        ("guided", "", "familiar"),
        ("guided", "setting", "home"),
        ("path", "features", "speed"),
        ("camera", "features", "looking"),
    ],
)
def test_a_file_of_version_1_must_be_whole_too(tmp_path, name, part, key):
    def lose(header, arrays):
        (header[part] if part else header).pop(key)

    with pytest.raises(InputError, match=f"lacks {key}"):
        bc_policy.load_policy(rewritten(RELEASED / f"{name}.policy", tmp_path / "p.npz", lose))


def test_an_early_file_gets_out_of_distribution_bounds_and_keeps_them(tmp_path):
    bc_policy.save_policy(bc_policy.load_policy(RELEASED / "tip.policy"), tmp_path / "p")
    policy = bc_policy.load_policy(tmp_path / "p")
    state = np.r_[policy.setting.home, np.zeros(5)]
    assert policy.novelty(state)[0] == 0
    state[0] += 4
    assert policy.novelty(state)[0] > 1
