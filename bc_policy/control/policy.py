"""A trained policy: features, then a network."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from bc_policy.control.features import Features
from bc_policy.control.network import Network
from bc_policy.control.setting import Setting
from bc_policy.errors import InputError, listing

if TYPE_CHECKING:
    from bc_policy.control.robot import Robot


@dataclass
class Policy:
    """Maps states to actions, both in the units of the training data.

    `setting` is None for a policy trained on plain matrices. `training` is the trainer's summary.
    """

    model: str
    network: Network
    features: Features = field(default_factory=Features)
    setting: Setting | None = None
    training: dict[str, Any] = field(default_factory=dict)

    def reset(self) -> None:
        """Begin an episode. Only a recurrent policy has anything to forget."""
        self.network.reset()

    def __call__(self, state: ArrayLike) -> np.ndarray:
        """The action for one state, or a row of actions for each row of states."""
        states = np.asarray(state, dtype=float)
        if states.ndim not in (1, 2) or states.shape[-1] != len(self.inputs):
            raise InputError(
                f"The policy takes {len(self.inputs)} numbers a state ({listing(self.inputs)}), "
                f"but the states have shape {states.shape}."
            )
        features = self.features_of(np.atleast_2d(states))
        return self.network(features if states.ndim == 2 else features[0])

    def features_of(self, states: np.ndarray) -> np.ndarray:
        """The features of each row of states."""
        if self.setting is None or type(self.features) is Features:
            return states
        robot, space, rows = self.robot, self.setting.space, []
        for state in self.setting.split(states):
            if robot:
                robot.update(state.q)
            rows.append(self.features(robot, space, state))
        return np.array(rows)

    @cached_property
    def inputs(self) -> list[str]:
        """The name of each number in a state."""
        if self.setting is None:
            return self._columns("inputs", "state", self.network.input_size)
        return self.setting.inputs

    @cached_property
    def outputs(self) -> list[str]:
        """The name of each number in an action."""
        if self.setting is None:
            return self._columns("outputs", "action", self.network.output_size)
        return self.setting.outputs

    def _columns(self, key: str, kind: str, count: int) -> list[str]:
        """The names that plain matrices had in training, or else numbered ones."""
        names = self.training.get("details", {}).get(key, [])
        return names if len(names) == count else [f"{kind}[{column}]" for column in range(count)]

    @cached_property
    def robot(self) -> "Robot | None":
        """The arm that it was taught on, if that had a URDF."""
        if self.setting is None or not self.setting.urdf:
            return None
        from bc_policy.control.robot import Robot

        return Robot(self.setting.urdf, self.setting.tip_link)

    def require_setting(self) -> Setting:
        """The setting, without which a policy cannot drive an arm."""
        if self.setting is None:
            raise InputError(
                "This policy was trained on plain matrices, so it does not know which joints its "
                "numbers mean and cannot drive an arm. Use it with `bc_policy predict`."
            )
        return self.setting

    def check_fits(self, robot: "Robot") -> None:
        """Refuse an arm other than the one that the policy was taught on."""
        setting = self.require_setting()
        if sorted(setting.joints) != sorted(robot.joints):
            raise InputError(
                f"The policy moves {listing(setting.joints)}, but the arm that ends at "
                f"{robot.tip_link!r} has {listing(robot.joints)}."
            )
        if self.robot and (difference := robot.difference(self.robot)):
            raise InputError(
                f"The policy was taught on another arm: {difference}. "
                "Use the URDF and the tip link that it was taught with."
            )
