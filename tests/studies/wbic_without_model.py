"""From ordinary draws, is every WBIC that is given right, and are the easy cases answered?

A family returns the draws, the pointwise log-likelihood, the sampler's log density, the true
WBIC, and whether the fit is a regression with a weak prior.
"""

import itertools

import numpy as np
import pandas as pd
from scipy import optimize, special, stats

from tests import known
from tests.studies import quiet

SIZE = (4, 1000)


def gaussian(rng, n, d, prior_sd=10.0, size=1.0, case=None):
    case = case or known.Gaussian.regression(n, d, prior_sd, rng, size)
    fit = case.fit(rng.integers(2**31), rho=0.3)
    groups = (("posterior", "b"), ("log_likelihood", "y"), ("sample_stats", "lp"))
    return *(fit[group][name].values for group, name in groups), case.wbic, case.prior_sd >= 10


def tight_prior(rng, n, d):
    return gaussian(rng, n, d, rng.choice([0.05, 0.1, 0.3, 1]), rng.choice([0.3, 1, 3]))


def borderline(rng, n, d):
    """A prior that agrees with the data and puts extrapolation's error near the limit."""
    share = 2 * rng.uniform(1, 6) / (d * (np.log(n) - 1) ** 2)
    return gaussian(rng, n, d, (n * share) ** -0.5, size=0.0)


def intercepts(rng, n, d):
    return gaussian(rng, n, d, case=known.Gaussian.intercepts(d, n // d, rng))


def unknown_noise(rng, n, d):
    """variance ~ InverseGamma(1, 1) and b ~ Normal(0, 100 variance), so tempering is conjugate."""
    case = known.Gaussian.regression(n, d - 1, seed=rng)
    X, y = case.X, case.y

    def posterior(beta):
        cov = np.linalg.inv(beta * X.T @ X + np.eye(d - 1) / 100)
        mean = cov @ X.T @ y * beta
        return mean, cov, 1 + beta * n / 2, 1 + beta * y @ (y - X @ mean) / 2

    mean, cov, shape, scale = posterior(1)
    sigma = np.sqrt(scale / rng.gamma(shape, size=(*SIZE, 1)))
    b = mean + sigma * rng.multivariate_normal(0 * mean, cov, SIZE)
    ll = -0.5 * ((y - b @ X.T) / sigma) ** 2 - np.log(sigma * np.sqrt(2 * np.pi))
    prior = stats.norm.logpdf(b, 0, 10 * sigma).sum(-1) - (2 * np.log(sigma) + sigma**-2)[..., 0]
    mean, cov, shape, scale = posterior(case.beta)
    squares = np.sum((y - X @ mean) ** 2) * shape / scale + np.trace(X.T @ X @ cov)
    wbic = (n * (np.log(2 * np.pi * scale) - special.digamma(shape)) + squares) / 2
    return np.concatenate([b, sigma], axis=-1), ll, ll.sum(-1) + prior, wbic, True


def _glm(rng, X, y, cumulant, mean, constant, prior_sd):
    def density(b, beta):
        eta = b @ X.T
        total = eta @ y - cumulant(eta).sum(axis=-1)
        slope = beta * (y - mean(eta)) @ X - b / prior_sd**2
        return beta * total - 0.5 * (b**2).sum(axis=-1) / prior_sd**2, slope, total

    def hmc(beta, draws, chains=100):
        """Preconditioned by the mode's curvature, with a step size tuned before the draws."""
        start = np.zeros(X.shape[1])
        loss = lambda b: [-x / len(y) for x in density(b, beta)[:2]]  # noqa: E731
        mode = optimize.minimize(loss, start, jac=True).x
        weight = (mean(X @ mode + 1e-4) - mean(X @ mode)) / 1e-4
        curvature = beta * (X.T * weight) @ X + np.eye(len(mode)) / prior_sd**2
        root = np.linalg.cholesky(np.linalg.inv(curvature)).T
        b, step, kept = np.tile(mode, (chains, 1)), 0.4, []
        now = density(b, beta)
        for iteration in range(-30, draws):
            p0, size = rng.normal(size=b.shape), step * rng.uniform(0.3, 1.3, (chains, 1))
            new, at, p = b, now, p0
            for _ in range(min(int(1.5 / step) + 1, 30)):
                p = p + size / 2 * at[1] @ root.T
                new = new + size * p @ root
                at = density(new, beta)
                p = p + size / 2 * at[1] @ root.T
            gain = at[0] - now[0] - ((p**2).sum(axis=1) - (p0**2).sum(axis=1)) / 2
            move = np.log(rng.random(chains)) < gain
            b = np.where(move[:, None], new, b)
            now = [np.where(move, x.T, old.T).T for x, old in zip(at, now, strict=True)]
            step *= np.exp(move.mean() - 0.85) if iteration < 0 else 1
            kept += [(b, now[0], now[2])] * (iteration >= 0)
        return [np.stack(x, axis=1) for x in zip(*kept, strict=True)]

    with np.errstate(all="ignore"):
        b, lp, _ = hmc(1, 40)
        wbic = -hmc(1 / np.log(len(y)), 120)[2].mean() - constant.sum()
    b = b.reshape(*SIZE, -1)
    return b, y * (b @ X.T) - cumulant(b @ X.T) + constant, lp.reshape(SIZE), wbic


def poisson(rng, n, d, level=1.0, prior_sd=10.0):
    X = known.Gaussian.regression(n, d, seed=rng).X
    y = rng.poisson(np.exp(level + X[:, 1:].sum(axis=1) * 0.5 / np.sqrt(d)))
    return *_glm(rng, X, y, np.exp, np.exp, -special.gammaln(y + 1), prior_sd), level > 0


def rare_counts(rng, n, d):
    return poisson(rng, n, d, np.log(rng.choice([4, 10, 30]) / n), 100.0)


def logistic(rng, n, d):
    X = known.Gaussian.regression(n, d, seed=rng).X
    y = 1.0 * (rng.random(n) < special.expit(X.sum(axis=1) / np.sqrt(d)))
    return *_glm(rng, X, y, lambda eta: np.logaddexp(0, eta), special.expit, 0 * y, 10.0), True


def spare_component(rng, n, d):
    model = known.mixture(rng.normal(size=n) + 3 * (rng.random(n) < rng.choice([0, 0, 0.05, 0.3])))
    point = model.draws(rng, SIZE)
    ll, a = model.pointwise(point), point[..., 0]
    return point, ll, ll.sum(-1) + model.log_prior(point) + np.log(a * (1 - a)), model.wbic, False


def schools(rng, n, d):
    y, errors = known.SCHOOL_EFFECTS * rng.choice([0.5, 1, 2, 4]), known.SCHOOL_ERRORS
    mu, tau, theta = known.schools(rng, SIZE, y=y)
    ll = stats.norm.logpdf(y, theta, errors)
    prior = stats.norm.logpdf(theta, mu[..., None], tau[..., None]).sum(-1) + np.log(tau)
    tempered = known.schools(rng, 50_000, 1 / np.log(8), y)[2]
    wbic = -stats.norm.logpdf(y, tempered, errors).sum(-1).mean()
    return np.dstack([mu, tau, theta]), ll, ll.sum(-1) + prior, wbic, False


def study(cases, seed=0):
    rng, rows = np.random.default_rng(seed), []
    for family, n, d in cases:
        draws, ll, lp, truth, weak = family(rng, n, d)
        groups = {
            "posterior": {"b": (("chain", "draw", "parameter"), draws)},
            "log_likelihood": {"y": (("chain", "draw", "row"), ll)},
        }
        for stored in ({"sample_stats": {"lp": (("chain", "draw"), lp)}}, {}):
            row = {"family": family.__name__, "n": n, "d": d, "lp": bool(stored)}
            row["easy"] = weak and n >= 30 * d**2 and (bool(stored) or d <= 5)
            try:
                result = known.make_fit(**groups, **stored).wbic(loo=False)
                row |= {"how": result.attrs["estimator"], "error": float(result.wbic) - truth}
                row["allowed"] = 2 + 3 * float(result.wbic_mcse)
            except ValueError:
                row |= {"how": "refused", "error": np.nan, "allowed": np.nan}
            rows.append(row)
    table = pd.DataFrame(rows)
    return table.assign(answered=table.how != "refused", bad=table.error.abs() > table.allowed)


def all_cases():
    for family, d in itertools.product(
        [gaussian, unknown_noise, poisson, logistic], [2, 3, 5, 11, 21]
    ):
        sizes = [n for n in (10, 25, 100, 300, 1000) if n > d] + [30 * d**2] * (2 if d < 11 else 0)
        yield from [(family, n, d) for n in sizes] * 3 + [(family, 30 * d**2, d)]
    for n, d in itertools.product([5, 30, 300, 3000], [1, 1, 1, 3, 5]):
        yield from [(gaussian, n, d), (tight_prior, n, d), (tight_prior, n, d)]
    yield from itertools.product([rare_counts], [200, 2000] * 5, [1, 2, 4])
    yield from itertools.product([intercepts], [60, 200, 1000] * 3, [3, 20])
    yield from itertools.product([spare_component], [30, 100, 300] * 10, [2])
    yield from itertools.product([borderline], [300, 1000] * 5, [2, 5, 10])
    yield from [(schools, 8, 10)] * 20


if __name__ == "__main__":
    quiet()
    table = study(all_cases(), seed=1)  # the rule was tuned on seed 0
    print(len(table) // 2, "fits, each with and without the log density")
    print(
        table.groupby(["family", "lp"])[["answered", "bad"]].agg(
            {"answered": ["size", "sum"], "bad": "sum"}
        )
    )
    print(table[table.easy].groupby("lp").answered.agg(["size", "mean"]))
    worst = (table.error.abs() / table.allowed).nlargest(5).index
    print(table.how.value_counts(), table.loc[worst].round(2), sep="\n")
