"""The checks behind `findings`, a module for each subject."""

from collections.abc import Iterable
from typing import NamedTuple

from bc_policy.errors import listing

_APART = 2  # more faults of a kind than this are told as one finding


class Fault(NamedTuple):
    """What was seen in one episode, and what to do about it. Faults of a kind share a remedy."""

    seen: str
    remedy: str


def told(faults: Iterable[tuple[str, Fault]], shared: Iterable[Fault]) -> list[str]:
    """Return a sentence for each episode's fault, or each kind of them, and each shared one."""
    kinds: dict[str, list[tuple[str, str]]] = {}
    for name, fault in faults:
        kinds.setdefault(fault.remedy, []).append((name, fault.seen))
    lines = []
    for remedy, cases in kinds.items():
        names, seen = zip(*cases)
        if len(cases) <= _APART:
            lines += [f"Episode {name}: {text}. {remedy}." for name, text in cases]
        else:
            example = f"in {names[0]}, for example, " * (len(set(seen)) > 1)
            lines.append(f"Episodes {listing(dict.fromkeys(names))}: {example}{seen[0]}. {remedy}.")
    return lines + [f"Every episode: {fault.seen}. {fault.remedy}." for fault in shared]
