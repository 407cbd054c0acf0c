"""Exact free energies, by conjugacy or by quadrature in one dimension."""

from itertools import permutations

import numpy as np
from scipy import integrate, special, stats


def shared_mean(y, mean, sd, noise=1.0):
    """log p(y), where the values share a mean that is Normal(mean, sd)."""
    n, gap = len(y), np.mean(y) - mean
    within = stats.norm.logpdf(y, np.mean(y), noise).sum() + np.log(2 * np.pi * noise**2 / n) / 2
    return within + stats.norm.logpdf(gap, 0, np.sqrt(sd**2 + noise**2 / n))


def on_grid(log_joint, low, high, points=4001):
    grid = np.linspace(low, high, points)
    values = np.array([log_joint(x) for x in grid])
    return -values.max() - np.log(integrate.trapezoid(np.exp(values - values.max()), grid))


def regression(X, y, rng, size):
    """b ~ Normal(0, sqrt v) and v ~ InverseGamma(3, 2). Also exact draws of b and v."""
    n, d = X.shape
    covariance = np.linalg.inv(X.T @ X + np.eye(d))
    mean = covariance @ X.T @ y
    v = (2 + (y @ y - y @ X @ mean) / 2) / rng.gamma(3 + n / 2, size=size)
    b = mean + np.sqrt(v)[..., None] * (
        rng.normal(size=(*size, d)) @ np.linalg.cholesky(covariance).T
    )
    return -stats.multivariate_t(0 * y, 2 / 3 * (np.eye(n) + X @ X.T), df=6).logpdf(y), b, v


def rates(counts, shape=1.0, rate=0.5):
    """Each Poisson count has a gamma rate of its own."""
    return -stats.nbinom.logpmf(counts, shape, rate / (1 + rate)).sum()


def hierarchy(y, noise, tau_mean=0.0):
    """y ~ Normal(theta, noise), theta ~ Normal(mu, tau), mu ~ Normal(0, 5), tau ~ Normal+(., 2)."""

    def log_joint(tau):
        prior = stats.norm.logpdf(tau, tau_mean, 2) - stats.norm.logsf(0, tau_mean, 2)
        return prior + shared_mean(y, 0, 5, np.hypot(noise, tau))

    return on_grid(log_joint, 0, 15, 601)


def _posterior(y, mean, sd, noise):
    variance = 1 / (1 / sd**2 + 1 / noise**2)
    evidence = stats.norm.logpdf(y, mean, np.hypot(sd, noise)).sum()
    return variance * (mean / sd**2 + y / noise**2), np.sqrt(variance), evidence


def rising(y, noise, sd=2.0):
    """Each value has a mean of its own, Normal(0, sd) given that the means rise."""
    centre, spread, evidence = _posterior(y, 0, sd, noise)
    grid, below = np.linspace(-15, 15, 30_001), 1.0
    for each in centre:
        below = integrate.cumulative_trapezoid(
            below * stats.norm.pdf(grid, each, spread), grid, initial=0
        )
    return -evidence - np.log(below[-1]) - special.gammaln(len(y) + 1)


def positive(y, noise, mean=-1.0, sd=2.0):
    """Each value has a mean of its own, Normal(mean, sd) given that it is positive."""
    centre, spread, evidence = _posterior(y, mean, sd, noise)
    return -evidence - np.sum(stats.norm.logsf(0, centre, spread) - stats.norm.logsf(0, mean, sd))


def clusters(groups, means, sd=10.0):
    """A mixture of unit normals with uniform shares, for groups too far apart to be confused."""
    sizes = np.array([len(group) for group in groups])
    shares = special.gammaln([len(sizes), *(1 + sizes)]).sum() - special.gammaln(sum(1 + sizes))
    ways = [
        sum(map(shared_mean, groups, x, [sd] * len(groups), strict=True))
        for x in permutations(means)
    ]
    return -shares - special.logsumexp(ways)


def change_point(y):
    """Two Normal(0, 2) means, and a change before any of the values but the first."""
    ways = [shared_mean(y[:k], 0, 2) + shared_mean(y[k:], 0, 2) for k in range(1, len(y))]
    return -special.logsumexp(ways) + np.log(len(ways))


def spike_and_slab(y, noise, spike):
    """Each value's mean is Normal(0, spike) or Normal(0, 1), at equal odds."""
    both = stats.norm.logpdf(y, 0, np.hypot([[spike], [1]], noise))
    return -special.logsumexp(both, axis=0, b=0.5).sum()
