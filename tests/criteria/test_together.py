"""Features that meet on one model."""

import numpy as np
import pytest

import arviz_ic as azic
from tests import zoo
from tests.known import Gaussian, groups_of, make_fit, within_mcse

pytestmark = pytest.mark.backends
Y = zoo.GROUPED


def centred(backend, df=None):
    """Group means around 0, normal or else Student-t, with an unknown scale."""
    if backend == "numpyro":
        numpyro = zoo.need("numpyro")
        dist = numpyro.distributions

        def model():
            tau = numpyro.sample("tau", dist.Gamma(8, 4))
            with numpyro.plate("groups", len(Y)):
                u = numpyro.sample("u", dist.StudentT(df, 0, tau) if df else dist.Normal(0, tau))
            numpyro.sample("y", dist.Normal(u[:, None]), obs=Y)

        return azic.NumPyroModel(model)
    pm = zoo.need("pymc")
    with pm.Model() as model:
        tau = pm.Gamma("tau", 8, 4)
        u = pm.StudentT("u", df, sigma=tau, shape=8) if df else pm.Normal("u", 0, tau, shape=8)
        pm.Normal("y", u[:, None], observed=Y)
    return model


@pytest.mark.parametrize("backend", ["pymc", "numpyro"])
def test_integration_and_refits_on_one_centred_model(backend):
    model = centred(backend)
    fit = zoo.sample(model, draws=500, tune=300, chains=2)
    before = azic.loo(fit, model, integrate="u")
    refitted = azic.kfold(fit, model, folds=8, group_by=np.repeat(np.arange(8), 5))
    assert within_mcse(refitted, float(before.looic), slack=3 * float(before.looic_mcse))
    assert azic.loo(fit, model, integrate="u").identical(before)
    with pytest.raises(ValueError, match="priors or data are not the fit's"):
        fit.waic(centred(backend, df=2), integrate="u")


def test_no_bridge_from_draws_that_are_not_the_posterior():
    case = Gaussian.regression(60, 3)
    model, groups = zoo.linear("pymc", case), groups_of(case.fit(lp=False))
    mean = case.posterior()[0]
    narrow = make_fit(posterior={"b": mean + (groups["posterior"]["b"] - mean) / 2})
    result = azic.free_energy(narrow, model, random_seed=0)
    assert result.attrs["estimator"] == "stepping stones" and within_mcse(result, case.free_energy)
    assert "free_energy" not in narrow.wbic(model, random_seed=0)
    tempered = case.fit(beta=0.2).wbic(model, sampled_beta=0.2, random_seed=0)
    assert "free_energy" not in tempered and within_mcse(tempered, case.wbic)
