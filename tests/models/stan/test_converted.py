"""What is particular to Stan's fits in ArviZ, on real fits."""

import arviz as az
import pytest

import arviz_ic as azic
from tests import zoo
from tests.models.shared import assert_waic

pytestmark = pytest.mark.backends


def test_stan_output_as_arviz_converts_it():
    model = zoo.hierarchical("stan")
    run = model.cmdstan_model.sample(model.data, iter_sampling=100, seed=0, show_progress=False)
    ll = run.stan_variable("log_lik")[None]
    assert_waic(az.from_cmdstanpy(run).waic(), ll, 40)
    renamed = az.from_cmdstanpy(run, log_likelihood={"y": "log_lik"})
    assert renamed.dic(model).dic == az.from_cmdstanpy(run).dic(model).dic
    assert_waic(azic.waic(run), ll, 40)
