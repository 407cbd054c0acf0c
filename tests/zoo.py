"""The same models in PyMC, NumPyro and Stan, fitted for real."""

import importlib
import os
import shutil
from pathlib import Path

import arviz as az
import numpy as np
import pytest

import arviz_ic as azic

BACKENDS = ("pymc", "numpyro", "stan")
BUILD = Path(__file__).parents[1] / "build" / "stan"

_rng = np.random.default_rng(3)
GROUPED = _rng.normal(1, 1.5, (8, 1)) + _rng.normal(size=(8, 5))
TRIVARIATE = _rng.multivariate_normal([-2, 0, 2], 0.5 + 0.5 * np.eye(3), 40)


def need(module):
    """An optional library. Where CI is set, a skip is a failure: see conftest.py."""
    if importlib.util.find_spec(module) is None:
        pytest.skip(f"{module} is not installed")
    return importlib.import_module(module)


def cmdstan():
    if "CMDSTAN" not in os.environ and not (Path.home() / ".cmdstan").exists():
        pytest.skip("CmdStan is not installed")
    return need("cmdstanpy")


def program(name):
    cmdstanpy = cmdstan()
    source, copy = Path(__file__).parent / "stan" / f"{name}.stan", BUILD / f"{name}.stan"
    copy.parent.mkdir(parents=True, exist_ok=True)
    with need("filelock").FileLock(BUILD / f"{name}.lock"):
        if not copy.exists() or copy.read_text() != source.read_text():
            shutil.copy(source, copy)
        includes = {"include-paths": [str(source.parent)]}
        return cmdstanpy.CmdStanModel(stan_file=copy, stanc_options=includes)


def sample(model, draws=1000, tune=1000, chains=4, seed=1, accept=0.8, cores=1, extra=True):
    """An ordinary fit by the library's usual calls, with its log-likelihood."""
    if isinstance(model, azic.StanModel):
        run = model.cmdstan_model.sample(
            model.data,
            chains=chains,
            iter_warmup=tune,
            iter_sampling=draws,
            seed=seed,
            adapt_delta=accept,
            show_progress=False,
        )
        observed = {"y": np.asarray(model.data["y"])}
        return az.from_cmdstanpy(run, log_likelihood="log_lik", observed_data=observed)
    if isinstance(model, azic.NumPyroModel):
        infer = need("numpyro").infer
        mcmc = infer.MCMC(
            infer.NUTS(model.fn, target_accept_prob=accept),
            num_warmup=tune,
            num_samples=draws,
            num_chains=chains,
            chain_method="sequential",
            progress_bar=False,
        )
        fields = ("potential_energy",) if extra else ()
        mcmc.run(need("jax").random.PRNGKey(seed), *model.args, extra_fields=fields, **model.kwargs)
        return az.from_numpyro(mcmc, log_likelihood=True)
    pm = need("pymc")
    fit = pm.sample(
        draws,
        tune=tune,
        chains=chains,
        cores=cores,
        random_seed=seed,
        target_accept=accept,
        model=model,
        progressbar=False,
        compute_convergence_checks=False,
    )
    pm.compute_log_likelihood(fit, model=model, progressbar=False)
    return fit


def linear(backend, case, variant=0):
    """The model of a `known.Gaussian` case. Variant 4 has a flat prior."""
    X, y, prior_sd, noise = case.X, case.y, float(case.prior_sd), case.noise
    if backend == "stan":
        data = {"N": case.n, "D": case.d, "X": X, "y": y, "prior_sd": prior_sd, "noise": noise}
        return azic.StanModel(program("linear"), data | {"variant": variant})
    if backend == "numpyro":
        numpyro = need("numpyro")
        dist = numpyro.distributions

        def model(X, y):
            flat = dist.ImproperUniform(dist.constraints.real, (), (case.d,))
            b = numpyro.sample("b", flat if variant else dist.Normal(0, prior_sd).expand([case.d]))
            numpyro.sample("y", dist.Normal(X @ b, noise), obs=y)

        return azic.NumPyroModel(model, X, y=y)
    pm = need("pymc")
    with pm.Model(coords={"row": range(case.n), "coefficient": range(case.d)}) as model:
        prior = pm.Flat if variant else lambda name, dims: pm.Normal(name, 0, prior_sd, dims=dims)
        b = prior("b", dims="coefficient")
        pm.Normal("y", pm.Data("X", X) @ b, noise, observed=y, dims="row")
    return model


def hierarchical(backend):
    """Non-centred group means with unknown scales, for GROUPED."""
    groups, repeats = GROUPED.shape
    if backend == "stan":
        return azic.StanModel(program("hierarchical"), {"G": groups, "R": repeats, "y": GROUPED})
    if backend == "numpyro":
        numpyro = need("numpyro")
        dist = numpyro.distributions

        def model(y):
            mu = numpyro.sample("mu", dist.Normal(0, 5))
            tau, sigma = (numpyro.sample(name, dist.HalfNormal(2)) for name in ("tau", "sigma"))
            with numpyro.plate("groups", groups):
                theta = numpyro.deterministic(
                    "theta", mu + tau * numpyro.sample("z", dist.Normal())
                )
            numpyro.sample("y", dist.Normal(theta[:, None], sigma), obs=y)

        return azic.NumPyroModel(model, GROUPED)
    pm = need("pymc")
    with pm.Model(coords={"site": list("hgfedcba"), "repeat": range(repeats)}) as model:
        mu = pm.Normal("mu", 0, 5)
        tau, sigma = pm.HalfNormal("tau", 2), pm.HalfNormal("sigma", 2)
        theta = pm.Deterministic("theta", mu + tau * pm.Normal("z", dims="site"), dims="site")
        pm.Normal("y", theta[:, None], sigma, observed=GROUPED, dims=("site", "repeat"))
    return model


def constrained(backend):
    """An ordered vector, a simplex, a scale and a Cholesky factor, for TRIVARIATE."""
    if backend == "stan":
        return azic.StanModel(program("constrained"), {"N": len(TRIVARIATE), "y": TRIVARIATE})
    if backend == "numpyro":
        numpyro = need("numpyro")
        dist = numpyro.distributions

        def model():
            ordered = dist.transforms.OrderedTransform()
            base = dist.Normal(0, 2).expand([3]).to_event(1)
            mu = numpyro.sample("mu", dist.TransformedDistribution(base, ordered))
            share = numpyro.sample("share", dist.Dirichlet(np.ones(3)))
            scale = numpyro.sample("scale", dist.HalfNormal(5))
            factor = (scale * share)[:, None] * numpyro.sample("L", dist.LKJCholesky(3, 2))
            numpyro.sample("y", dist.MultivariateNormal(mu, scale_tril=factor), obs=TRIVARIATE)

        return azic.NumPyroModel(model)
    pm = need("pymc")
    with pm.Model() as model:
        mu = pm.Normal("mu", [-1, 0, 1], 5, transform=pm.distributions.transforms.ordered)
        sd = pm.Dirichlet("share", np.ones(3)) * pm.HalfNormal("scale", 5)
        packed = pm.LKJCholeskyCov(
            "packed", n=3, eta=2, sd_dist=pm.LogNormal.dist(0, 0.05, shape=3), compute_corr=False
        )
        factor = sd[:, None] * pm.math.expand_packed_triangular(3, packed)
        pm.MvNormal("y", mu, chol=factor, observed=TRIVARIATE)
    return model
