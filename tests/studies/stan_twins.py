"""The data of each program in tests/stan/styles, and the same model in NumPyro."""

import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from numpyro import sample
from scipy import special

from tests.known import SCHOOL_EFFECTS, SCHOOL_ERRORS

numpyro.enable_x64()
rng = np.random.default_rng(0)
N = 80
X, GROUP = rng.normal(size=(N, 2)), np.arange(N) % 8
SIGNAL = 0.5 + X @ [0.7, -0.4]
EFFECTS = 0.8 * rng.normal(size=8)[GROUP]
TIMES = rng.weibull(1.5, N)


def vector(distribution, size):
    return distribution.expand([size]).to_event(1)


def regression(x, y, **_):
    mean = sample("alpha", dist.Normal(0, 10)) + x @ sample("beta", vector(dist.Normal(0, 2.5), 2))
    sample("y", dist.Normal(mean, sample("sigma", dist.Exponential(1))), obs=y)


def logistic(x, y, **_):
    alpha, beta = (
        sample("alpha", dist.StudentT(4, 0, 2)),
        sample("beta", vector(dist.Normal(0, 2), 2)),
    )
    sample("y", dist.Bernoulli(logits=alpha + x @ beta), obs=y)


def radon(county, floor_measure, y, **_):
    between, within = (sample(name, dist.HalfNormal(1)) for name in ("sigma_alpha", "sigma_y"))
    centre, beta = (sample(name, dist.Normal(0, 10)) for name in ("mu_alpha", "beta"))
    alpha = sample("alpha", vector(dist.Normal(centre, between), 8))
    sample("y", dist.Normal(alpha[county - 1] + beta * floor_measure, within), obs=y)


def brms(X, Y, J_1, **_):
    sd = sample("sd", dist.FoldedDistribution(dist.StudentT(3, 0, 2.5)))
    mean = (X[:, 1:] - X[:, 1:].mean(axis=0)) @ sample("b", vector(dist.Normal(), 2))
    mean += sample("Intercept", dist.StudentT(3, 1, 2.5))
    sample(
        "y",
        dist.Poisson(jnp.exp(mean + sd * sample("z", vector(dist.Normal(), 8))[J_1 - 1])),
        obs=Y,
    )


def truncated(U, y, **_):
    mu, sigma = sample("mu", dist.Normal()), sample("sigma", dist.LogNormal(0, 0.5))
    sample("y", dist.TruncatedNormal(mu, sigma, high=U), obs=y)


def mixture(y, **_):
    # The midpoint and the gap of two ordered Normal(0, 4) means
    middle, gap = sample("middle", dist.Normal(0, 8**0.5)), sample("gap", dist.HalfNormal(32**0.5))
    share, sigma = sample("share", dist.Uniform()), sample("sigma", dist.LogNormal(0, 0.5))
    parts = dist.Normal(middle + gap * jnp.array([-0.5, 0.5]), sigma)
    sample(
        "y", dist.MixtureSameFamily(dist.Categorical(jnp.array([share, 1 - share])), parts), obs=y
    )


def cholesky(y, **_):
    mu, tau = (
        sample("mu", vector(dist.Normal(0, 5), 3)),
        sample("tau", vector(dist.HalfNormal(2.5), 3)),
    )
    factor = tau[:, None] * sample("L", dist.LKJCholesky(3, 2))
    sample("y", dist.MultivariateNormal(mu, scale_tril=factor), obs=y)


def inflated(y, **_):
    gate, rate = sample("theta", dist.Uniform()), sample("lambda", dist.Gamma(2, 0.5))
    sample("y", dist.ZeroInflatedPoisson(gate, rate), obs=y)


def survival(t, censored, **_):
    shape, scale = sample("shape", dist.Gamma(4, 3)), sample("scale", dist.LogNormal(0, 1))
    events = dist.Weibull(scale, shape).log_prob(t)
    numpyro.factor("y", jnp.where(censored, -((t / scale) ** shape), events))


def schools(y, sigma, **_):
    mu, tau = sample("mu", dist.Normal(0, 5)), sample("tau", dist.HalfNormal(5))
    sample("y", dist.Normal(mu + tau * sample("eta", vector(dist.Normal(), 8)), sigma), obs=y)


def flat(x, y, **_):
    line, positive = (
        dist.ImproperUniform(support, (), ())
        for support in (dist.constraints.real, dist.constraints.positive)
    )
    mean = sample("alpha", line) + sample("beta", line) * x
    sample("y", dist.Normal(mean, sample("sigma", positive)), obs=y)


def entangled(y, **_):
    sample("y", dist.Poisson(sample("lambda", dist.Gamma(2, 0.5))), obs=y)


DATA = {
    regression: {"K": 2, "x": X, "y": SIGNAL + rng.normal(size=N)},
    logistic: {"K": 2, "x": X, "y": rng.binomial(1, special.expit(SIGNAL))},
    radon: {
        **{"J": 8, "county": GROUP + 1, "floor_measure": X[:, 0]},
        "y": 2 * EFFECTS + X[:, 0] + 0.5 * rng.normal(size=N),
    },
    brms: {
        **{"K": 3, "Kc": 2, "N_1": 8, "M_1": 1, "J_1": GROUP + 1, "prior_only": 0},
        **{"X": np.column_stack([np.ones(N), X]), "Z_1_1": np.ones(N)},
        "Y": rng.poisson(np.exp(SIGNAL + EFFECTS)),
    },
    truncated: {"U": 1.0, "y": (lambda y: y[y < 1][:N])(rng.normal(size=2 * N))},
    mixture: {"K": 2, "y": rng.choice([-4, 4], N, p=[0.4, 0.6]) + rng.normal(size=N)},
    cholesky: {"K": 3, "y": rng.multivariate_normal([-2, 0, 2], 0.5 + 0.5 * np.eye(3), N)},
    inflated: {"y": rng.binomial(1, 0.7, N) * rng.poisson(3, N)},
    survival: {"t": np.minimum(TIMES, 1.2), "censored": (TIMES > 1.2).astype(int)},
    schools: {"J": 8, "y": SCHOOL_EFFECTS, "sigma": SCHOOL_ERRORS},
    flat: {"x": X[:, 0], "y": SIGNAL + rng.normal(size=N)},
    entangled: {"y": rng.poisson(3, N)},
}
