"""The options of a fine-tuning."""

from typing import NamedTuple

METHODS = PPO, REINFORCE = "ppo", "reinforce"


class Plan(NamedTuple):
    """The loss has the weights λ_IL, λ_RL and λ_reg, and the reward α, β, ρ and γ."""

    method: str = PPO
    rounds: int = 100
    imitation: float = 0.001
    reinforcement: float = 1.0
    regularisation: float = 0.0001
    alpha: float = 1.0
    beta: float = 0.001
    reach: float = 0.3
    gamma: float = 0.9
