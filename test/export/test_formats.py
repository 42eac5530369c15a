import re
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.io import loadmat, savemat
from scipy.special import expit

import bc_policy
from bc_policy.control.features import Features
from bc_policy.control.network import Network
from bc_policy.control.policy import Policy
from bc_policy.control.setting import Setting
from bc_policy.export import POLICY_FORMATS
from bc_policy.export.contract import numbers
from bc_policy.export.policies import export_policy


def close_to(expected):
    return pytest.approx(expected, abs=1e-5, rel=0)


def outputs_of(policy, inputs):
    policy.reset()
    return policy.network(inputs.astype(float))


@pytest.mark.parametrize("input_type", ["float32", "float64"])
def test_onnx_runtime_gives_the_actions(policies, states_for, input_type, tmp_path):
    onnx, runtime = pytest.importorskip("onnx"), pytest.importorskip("onnxruntime")
    for name, policy in policies.items():
        export_policy(policy, "onnx", tmp_path / name, onnx_input=input_type)
        onnx.checker.check_model(str(tmp_path / name), full_check=True)
        session = runtime.InferenceSession(str(tmp_path / name))
        inputs = policy.features_of(states_for(policy)).astype(input_type)
        key = "state" if policy.features.kind == "state" else "features"
        result = "output" if policy.features.kind == "scene" else "action"
        if policy.network.memory:
            memory = np.zeros((1, session.get_inputs()[1].shape[1]))
            for row, expected in zip(inputs, outputs_of(policy, inputs)):
                given = {key: row[None], "memory": memory}
                (output,), memory = session.run([result, "next_memory"], given)
                assert output == close_to(expected)
        else:
            for batch in (inputs, inputs[:1]):
                assert session.run([result], {key: batch})[0] == close_to(outputs_of(policy, batch))
        assert "test_actions (4 x" in session.get_modelmeta().description


def test_octave_gives_the_actions_with_the_files_own_block(policies, states_for, tmp_path):
    if not shutil.which("octave"):
        pytest.skip("Octave is not installed")
    odd = Setting(["');exit(3)%\n", "épaule"])
    policies = policies | {
        "odd": Policy("ridge", Network([(np.ones((2, 4)), np.ones(2))]), setting=odd)
    }
    script = ["1;"]
    for name, policy in policies.items():
        export_policy(policy, "mat", tmp_path / f"{name}.mat")
        savemat(tmp_path / f"{name}_in.mat", {"rows": policy.features_of(states_for(policy))})
        script += [
            f"clear -all; load {name}.mat; load {name}_in.mat; eval(block);",
            r"call = [regexp(block, '(?<=function )[^\n]*', 'match', 'once') ';'];",
            "if exist('W_own'); next_memory = zeros(size(W_own, 1), 1); else next_memory = 0; end",
            "for row = rows'; state = features = row; memory = next_memory; eval(call);",
            f"printf('%.17g ', {'output' if policy.features.kind == 'scene' else 'action'}); end",
            "disp('');",
        ]
    (tmp_path / "check.m").write_text("\n".join(script))
    run = subprocess.run(["octave", "-qfH", "check.m"], cwd=tmp_path, capture_output=True)
    assert run.returncode == 0, run.stderr
    for policy, line in zip(policies.values(), run.stdout.splitlines(), strict=True):
        expected = outputs_of(policy, policy.features_of(states_for(policy)))
        assert list(map(float, line.split())) == close_to(expected.ravel())


def as_the_text_says(text, rows):
    parts = re.split(r"# layer (\w+) .*", text)[1:]
    layers = {name: np.loadtxt(x.splitlines(), ndmin=2) for name, x in zip(parts[::2], parts[1::2])}
    memory = np.zeros(len(layers["own"]) - 1 if "own" in layers else 0)
    for row in rows:
        if len(memory):
            a1, a2, a3 = np.split(np.r_[row, 1] @ layers["given"], 3)
            b1, b2, b3 = np.split(np.r_[memory, 1] @ layers["own"], 3)
            news = np.tanh(a3 + expit(a1 + b1) * b3)
            memory = news + expit(a2 + b2) * (memory - news)
        given = np.r_[row, memory]
        for name in filter(str.isdigit, layers):
            result = np.r_[given, 1] @ layers[name]
            given = np.cos(result) if "take the cosine" in text else result.clip(min=0)
        if found := re.search(r"gives (\d+) candidates", text):
            modes = int(found[1])
            result = result[:-modes].reshape(modes, -1)[result[-modes:].argmax()]
        yield result


def test_text_matrices_give_the_actions(policies, states_for, tmp_path):
    for name, policy in policies.items():
        export_policy(policy, "txt", tmp_path / name)
        rows = policy.features_of(states_for(policy))
        results = [*as_the_text_says((tmp_path / name).read_text(), rows)]
        assert np.array(results) == close_to(outputs_of(policy, rows))


def test_an_export_neither_uses_nor_changes_a_memory(policies, states_for, tmp_path):
    policy = policies["rich"]
    states = states_for(policy)[-2:]
    assert "once every 0.05 s" in " ".join(export_policy(policy, "txt", tmp_path / "new"))
    expected = policy(states)[1]
    policy.reset()
    policy(states[0])
    export_policy(policy, "txt", tmp_path / "used")
    assert policy(states[1]) == close_to(expected)
    assert (tmp_path / "used").read_text() == (tmp_path / "new").read_text()


@pytest.mark.parametrize("format", POLICY_FORMATS)
def test_a_policy_with_a_python_function_is_refused(policies, format, tmp_path):
    policy = replace(policies["ridge"], features=Features(custom="mine", added=2))
    with pytest.raises(bc_policy.InputError, match=r"2 of its inputs come from .* 'mine'"):
        export_policy(policy, format, tmp_path / "out")
    assert not list(tmp_path.iterdir())


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1))
def test_numbers_are_written_exactly(values):
    assert list(map(float, numbers(np.array(values)).split())) == values


@pytest.fixture
def ticks(cli):
    """States in a servo's ticks, with a policy trained on them."""
    states = np.random.default_rng(0).uniform(700, 3600, (200, 3))
    np.savez("demos.npz", states=states, actions=2 * states[:, :2] - 50)
    cli.ok("train", "demos.npz", "-o", "policy")
    return states


def test_ridge_has_the_textbooks_layout_with_its_scaling_folded_in(cli, ticks):
    actions = bc_policy.load_policy("policy")(ticks)
    cli.ok("export", "policy", "--format", "mat", "-o", "params")
    saved = loadmat("params", appendmat=False)
    assert close_to(actions) == (saved["W"].T @ ticks.T + saved["b"]).T
    cli.ok("export", "policy", "--format", "txt", "-o", "params.txt")
    assert np.c_[ticks, np.ones(len(ticks))] @ np.loadtxt("params.txt") == close_to(actions)


def test_it_says_when_float32_inputs_are_too_coarse(cli, ticks):
    pytest.importorskip("onnx")
    words = "export", "policy", "--format", "onnx", "-o", "graph"
    assert "--onnx-input float64" in str(cli.ok(*words)["notes"])
    assert "Rounding" not in str(cli.ok(*words, "--onnx-input", "float64")["notes"])


@pytest.mark.parametrize("format", POLICY_FORMATS)
def test_each_export_says_what_it_takes_and_that_it_has_no_limits(cli, policy_file, format):
    if format == "onnx":
        pytest.importorskip("onnx")
    cli.ok("export", policy_file, "--format", format, "-o", "out")  # which the next one replaces
    printed = " ".join(cli.ok("export", policy_file, "--format", format, "-o", "out")["notes"])
    for text in (printed, Path("out").read_bytes().decode("latin-1")):
        assert "none of the executor's limits" in text and "no out-of-distribution stop" in text
        assert ("not the state" in text.lower()) == (format != "c")


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("policy --format lerobot -o out", "c, onnx, mat, txt"),
        ("policy --format c -o policy", "is an input"),
        ("policy --format c -o demos.npz", "never replaced"),
        ("policy --format c -o .", "is a folder"),
        ("policy --format c --prefix 2nd -o out", "C name"),
        ("policy --format c --prefix a;b -o out", "C name"),
        ("policy --format mat --prefix arm -o out", "only for --format c"),
        ("demos.npz --format c -o out", "not a policy"),
        ("nowhere --format onnx -o out", "nowhere"),
    ],
)
def test_bad_input_gets_one_message_and_changes_nothing(cli, ticks, command, words):
    assert words in cli.refused("export", *command.split())


def test_the_same_verb_exports_demonstrations(cli, ticks):
    cli.ok("export", "demos.npz", "--format", "mat", "-o", "demos.mat")
    assert loadmat("demos.mat")["Phi_tilde"][:, :-1] == close_to(ticks)
    assert "never replaced" in cli.refused("export", "policy", "--format", "mat", "-o", "demos.mat")
    assert "lerobot" in cli.refused("export", "demos.npz", "--format", "zip", "-o", "out")
