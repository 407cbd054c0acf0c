"""Nothing is scored without some evidence that it is a log-likelihood, with its axes known."""

import arviz as az
import numpy as np
import pytest
import xarray as xr
from scipy import stats

import arviz_ic as azic
from tests import zoo
from tests.data.test_absent import fit_of
from tests.data.test_inputs import ARRAY, LL, S, assert_scores
from tests.known import Gaussian, groups_of, make_fit

RNG = np.random.default_rng(0)
COUNTS = RNG.poisson(3, 40)
POISSON = stats.poisson.logpmf(COUNTS, RNG.gamma(COUNTS.sum(), 1 / 40, (4, 500, 1)))
EIGHT = az.load_arviz_data("centered_eight")


@pytest.mark.parametrize("dtype", [int, float])
@pytest.mark.parametrize("name", ["y", "log_lik"])
@pytest.mark.parametrize("wrong", [-POISSON, np.exp(POISSON), -2 * POISSON])
def test_what_cannot_be_a_log_probability(wrong, name, dtype):
    with pytest.raises(ValueError, match="none is negative"):
        fit_of(wrong, COUNTS.astype(dtype), name).waic()
    assert_scores(fit_of(POISSON, COUNTS.astype(dtype), name).waic(), POISSON)


def test_a_narrow_density_over_integers():
    ll = stats.norm.logpdf(COUNTS, COUNTS + RNG.normal(0, 0.07, (4, 500, 40)), 0.1)
    assert (ll.mean(axis=(0, 1)) > 0).all()
    assert_scores(fit_of(ll, COUNTS).waic(), ll)


@pytest.mark.parametrize("extra", [(), ("deviance_dim_0",)])
def test_monitored_deviance(extra):
    deviance = -2 * POISSON.sum(axis=2, keepdims=bool(extra))
    fit = make_fit(posterior={"deviance": ((*S, *extra), deviance), "rate": (S, LL[..., 0])})
    assert fit.dic().dic == pytest.approx(deviance.mean() + deviance.var(ddof=1) / 2)
    with pytest.raises(ValueError, match="needs pointwise"):
        fit.waic()
    with pytest.raises(ValueError, match=r"fit\.dic\(\)"):
        azic.dic(fit["posterior"]["deviance"])


def predictions(draw):
    return xr.Dataset({"y": ((*S, "i"), draw((4, 500, 30)))})


NOT_LOG_LIKELIHOODS = {
    "posterior": EIGHT["posterior"],
    "predictions": EIGHT["posterior_predictive"],
    "predictions as a Dataset": groups_of(EIGHT)["posterior_predictive"],
    "extracted": az.extract(EIGHT),
    "one parameter": az.extract(EIGHT, var_names="theta"),
    "coefficients": groups_of(Gaussian.regression().fit())["posterior"],
    "negative predictions": predictions(lambda size: RNG.normal(-5, 1, size)),
    "narrow predictions": predictions(lambda size: RNG.normal(5, 0.01, size)),
    "binary predictions": predictions(lambda size: 1.0 * (RNG.random(size) < 0.9)),
    "log_liking": make_fit(posterior={"log_liking": ((*S, "i"), LL)}),
}


@pytest.mark.parametrize("name", NOT_LOG_LIKELIHOODS)
def test_other_draws_are_refused(name):
    with pytest.raises(ValueError, match=r"no pointwise log-likelihood|not like a log-likelihood"):
        azic.waic(NOT_LOG_LIKELIHOODS[name])


def test_a_file_with_only_a_posterior(tmp_path):
    groups_of(Gaussian.regression().fit())["posterior"].to_netcdf(tmp_path / "posterior.nc")
    with pytest.raises(ValueError, match="not like a log-likelihood"):
        azic.waic(tmp_path / "posterior.nc")


@pytest.mark.parametrize("noise", [1e-3, 1, 1e3])
@pytest.mark.parametrize(("n", "d"), [(2, 1), (8, 8), (5000, 2)])
def test_bare_log_likelihoods_are_scored(n, d, noise):
    case = Gaussian.regression(n, d, true_noise=noise)
    case.noise = noise
    bare = groups_of(case.fit(draws=200, rho=0.5))["log_likelihood"]
    assert_scores(azic.waic(bare), bare["y"].values)


def test_a_name_vouches_for_an_array():
    odd = RNG.normal(3, 1, LL.shape)
    assert_scores(azic.waic(xr.Dataset({"log_lik": ((*S, "i"), odd), "b": (S, LL[..., 0])})), odd)


@pytest.mark.parametrize("names", [{"chain": "chains"}, {"chain": "Chain", "draw": "Draw"}])
def test_other_spellings_of_the_dims(names):
    result = azic.waic(ARRAY.rename(names))
    assert_scores(result, LL)
    assert result.sizes["chain"] == 4


@pytest.mark.parametrize("name", ["chain_id", "run", "walker"])
def test_a_dim_that_could_be_the_chains(name):
    with pytest.raises(ValueError, match=f"rename.*{name}.*expand_dims"):
        azic.waic(ARRAY.rename(chain=name))
    assert azic.waic(ARRAY.rename(chain=name).expand_dims("chain")).n_data_points == 40


REGRESSION = Gaussian.regression(200).fit(draws=300)["log_likelihood"]["y"].values
AXES = {
    "NumPyro's": REGRESSION.reshape(1200, 200, 1),
    "few draws first": REGRESSION[0, :150, :, None],
    "R's": REGRESSION.swapaxes(0, 1),
    "observations first": REGRESSION.transpose(2, 0, 1),
    "draws last": REGRESSION.swapaxes(1, 2),
}


@pytest.mark.parametrize("name", AXES)
def test_unlabelled_axes_in_another_order(name):
    with pytest.raises(ValueError, match=r"axes must be \(chain, draw"):
        azic.waic(AXES[name])


@pytest.mark.backends
def test_stan_warm_up_is_not_blamed_on_the_posterior():

    model = zoo.linear("stan", Gaussian.regression(60, 3))
    options = {"iter_warmup": 300, "iter_sampling": 400, "seed": 1, "show_progress": False}
    run = model.cmdstan_model.sample(model.data, save_warmup=True, **options)
    assert run.draws_pd(inc_warmup=True)["divergent__"].any() and not run.divergences.any()
    fit = az.from_cmdstanpy(run, log_likelihood="log_lik", save_warmup=True)
    assert "diverged" not in fit.waic().attrs["reasons"]
    assert fit.dic(model, point="mode").p == pytest.approx(3, abs=0.3)
