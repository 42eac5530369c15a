"""Turns cameras' frames into a few numbers, which the control step takes as one more sensor."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bc_policy.errors import InputError

PERIOD_S = 0.1  # between the frames that are learned from, and that a simulated run encodes


@dataclass
class Encoder:
    """`graph` is an ONNX model with an input for each camera. Its last output is its doubt."""

    graph: bytes

    def __reduce__(self) -> tuple:
        return Encoder, (self.graph,)

    @cached_property
    def _session(self) -> Any:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        return onnxruntime.InferenceSession(self.graph, options, ["CPUExecutionProvider"])

    def __call__(self, frames: Sequence[np.ndarray]) -> np.ndarray:
        """Each frame is as `control.pictures` makes it."""
        given = {f"frame{i}": frame[None].astype(np.float32) for i, frame in enumerate(frames)}
        try:
            return self._session.run(None, given)[0][0].astype(float)
        except ImportError:
            raise
        except Exception as error:  # ONNX Runtime's errors share no narrower class
            raise InputError(f"The encoder failed: {' '.join(str(error).split())}") from error


class Memory:
    """A recurrent layer over an encoder's readings, which holds them through an occlusion.

    It is their running mean, gated by the encoder's own doubt, and the least doubt so far. Time
    weighs each reading, so the result is the same at any rate.
    """

    def __init__(self) -> None:
        self._weight = 0.0
        self.held = np.empty(0)

    def add(self, reading: np.ndarray, elapsed: float) -> None:
        if not self._weight:
            self.held = reading
        # The square of the precision, since an occlusion's errors repeat and do not average out.
        weight = (elapsed + 1e-6) / float(reading[-1]) ** 4
        self._weight += weight
        doubt = min(self.held[-1], reading[-1])
        self.held = self.held + weight / self._weight * (reading - self.held)
        self.held[-1] = doubt
