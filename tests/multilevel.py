"""Multilevel models in every library, with marginal likelihoods worked out independently."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special, stats

import arviz_ic as azic
from arviz_ic.likelihood.focus import focused
from arviz_ic.likelihood.scan import scan_of
from tests import zoo


def terms(fit, model, integrate, **choice):
    """What is scored, as (draw, unit)."""
    with focused(fit, model, choice, integrate) as observations:
        scan = scan_of(observations, loo=False)
        return np.array([*scan.columns(observations.bound.draws, np.arange(scan.n))]).T


def worst_total(ours, exact):
    return np.abs((ours - exact).sum(axis=1)).max()


def flat(fit, name):
    values = np.asarray(fit.posterior[name], float)
    return values.reshape(-1, *values.shape[2:])


def fit_of(model, draws=300, tune=300, chains=2, **options):
    if not hasattr(model, "formula"):
        return zoo.sample(model, draws, tune, chains, **options)
    quiet = {"progressbar": False, "compute_convergence_checks": False}
    return model.fit(draws, tune=tune, chains=chains, cores=1, random_seed=1, **quiet)


@dataclass
class Groups:
    """y ~ X (b + u[g]), where each group's u is normal with the Cholesky factor `chol`."""

    g: np.ndarray
    X: np.ndarray
    y: np.ndarray
    binary: bool = False

    @classmethod
    def simulate(cls, groups, each, effects=1, binary=False, sd=1.0, seed=0):
        rng = np.random.default_rng(seed)
        g = rng.permutation(np.arange(round(groups * each)) % groups)
        X = np.column_stack([np.ones(g.size), rng.normal(size=(g.size, effects - 1))])
        u = sd * rng.multivariate_normal(np.zeros(effects), 0.5 + np.eye(effects) / 2, groups)
        eta = np.sum(X * (0.5 + u[g]), axis=1)
        y = rng.binomial(1, special.expit(eta)) if binary else rng.normal(eta)
        return cls(g, X, y, binary)

    @property
    def shape(self):
        return int(self.g.max()) + 1, self.X.shape[1]

    def model(self, library, centred=False):
        return getattr(self, f"_{library}")(centred)

    def _pymc(self, centred):
        pm, (groups, k) = zoo.need("pymc"), self.shape
        with pm.Model(coords={"site": range(groups), "effect": range(k)}) as model:
            b, dims = pm.Normal("b", 0, 2, dims="effect"), ("site", "effect")
            if k == 1:
                chol = pm.HalfNormal("tau", 2) * np.ones((1, 1))
            else:
                chol = pm.LKJCholeskyCov("cov", n=k, eta=2, sd_dist=pm.HalfNormal.dist(2))[0]
            pm.Deterministic("chol", chol)
            if centred:
                u = pm.MvNormal("u", np.zeros(k), chol=chol, dims=dims)
            else:
                u = pm.Deterministic("u", pm.Normal("z", dims=dims) @ chol.T, dims=dims)
            eta = ((b + u)[self.g] * self.X).sum(axis=1)
            if self.binary:
                pm.Bernoulli("y", logit_p=eta, observed=self.y)
            else:
                pm.Normal("y", eta, pm.HalfNormal("sigma", 2), observed=self.y)
        return model

    def _numpyro(self, centred):
        numpyro, (groups, k) = zoo.need("numpyro"), self.shape
        dist, sample = numpyro.distributions, numpyro.sample

        def model():
            b = sample("b", dist.Normal(0, 2).expand([k]))
            factor = sample("L", dist.LKJCholesky(k, 2)) if k > 1 else np.ones((1, 1))
            tau = sample("tau", dist.HalfNormal(2).expand([k]))
            chol = numpyro.deterministic("chol", tau[:, None] * factor)
            if centred:
                u = sample("u", dist.MultivariateNormal(0.0, scale_tril=chol).expand([groups]))
            else:
                z = sample("z", dist.Normal().expand([groups, k]).to_event(2))
                u = numpyro.deterministic("u", z @ chol.T)
            eta = ((b + u)[self.g] * self.X).sum(axis=1)
            if self.binary:
                sample("y", dist.Bernoulli(logits=eta), obs=self.y)
            else:
                sample("y", dist.Normal(eta, sample("sigma", dist.HalfNormal(2))), obs=self.y)

        return azic.NumPyroModel(model)

    def _stan(self, centred, heavy=False):
        sizes = dict(zip("NGK", (self.g.size, *self.shape), strict=True))
        flags = {"binary": int(self.binary), "centred": int(centred), "heavy": int(heavy)}
        data = {"g": self.g + 1, "X": self.X, "y": self.y}
        return azic.StanModel(zoo.program("effects"), sizes | flags | data)

    def _bambi(self, centred):
        """Bambi's effects are uncorrelated."""
        data = pd.DataFrame({"y": self.y, "site": self.g, "x": self.X[:, -1]})
        formula = "y ~ (1 | site)" if self.shape[1] == 1 else "y ~ x + (x | site)"
        family = "bernoulli" if self.binary else "gaussian"
        return zoo.need("bambi").Model(formula, data, family=family, noncentered=not centred)

    def exact(self, fit):
        """Each group's marginal log-likelihood at each draw."""
        k = self.shape[1]
        if "Intercept" in fit.posterior:
            b = np.column_stack([flat(fit, name) for name in ("Intercept", "x")[:k]])
            sds = np.column_stack([flat(fit, f"{name}|site_sigma") for name in "1x"[:k]])
            chol = sds[:, None] * np.eye(k)
        else:
            b, chol = flat(fit, "b"), flat(fit, "chol")
        groups = [(self.X[self.g == j], self.y[self.g == j]) for j in range(self.shape[0])]
        if self.binary:
            return np.column_stack([_dense(y, b[:, 0], chol[:, 0, 0]) for _, y in groups])
        return np.column_stack(
            [normal_group(*group, b, chol, flat(fit, "sigma")) for group in groups]
        )


def normal_group(X, y, b, chol, sigma):
    """log Normal(y | X b, sigma^2 I + X chol chol' X'), by Woodbury's identity."""
    A, r = X @ chol / sigma[:, None, None], (y - b @ X.T) / sigma[:, None]
    inner, pulled = np.eye(X.shape[1]) + A.mT @ A, A.mT @ r[..., None]
    squares = np.sum(r**2, axis=1) - (pulled.mT @ np.linalg.solve(inner, pulled)).ravel()
    log_det = np.linalg.slogdet(inner)[1] + len(y) * np.log(2 * np.pi * sigma**2)
    return -(squares + log_det) / 2


def _dense(y, mean, sd):
    z, step = np.linspace(-9, 9, 1801, retstep=True)
    eta = mean[:, None] + sd[:, None] * z
    log_f = y.sum() * eta - y.size * np.logaddexp(0, eta) + stats.norm.logpdf(z)
    return special.logsumexp(log_f, axis=1) + np.log(step)


def counts(n=60, shape=1.5, seed=0):
    rng = np.random.default_rng(seed)
    return rng.poisson(8 * rng.gamma(shape, 1 / shape, n))


def count_model(library, y, mixed=True):
    """Poisson-gamma, or the negative binomial that it amounts to."""
    if library == "numpyro":
        numpyro = zoo.need("numpyro")
        dist, sample = numpyro.distributions, numpyro.sample

        def function():
            mean, shape = sample("mean", dist.LogNormal(2, 1)), sample("shape", dist.LogNormal())
            u = sample("u", dist.Gamma(shape, shape).expand([y.size]))
            sample("y", dist.Poisson(mean * u), obs=y)

        return azic.NumPyroModel(function)
    pm = zoo.need("pymc")
    with pm.Model(coords={"row": range(y.size)}) as model:
        mean, shape = pm.LogNormal("mean", 2, 1), pm.LogNormal("shape", 0, 1)
        if mixed:
            pm.Poisson("y", mean * pm.Gamma("u", shape, shape, dims="row"), observed=y, dims="row")
        else:
            pm.NegativeBinomial("y", mu=mean, alpha=shape, observed=y, dims="row")
    return model


def negative_binomial(y, mean, shape):
    return stats.nbinom.logpmf(y, shape[..., None], (shape / (shape + mean))[..., None])
