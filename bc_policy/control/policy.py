"""A trained policy: features, then a network."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from bc_policy.control.encoder import Encoder
from bc_policy.control.familiar import Familiar, watched, watched_names, widest_margins
from bc_policy.control.features import Features
from bc_policy.control.network import Network
from bc_policy.control.plugins import custom_features
from bc_policy.control.servo import Servo
from bc_policy.control.setting import Setting, State
from bc_policy.control.spaces import JointVelocity
from bc_policy.errors import InputError, listing

if TYPE_CHECKING:
    from bc_policy.control.robot import Robot


@dataclass
class Policy:
    """Maps states to actions, both in the units of the training data.

    `setting` is None for a policy trained on plain matrices. `training` is the trainer's summary.
    `encoder` turns a frame from each camera into the last sensor's numbers.
    """

    model: str
    network: Network
    features: Features = field(default_factory=Features)
    setting: Setting | None = None
    training: dict[str, Any] = field(default_factory=dict)
    familiar: Familiar | None = None
    encoder: Encoder | None = None

    def __getstate__(self) -> dict[str, Any]:
        """For other processes, which cannot be handed Pinocchio's memory."""
        return {name: value for name, value in vars(self).items() if name != "robot"}

    def reset(self) -> None:
        """Begin an episode. Only a recurrent policy has anything to forget."""
        self.network.reset()

    def __call__(self, state: ArrayLike) -> np.ndarray:
        """The action for one state, or a row of actions for each row of states.

        A recurrent policy takes calls, and rows, as the successive steps of an episode.
        """
        states = self._checked(state)
        if self.setting is None:
            actions = self.network(self.features_of(np.atleast_2d(states)))
        else:
            actions = np.array([self.act(self.robot, state) for state in self.posed(states)])
        return actions if states.ndim == 2 else actions[0]

    def act(self, robot: "Robot | None", state: State, remember: bool = True) -> np.ndarray:
        """The action of an arm's policy. `robot` must already be updated to the state."""
        space, features = self._space, self.features
        inputs = features(robot, space, state)
        if features.custom:
            inputs = self.with_custom(inputs, state)
        return features.action(robot, space, state, self.network(inputs, remember))

    @cached_property
    def _space(self) -> JointVelocity:
        return self.require_setting().space

    def features_of(self, states: np.ndarray) -> np.ndarray:
        """The features of each row of states."""
        if self.setting and type(self.features) is not Features:
            robot, space, posed = self.robot, self.setting.space, self.posed(states)
            return np.array([self.with_custom(self.features(robot, space, s), s) for s in posed])
        if self.features.custom:
            return np.hstack((states, custom_features(self.features.custom, states)))
        return states

    def novelty(self, state: ArrayLike) -> tuple[float, str]:
        """How far one state is from the demonstrations, and in which input. From 1, it is far."""
        if self.familiar is None:
            raise InputError("This policy keeps no record of its demonstrations.")
        values = self._checked(state).ravel().tolist()
        if self.setting:
            values = watched(self.robot, next(self.posed(np.array(values))))
        novelty, which = self.familiar.novelty(values)
        return novelty, self.familiar.names[which] if novelty else ""

    def with_familiar(self) -> "Policy":
        """Return it with out-of-distribution bounds, made from its poses if an arm's has none."""
        if self.setting is None or self.familiar:
            return self
        setting, robot = self.setting, self.robot
        names, values = watched_names(setting), np.array(setting.visited)
        turn, shift = widest_margins(int(self.training.get("episodes", 1)))
        margins = [turn] * len(setting.joints)
        if robot and setting.goal_size:
            values, margins = np.hstack((values, robot.tips(values))), margins + [shift] * 3
        unwatched = [0.0] * (len(names) - len(margins))
        columns = values.min(axis=0).tolist(), values.max(axis=0).tolist(), margins
        low, high, margins = (column + unwatched for column in columns)
        turning = robot.continuous if robot else setting.continuous
        return replace(self, familiar=Familiar(names, low, high, margins, turning))

    def _checked(self, state: ArrayLike) -> np.ndarray:
        states = np.asarray(state, dtype=float)
        if states.ndim not in (1, 2) or states.shape[-1] != len(self.inputs):
            raise InputError(
                f"The policy takes {len(self.inputs)} numbers a state ({listing(self.inputs)}), "
                f"but the states have shape {states.shape}."
            )
        return states

    def posed(self, states: np.ndarray) -> Iterator[State]:
        """Each state in parts, with the robot updated to it."""
        for state in self.require_setting().split(np.atleast_2d(states)):
            if self.robot:
                self.robot.update(state.q)
            yield state

    def with_custom(self, features: np.ndarray, state: State) -> np.ndarray:
        """Append the user's own features, if there are any."""
        if self.features.custom:
            return np.append(features, custom_features(self.features.custom, state.flat()[None]))
        return features

    @cached_property
    def inputs(self) -> list[str]:
        """The name of each number in a state."""
        if self.setting is None:
            return self._columns("inputs", "state", self.network.input_size - self.features.added)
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

    def servo_for(self, robot: "Robot") -> Servo:
        """How the demonstrations' arm followed position targets, in the robot's order of joints."""
        setting = self.require_setting()
        servo = setting.servo or Servo.stiff(len(setting.joints))
        return servo.reordered([setting.joints.index(joint) for joint in robot.joints])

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
