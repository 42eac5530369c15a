"""The console, through a pseudo-terminal."""

import os
import pty
import re
import select
import signal
import subprocess
import sys
import time

import numpy as np
import pyte
import pytest

import bc_policy


class Terminal:
    def __init__(self, *words):
        self.master, slave = pty.openpty()
        self.screen = pyte.Screen(100, 30)
        self._stream = pyte.ByteStream(self.screen)
        self.process = subprocess.Popen(
            [sys.executable, "-m", "bc_policy", "console", *map(str, words)],
            stdin=slave,
            stdout=slave,
            stderr=slave,
            env=os.environ | {"TERM": "linux", "COLUMNS": "100", "LINES": "30"},
        )
        self._slave = slave

    def text(self):
        while select.select([self.master], [], [], 0)[0]:
            self._stream.feed(os.read(self.master, 65536))
        return "\n".join(self.screen.display)

    def expect(self, pattern, typing=""):
        deadline, typed = time.monotonic() + 20, -2
        while not (found := re.search(pattern, self.text())):
            assert time.monotonic() < deadline, self.text()
            if time.monotonic() > typed + 2:  # again, as the nodes may not have been ready
                typed = time.monotonic()
                os.write(self.master, typing.encode())
            time.sleep(0.02)
        return found

    def hold(self, key, seconds=0.0):
        for _ in range(round(seconds / 0.03) + 1):
            os.write(self.master, key.encode())
            time.sleep(0.03)
            self.text()

    def resting_tip(self):
        time.sleep(0.6)
        return np.array(self.expect(r"Tip +x (\S+) +y (\S+) +z (\S+)").groups(), float)


@pytest.fixture
def terminal():
    opened = []
    yield lambda *words: opened.append(Terminal(*words)) or opened[-1]
    for each in opened:
        each.process.kill()
        each.process.wait()


def teach_one_episode(console):
    start = console.resting_tip()
    console.hold("r", 0.3)
    assert (console.resting_tip() == start).all(), "nothing moves before Enter"
    console.expect("running: teleop", typing="\n")
    console.expect("Recorder +recording", typing="e")
    console.hold("r", 1.0)
    moved = console.resting_tip() - start
    assert moved[2] > 0.05 and np.abs(moved[:2]).max() < 0.01
    console.hold("e")
    console.expect("Saved")

    console.hold("h", 0.3)
    console.expect("Arm +stopped")
    assert 0.001 < (console.resting_tip() - start)[2] < moved[2], "home moves only while held"
    console.hold("\n")
    console.expect("running: teleop")
    console.hold("w", 0.2)
    console.hold(" ")
    console.expect("Arm +stopped")
    stopped = console.resting_tip()
    console.hold("w", 0.3)
    assert (console.resting_tip() == stopped).all()


def test_teaching_without_ros(terminal, tmp_path):
    console = terminal("--sim", "--task", "reach", "-o", tmp_path / "demos")
    teach_one_episode(console)
    console.hold("e", 0.5)
    console.expect("Episodes +2")
    console.hold("x")
    console.expect("Episodes +1")
    console.hold("q")
    assert console.process.wait(5) == 0
    dataset = bc_policy.load_dataset(tmp_path / "demos")
    assert len(dataset.episodes) == 1 and dataset.episodes[0].has_goal
    assert bc_policy.train(dataset).training["samples"] > 50


def test_teaching_over_ros_and_losing_the_terminal(terminal, graph, tmp_path):
    for node in ("sim_node", "watchdog_node", "executor_node", "recorder_node"):
        graph.start(node, dataset=tmp_path / "demos")
    console = terminal("--namespace", graph.namespace)
    console.expect(r"Rate +\d\d\d Hz")
    teach_one_episode(console)
    console.expect("Episodes +1")
    console.hold("\n")
    console.expect("running: teleop")
    console.process.send_signal(signal.SIGHUP)
    assert console.process.wait(5) == 0
    time.sleep(0.2)
    last = [
        line
        for line in graph.log_file("executor_node").read_text().splitlines()
        if "Ready" not in line
    ][-1]
    assert "Stopped" in last or "Waiting" in last


def test_it_needs_a_terminal(cli):
    assert "needs a terminal" in cli.refused("console", "--sim")
