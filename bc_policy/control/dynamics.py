"""Rigid-body dynamics of an arm, from its URDF's inertias."""

import numpy as np
import pinocchio

from bc_policy.errors import InputError

ROTOR_INERTIA = 0.02  # kg·m² on each joint. URDFs leave it out, and it rules a light wrist


class Dynamics:
    def __init__(self, model: "pinocchio.Model") -> None:
        if not pinocchio.computeTotalMass(model) > 0:
            raise InputError("Torques need the links' masses, and this URDF has no <inertial>.")
        self._model, self._data = model, model.createData()

    def torque(self, q: np.ndarray, qd: np.ndarray, acceleration: np.ndarray) -> np.ndarray:
        """What gives the joints this acceleration, gravity included."""
        links = pinocchio.rnea(self._model, self._data, q, qd, acceleration)
        return links + ROTOR_INERTIA * acceleration

    def gravity(self, q: np.ndarray) -> np.ndarray:
        return self.torque(q, 0 * q, 0 * q)

    def inertia(self, q: np.ndarray) -> np.ndarray:
        upper = np.triu(np.atleast_2d(pinocchio.crba(self._model, self._data, q)))
        return upper + np.triu(upper, 1).T + ROTOR_INERTIA * np.eye(len(q))
