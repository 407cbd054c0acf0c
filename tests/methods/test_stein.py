"""Draws of an approximation are doubtful wherever the model shows it."""

from unittest import mock

import numpy as np
import pytest

import arviz_ic as azic
from tests import known, zoo
from tests.studies import stein

CASE = known.Gaussian.regression(n=60)
CASE.X[:, 2] = CASE.X[:, 1] + 0.2 * CASE.X[:, 2]


def bare_fit(**posterior):
    dims = ("chain", "draw", "coefficient")
    return known.make_fit(posterior={k: (dims[: x.ndim], x) for k, x in posterior.items()})


def mean_field():
    mean, cov = CASE.posterior()
    sd = np.diag(np.linalg.inv(cov)) ** -0.5
    return bare_fit(b=np.random.default_rng(0).normal(mean, sd, (1, 2000, 3)))


def test_true_draws_pass_and_approximations_fail():
    table = stein.study(3, sizes=(2, 10))
    assert (table.fired != table.true).all()


@pytest.mark.parametrize(
    "backend", ["pymc", *(pytest.param(b, marks=pytest.mark.backends) for b in zoo.BACKENDS[1:])]
)
def test_unmarked_mean_field_draws_are_doubtful_and_exact_ones_are_not(backend):
    model = zoo.linear(backend, CASE)
    for criterion in (azic.waic, azic.loo, azic.dic):
        assert "may be variational" in criterion(mean_field(), model).attrs["reasons"]
    exact = azic.waic(bare_fit(b=CASE.fit().posterior["b"].values), model)
    assert not exact.warning and known.within_mcse(exact, CASE.waic)


def test_a_sampled_fit_costs_no_gradient():
    with mock.patch("arviz_ic.models.pymc.adapter.PyMCAdapter.gradient") as gradient:
        assert not azic.waic(CASE.fit(), zoo.linear("pymc", CASE)).warning
    gradient.assert_not_called()


@pytest.mark.backends
def test_numpyro_svi():
    infer, random = zoo.need("numpyro").infer, zoo.need("jax").random
    model = zoo.linear("numpyro", CASE)
    guide = infer.autoguide.AutoNormal(model.fn)
    svi = infer.SVI(model.fn, guide, zoo.need("numpyro").optim.Adam(0.01), infer.Trace_ELBO())
    learnt = svi.run(random.PRNGKey(0), 3000, CASE.X, CASE.y, progress_bar=False).params
    b = guide.sample_posterior(random.PRNGKey(1), learnt, sample_shape=(1, 2000))["b"]
    assert "may be variational" in azic.waic(bare_fit(b=np.asarray(b)), model).attrs["reasons"]
