"""Independent answers, shared by the tests and the benchmarks: plain NumPy and closed forms."""

from dataclasses import dataclass

import arviz as az
import numpy as np
import xarray as xr
from scipy import signal, special, stats

ARVIZ_0 = az.__version__.startswith("0.")


def make_fit(**groups):
    """A fit in the installed ArviZ's container, from Datasets or what makes them."""
    datasets = {}
    for name, group in groups.items():
        group = group if isinstance(group, xr.Dataset) else xr.Dataset(group)
        counts = {dim: np.arange(size) for dim, size in group.sizes.items() if dim not in group}
        datasets[name] = group.assign_coords(counts)
    return az.InferenceData(**datasets) if ARVIZ_0 else xr.DataTree.from_dict(datasets)


def groups_of(fit):
    if isinstance(fit, xr.DataTree):
        return {name: node.to_dataset() for name, node in fit.children.items()}
    return {name: fit[name] for name in fit.groups()}


def without(fit, *names):
    return make_fit(**{name: ds for name, ds in groups_of(fit).items() if name not in names})


def log_likelihood(*shape, seed=0, chains=4, draws=500):
    """Normal log densities whose means vary a little over draws."""
    rng = np.random.default_rng(seed)
    residuals = rng.normal(size=shape) + 0.15 * rng.standard_normal((chains, draws, *shape))
    return -0.5 * residuals**2 - 0.9


def plain_waic(ll):
    """elpd_i and p_i of a (chain, draw, ...) array."""
    ll = np.asarray(ll, float).reshape(-1, *ll.shape[2:])
    p_i = ll.var(axis=0, ddof=1)
    return special.logsumexp(ll, axis=0) - np.log(len(ll)) - p_i, p_i


def plain_psis(ll):
    """elpd_loo, k and each chain's elpd_loo for one observation, step by step as in the paper."""
    shape = ll.shape
    ll = np.asarray(ll, float).ravel()
    log_w = ll.min() - ll
    m = int(np.ceil(min(ll.size / 5, 3 * np.sqrt(ll.size))))
    order = np.argsort(log_w)
    cutoff = np.exp(log_w[order[-m - 1]])
    x = np.exp(log_w[order[-m:]]) - cutoff
    points = 30 + int(np.sqrt(m))
    grid = 1 - np.sqrt(points / (np.arange(1, points + 1) - 0.5))
    thetas = 1 / x[-1] + grid / (3 * x[int(m / 4 + 0.5) - 1])
    ks = np.array([np.log1p(-theta * x).mean() for theta in thetas])
    theta = thetas @ special.softmax(m * (np.log(-thetas / ks) - ks - 1))
    k = np.log1p(-theta * x).mean()
    shrunk = (m * k + 5) / (m + 10)
    tail = stats.genpareto.ppf((np.arange(m) + 0.5) / m, shrunk, cutoff, -k / theta)
    log_w[order[-m:]] = np.minimum(np.log(tail), 0)
    above, below = (special.logsumexp(x.reshape(shape), axis=1) for x in (log_w + ll, log_w))
    return special.logsumexp(above) - special.logsumexp(below), shrunk, *(above - below)


def chain_noise(rng, shape, rho=0.0):
    """Standard normals, shaped (chain, draw, ...), with lag-1 correlation rho along draws."""
    noise = rng.standard_normal(shape)
    noise[:, 1:] *= np.sqrt(1 - rho**2)
    return signal.lfilter([1], [1, -rho], noise, axis=1) if rho else noise


@dataclass
class Gaussian:
    """y ~ Normal(X b, noise) with b ~ Normal(0, prior_sd), where everything has a closed form."""

    X: np.ndarray
    y: np.ndarray
    prior_sd: float = 10.0
    noise: float = 1.0

    @classmethod
    def regression(cls, n=100, d=3, prior_sd=10.0, seed=0, size=1.0, true_noise=1.0):
        rng = np.random.default_rng(seed)
        X = np.column_stack([np.ones(n), rng.normal(size=(n, d - 1))])
        return cls(X, X @ np.full(d, size) + true_noise * rng.normal(size=n), prior_sd)

    @classmethod
    def intercepts(cls, groups=20, each=3, seed=0):
        rng = np.random.default_rng(seed)
        X = np.repeat(np.eye(groups), each, axis=0)
        return cls(X, X @ rng.normal(size=groups) + rng.normal(size=len(X)), 1.0)

    @property
    def n(self):
        return len(self.y)

    @property
    def d(self):
        return self.X.shape[1]

    @property
    def information(self):
        return self.X.T @ self.X / self.noise**2

    def posterior(self, beta=1.0):
        cov = np.linalg.inv(beta * self.information + np.eye(self.d) / self.prior_sd**2)
        return cov @ (beta * self.X.T @ self.y / self.noise**2), cov

    def pointwise(self, b):
        z = (self.y - b @ self.X.T) / self.noise
        return -0.5 * z**2 - np.log(self.noise * np.sqrt(2 * np.pi))

    def function(self, point):
        return self.pointwise(point["b"].values)

    def fit(self, seed=0, beta=1.0, chains=4, draws=1000, rho=0.0, lp=True):
        """Exact draws, autocorrelated on request."""
        mean, cov = self.posterior(beta)
        noise = chain_noise(np.random.default_rng(seed), (chains, draws, self.d), rho)
        b = mean + noise @ np.linalg.cholesky(cov).T
        density = {"sample_stats": {"lp": (("chain", "draw"), -0.5 * (noise**2).sum(axis=2))}}
        return make_fit(
            posterior={"b": (("chain", "draw", "coefficient"), b)},
            log_likelihood={"y": (("chain", "draw", "row"), self.pointwise(b))},
            observed_data={"y": ("row", self.y)},
            **(density if lp else {}),
        )

    def moments(self, beta=1.0):
        """The mean and variance of the total log-likelihood."""
        mean, cov = self.posterior(beta)
        spread = self.information @ cov
        slope = self.X.T @ (self.y - self.X @ mean) / self.noise**2
        expected = self.pointwise(mean).sum() - np.trace(spread) / 2
        return expected, np.trace(spread @ spread) / 2 + slope @ cov @ slope

    def _predictive(self):
        mean, cov = self.posterior()
        return self.y - self.X @ mean, np.einsum("ij,jk,ik->i", self.X, cov, self.X)

    @property
    def lppd(self):
        residual, variance = self._predictive()
        return stats.norm.logpdf(residual, 0, np.sqrt(self.noise**2 + variance)).sum()

    def dic(self, penalty):
        mean, variance = self.moments()
        p = {
            "plugin": np.trace(self.information @ self.posterior()[1]),
            "variance": 2 * variance,
            "predictive": 2 * (self.lppd - mean),
        }
        return -2 * mean + p[penalty]

    @property
    def waic(self):
        residual, variance = self._predictive()
        return -2 * (self.lppd - np.sum(variance**2 / 2 + residual**2 * variance) / self.noise**4)

    @property
    def bpic_bias(self):
        """tr(J^-1 I). For a normal posterior, BPIC's other two terms cancel."""
        mean, cov = self.posterior()
        scores = self.X * (self.y - self.X @ mean)[:, None] / self.noise**2
        scores -= mean / self.prior_sd**2 / self.n
        return np.trace(cov @ scores.T @ scores)

    @property
    def looic(self):
        residual, variance = self._predictive()
        kept = 1 - variance / self.noise**2
        return -2 * stats.norm.logpdf(residual / kept, 0, self.noise / np.sqrt(kept)).sum()

    @property
    def beta(self):
        return 1 / np.log(self.n)

    @property
    def wbic(self):
        return -self.moments(self.beta)[0]

    @property
    def free_energy(self):
        """By Bayes' rule at the posterior mean."""
        mean, cov = self.posterior()
        joint = self.pointwise(mean).sum() + stats.norm.logpdf(mean, 0, self.prior_sd).sum()
        return -joint - np.linalg.slogdet(2 * np.pi * cov)[1] / 2


def within_mcse(result, expected, errors=3.0, slack=0.0):
    name = {"loo": "looic"}.get(result.attrs["criterion"], result.attrs["criterion"])
    return abs(float(result[name]) - expected) <= slack + errors * float(result[f"{name}_mcse"])


SCHOOL_EFFECTS = np.array([28.0, 8, -3, 7, -1, 1, 18, 12])  # Rubin (1981)
SCHOOL_ERRORS = np.array([15.0, 10, 16, 11, 9, 11, 10, 18])


def schools(rng, size, beta=1.0, y=SCHOOL_EFFECTS, largest_tau=300.0):
    """Exact draws of mu, tau and theta for the hierarchical model with flat hyperpriors."""
    variance = SCHOOL_ERRORS**2 / beta
    grid = (np.arange(30_000)[:, None] + 0.5) * largest_tau / 30_000
    precision = 1 / (variance + grid**2)
    centre = (precision @ y) / precision.sum(axis=1)
    density = np.log(precision).sum(axis=1) - np.log(precision.sum(axis=1))
    density -= (precision * (y - centre[:, None]) ** 2).sum(axis=1)
    row = rng.choice(len(grid), size, p=special.softmax(density / 2))
    tau, mu = grid[row, 0], rng.normal(centre[row], precision[row].sum(axis=-1) ** -0.5)
    shrunk = 1 / (1 / variance + 1 / tau[..., None] ** 2)
    theta = rng.normal(shrunk * (y / variance + (mu / tau**2)[..., None]), np.sqrt(shrunk))
    return mu, tau, theta


class Quadrature:
    """A two-parameter model on a grid. `pointwise` and `log_prior` take (..., 2) arrays."""

    def __init__(self, pointwise, log_prior, box, points=200):
        self.pointwise, self.log_prior = pointwise, log_prior
        self.cell = np.ptp(box, axis=1) / points
        axes = np.array(box)[:, :1] + self.cell[:, None] * (np.arange(points) + 0.5)
        self.grid = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 2)
        self.ll = pointwise(self.grid)
        self.total, self.prior = self.ll.sum(axis=1), log_prior(self.grid)

    def weights(self, beta=1.0):
        return special.softmax(self.prior + beta * self.total)

    def draws(self, rng, size):
        rows = rng.choice(len(self.grid), size, p=self.weights())
        return self.grid[rows] + self.cell * rng.uniform(-0.5, 0.5, (*size, 2))

    @property
    def wbic(self):
        return -self.weights(1 / np.log(self.ll.shape[1])) @ self.total

    @property
    def free_energy(self):
        return -special.logsumexp(self.prior + self.total) - np.log(self.cell.prod())

    @property
    def looic(self):
        joint = self.prior + self.total
        return -2 * np.sum(special.logsumexp(joint) - special.logsumexp(joint - self.ll.T, axis=1))


def mixture(y):
    """(1 - a) Normal(0, 1) + a Normal(b, 1), with a ~ Uniform(0, 1) and b ~ Normal(0, 2)."""

    def pointwise(point):
        a, b = point[..., :1], point[..., 1:]
        both = np.logaddexp(np.log1p(-a) - y**2 / 2, np.log(a) - (y - b) ** 2 / 2)
        return both - np.log(2 * np.pi) / 2

    return Quadrature(pointwise, lambda p: stats.norm.logpdf(p[..., 1], 0, 2), [(0, 1), (-9, 9)])
