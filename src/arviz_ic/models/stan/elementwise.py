"""Stan's transforms for parameters that have at most constant bounds, with no process to start.

`weighted` proves them along with the rest: it compares the derived program at `z` with the
original at `constrain(z)`.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special

from arviz_ic.kernels import Array
from arviz_ic.models.capabilities import Points
from arviz_ic.models.stan.supports import bounds
from arviz_ic.models.stan.syntax import Variable
from arviz_ic.models.stan.transforms import flatten, unflatten


@dataclass(frozen=True)
class Elementwise:
    shapes: dict[Variable, tuple[int, ...]]
    lower: Array  # of each cell, and infinite where there is none
    upper: Array

    @classmethod
    def of(cls, parameters: dict[str, Variable], example: Points) -> Elementwise | None:
        shapes = {v: example[name].shape[1:] for name, v in parameters.items() if name in example}
        limits = list(map(bounds, shapes))
        if None in limits or any({"offset", "multiplier"} & v.limits.keys() for v in shapes):
            return None
        sizes = list(map(math.prod, shapes.values()))
        return cls(shapes, *np.repeat(np.array(limits), sizes, axis=0).T)

    def constrain(self, z: Array) -> Points:
        x, (low, high, both) = np.array(z, float), self._sides()
        with np.errstate(over="ignore"):
            x[:, low] = self.lower[low] + np.exp(x[:, low])
            x[:, high] = self.upper[high] - np.exp(x[:, high])
        x[:, both] = self.lower[both] + (self.upper - self.lower)[both] * special.expit(x[:, both])
        parts = np.split(x, np.cumsum(list(map(math.prod, self.shapes.values())))[:-1], axis=1)
        shaped = zip(self.shapes.items(), parts, strict=True)
        return {v.name: unflatten(v, part, shape) for (v, shape), part in shaped}

    def unconstrain(self, points: Points) -> Array:
        """It is infinite on a bound, and all NaN for a point that is past one."""
        z = np.hstack([flatten(v, points[v.name]) for v in self.shapes], dtype=float)
        low, high, both = self._sides()
        with np.errstate(all="ignore"):
            z[:, low] = np.log(z[:, low] - self.lower[low])
            z[:, high] = np.log(self.upper[high] - z[:, high])
            share = (z[:, both] - self.lower[both]) / (self.upper - self.lower)[both]
        z[:, both] = special.logit(share)
        z[np.isnan(z).any(axis=1)] = np.nan
        return z

    def _sides(self) -> tuple[Array, Array, Array]:
        """The cells with only a lower bound, only an upper one, and both."""
        low, high = np.isfinite(self.lower), np.isfinite(self.upper)
        return low & ~high, high & ~low, low & high
