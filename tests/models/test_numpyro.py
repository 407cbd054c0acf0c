"""What is particular to NumPyro, on real fits."""

import contextlib
import gc
import weakref
from unittest import mock

import numpy as np
import pytest
import xarray as xr
from scipy import special, stats

import arviz_ic as azic
from arviz_ic.models import adapt
from tests import zoo
from tests.known import Gaussian, make_fit, within_mcse, without
from tests.models.shared import MEAN, SMALL, S, Y, assert_waic, draws, total_prior_mass
from tests.studies import bpic_bias, reduced_rank

pytestmark = pytest.mark.backends


def test_mask_and_factor(numpyro):
    dist, kept = numpyro.distributions, np.arange(12) < 9

    def model(y):
        mu = numpyro.sample("mu", dist.Normal())
        numpyro.factor("pull", -0.5 * mu**2)
        with numpyro.plate("rows", 12), numpyro.handlers.mask(mask=kept):
            numpyro.sample("y", dist.Normal(mu), obs=y)

    model = azic.NumPyroModel(model, np.where(kept, Y, -99))
    fit, case = zoo.sample(model, **SMALL), Gaussian(MEAN.X[:9], Y[:9], 0.5**0.5)
    for result in (fit.waic(), without(fit, "log_likelihood").waic(model)):
        assert_waic(result, stats.norm.logpdf(Y[:9], draws(fit, "mu")), 9)
    with pytest.raises(ValueError, match="'pull' could belong"):
        fit.wbic(model)
    assert within_mcse(fit.wbic(model, var_name="y", random_seed=0), case.wbic)
    with pytest.raises(TypeError, match="NumPyroModel"):
        fit.dic(model.fn)


def test_is_checked_by_its_deterministics(numpyro):
    def model(x, weight=None):
        mean = numpyro.deterministic(
            "mean", x * numpyro.sample("b", numpyro.distributions.Normal())
        )
        with numpyro.handlers.scale(scale=weight) if weight else contextlib.nullcontext():
            numpyro.sample("y", numpyro.distributions.Normal(mean), obs=Y)

    b, x = np.random.default_rng(0).normal(size=(2, 50)), np.linspace(0, 1, 12)
    fit = make_fit(posterior={"b": (S, b), "mean": ((*S, "row"), b[..., None] * x)})
    assert_waic(fit.waic(azic.NumPyroModel(model, x)), stats.norm.logpdf(Y, b[..., None] * x), 12)
    with pytest.raises(ValueError, match="'mean' differs"):
        fit.waic(azic.NumPyroModel(model, 0.7 * x))
    with pytest.raises(ValueError, match=r"handlers\.scale"):
        fit.waic(azic.NumPyroModel(model, x, 2.0))
    assert (
        "nothing but its data"
        in make_fit(posterior={"b": (S, b)}).waic(azic.NumPyroModel(model, x)).attrs["notes"]
    )


def test_scan(numpyro):
    from numpyro.contrib.control_flow import scan

    def model():
        rho = numpyro.sample("rho", numpyro.distributions.Uniform(-1, 1))
        normal = numpyro.distributions.Normal
        scan(lambda last, y: (numpyro.sample("y", normal(rho * last), obs=y), None), 0.0, Y)

    model = azic.NumPyroModel(model)
    fit, grid = zoo.sample(model, **SMALL), np.linspace(-1, 1, 2001)[:, None]
    total = stats.norm.logpdf(Y, grid * np.append(0, Y[:-1])).sum(axis=1)
    assert 0 < fit.dic(model).p < 1.2
    assert within_mcse(fit.wbic(model, random_seed=0), -special.softmax(total / np.log(12)) @ total)


def sampled(numpyro, fn, *args, **kwargs):
    sizes = {"num_warmup": 300, "num_samples": 500, "num_chains": 2, "chain_method": "vectorized"}
    mcmc = numpyro.infer.MCMC(numpyro.infer.NUTS(fn), progress_bar=False, **sizes)
    mcmc.run(zoo.need("jax").random.PRNGKey(0), *args, **kwargs)
    return mcmc


def test_an_mcmc_object_carries_its_model(numpyro):
    case = Gaussian.regression(60, 3)
    model, y = zoo.linear("numpyro", case), case.y.copy()
    mcmc = sampled(numpyro, model.fn, case.X, y=y)
    dic, wbic = azic.dic(mcmc), azic.wbic(mcmc, random_seed=0)
    assert within_mcse(dic, case.dic("plugin")) and "deviance_plugin" in dic
    assert within_mcse(wbic, case.wbic) and wbic.attrs["estimator"] == "tempered"
    assert within_mcse(azic.loo(mcmc), case.looic) and within_mcse(azic.waic(mcmc), case.waic)
    assert within_mcse(azic.free_energy(mcmc, random_seed=0), case.free_energy)
    assert azic.bpic(mcmc).n_parameters == 3
    table = azic.compare({"own": mcmc, "exact": case.fit()})
    assert table.elpd_diff.abs().max() < 0.3 and "not checked" not in table.attrs["notes"]
    tempered = azic.sample_tempered(None, case.beta, data=mcmc, random_seed=0)
    assert tempered.wbic().wbic == pytest.approx(float(wbic.wbic))
    y[7] += 1
    with pytest.raises(ValueError, match="has changed"):
        azic.waic(mcmc)
    unrun = numpyro.infer.MCMC(numpyro.infer.NUTS(model.fn), num_warmup=1, num_samples=1)
    with pytest.raises(ValueError, match=r"run\(\) first"):
        azic.waic(unrun)


def test_enumerated_sites_are_summed_out(numpyro):
    zoo.need("funsor")
    dist = numpyro.distributions

    def model(of=slice(None)):
        b = numpyro.sample("b", dist.Normal())
        with numpyro.plate("rows", 12):
            k = numpyro.sample("k", dist.Bernoulli(0.3), infer={"enumerate": "parallel"})
            numpyro.sample("y", dist.Normal(b * k[..., of]), obs=Y)

    def pointwise(b):
        return np.log(0.7 * stats.norm.pdf(Y) + 0.3 * stats.norm.pdf(Y, b))

    mcmc, grid = sampled(numpyro, model), np.linspace(-6, 6, 2001)
    b, total = np.asarray(mcmc.get_samples(True)["b"], float), pointwise(grid[:, None]).sum(axis=1)
    assert_waic(azic.waic(mcmc), pointwise(b[..., None]), 12)
    exact = -special.softmax(total / np.log(12) - grid**2 / 2) @ total
    assert within_mcse(azic.wbic(mcmc, random_seed=0), exact)
    in_pairs = azic.NumPyroModel(model, np.arange(12) // 2)
    with pytest.raises(ValueError, match=r"'k'.*belongs to one observation"):
        make_fit(posterior={"b": (S, b)}).waic(in_pairs)


def test_a_param_needs_its_learnt_value(numpyro):
    def model():
        b, noise = numpyro.sample("b", numpyro.distributions.Normal()), numpyro.param("noise", 5.0)
        numpyro.sample("y", numpyro.distributions.Normal(b, noise), obs=Y)

    infer = numpyro.infer
    guide = infer.autoguide.AutoNormal(model)
    svi = infer.SVI(model, guide, numpyro.optim.Adam(0.05), infer.Trace_ELBO())
    key = zoo.need("jax").random.PRNGKey(0)
    params = svi.run(key, 500, progress_bar=False).params
    b = np.asarray(guide.sample_posterior(key, params, sample_shape=(1, 400))["b"], float)
    fit, noise = make_fit(posterior={"b": (S, b)}), float(params["noise"])
    with pytest.raises(ValueError, match=r"'noise' is a numpyro\.param.*handlers\.substitute"):
        fit.waic(azic.NumPyroModel(model))
    learnt = azic.NumPyroModel(numpyro.handlers.substitute(model, data=params))
    assert noise < 2
    assert_waic(fit.waic(learnt), stats.norm.logpdf(Y, b[..., None], noise), 12)


def test_a_sparse_dirichlet_names_the_precision(numpyro):
    dist, counts = numpyro.distributions, np.array([20, 9, 1, 0, 0])

    def model():
        shares = numpyro.sample("shares", dist.Dirichlet(np.full(5, 0.1)))
        numpyro.sample("y", dist.Categorical(shares), obs=np.repeat(range(5), counts))

    shares = np.random.default_rng(0).dirichlet(0.1 + counts, (2, 200))
    fit = make_fit(posterior={"shares": ((*S, "kind"), shares)})
    with pytest.raises(ValueError, match="enable_x64"):
        fit.wbic(azic.NumPyroModel(model), random_seed=0)
    tempered = 0.1 + counts / np.log(30)
    with zoo.need("jax").enable_x64():
        result = fit.wbic(azic.NumPyroModel(model), random_seed=0)
    assert within_mcse(
        result, -counts @ (special.digamma(tempered) - special.digamma(tempered.sum()))
    )


def test_odeint_has_no_bpic(numpyro):
    from jax.experimental.ode import odeint

    def model():  # a straight line, the long way
        b = numpyro.sample("b", numpyro.distributions.Normal().expand([1]))
        level = odeint(lambda x, t, b: b, np.zeros(1), np.array([0.0, 1.0]), b)[1]
        numpyro.sample("y", numpyro.distributions.Normal(level), obs=Y)

    model = azic.NumPyroModel(model)
    assert within_mcse(MEAN.fit().dic(model, point="mode"), MEAN.dic("plugin"), slack=0.1)
    with pytest.raises(ValueError, match=r"odeint.*Use waic"):
        azic.bpic(MEAN.fit(), model)


def test_compiled_functions_follow_what_the_model_reads(numpyro):
    y, settings, kept = np.tile(Y, 1000), {"noise": 1.0}, np.arange(12_000) > 0

    def fn(y):
        b = numpyro.sample("b", numpyro.distributions.Normal())
        numpyro.sample("y", numpyro.distributions.Normal(b, settings["noise"]).mask(kept), obs=y)

    def check():
        adapter = adapt(azic.NumPyroModel(fn, y), xr.Dataset(), [])
        expected = kept * stats.norm.logpdf(y, 0.5, settings["noise"])
        assert adapter.pointwise({"b": np.array([0.5])})["y"][0] == pytest.approx(expected, 1e-5)

    check()
    with mock.patch("jax.stages.Lowered.compile", side_effect=AssertionError("compiled again")):
        check()
    y[6000] += 1
    check()
    settings["noise"] = 2.0
    check()
    kept = ~kept  # a large array in the closure
    check()
    alive = weakref.ref(fn)
    fn = None
    gc.collect()
    assert alive() is None


def test_priors_that_are_called_normalised_integrate_to_one(numpyro):
    dist = numpyro.distributions
    known_to = [
        dist.HalfNormal(2),
        dist.TruncatedNormal(1, low=0, high=2),
        dist.Dirichlet(np.array([1.0, 2, 3])),
        dist.ZeroSumNormal(1, (3,)),
    ]
    unknown = [
        dist.Normal().mask(False),
        dist.VonMises(0, 1),
        dist.ImproperUniform(dist.constraints.positive, (), ()),
    ]
    for number, prior in enumerate(known_to + unknown):
        adapter = adapt(azic.NumPyroModel(numpyro.sample, "x", prior), xr.Dataset(), [])
        assert adapter.normalised == (number < len(known_to))
        if adapter.normalised:
            assert total_prior_mass(adapter) == pytest.approx(1, abs=2e-3)


@pytest.mark.parametrize("noise", [1, 2])
def test_bpic_estimates_the_bias(noise):
    b, p_d = bpic_bias.estimates("numpyro", noise, 8)
    truth = bpic_bias.true_bias(noise, 2000)
    assert b == pytest.approx(truth, rel=0.1) and (noise == 1 or p_d < truth / 2)


def test_reduced_rank_regression():
    one, three = (reduced_rank.score(0, rank, draws=400) for rank in (1, 3))
    assert one.wbic < three.wbic and one.learning_coefficient == pytest.approx(2.5, rel=0.2)
    assert three.learning_coefficient < three.n_parameters / 2 - 3
