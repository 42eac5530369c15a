"""Runs a policy's encoder in a child of the executor, so that no frame ever delays a tick.

The child writes a line of JSON for each reading to a pipe. The reading is as old as its frames, so
an encoder that hangs or falls behind stops the arm, as a silent camera does.
"""

import json
import math
import os
import subprocess
import sys
import weakref
import zlib
from typing import Any

from sensor_msgs.msg import JointState

from bc_policy.control.policy import Policy
from bc_policy.control.policy_file import load_policy
from bc_policy.control.sensors import CLOUD, cameras_of
from bc_policy.control.states import STATE_TIMEOUT_S
from bc_policy.errors import InputError
from bc_policy.nodes.frames import Frames
from bc_policy.nodes.inlets import Inlet
from bc_policy.nodes.joint_states import JointTracker
from bc_policy.nodes.pacing import Every
from bc_policy.nodes.runtime import LAUNCHER_VARIABLE, Runtime, ros_arguments
from bc_policy.nodes.sensors import SensorReader

_PERIOD_S = 0.005
_ENCODING_S = 0.2  # allowed for a frame, on top of the wait for the next
_NICENESS = 5
_PIPE_VARIABLE = "BC_POLICY_ENCODER_PIPE"
_PROGRAM = "import sys, bc_policy.nodes as nodes; sys.exit(nodes.encoder_node())"


def _fingerprint(policy: Policy) -> int:
    return zlib.crc32(policy.encoder.graph) if policy.encoder else 0


class EncoderProcess:
    """The executor's side. It stands for the cameras and the encoder among the sensors."""

    def __init__(self, runtime: Runtime, policy: Policy) -> None:
        settings, sensors = runtime.settings, policy.require_setting().sensors
        given = {"policy": settings.policy, "state_topic": runtime.resolve(settings.state_topic)}
        words = ros_arguments(runtime.node.get_namespace(), given)
        for topic in (*(camera.topic for camera in cameras_of(sensors)), "/tf", "/tf_static"):
            words += ["-r", f"{topic}:={runtime.resolve(topic)}"]
        self._pipe, theirs = os.pipe()
        self._child = subprocess.Popen(
            [sys.executable, "-c", _PROGRAM, *words],
            pass_fds=[theirs],
            env=os.environ | {LAUNCHER_VARIABLE: str(os.getpid()), _PIPE_VARIABLE: str(theirs)},
        )
        os.close(theirs)
        os.set_blocking(self._pipe, False)
        weakref.finalize(self, self._child.kill)
        self._fingerprint, self._unread = _fingerprint(policy), b""
        self.missing = ["the encoder to start"]
        self.values = [math.nan] * len(sensors[-1].columns)
        self.time = self._came = -math.inf
        self.timeout = STATE_TIMEOUT_S

    def read(self, now: float, monotonic: float) -> None:
        """`now` is on the control step's clock."""
        try:
            *lines, self._unread = (self._unread + os.read(self._pipe, 2**16)).split(b"\n")
        except BlockingIOError:
            return
        if not lines:
            if self._child.poll() is not None:
                self.missing = ["the encoder, which has ended (start the executor anew)"]
            return
        report = json.loads(lines[-1])
        if report["encoder"] != self._fingerprint:
            raise InputError(
                "The policy file changed while it was loaded. Start the executor anew."
            )
        self.missing = report["missing"]
        if (values := report["values"]) and report["came"] != self._came:
            self.values, self.timeout = values, report["timeout"] + _ENCODING_S
            self.time, self._came = now - (monotonic - report["came"]), report["came"]


class _Eyes:
    """The child's side."""

    def __init__(self, runtime: Runtime) -> None:
        self._policy = policy = load_policy(runtime.settings.policy)
        cameras = cameras_of(policy.require_setting().sensors)
        self._readers = [SensorReader(runtime, camera.topic, camera, 1) for camera in cameras]
        # Only a cloud has to be placed, and its camera may be on the arm.
        placing = any(camera.kind == CLOUD for camera in cameras)
        self._states = Inlet(runtime, runtime.settings.state_topic, JointState) if placing else None
        self._tracker = JointTracker(policy.require_setting().joints)
        self._frames = Frames(runtime, policy.robot) if policy.robot else None
        self._reporting, self._encoded_at, self._problem = Every(0.1), -math.inf, ""
        self._report: dict[str, Any] = {"encoder": _fingerprint(policy), "values": []}

    def tick(self, now: float) -> None:
        for data, _ in self._states or ():
            self._tracker.add(now, data)
        if self._frames:
            self._frames.poll(now)
        try:
            encoded = self._encode(now)
        except InputError as error:
            encoded, self._problem = False, f"a usable camera ({error})"
        if self._reporting.due(now):
            for reader in self._readers:
                reader.match()
        elif not encoded:
            return
        missing = [text for reader in self._readers for text in reader.missing(now)]
        self._report["missing"] = [self._problem] if self._problem else missing
        os.write(int(os.environ[_PIPE_VARIABLE]), f"{json.dumps(self._report)}\n".encode())

    def _encode(self, now: float) -> bool:
        """Once every camera has a new frame."""
        readers, q = self._readers, self._tracker.inputs.q
        for reader in readers:
            if (waiting := reader.take()) and (not self._states or math.isfinite(sum(q))):
                reader.add(now, waiting[-1][0], self._frames, q)
        if (came := min(reader.time for reader in readers)) <= self._encoded_at:
            return False
        assert self._policy.encoder is not None
        values = self._policy.encoder([reader.frame for reader in readers]).tolist()
        timeout = max(reader.timeout for reader in readers)
        self._report |= {"values": values, "came": came, "timeout": timeout}
        self._encoded_at, self._problem = came, ""
        return True


def run(runtime: Runtime) -> None:
    os.nice(_NICENESS)
    eyes = _Eyes(runtime)
    for now in runtime.ticks(_PERIOD_S):
        eyes.tick(now)
