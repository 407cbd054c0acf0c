"""Does Stein's check pass true posterior draws, however awkward, and catch approximations?

A target maps standard normals to its draws, and returns those with the log density's gradient.
"""

import numpy as np
import pandas as pd
from scipy import special, stats

from arviz_ic.methods.stein import LARGEST_MISS, worst_miss
from tests.known import chain_noise


def _precision(d, rho):
    return np.linalg.inv((1 - rho) * np.eye(d) + rho)


def correlated(e):
    precision = _precision(e.shape[1], 0.95)
    z = e @ np.linalg.cholesky(np.linalg.inv(precision)).T
    return z, -z @ precision


def funnel(e):
    v, x = 1.5 * e[:, :1], np.exp(1.5 * e[:, :1]) * e[:, 1:]
    slope = -v / 1.5**2 + np.sum(e[:, 1:] ** 2 - 1, axis=1, keepdims=True)
    return np.hstack([v, x]), np.hstack([slope, -x * np.exp(-2 * v)])


def cauchy(e):
    z = np.tan(np.pi * (special.ndtr(e) - 0.5))
    return z, -2 * z / (1 + z**2)


def log_gamma(e):
    z = np.log(special.gammaincinv(0.5, special.ndtr(e)))
    return z, 0.5 - np.exp(z)


def laplace(e):
    z = stats.laplace.ppf(special.ndtr(e))
    return z, -np.sign(z)


def mean_field(e):
    """The best independent normals for a normal whose neighbouring pairs correlate at 0.7."""
    precision = np.kron(np.eye(e.shape[1] // 2), _precision(2, 0.7))
    z = e / np.sqrt(np.diag(precision))
    return z, -z @ precision


def normal_at_the_mode(e):
    """Laplace's approximation to the log of a Gamma(2)."""
    z = np.log(2) + e / np.sqrt(2)
    return z, 2 - np.exp(z)


TRUE, APPROXIMATE = (
    (correlated, funnel, cauchy, log_gamma, laplace),
    (mean_field, normal_at_the_mode),
)


def study(repeats, sizes=(2, 10, 50), seed=0):
    rng, rows = np.random.default_rng(seed), []
    for target in TRUE + APPROXIMATE:
        for d in sizes:
            for _ in range(repeats):
                draws = rng.choice([400, 2000]) if target in TRUE else 2000
                rho = rng.choice([0, 0.5, 0.9]) if target in TRUE else 0
                miss, _ = worst_miss(*target(chain_noise(rng, (1, draws, d), rho)[0]))
                rows.append((target in TRUE, target.__name__, d, miss, miss > LARGEST_MISS))
    return pd.DataFrame(rows, columns=["true", "target", "d", "miss", "fired"])


if __name__ == "__main__":
    table = study(100, seed=1)  # the rule was set on seed 0
    print(table.groupby(["true", "target", "d"]).agg({"fired": "mean", "miss": ["median", "max"]}))
    print(table.groupby("true").fired.agg(["size", "sum"]))
