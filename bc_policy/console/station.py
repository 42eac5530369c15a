"""What the console needs from whatever it works."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

# What the console can ask for. With ROS, each is a service.
START, STOP, HOME = "executor_node/start", "executor_node/stop", "executor_node/home"
RECORD, SAVE, DISCARD = "recorder_node/start", "recorder_node/stop", "recorder_node/discard"
RESET = "sim_node/reset"
REQUESTS = (START, STOP, HOME, RECORD, SAVE, DISCARD, RESET)


@dataclass
class Status:
    arm: str = "no executor is running"
    rate: str = "-"
    recorder: str = "no recorder is running"
    episodes: str = "-"
    tip: np.ndarray | None = None
    goal: np.ndarray | None = None


class Station(Protocol):
    status: Status

    def tick(self, now: float, twist: Sequence[float] | None) -> list[str]:
        """Pass on the operator's twist, if any, update `status`, and return what was answered."""

    def request(self, name: str) -> None: ...

    def grip(self, closure: float) -> None: ...

    def close(self) -> None:
        """Stop the arm and save an open episode."""
