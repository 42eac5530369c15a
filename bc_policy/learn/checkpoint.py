"""What a fine-tuning has reached, saved whole after each round, so that a kill loses only that."""

import hashlib
from dataclasses import asdict, dataclass, field
from pathlib import Path

import numpy as np

from bc_policy.control.policy import Policy
from bc_policy.errors import InputError
from bc_policy.files import read_arrays, staged
from bc_policy.learn.ranks import ranks


@dataclass
class Checkpoint:
    """`job` is a digest of the clone and of all options that change what a round does."""

    job: str
    weights: np.ndarray
    best: np.ndarray
    rounds: int = 0
    checks: list[float] = field(default_factory=list)

    @classmethod
    def resumed(cls, path: Path, clone: Policy, options: object, shape: tuple) -> "Checkpoint":
        digest = hashlib.sha256(repr((options, clone.features, clone.setting)).encode())
        for layer in clone.network.layers:
            digest.update(np.column_stack(layer).tobytes())
        job = digest.hexdigest()
        if not path.exists():
            return cls(job, np.zeros(shape), np.zeros(shape))
        saved = read_arrays(path, "a checkpoint")
        if str(saved.get("job")) != job:
            raise InputError(
                f"{path} is the checkpoint of another policy or other options. Give those to "
                "resume it; or delete it, or choose another output."
            )
        rounds, checks = int(saved["rounds"]), saved["checks"].tolist()
        return cls(job, saved["weights"], saved["best"], rounds, checks)

    def save(self, path: Path) -> None:
        if ranks().own == 0:
            with staged(path) as draft, draft.open("wb") as file:
                np.savez(file, **asdict(self))
