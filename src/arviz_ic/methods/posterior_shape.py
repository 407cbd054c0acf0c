"""The parameters' draws as a matrix, and how far they are from a normal posterior."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import xarray as xr
from scipy import linalg

from arviz_ic.data.draws import Draws
from arviz_ic.data.layout import Layout
from arviz_ic.kernels import Array

DRAWS_PER_COEFFICIENT = 20  # with fewer, a covariance or a regression is mostly noise
# Of skewness and excess kurtosis. A uniform has -1.2; the log rate of 4 events has -0.5 and 0.6.
LEAST_NORMAL = 1.0


@dataclass(frozen=True)
class Columns:
    """The parameters that vary, and the discrete ones that may yet."""

    names: Array
    values: Array  # (draw, parameter), with the chains joined
    stuck: Array  # the names of discrete parameters that kept one value

    @classmethod
    def of(cls, variables: Iterable[xr.DataArray], samples: Layout) -> Columns | None:
        """None unless there are some, and all have finite values at all the draws."""
        names, parts, integer = [], [], []
        for variable in map(Draws.of, variables):
            values = variable.at(samples)
            if values is None or not np.isfinite(values).all():
                return None
            cells = variable.cells.names(np.arange(variable.cells.size))
            names += [f"{variable.name}[{cell}]" if cell else variable.name for cell in cells]
            parts.append(values.reshape(samples.size, -1).astype(float))
            integer += [values.dtype.kind in "iu"] * len(cells)
        if not names:
            return None
        x, labels = np.hstack(parts), np.array(names, object)
        varies = np.ptp(x, axis=0) > 0
        # A float that stays at 0 or 1 is a reference level, or part of a correlation matrix.
        discrete = np.array(integer) | ((x[0] % 1 == 0) & (x[0] > 1))
        return cls(labels[varies], x[:, varies], labels[~varies & discrete])

    def straightened(self) -> Array:
        """Standardised, with scales as logarithms, which are nearer to normal."""
        x = self.values
        logs = standard(np.log(x, out=x.copy(), where=(x > 0).all(axis=0)))
        x = standard(x)
        return np.where(np.abs(skewness(logs)) < np.abs(skewness(x)) / 2, logs, x)

    def irregular(self) -> Array:
        """The names of the parameters that are discrete, or far from normal."""
        u = self.straightened()
        kurtosis = np.mean(np.square(u * u), axis=0) - 3
        misshapen = np.maximum(np.abs(skewness(u)), np.abs(kurtosis)) > LEAST_NORMAL
        return np.append(self.names[misshapen | (self.values % 1 == 0).all(axis=0)], self.stuck)

    def off_quadratic(self, L: Array) -> float:
        """The variance of L about the nearest quadratic; 0 if there are too few draws to tell."""
        u = np.column_stack([self.straightened(), np.ones(len(self.values))])
        first, second = np.triu_indices(u.shape[1])
        if first.size * DRAWS_PER_COEFFICIENT > len(u):
            return 0.0
        design = u[:, first] * u[:, second]
        return float(np.var(L - design @ np.linalg.lstsq(design, L, rcond=1e-6)[0]))

    def normal_log_density(self) -> Array:
        """Minus half of each draw's squared Mahalanobis distance."""
        # An orthonormal basis drops deterministics that are linear in the parameters.
        whitened = linalg.orth(self.straightened(), rcond=1e-5)
        return -(len(whitened) - 1) / 2 * (whitened**2).sum(axis=1)


def standard(x: Array) -> Array:
    return (x - x.mean(axis=0)) / x.std(axis=0)


def skewness(standardised: Array) -> Array:
    return np.mean(standardised * standardised * standardised, axis=0)
