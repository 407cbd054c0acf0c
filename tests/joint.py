"""Models with one joint observation, and what follows from their mean and covariance."""

from dataclasses import dataclass

import numpy as np
import xarray as xr
from scipy import special, stats

import arviz_ic as azic
from tests import zoo
from tests.known import chain_noise, make_fit

N = 24
TIME = np.arange(N)
SMOOTH = np.exp(-(np.subtract.outer(TIME, TIME) ** 2) / 18)


def autoregression(rho, start=2.0, constant=0.0):
    """The mean and covariance of a series with unit noise, whose first values are independent."""
    lags, first = np.eye(N), len(rho) > TIME
    for lag, value in enumerate(rho, 1):
        lags -= value * np.eye(N, k=-lag) * ~first[:, None]
    inverse = np.linalg.inv(lags)
    root = inverse * np.where(first, start, 1.0)
    return inverse @ (constant * ~first), root @ root.T


@dataclass
class Vector:
    """y ~ Normal or Student-t(level x shape, cov), where the level is Normal(0, 3)."""

    y: np.ndarray
    shape: np.ndarray
    cov: np.ndarray
    nu: float | None = None

    def log_density(self, level, seen):
        """Of the values that are seen, at each level."""
        if not seen.any():
            return 0 * level
        residual, cov = (self.y - level[:, None] * self.shape)[:, seen], self.cov[seen][:, seen]
        if self.nu is None:
            return stats.multivariate_normal(cov=cov).logpdf(residual)
        return stats.multivariate_t(shape=cov, df=self.nu).logpdf(residual)

    def evidence(self, seen):
        level, step = np.linspace(-25, 25, 4001, retstep=True)
        joint = self.log_density(level, seen) + stats.norm.logpdf(level, 0, 3)
        return special.logsumexp(joint) + np.log(step)

    @property
    def loo(self):
        return np.array([self.evidence(TIME >= 0) - self.evidence(i != TIME) for i in TIME])

    @property
    def lfo(self):
        return np.diff([self.evidence(i > TIME) for i in range(N + 1)])

    def fit(self, draws=1000):
        """Exact draws, by inverting the posterior's distribution function."""
        level = np.linspace(-25, 25, 20001)
        weights = special.softmax(
            self.log_density(level, TIME >= 0) + stats.norm.logpdf(level, 0, 3)
        )
        uniform = special.ndtr(chain_noise(np.random.default_rng(0), (4, draws)))
        values = np.interp(uniform, np.cumsum(weights) - weights / 2, level)
        total = self.log_density(values.ravel(), TIME >= 0).reshape(values.shape)
        dims = ("chain", "draw")
        return make_fit(
            posterior={"level": (dims, values)},
            log_likelihood={"y": (dims, total)},
            observed_data=xr.Dataset({"y": ("time", self.y)}),
            sample_stats={"diverging": (dims, np.zeros(values.shape, bool))},
        )


def vector(library, kind, outlier=0.0):
    """A case, and its model."""
    rng = np.random.default_rng(0)
    shape, cov = {
        "ar": autoregression([0.5, 0.3], constant=1.0),
        "walk": (np.ones(N), np.minimum.outer(TIME, TIME) + 1.0),
        "state space": (np.ones(N), autoregression([0.7], start=1.0)[1]),
    }.get(kind, (1 + 5 * outlier * (TIME == 12), SMOOTH + 0.25 * np.eye(N)))
    y = rng.multivariate_normal(shape, cov) + 12 * outlier * (TIME == 12)
    case = Vector(y, shape, cov, 4.0 if kind == "student" else None)
    return case, {"pymc": _pymc, "numpyro": _numpyro}[library](kind, case)


def _pymc(kind, case):
    pm = zoo.need("pymc")
    with pm.Model(coords={"time": TIME}) as model:
        level, data = pm.Normal("level", 0, 3), {"observed": case.y, "dims": "time"}
        if kind == "normal":
            pm.MvNormal("y", level * case.shape, case.cov, **data)
        elif kind == "student":
            pm.MvStudentT("y", nu=case.nu, mu=level * case.shape, scale=case.cov, **data)
        elif kind == "ar":
            start = pm.Normal.dist(0, 2)
            pm.AR("y", pm.math.stack([level, 0.5, 0.3]), constant=True, init_dist=start, **data)
        else:
            pm.GaussianRandomWalk("y", init_dist=pm.Normal.dist(level), **data)
    return model


def _numpyro(kind, case):
    numpyro = zoo.need("numpyro")
    dist = numpyro.distributions

    def model():
        mean = numpyro.sample("level", dist.Normal(0, 3)) * case.shape
        if kind == "normal":
            fn = dist.MultivariateNormal(mean, case.cov)
        elif kind == "student":
            fn = dist.MultivariateStudentT(case.nu, mean, np.linalg.cholesky(case.cov))
        else:
            noise = dist.Normal().expand([N, 1]).to_event(2)
            steps = [
                dist.transforms.RecursiveLinearTransform(np.array([[0.7]])),
                dist.transforms.ReshapeTransform((N,), (N, 1)),
                dist.transforms.AffineTransform(mean, 1.0),
            ]
            fn = dist.TransformedDistribution(noise, steps)
        numpyro.sample("y", fn, obs=case.y)

    return azic.NumPyroModel(model)


def gaussian_process(x, y):
    pm = zoo.need("pymc")
    with pm.Model() as model:
        length, size = pm.LogNormal("length", 0, 0.5), pm.LogNormal("size", 0, 0.5)
        gp = pm.gp.Marginal(cov_func=size**2 * pm.gp.cov.ExpQuad(1, length))
        x, y = pm.Data("x", x[:, None]), pm.Data("outcome", y)
        gp.marginal_likelihood("y", x, y, pm.LogNormal("noise", -1, 0.5))
    return model
