"""Long jobs, as a terminal sees them."""

import os
import pty
import signal
import subprocess
import sys
from contextlib import suppress

import numpy as np
import pytest


@pytest.mark.parametrize(
    ("words", "shown"),
    [
        ("collect --task reach --episodes 100000 -o out", b"Demonstrating"),
        ("predict POLICY states.npy -o out", b"predict"),
    ],
)
def test_a_long_job_shows_itself_and_ctrl_c_leaves_nothing(tmp_path, policy_file, words, shown):
    np.save(tmp_path / "states.npy", np.zeros((400_000, 15), np.float32))
    words = [policy_file if word == "POLICY" else word for word in words.split()]
    screen, inner = pty.openpty()
    with subprocess.Popen(
        [sys.executable, "-m", "bc_policy", *words],
        cwd=tmp_path,
        stderr=inner,
        env=os.environ | {"TERM": "xterm"},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        os.close(inner)
        text = b""
        while text.count(shown) < 3:
            text += os.read(screen, 4096)
        process.send_signal(signal.SIGINT)
        with suppress(OSError):  # how Linux tells that the other end has closed
            while more := os.read(screen, 4096):
                text += more
    os.close(screen)
    assert process.returncode == 130 and b"Traceback" not in text
    assert text.rindex(b"\x1b[?25h") > text.rindex(b"\x1b[?25l"), "the cursor is back"
    assert [path.name for path in tmp_path.iterdir()] == ["states.npy"]
