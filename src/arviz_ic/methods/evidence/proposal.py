"""A density that resembles a set of draws, and that can be both sampled and evaluated.

It is a normal distribution, after each skewed or heavy-tailed coordinate has been warped.
"""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import optimize, sparse, special

from arviz_ic.kernels import Array

MOST_CORRELATED = 1500  # dimensions; beyond them, eigenvectors cost too much and tell too little
INNER, OUTER = 0.7, 2.0  # the normal scores at which a warp matches the draws' quantiles
TAILS = np.geomspace(0.3, 4, 40)  # from nearly uniform to heavier than Cauchy
LEAST_GAIN = 5.0  # nats over all draws; a warp's two extra parameters gain about 1 by chance
RIDGE = 1e-10  # keeps a covariance of standardised values invertible
MOST_REFINED = 15  # dimensions; the regression has about half their square in terms
WIDENING = 1.01  # of a refined proposal, so that its error is Monte Carlo error and not rounding


@dataclass(frozen=True)
class Warp:
    """z = centre + scale x sinh(skew + tail x asinh(u)) in some columns (Jones and Pewsey 2009)."""

    columns: Array
    centre: Array
    scale: Array
    skew: Array
    tail: Array

    @classmethod
    def of(cls, z: Array) -> Warp:
        """Matches five quantiles, in the columns where that beats a normal distribution."""
        levels = special.ndtr([-OUTER, -INNER, 0, INNER, OUTER])
        lowest, low, median, high, highest = np.sort(z, axis=0)[(levels * len(z)).astype(int)]
        ratios = np.sinh(TAILS * math.asinh(OUTER)) / np.sinh(TAILS * math.asinh(INNER))
        with np.errstate(all="ignore"):  # a column that is stuck gains NaN, and is left alone
            tail = np.interp((highest - lowest) / (high - low), ratios, TAILS)
            reach = tail * math.asinh(OUTER)
            lean = (highest + lowest - 2 * median) / (highest - lowest) / np.tanh(reach / 2)
            skew = np.arctanh(np.clip(lean, -0.9, 0.9))
            scale = (highest - lowest) / (2 * np.cosh(skew) * np.sinh(reach))
            parts = np.arange(z.shape[1]), median - scale * np.sinh(skew), scale, skew, tail
            u, log_slopes = cls(*parts).straighten(z)
            gain = log_slopes.sum(axis=0) + len(z) * np.log(z.std(axis=0) / u.std(axis=0))
        return cls(*(x[gain > LEAST_GAIN] for x in parts))

    def straighten(self, z: Array) -> tuple[Array, Array]:
        """u, and log du/dz in the warped columns."""
        x, u = (z[:, self.columns] - self.centre) / self.scale, z.copy()
        u[:, self.columns] = y = np.sinh((np.arcsinh(x) - self.skew) / self.tail)
        return u, np.log((1 + y**2) / (1 + x**2)) / 2 - np.log(self.tail * self.scale)

    def bend(self, u: Array) -> Array:
        z, angle = u.copy(), self.skew + self.tail * np.arcsinh(u[:, self.columns])
        z[:, self.columns] = self.centre + self.scale * np.sinh(angle)
        return z


UNWARPED = Warp(np.zeros(0, int), *np.zeros((4, 0)))


@dataclass(frozen=True, kw_only=True)
class Proposal:
    """Warped values are mean + scale x (axes @ (lengths x standard normals))."""

    warp: Warp
    mean: Array
    scale: Array
    axes: Any  # orthogonal
    lengths: Array

    def draw(self, rng: np.random.Generator, size: int) -> Array:
        noise = rng.standard_normal((size, len(self.mean)))
        return self.warp.bend(self.mean + self.scale * ((noise * self.lengths) @ self.axes.T))

    def standardised(self, z: Array) -> tuple[Array, Array]:
        """The standard normals, and the warp's log slopes."""
        u, log_slopes = self.warp.straighten(z)
        return ((u - self.mean) / self.scale) @ self.axes / self.lengths, log_slopes

    def log_density(self, z: Array) -> Array:
        noise, log_slopes = self.standardised(z)
        constant = np.log(self.scale * self.lengths * math.sqrt(2 * math.pi)).sum()
        return log_slopes.sum(axis=1) - np.einsum("pd,pd->p", noise, noise) / 2 - constant


def from_draws(z: Array) -> Proposal:
    """Warping one coordinate can bend a ridge that was straight, so it has to earn its place."""
    warp = Warp.of(z)
    if not warp.columns.size:
        return _normal(z, UNWARPED)
    return max(_normal(z, warp), _normal(z, UNWARPED), key=lambda x: x.log_density(z).sum())


def refined(proposal: Proposal, z: Array, at_draws: Array) -> Proposal:
    """Regress what the proposal misses of the log density on a quadratic, and take that in.

    Near a normal target, the density's values tell its shape far better than the draws' places.
    """
    size = z.shape[1]
    terms = size * (size + 3) // 2
    if size > MOST_REFINED or len(z) < 5 * terms or not np.isfinite(at_draws).all():
        return proposal
    rows, columns = np.triu_indices(size)
    x, missed = proposal.standardised(z)[0], at_draws - proposal.log_density(z)
    design = np.column_stack([x, x[:, rows] * x[:, columns]])
    design -= design.mean(axis=0)
    fitted = np.linalg.lstsq(design.T @ design, design.T @ (missed - missed.mean()))[0]
    curvature = np.zeros((size, size))
    curvature[rows, columns] = fitted[size:]
    precision = np.eye(size) - curvature - curvature.T
    # Only a small correction can be trusted beyond the draws.
    if not (np.abs(np.linalg.eigvalsh(precision) - 1) < 0.5).all():
        return proposal
    root = proposal.axes * proposal.lengths
    variances, axes = np.linalg.eigh(root @ np.linalg.solve(precision, root.T))
    mean = proposal.mean + proposal.scale * (root @ np.linalg.solve(precision, fitted[:size]))
    lengths = WIDENING * np.sqrt(np.maximum(variances, RIDGE))
    return replace(proposal, mean=mean, axes=axes, lengths=lengths)


def from_gradients(z: Array, slopes: Array) -> Proposal:
    """The normal whose gradients are nearest to the target's, in Fisher divergence.

    Its covariance C solves C cov(slopes) C = cov(z). For a normal target that is exact with just
    more draws than dimensions, whereas the draws alone need about the square of that.
    """
    scale = np.sqrt(_spread(z) / _spread(slopes))
    spread, steepness = _covariance(z / scale), _covariance(slopes * scale)
    root, inverse_root = _power(steepness, 0.5), _power(steepness, -0.5)
    covariance = inverse_root @ _power(root @ spread @ root, 0.5) @ inverse_root
    variances, axes = np.linalg.eigh(covariance)
    mean = z.mean(axis=0) + scale * (covariance @ (scale * slopes.mean(axis=0)))
    lengths = np.sqrt(np.maximum(variances, RIDGE))
    return Proposal(warp=UNWARPED, mean=mean, scale=scale, axes=axes, lengths=lengths)


def _normal(z: Array, warp: Warp) -> Proposal:
    u = warp.straighten(z)[0]
    mean, scale, size = u.mean(axis=0), _spread(u), z.shape[1]
    if size > MOST_CORRELATED:
        axes, lengths = sparse.eye_array(size), np.ones(size)
    else:
        axes, lengths = _shrunk((u - mean) / scale)
    return Proposal(warp=warp, mean=mean, scale=scale, axes=axes, lengths=lengths)


def _shrunk(x: Array) -> tuple[Array, Array]:
    """Principal axes, and lengths from draws that had no say in the axes.

    A sample's own eigenvalues are spread far too widely when there are many dimensions.
    """
    training, held_out = np.split(x, [3 * len(x) // 4])
    own, axes = np.linalg.eigh(_covariance(x))
    seen, seen_axes = np.linalg.eigh(_covariance(training))
    unseen = optimize.isotonic_regression(np.mean((held_out @ seen_axes) ** 2, axis=0)).x
    # With few dimensions there is little to shrink, and the held-out draws would only add noise.
    variances = own if len(x) > 100 * len(seen) else unseen
    return axes, np.sqrt(np.maximum(variances, RIDGE))


def _spread(x: Array) -> Array:
    spread = x.std(axis=0)
    return np.where(spread > 0, spread, 1.0)


def _covariance(x: Array) -> Array:
    centred = x - x.mean(axis=0)
    return centred.T @ centred / len(x)


def _power(matrix: Array, exponent: float) -> Array:
    values, vectors = np.linalg.eigh(matrix)
    return (vectors * np.maximum(values, RIDGE) ** exponent) @ vectors.T
