"""Draws of an approximation are doubtful wherever the fit shows it."""

import numpy as np
import pytest

import arviz_ic as azic
from tests import known, zoo

CASE = known.Gaussian.regression(n=40)
PER_DRAW = (("chain", "draw"), np.zeros((4, 1000)))


@pytest.mark.parametrize(
    ("marks", "method"),
    [
        ({"pathfinder": {"pareto_k": ((), 0.3)}}, "Pathfinder"),
        ({"fit": {"mean_vector": ("rows", np.zeros(3))}}, "Laplace"),
        ({"sample_stats": {"lp_approx": PER_DRAW}}, "Pathfinder"),
        ({"sample_stats": {"log_g__": PER_DRAW}}, "ADVI"),
        ({"sample_stats": {"log_q": PER_DRAW}}, "Laplace"),
    ],
)
def test_marks_are_read_in_memory_and_from_a_file(marks, method, tmp_path):
    fit = known.make_fit(**known.groups_of(CASE.fit(lp=False)) | marks)
    fit.to_netcdf(str(tmp_path / "fit.nc"))
    for result in (azic.waic(fit), azic.dic(fit), azic.loo(tmp_path / "fit.nc")):
        assert result.warning and method in result.attrs["reasons"]


def test_a_sampler_that_pathfinder_started_is_no_doubt():
    marks = {"pathfinder": {"pareto_k": ((), 0.3)}, "sample_stats": {"diverging": PER_DRAW}}
    assert not known.make_fit(**known.groups_of(CASE.fit()) | marks).waic().warning


@pytest.mark.backends
def test_pymc_advi_is_doubtful_and_one_chain_of_nuts_is_not():
    pm, model = zoo.need("pymc"), zoo.linear("pymc", CASE)
    fit = pm.fit(200, model=model, random_seed=0, progressbar=False).sample(500, random_seed=0)
    pm.compute_log_likelihood(fit, model=model, progressbar=False)
    assert "such as ADVI" in fit.waic().attrs["reasons"]
    sampled = known.without(zoo.sample(model, chains=1), "sample_stats")
    assert not sampled.waic().warning


@pytest.mark.backends
def test_stans_approximations_are_doubtful():
    model = zoo.linear("stan", CASE)
    program = model.cmdstan_model
    runs = {
        "ADVI": program.variational(model.data, seed=1, require_converged=False),
        "Pathfinder": program.pathfinder(model.data, seed=1),
        "Laplace": program.laplace_sample(model.data, seed=1),
    }
    for method, run in runs.items():
        assert method in azic.waic(run).attrs["reasons"]
