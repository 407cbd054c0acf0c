"""Does WAIC's disagreement verdict fire when, and only when, WAIC is far from exact LOO?"""

import numpy as np
import pandas as pd
from scipy import special, stats

import arviz_ic as azic
from tests.known import Gaussian, Quadrature
from tests.studies import quiet

SIZE = (4, 1000)


def gaussian(case, rng):
    return case.fit(rng.integers(2**31))["log_likelihood"]["y"], case.looic


def regression(rng):
    n, d = rng.choice([20, 50, 200]), rng.choice([2, 5, 10])
    return gaussian(Gaussian.regression(n, d, seed=rng), rng)


def large(rng):
    return gaussian(Gaussian.regression(5000, rng.choice([3, 30, 200]), seed=rng), rng)


def outliers(rng):
    case = Gaussian.regression(rng.choice([20, 50, 200]), 3, seed=rng)
    case.y[0] += rng.choice([4, 8, 16])
    case.X[0, 1] *= rng.choice([1, 3])
    return gaussian(case, rng)


def intercepts(rng):
    return gaussian(Gaussian.intercepts(rng.choice([5, 20, 60]), rng.choice([1, 3, 10]), rng), rng)


def poisson(rng):
    """Group rates with Gamma(2, 1/2) priors: each left-out count is negative binomial."""
    groups, each = rng.choice([(1, 50), (5, 20), (10, 3), (30, 1), (30, 5), (10, 500)])
    y = rng.poisson(rng.gamma(2, 2, (groups, 1)), (groups, each))
    shape, rate = 2 + y.sum(axis=1, keepdims=True), 0.5 + each
    ll = stats.poisson.logpmf(y, rng.gamma(shape, 1 / rate, (*SIZE, groups, 1)))
    return ll, -2 * stats.nbinom.logpmf(y, shape - y, (rate - 1) / rate).sum()


def logistic(rng):
    x = rng.normal(size=rng.choice([10, 20, 50, 200]))
    sign = np.where(rng.random(x.size) < special.expit(rng.choice([1, 4]) * x), 1, -1)
    model = Quadrature(
        lambda b: special.log_expit(sign * (b[..., :1] + b[..., 1:] * x)),
        lambda b: stats.norm.logpdf(b, 0, 5).sum(axis=-1),
        [(-12, 12), (-10, 25)],
    )
    return model.pointwise(model.draws(rng, SIZE)), model.looic


def positive_mean(rng):
    """30 normal observations whose mean has a flat prior above 0, and is in truth near 0."""
    y = rng.normal(rng.choice([-0.3, 0, 0.1, 0.3]), size=30)
    low = -y.mean() * np.sqrt(30)
    mean = stats.truncnorm.ppf(rng.random((*SIZE, 1)), low, np.inf, y.mean(), 30**-0.5)
    others = (y.sum() - y) / 29
    truncation = special.log_ndtr(-low) - special.log_ndtr(others * np.sqrt(29))
    exact = stats.norm.logpdf(y, others, np.sqrt(30 / 29)) + truncation
    return stats.norm.logpdf(y, mean), -2 * exact.sum()


def study(families, seed=0):
    rng, rows = np.random.default_rng(seed), []
    for family, fits in families.items():
        for _ in range(fits):
            ll, exact = family(rng)
            result = azic.waic(ll)
            verdict, error = result.attrs["cross_check"], abs(float(result.waic) - exact)
            rows.append((family.__name__, error, verdict, bool(result.warning)))
    table = pd.DataFrame(rows, columns=["family", "error", "verdict", "warned"])
    table["fired"] = table.verdict != "agrees"
    table["waic"] = pd.cut(table.error, [0, 0.5, 2, np.inf], labels=["close", "between", "off"])
    return table


if __name__ == "__main__":
    quiet()
    small = dict.fromkeys([regression, outliers, intercepts, poisson, logistic], 120)
    table = study(small | {large: 30}, seed=2)  # the rule was tuned on seeds 0 and 1
    print(table.groupby(["waic", "family"], observed=True).fired.agg(["size", "sum"]))
    print(pd.crosstab(table.waic, table.verdict))
    print(table.groupby("waic", observed=True).fired.agg(["size", "mean"]))
    print("Positive means that warn:", study({positive_mean: 500}, seed=2).warned.mean())
