"""What integrating effects out needs from a library."""

from abc import ABC, abstractmethod

from arviz_ic.kernels import Array
from arviz_ic.models.capabilities import MODELS, Density, Points


class Effects(ABC):
    """`points` gives the discrete parameters, and `z` all the others."""

    @abstractmethod
    def at(self, points: Points, z: Array) -> tuple[Points, Points]:
        """The points at `z`, and each parameter's log prior + log Jacobian, cell by cell."""

    @abstractmethod
    def parents(self, name: str) -> list[str]:
        """The free parameters from which a derived variable is computed; none if it is unknown."""

    def variables(self, name: str) -> list[str]:
        """The model's variables for which a user's name stands."""
        return [name]

    def shown(self, name: str) -> str:
        """A free parameter, by the name that its user knows."""
        return name


class NormalEffects(Effects):
    """For a library that gives its prior only as a total, so that `at` has no prior to return.

    The gradient tells the prior of effects that are normal given the other parameters.
    """

    @abstractmethod
    def prior_gradient(self, z: Array) -> Array:
        """Of log prior + log Jacobian."""


class Multilevel(Density):
    LACKING = f"A plain function has no prior to integrate over. Pass {MODELS}."

    @abstractmethod
    def effects(self) -> Effects:
        """Nothing is compiled until it is used."""
