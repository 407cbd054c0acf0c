"""One joint observation, point by point, against ratios of marginal likelihoods."""

import functools

import numpy as np
import pytest
from scipy import stats

import arviz_ic as azic
from arviz_ic.likelihood.conditional import Conditionals, Steps
from arviz_ic.likelihood.focus import focused
from arviz_ic.methods.cross_validation import repair
from tests import joint, zoo
from tests.joint import TIME, N
from tests.known import make_fit
from tests.multilevel import flat

backends = pytest.mark.backends
vector = functools.cache(joint.vector)
KINDS = [
    ("pymc", "normal"),
    ("pymc", "student"),
    ("pymc", "ar"),
    ("pymc", "walk"),
    ("numpyro", "normal"),
    ("numpyro", "student"),
    ("numpyro", "state space"),
]


def close(result, exact):
    error = float(result[f"{'looic' if 'looic' in result else 'lfo'}_mcse"]) / 2
    return abs(float(result.elpd) - exact.sum()) < 3.5 * error + 0.01


def test_an_autoregression_is_scored_point_by_point():
    case, model = vector("pymc", "ar")
    fit = case.fit()
    result = azic.loo(fit, model)
    assert close(result, case.loo) and not result.warning and result.elpd_i.dims == ("time",)
    assert float(azic.waic(fit, model).elpd) == pytest.approx(case.loo.sum(), abs=0.1)
    summary = " ".join(result.ic.summary().split())
    assert "not forecasting" in summary and "azic.lfo(fit, model" in summary

    whole = azic.dic(fit, model)
    assert whole.n_data_points == 1
    assert float(whole.deviance_mean) == pytest.approx(-2 * fit.log_likelihood["y"].values.mean())
    with pytest.raises(ValueError, match="pass the PyMC or NumPyro model"):
        azic.loo(fit)
    with pytest.raises(ValueError, match="do not add up"):
        azic.loo(fit, model, group_by=TIME // 2)
    with pytest.raises(ValueError, match="only one total"):
        azic.kfold(fit, model)


@backends
@pytest.mark.parametrize(("library", "kind"), KINDS)
def test_terms_at_each_draw(library, kind):
    case, model = vector(library, kind)
    fit = case.fit(draws=5)
    density = functools.partial(case.log_density, flat(fit, "level"))
    exact = {
        Conditionals: [density(TIME >= 0) - density(i != TIME) for i in TIME],
        Steps: [density(i >= TIME) - density(i > TIME) for i in TIME],
    }
    for points, terms in exact.items():
        with focused(fit, model, {}, None, points) as observations:
            found = observations.bound.model.pointwise(observations.bound.draws)["y"]
        assert found == pytest.approx(np.transpose(terms), abs=1e-8 if library == "pymc" else 1e-4)


@backends
@pytest.mark.parametrize(("library", "kind"), [("pymc", "ar"), ("numpyro", "student")])
def test_forecasts(library, kind):
    case, model = vector(library, kind)
    result = azic.lfo(case.fit(), model, min_observations=6)
    assert close(result, case.lfo[6:]) and not result.warning and result.n_data_points == N - 6


@backends
@pytest.mark.parametrize("method", ["moment matching", "refit"])
def test_an_outlier_is_left_out_of_the_joint_density(method, monkeypatch):
    case, model = vector("numpyro", "normal", outlier=1.0)
    if method == "refit":
        monkeypatch.setattr(repair, "_matched", lambda *_: [])
    result = azic.loo(case.fit(), model)
    assert result.estimated_by[12] == method and result.n_high_k == 0 and close(result, case.loo)


@backends
def test_a_gaussian_process():
    x = np.linspace(0, 5, 12)
    y = np.sin(x) + 0.3 * np.random.default_rng(0).normal(size=12)
    draws = np.exp(0.3 * np.random.default_rng(1).normal(size=(3, 2, 5)))
    names = ("length", "size", "noise")
    fit = make_fit(posterior={n: (("chain", "draw"), d) for n, d in zip(names, draws, strict=True)})
    with focused(fit, joint.gaussian_process(x, y), {}, None, Conditionals) as observations:
        found = observations.bound.model.pointwise(observations.bound.draws)["y"]
    for row, (length, size, noise) in zip(found, draws.reshape(3, -1).T, strict=True):
        cov = size**2 * np.exp(-((np.subtract.outer(x, x) / length) ** 2) / 2)
        cov += (noise**2 + 1e-6) * np.eye(12)
        others = (stats.multivariate_normal.logpdf(y[k], cov=cov[k][:, k]) for k in np.eye(12) == 0)
        assert row == pytest.approx(stats.multivariate_normal.logpdf(y, cov=cov) - [*others])


@backends
@pytest.mark.parametrize("kind", ["heavy steps", "odd start", "counts", "positive"])
def test_other_densities_are_refused(kind):
    pm, y = zoo.need("pymc"), np.random.default_rng(0).normal(size=N)
    with pm.Model() as model:
        level = pm.Normal("level")
        if kind == "heavy steps":
            start, step = pm.Normal.dist(level), pm.StudentT.dist(300)
            pm.RandomWalk("y", init_dist=start, innovation_dist=step, observed=y)
        elif kind == "odd start":
            pm.AR("y", [level], init_dist=pm.Laplace.dist(0, 100), observed=y)
        elif kind == "counts":
            pm.Multinomial("y", 6, pm.math.softmax(level * np.arange(3)), observed=[1, 2, 3])
    if kind == "positive":
        numpyro = zoo.need("numpyro")

        def function():
            scale = np.e ** numpyro.sample("level", numpyro.distributions.Normal())
            fn = numpyro.distributions.HalfNormal(scale).expand([N]).to_event(1)
            numpyro.sample("y", fn, obs=np.abs(y) + 5)

        model = azic.NumPyroModel(function)
    fit = make_fit(posterior={"level": (("chain", "draw"), y.reshape(2, -1) / 4)})
    with pytest.raises(ValueError, match="not exactly normal or Student-t"):
        azic.waic(fit, model)


@backends
def test_several_vectors_stay_one_observation_each():
    pm, y = zoo.need("pymc"), np.random.default_rng(0).normal(size=(6, 4))
    with pm.Model() as model:
        pm.MvNormal("y", pm.Normal("level") * np.ones(4), np.eye(4) + 1, observed=y)
    fit = make_fit(posterior={"level": (("chain", "draw"), y.reshape(2, -1))})
    assert azic.waic(fit, model).n_data_points == 6
