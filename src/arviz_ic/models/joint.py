"""One observed vector with a joint normal or Student-t density, and the terms of its points.

The formulas take `xp` and `special`, so that they serve NumPy, PyTensor and JAX alike.
"""

import math
from abc import ABC, abstractmethod
from typing import Any, Literal, NamedTuple

from arviz_ic.kernels import Array
from arviz_ic.models.capabilities import Density, Points, Refit

EXTRA = "azic_points"  # the term that a model gains


class Slopes(NamedTuple):
    """The log density's derivatives in the observed value. Arrays may have a leading point axis.

    A Student-t has a `precision` too: the inverse of its scale matrix, times (nu + n) / (nu + q),
    where q is the squared Mahalanobis distance. It gives gradient = -precision @ residual.
    """

    log_density: Any
    gradient: Any
    hessian: Any  # times each direction
    nu: Any  # None for a normal

    def precision(self, directions: Any) -> Any:
        """Times each direction."""
        if self.nu is None:
            return -self.hessian
        gradient = self.gradient[..., None, :]
        along = (directions * gradient).sum(axis=-1, keepdims=True)
        power = (self.nu[..., None, None] + directions.shape[-1]) / 2
        return along * gradient / power - self.hessian


class Joint(ABC):
    @abstractmethod
    def slopes(self, points: Points, y: Array, directions: Array) -> Slopes:
        """At a flat value `y`, along (direction, cell) `directions`."""

    @abstractmethod
    def extended(self, kind: Literal["conditionals", "steps"], directions: Array) -> Refit:
        """The model with one more term, EXTRA, that holds `conditionals` or `steps`."""


class Multivariate(Density):
    @abstractmethod
    def joint(self, term: str) -> Joint:
        """Nothing is compiled until it is used."""


def conditionals(xp: Any, special: Any, slopes: Slopes, directions: Array) -> Any:
    """log p(y_i | all the others), after Bürkner, Gabry and Vehtari (2021).

    Each direction marks cells that the precision does not link, so they give its diagonal.
    """
    precision = (slopes.precision(directions) * directions).sum(axis=-2)
    square = slopes.gradient**2 / precision
    if slopes.nu is None:
        return (xp.log(precision / (2 * math.pi)) - square) / 2
    total = slopes.nu[..., None] + directions.shape[-1]
    constant = special.gammaln(total / 2) - special.gammaln((total - 1) / 2)
    shape = (total - 1) * xp.log1p(-square / total)
    return constant + (xp.log(precision / (total * math.pi)) + shape) / 2


def steps(xp: Any, special: Any, white: Any, scale: Any, nu: Any) -> Any:
    """log p(y_i | those before it), from the whitened residual and the Cholesky diagonal."""
    if nu is None:
        return -xp.log(scale) - (white**2 + math.log(2 * math.pi)) / 2
    squares = xp.concatenate([xp.zeros(1), xp.cumsum(white**2)])
    half = (nu + xp.arange(squares.shape[0])) / 2
    so_far = special.gammaln(half) - half * xp.log1p(squares / nu)
    return so_far[1:] - so_far[:-1] - xp.log(scale) - xp.log(nu * math.pi) / 2


def no_steps(term: str) -> ValueError:
    return ValueError(
        f"{term!r} cannot be factored into one-step-ahead terms. Write it as a multivariate normal "
        "or Student-t, an autoregression or a random walk, or with one term for each time point."
    )
