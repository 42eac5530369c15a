"""The checks behind `findings`, a module for each subject."""

from typing import NamedTuple


class Fault(NamedTuple):
    """What was seen in one episode, and what to do about it. Faults of a kind share a remedy."""

    seen: str
    remedy: str
