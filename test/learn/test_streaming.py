"""Ridge on matrices that stay on disk."""

import subprocess
import sys
from pathlib import Path
from queue import Queue

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bc_policy
from bc_policy import files, large
from bc_policy.data.sources import open_dataset
from bc_policy.learn import threads
from bc_policy.learn.moments import Moments


@given(st.integers(0, 99), st.integers(6, 3000), st.sampled_from([0.0, 1e9]))
def test_moments_give_what_the_rows_give_however_far_they_are_from_zero(seed, rows, offset):
    rng = np.random.default_rng(seed)
    x, y = rng.normal(size=(rows, 3)) + offset, rng.normal(size=(rows, 2))
    held, kept = slice(0, rows // 3), slice(rows // 3, rows)
    moments = Moments.of(x, y, [held, kept])
    assert np.array_equal(moments.low, np.hstack((x, y)).min(axis=0))
    assert np.array_equal(moments.high, np.hstack((x, y)).max(axis=0))
    weights, biases = moments.others().ridge([0.1, 1.0])
    centred = x[kept] - offset - (x[kept] - offset).mean(axis=0)
    gram = centred.T @ centred + 0.1 * len(centred) * np.eye(3)
    assert pytest.approx(np.linalg.solve(gram, centred.T @ y[kept]), abs=1e-9) == weights[0, 0].T
    errors = [
        x[part] @ w[0].T + b[0] - y[part] for part, w, b in zip((held, kept), weights, biases)
    ]
    expected = np.mean(np.vstack(errors) ** 2, axis=0)
    assert moments.squares(weights, biases)[0] == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_mapped_matrices_train_as_those_in_memory_do(cli, monkeypatch, save):
    rng = np.random.default_rng(0)
    states = np.asfortranarray(rng.normal(size=(3000, 4)), np.float32)
    save("demos.npz", states=states, actions=states[:, 0] + 1, episode_ends=[1000, 3000])
    expected = bc_policy.train("demos.npz", "ridge")(states)
    for module in (files, large):
        monkeypatch.setattr(module, "MAPPED_BYTES", 1000)
    cli.ok("import", "demos.npz", "-o", "folder")
    for source in ("demos.npz", "folder"):
        assert large.is_mapped(open_dataset(source).states)
        assert not large.is_mapped(bc_policy.load_dataset(source).states)
        assert bc_policy.train(source, "ridge")(states) == pytest.approx(expected, abs=1e-9)
    content = bytearray(Path("demos.npz").read_bytes())
    content[20_000] ^= 1
    Path("demos.npz").write_bytes(content)
    assert "damaged" in cli.refused("train", "demos.npz", "-o", "policy")


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_ridge_holds_far_less_memory_than_its_data_takes(tmp_path):
    states = np.tile(np.random.default_rng(0).normal(size=(10_000, 32)), (150, 1))
    np.savez(file := tmp_path / "demos.npz", states=states, actions=states[:, :2])
    program = (
        "import sys, bc_policy; print(bc_policy.train(sys.argv[1], 'ridge').training['train_mse']);"
        "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    )
    error, kilobytes = subprocess.check_output([sys.executable, "-c", program, file]).split()
    file.unlink()
    assert float(error) < 1e-12 and 1024 * int(kilobytes) < states.nbytes / 2


@pytest.mark.parametrize("width", [5, 32, 70])
def test_moments_are_the_same_on_any_number_of_cores(monkeypatch, width):
    rows = np.random.default_rng(width).normal(size=(70_001, width + 2))
    parts, z = (
        [slice(0, 9), slice(9, 50_000), slice(50_000, 70_001)],
        np.insert(rows, width + 2, 1, 1),
    )
    for cores in (1, 2, 3):
        monkeypatch.setattr(threads, "_cores", lambda cores=cores: cores)
        moments = Moments.of(rows[:, :width], rows[:, width:], parts)
        assert np.allclose(moments.sums, [z[part].T @ z[part] for part in parts], atol=1e-8)
        assert np.array_equal([moments.low, moments.high], [rows.min(axis=0), rows.max(axis=0)])


def test_an_interrupted_pass_calls_off_its_threads(monkeypatch):
    monkeypatch.setattr(threads, "_cores", lambda: 2)
    called_off = Queue()

    def work(run, abandoned):
        if run.start == 0:
            raise KeyboardInterrupt
        called_off.put(abandoned.wait(30))

    with pytest.raises(KeyboardInterrupt):
        threads.on_threads(work, 100, 10)
    assert called_off.get(timeout=30)
