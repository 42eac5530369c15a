import shutil
import subprocess

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bc_policy
from bc_policy.control.features import PathFeatures
from bc_policy.control.network import Network
from bc_policy.control.policy import Policy
from bc_policy.control.setting import Setting
from bc_policy.export.contract import numbers, quoted
from bc_policy.export.policies import export_policy

STRICT = ["-Wall", "-Wextra", "-Werror", "-pedantic", "-Wshadow", "-Wvla"]
C, CPP = ["cc", "-std=c99", "-O2"], ["c++", "-x", "c++", "-std=c++11"]
NEW_CPP = ["c++", "-x", "c++", "-std=c++20"]


def run(compiler, folder, headers, body):
    """What a program with these headers prints."""
    if not shutil.which(compiler[0]):
        pytest.skip(f"{compiler[0]} is not installed")
    includes = "".join(f'#include "{header}"\n' for header in [*headers, "stdio.h"])
    (folder / "main.c").write_text(f"{includes}int main(void) {{\n{body}\nreturn 0;\n}}\n")
    subprocess.run([*compiler, *STRICT, "main.c", "-o", "main", "-lm"], cwd=folder, check=True)
    return subprocess.run([folder / "main"], capture_output=True, check=True).stdout


def acting(prefix, states, remembers=False):
    """Prints the self test's error, and then each state's action, on one line."""
    memory = f", memory[{prefix.upper()}_MEMORY_SIZE] = {{0}}" * remembers
    arguments = ", memory, row % 3 == 0" * remembers
    return f"""{{
        static const double states[] = {{{numbers(states, ", ")}}};
        double action[{prefix.upper()}_ACTION_SIZE]{memory};
        printf("%g", {prefix}_self_test());
        for (int row = 0; row < {len(states)}; ++row) {{
            {prefix}_act(states + row * {prefix.upper()}_STATE_SIZE, action{arguments});
            for (int i = 0; i < {prefix.upper()}_ACTION_SIZE; ++i) printf(" %.17g", action[i]);
        }}
        puts("");
    }}"""


def assert_acts_as(policy, states, line):
    error, *actions = map(float, line.split())
    assert error < 1e-5
    if policy.setting:
        posed = enumerate(policy.posed(states))
        expected = [policy.act(policy.robot, state, row % 3 == 0) for row, state in posed]
    else:
        expected = [policy.network(state, row % 3 == 0) for row, state in enumerate(states)]
    assert actions == pytest.approx(np.ravel(expected), abs=1e-5, rel=0)


@pytest.mark.parametrize("compiler", [C, CPP, NEW_CPP])
def test_every_kind_of_policy_acts_on_the_state_in_one_program(
    policies, states_for, compiler, tmp_path
):
    for name, policy in policies.items():
        export_policy(policy, "c", tmp_path / f"{name}.h", prefix=name)
    body = "".join(
        acting(name, states_for(policy), bool(policy.network.memory))
        for name, policy in policies.items()
    )
    lines = run(compiler, tmp_path, [f"{name}.h" for name in policies] * 2, body).splitlines()
    for policy, line in zip(policies.values(), lines, strict=True):
        assert_acts_as(policy, states_for(policy), line)


def test_a_trained_policy_from_the_command_line(cli, policy_file, states_for, tmp_path):
    cli.ok("export", policy_file, "--format", "c", "-o", "policy.h")
    policy = bc_policy.load_policy(policy_file)
    states = states_for(policy)
    assert_acts_as(policy, states, run(C, tmp_path, ["policy.h"], acting("bc_policy", states)))


def test_the_tips_pose_and_the_pace_are_the_executors(policies, tmp_path):
    policy = policies["path_twist"]
    state = np.r_[policy.features.knots[4], np.zeros(len(policy.inputs) - 4)] + 0.45
    export_policy(policy, "c", tmp_path / "policy.h")
    body = f"""const double state[] = {{{numbers(state, ", ")}}};
        double out[13];
        bc_policy_tip(state, out, out + 3);
        out[12] = bc_policy_pace(state);
        for (int i = 0; i < 13; ++i) printf("%.17g ", out[i]);"""
    printed = list(map(float, run(C, tmp_path, ["policy.h"], body).split()))
    (parts,) = policy.setting.split(state[None])
    pace = policy.features.pace(parts, policy.features.locate(None, parts)[2])
    policy.robot.update(parts.q)
    rotation, position = policy.robot.link_pose("link6")
    assert pace > 0 and printed == pytest.approx([*position, *rotation.ravel(), pace])


@pytest.mark.parametrize("compiler", [C, CPP])
def test_names_stay_text(compiler, tmp_path):
    joints = ["*/ #error /*", 'a"b\\', "x\n#error y", "??/", "%s$p", "épaule\u202e7"]
    setting = Setting(joints, has_progress=True)
    layers = [(np.ones((6, 12)), np.zeros(6))]
    policy = Policy("*/", Network(layers), PathFeatures([[0.0] * 6, [1.0] * 6]), setting)
    export_policy(policy, "c", tmp_path / "policy.h")
    body = 'for (int i = 0; i < 6; ++i) printf("%s|", bc_policy_action_name(i));'
    assert run(compiler, tmp_path, ["policy.h"], body).decode().split("|")[:-1] == policy.outputs


@given(st.text(st.sampled_from('*/?\\"\n\r\0é a') | st.characters()))
def test_a_quoted_name_can_end_no_comment(name):
    text = quoted(name)
    assert text.isascii() and not set(text) & set("*?\n\r\0") and text[-1] == '"'
