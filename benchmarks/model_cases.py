"""The four models that `benchmarks.models` times. Each function builds its model anew."""

import numpy as np
from scipy import special

import arviz_ic as azic
from tests import zoo
from tests.known import Gaussian

_rng = np.random.default_rng(0)
REGRESSION = Gaussian.regression(n=200, d=10, prior_sd=10.0)
GROUPS = 85
GROUP, X = _rng.integers(GROUPS, size=5000), _rng.normal(size=5000)
LEVELS = _rng.normal(1, 0.5, GROUPS)[GROUP] + 0.5 * X + _rng.normal(size=5000)
PREDICTORS = _rng.normal(size=(50_000, 10))
EVENTS = _rng.binomial(1, special.expit(PREDICTORS @ np.linspace(-1, 1, 10)))
MIXED = _rng.normal(np.where(_rng.random(1000) < 0.3, -2, 2))


def _pymc(name):
    import pymc as pm

    with pm.Model() as model:
        if name == "multilevel":
            a = pm.Normal("a", pm.Normal("mu", 0, 5), pm.HalfNormal("tau", 2), shape=GROUPS)
            mean = a[GROUP] + pm.Normal("b", 0, 5) * X
            pm.Normal("y", mean, pm.HalfNormal("sigma", 2), observed=LEVELS)
        elif name == "logistic":
            pm.Bernoulli("y", logit_p=PREDICTORS @ pm.Normal("b", 0, 2, shape=10), observed=EVENTS)
        else:
            means = pm.Normal("means", [-1, 1], 3)
            share, sigma = pm.Dirichlet("share", np.ones(2)), pm.HalfNormal("sigma", 2)
            pm.NormalMixture("y", share, means, sigma, observed=MIXED)
    return model


def _numpyro(name):
    from numpyro import distributions as dist
    from numpyro import sample

    def multilevel():
        mu, tau = sample("mu", dist.Normal(0, 5)), sample("tau", dist.HalfNormal(2))
        a = sample("a", dist.Normal(mu, tau).expand([GROUPS]))
        mean = a[GROUP] + sample("b", dist.Normal(0, 5)) * X
        sample("y", dist.Normal(mean, sample("sigma", dist.HalfNormal(2))), obs=LEVELS)

    def logistic():
        b = sample("b", dist.Normal(0, 2).expand([10]))
        sample("y", dist.Bernoulli(logits=PREDICTORS @ b), obs=EVENTS)

    def mixture():
        means = sample("means", dist.Normal(np.array([-1.0, 1.0]), 3))
        share = dist.Categorical(sample("share", dist.Dirichlet(np.ones(2))))
        parts = dist.Normal(means, sample("sigma", dist.HalfNormal(2)))
        sample("y", dist.MixtureSameFamily(share, parts), obs=MIXED)

    return azic.NumPyroModel({f.__name__: f for f in (multilevel, logistic, mixture)}[name])


NAMES = ("regression", "multilevel", "logistic", "mixture")
LIBRARIES = {"pymc": _pymc, "numpyro": _numpyro}


def build(library, name):
    return zoo.linear(library, REGRESSION) if name == "regression" else LIBRARIES[library](name)
