"""Moves the posterior's draws towards the posterior without one observation.

After Paananen et al. (2021), but cross-fitted. A map that is judged on the draws that it was
fitted to passes while it is tens of nats off, so each half of the draws gets the other half's map.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import linalg, optimize

from arviz_ic.kernels import Array
from arviz_ic.methods.cross_validation.importance import Mean, importance_mean, overlap
from arviz_ic.models.capabilities import Density, Weights

DRAWS_PER_DIMENSION = 20  # with fewer, a fitted map is mostly noise
MOST_DIMENSIONS = 200  # beyond this, the algebra costs more than a refit
FITTING_DRAWS = 1000  # of each half
MOST_STEPS = 10  # a target further off is reached sooner by refits
STEP_OVERLAP = 0.15  # each step goes only as far as the draws can see
ENOUGH_OVERLAP = 0.6
WIDENING = 1.2  # a proposal that is a little too wide has bounded weights


@dataclass(frozen=True)
class Map:
    """u -> u @ matrix + shift, for whitened draws u."""

    matrix: Array
    shift: Array

    def __call__(self, u: Array) -> Array:
        return u @ self.matrix + self.shift

    def after(self, first: Map) -> Map:
        return Map(first.matrix @ self.matrix, self(first.shift))


class MomentMatching:
    def __init__(self, model: Density, z: Array, shape: tuple[int, ...]) -> None:
        """`z` holds the fit's draws, unconstrained, and `shape` is (chain, draw)."""
        self.model, self.shape, self.centre = model, shape, z.mean(axis=0)
        variances, axes = np.linalg.eigh(np.atleast_2d(np.corrcoef(z, rowvar=False)))
        self.colour = (axes * np.sqrt(np.maximum(variances, 1e-12))).T * z.std(axis=0)
        self.u = linalg.solve(self.colour.T, (z - self.centre).T).T
        self.log_posterior = model.log_density(z, {})
        early = np.arange(len(z)) % shape[1] < shape[1] // 2
        self.halves = np.flatnonzero(early), np.flatnonzero(~early)

    @staticmethod
    def suits(z: Array) -> bool:
        draws, size = z.shape
        small = 0 < size <= min(draws // DRAWS_PER_DIMENSION, MOST_DIMENSIONS)
        return small and bool(np.ptp(z, axis=0).all())

    def ratio(self, weights: Weights, log_ratios: Array) -> Mean | None:
        """The normalising constant under `weights` over the posterior's, if a map is found.

        `log_ratios` is the log of the weighted density over the posterior's, at each draw.
        """

        def moved(transform: Map, rows: Array) -> Array:
            z = self.centre + transform(self.u[rows]) @ self.colour
            jacobian = np.linalg.slogdet(transform.matrix)[1]
            return self.model.log_density(z, weights) + jacobian - self.log_posterior[rows]

        held_out = np.empty(len(self.u))
        for ours, theirs in (self.halves, self.halves[::-1]):
            rows = ours[:: max(len(ours) // FITTING_DRAWS, 1)]
            transform = self._fit(moved, rows, log_ratios.ravel()[rows])
            if transform is None:
                return None
            held_out[theirs] = moved(transform, theirs)
        return importance_mean(held_out.reshape(self.shape))

    def _fit(
        self, moved: Callable[[Map, Array], Array], rows: Array, log_ratios: Array
    ) -> Map | None:
        u = self.u[rows]
        transform = Map(np.eye(u.shape[1]), np.zeros(u.shape[1]))
        for _ in range(MOST_STEPS):
            if np.isfinite(log_ratios).mean() < 2 * STEP_OVERLAP:
                return None
            weights, whole = _flattened(log_ratios)
            transform = transform.after(_matched(u, weights))
            if whole and overlap(weights) > ENOUGH_OVERLAP / 2:
                return transform
            log_ratios = moved(transform, rows)
        return transform if whole else None


def _flattened(log_ratios: Array) -> tuple[Array, bool]:
    """The ratios, raised to a power if they leave too few draws; and whether they are whole."""

    def weights(log_power: float) -> Array:
        return np.exp(np.exp(log_power) * (log_ratios - log_ratios.max()))

    if overlap(weights(0)) >= STEP_OVERLAP:
        return weights(0), True
    found = optimize.brentq(lambda x: overlap(weights(x)) - STEP_OVERLAP, -700, 0, xtol=0.01)
    return weights(found), False


def _matched(u: Array, weights: Array) -> Map:
    """Match the weighted mean, and the weighted spread wherever it stands out from the noise."""
    weights = weights / weights.sum()
    mean, weighted_mean = u.mean(axis=0), weights @ u
    centred = u - weighted_mean
    change = (centred.T * weights) @ centred - np.atleast_2d(np.cov(u, rowvar=False, ddof=0))
    gains, axes = np.linalg.eigh(change)
    noise = np.sqrt(u.shape[1] * max(weights @ weights - 1 / len(u), 0))
    # Marchenko and Pastur's edge: noise alone gives gains of up to (1 + noise)^2 - 1.
    real = gains > noise * (2 + noise)
    stretch = np.sqrt(WIDENING * (1 + gains[real]))
    matrix = np.eye(len(mean)) + (axes[:, real] * (stretch - 1)) @ axes[:, real].T
    return Map(matrix, weighted_mean - mean @ matrix)
