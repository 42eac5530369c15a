"""Success rates, with how far they can be trusted."""

import math
from collections.abc import Sequence
from typing import Any

_Z = 1.96


def interval(successes: int, trials: int) -> tuple[float, float]:
    """Wilson's 95% interval, which stays sound at 0% and at 100%."""
    centre = (successes + _Z**2 / 2) / (trials + _Z**2)
    reach = _Z * math.sqrt(successes * (1 - successes / trials) + _Z**2 / 4) / (trials + _Z**2)
    return max(centre - reach, 0.0), min(centre + reach, 1.0)


def success_rate(outcomes: Sequence[bool]) -> tuple[dict[str, Any], str]:
    successes, trials = int(sum(outcomes)), len(outcomes)
    low, high = interval(successes, trials)
    return (
        {"success_rate": successes / trials, "episodes": trials, "interval": [low, high]},
        f"Succeeded in {successes} of {trials} new trials: {successes / trials:.0%}, with a 95% "
        f"interval of {low:.0%} to {high:.0%}.",
    )
