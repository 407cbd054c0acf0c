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
SEED = 7  # the rules were tuned on seeds 0 to 2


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


def separate_means(rng, n, d, log_prior, distance, centre=0.0):
    """d means of n / d observations each, by quadrature; `distance` is from `centre`, in sd.

    `log_prior` takes the grid and the mean's estimate, in sd from the centre. It gives the log
    density, and the log Jacobian that a sampler would add.
    """
    each = n // d
    sd, beta, parts = each**-0.5, 1 / np.log(each * d), []
    edges = np.sinh(np.linspace(-1, 1, 20_001) * np.arcsinh(60 / 1e-4)) * 1e-4  # fine near 0
    grid, widths = (edges[1:] + edges[:-1]) / 2, np.diff(edges)
    for _ in range(d):
        estimate, noise = distance() * rng.choice([-1, 1]), rng.normal(size=each)
        noise -= noise.mean()
        prior, jacobian = log_prior(grid, estimate)
        drop = (grid - estimate) ** 2 / 2
        mass = [special.softmax(prior + np.log(widths) - b * drop) for b in (1, beta)]
        rows = rng.choice(grid.size, SIZE, p=mass[0])
        ll = -0.5 * (noise + sd * (estimate - grid[rows, None])) ** 2 - np.log(2 * np.pi) / 2
        wbic = mass[1] @ drop - stats.norm.logpdf(noise).sum()
        parts.append((centre + sd * grid[rows], ll, (prior + jacobian - drop)[rows], wbic))
    draws, ll, lp, wbic = zip(*parts, strict=True)
    return np.dstack(draws), np.dstack(ll), sum(lp), sum(wbic), False


def _shrunk(rng, n, d, log_prior):
    return separate_means(rng, n, d, lambda x, _: (log_prior(x), 0), lambda: rng.uniform(0, 14))


def cauchy(rng, n, d):
    scale = rng.choice([0.01, 0.1, 1, 10])
    return _shrunk(rng, n, d, lambda x: stats.cauchy.logpdf(x, 0, scale))


def horseshoe(rng, n, d):
    """The bound on the horseshoe's density of Carvalho, Polson and Scott: a pole, Cauchy tails."""
    scale = rng.choice([0.01, 0.1, 1, 10])
    return _shrunk(rng, n, d, lambda x: np.log(np.log1p(2 * (scale / x) ** 2)))


def spike_and_slab(rng, n, d):
    spike, slab, odds = rng.choice([0.01, 0.1, 0.5]), rng.choice([10, 30, 100]), rng.choice([1, 9])

    def log_prior(x):
        return np.logaddexp(
            np.log(odds) + stats.norm.logpdf(x, 0, spike), stats.norm.logpdf(x, 0, slab)
        )

    return _shrunk(rng, n, d, log_prior)


def bounded(rng, n, d):
    """Uniform priors that end 3 to 6 sd from the estimate, on one side or both, far from 0."""
    both = rng.random() < 0.7

    def log_prior(x, estimate):
        below, above = x - estimate + rng.uniform(3, 6), estimate - x + rng.uniform(3, 6)
        gaps = np.array([below, above] if both else [below])
        inside = (gaps > 0).all(axis=0)
        return np.where(inside, 0, -np.inf), np.log(np.abs(gaps)).sum(axis=0)

    return separate_means(rng, n, d, log_prior, lambda: 0.0, centre=20.0)


def change_point(rng, n, d):
    """Two means with Normal(0, 10) priors, and a uniform time of change, whole or continuous."""
    y = 5 + rng.normal(size=n) + rng.choice([0.7, 1, 1.5, 3]) * (np.arange(n) >= n * 0.4)
    times = np.arange(1, n)
    counts = np.column_stack([times, n - times])
    sums = np.column_stack([y.cumsum()[:-1], y.sum() - y.cumsum()[:-1]])

    def posterior(beta):
        variance = 1 / (beta * counts + 0.01)
        mean = variance * beta * sums
        return mean, variance, special.softmax((mean**2 / variance + np.log(variance)).sum(1) / 2)

    mean, variance, mass = posterior(1)
    rows = rng.choice(n - 1, SIZE, p=mass)
    levels, time = rng.normal(mean[rows], np.sqrt(variance[rows])), times[rows, None]
    ll = stats.norm.logpdf(y, np.where(np.arange(n) < time, levels[..., :1], levels[..., 1:]))
    time = time - rng.choice([0, 1]) * rng.random(time.shape)
    mean, variance, mass = posterior(1 / np.log(n))
    squares = y @ y + (counts * (mean**2 + variance) - 2 * mean * sums).sum(axis=1)
    wbic = (mass @ squares + n * np.log(2 * np.pi)) / 2
    return np.dstack([levels, time]), ll, ll.sum(-1) - (levels**2).sum(-1) / 200, wbic, False


def small_component(rng, n, d):
    return _mixture(rng, rng.normal(size=n) + rng.choice([2, 3, 4]) * (rng.random(n) < 0.1))


def spare_component(rng, n, d):
    return _mixture(rng, rng.normal(size=n) + 3 * (rng.random(n) < rng.choice([0, 0, 0.05, 0.3])))


def _mixture(rng, y):
    model = known.mixture(y)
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


def fit_of(draws, ll, lp=None):
    stored = {} if lp is None else {"sample_stats": {"lp": (("chain", "draw"), lp)}}
    return known.make_fit(
        posterior={"b": (("chain", "draw", "parameter"), draws)},
        log_likelihood={"y": (("chain", "draw", "row"), ll)},
        **stored,
    )


def study(cases, seed=0):
    rng, rows = np.random.default_rng(seed), []
    for family, n, d in cases:
        draws, ll, lp, truth, weak = family(rng, n, d)
        for stored in (True, False):
            row = {"family": family.__name__, "n": n, "d": d, "lp": stored}
            row["easy"] = weak and n >= 30 * d**2 and (stored or d <= 5)
            try:
                result = fit_of(draws, ll, lp if stored else None).wbic(loo=False)
                row |= {"how": result.attrs["estimator"], "error": float(result.wbic) - truth}
                row["allowed"] = 2 + 3 * float(result.wbic_mcse)
                row["outcome"] = "doubtful" if result.warning else "answered"
            except ValueError as refusal:
                assert "cannot stand in" in str(refusal)
                row |= {"outcome": "refused", "error": np.nan, "allowed": np.nan}
            rows.append(row)
    table = pd.DataFrame(rows)
    off = table.error.abs() > table.allowed
    return table.assign(off=off, bad=off & (table.outcome == "answered"))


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
    priors = [cauchy, horseshoe, spike_and_slab, bounded]
    yield from itertools.product(priors, [4, 6, 12, 30, 100, 100, 1000] * 5, [1, 1, 2, 3])
    yield from itertools.product(priors, [300, 2000] * 3, [5, 10])
    yield from itertools.product([change_point], [30, 100, 300, 1000] * 15, [3])
    yield from itertools.product([small_component], [50, 100, 200, 400] * 12, [2])


if __name__ == "__main__":
    quiet()
    table = study(all_cases(), seed=SEED)
    print(len(table) // 2, "fits, each with and without the log density")
    print(pd.crosstab(table.family, [table.lp, table.outcome]))
    for name, part in {"all fits": table, "easy fits": table[table.easy]}.items():
        print(name, pd.crosstab(part.lp, part.outcome, normalize="index", margins=True), sep="\n")
    print("Off by more than is allowed:", table.groupby("outcome").off.agg(["size", "sum"]))
    answered = table[table.outcome == "answered"]
    worst = (answered.error.abs() / answered.allowed).nlargest(5).index
    print(answered.how.value_counts(), table.loc[worst].round(2).to_string(), sep="\n")
