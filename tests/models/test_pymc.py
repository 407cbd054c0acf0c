"""What is particular to PyMC, on real fits."""

import gc
import json
import subprocess
import sys
import weakref
from unittest import mock

import numpy as np
import pytest
import xarray as xr
from scipy import special, stats

import arviz_ic as azic
from arviz_ic.models import adapt
from tests import known, zoo
from tests.known import Gaussian, groups_of, make_fit, within_mcse, without
from tests.models.shared import MEAN, SMALL, S, Y, assert_waic, draws, total_prior_mass
from tests.references.loo_cases import HERE
from tests.studies import tempering

pytestmark = pytest.mark.backends


@pytest.mark.parametrize("name", ["pumps", "beetles"])
def test_dic_agrees_with_jags(pm, name):
    reference = json.loads((HERE / "jags.json").read_text())[name]
    data = {key: np.array(values) for key, values in reference["data"].items()}
    with pm.Model() as model:
        if name == "pumps":
            theta = pm.Gamma("theta", pm.Exponential("shape", 1), pm.Gamma("rate", 2, 1), shape=10)
            pm.Poisson("y", theta * data["hours"], observed=data["y"])
        else:
            b = pm.Normal("b", 0, 100, shape=2)
            pm.Binomial("y", data["n"], logit_p=b[0] + b[1] * data["dose"], observed=data["y"])
    result = zoo.sample(model, tune=500).dic(model)
    assert within_mcse(result, reference["dic"])
    for key in ("deviance_mean", "p"):  # each has half of DIC's error
        assert result[key] == pytest.approx(reference[key], abs=1.5 * float(result.dic_mcse))


@pytest.mark.filterwarnings("ignore:Data in")
def test_imputed_data_and_two_likelihoods(pm):
    counts = np.arange(5)
    with pm.Model() as model:
        mu = pm.Normal("mu", initval=0.5)
        pm.Normal("y", mu, observed=np.where(np.arange(12) < 3, np.nan, Y))
        pm.Poisson("count", pm.math.exp(mu), observed=counts)
    fit = pm.sample(model=model, cores=1, random_seed=0, progressbar=False, **SMALL)
    ll = np.dstack(
        [
            stats.norm.logpdf(Y[3:], draws(fit, "mu")),
            stats.poisson.logpmf(counts, np.exp(draws(fit, "mu"))),
        ]
    )
    assert_waic(fit.waic(model, combine="concat"), ll, 14)
    model.set_initval(mu, None)  # which PyMC's own function needs
    pm.compute_log_likelihood(fit, model=model, progressbar=False)
    assert_waic(fit.waic(combine="concat"), ll, 14)
    assert_waic(fit.waic(model, var_name="y_observed"), ll[..., :9], 9)
    assert fit.dic(model, combine="concat").p == pytest.approx(0.9, abs=0.3)
    # With the counts held in the prior, only y is tempered.
    grid = np.linspace(-3, 4, 2000)[:, None]
    total = stats.norm.logpdf(Y[3:], grid).sum(axis=1)
    prior = stats.poisson.logpmf(counts, np.exp(grid)).sum(axis=1) - grid[:, 0] ** 2 / 2
    exact = -special.softmax(prior + total / np.log(9)) @ total
    assert within_mcse(fit.wbic(model, var_name="y_observed", random_seed=0), exact)


def test_multivariate_truncated_and_censored(pm):
    pairs, positive, capped = Y.reshape(6, 2), np.abs(Y), np.minimum(Y, 1.2)
    with pm.Model() as model:
        mu = pm.Normal("mu")
        pm.MvNormal("pairs", mu * np.ones(2), np.eye(2), observed=pairs)
        pm.TruncatedNormal("positive", mu, 1, lower=0, observed=positive)
        pm.Censored("capped", pm.Normal.dist(mu), None, 1.2, observed=capped)
    fit = zoo.sample(model, **SMALL)
    mu = draws(fit, "mu")
    expected = {
        "pairs": stats.norm.logpdf(pairs, mu[..., None]).sum(axis=-1),
        "positive": stats.norm.logpdf(positive, mu) - stats.norm.logcdf(mu),
        "capped": np.where(Y > 1.2, stats.norm.logsf(1.2, mu), stats.norm.logpdf(Y, mu)),
    }
    for name, ll in expected.items():
        for result in (
            fit.waic(var_name=name),
            without(fit, "log_likelihood").waic(model, var_name=name),
        ):
            assert_waic(result, ll, ll.shape[-1])
            assert result.attrs["fingerprint"]


def test_changed_data_are_refused_and_the_model_is_untouched(pm):
    case = Gaussian.regression()
    model = zoo.linear("pymc", case)
    fit, variables, state = case.fit(), dict(model.named_vars), set(vars(model))
    fit = make_fit(**groups_of(fit), constant_data={"X": (("row", "coefficient"), case.X)})
    assert within_mcse(fit.wbic(model, random_seed=0), case.wbic)
    assert dict(model.named_vars) == variables and set(vars(model)) == state
    pm.set_data({"X": case.X[::-1]}, model=model)
    for given in (fit, without(fit, "log_likelihood")):
        with pytest.raises(ValueError, match="set_data"):
            given.dic(model)


def test_compiled_functions_are_reused_and_then_freed(pm):
    nutpie, case = zoo.need("nutpie"), Gaussian.regression()
    model = zoo.linear("pymc", case)
    calls = (azic.waic, azic.dic, azic.bpic, azic.wbic)
    for call in calls:
        call(case.fit(), model)
    other = Gaussian(case.X[::-1].copy(), case.y)
    pm.set_data({"X": other.X}, model=model)
    with (
        mock.patch.object(pm, "compile", side_effect=AssertionError("compiled again")),
        mock.patch.object(nutpie, "compile_pymc_model", side_effect=AssertionError),
    ):
        results = [call(other.fit(), model) for call in calls]
    assert within_mcse(results[0], other.waic) and within_mcse(results[3], other.wbic, errors=5)
    alive = weakref.ref(model)
    del model
    gc.collect()
    assert alive() is None


def test_edits_to_the_model_are_noticed(pm):
    y, fit = (
        Y.copy(),
        make_fit(posterior={"mu": (S, np.random.default_rng(0).normal(size=(2, 50)))}),
    )
    with pm.Model() as model:
        mu = pm.Normal("mu")
        pm.Normal("y", mu, observed=y)
    assert_waic(fit.waic(model), stats.norm.logpdf(Y, draws(fit, "mu")), 12)
    held = model.rvs_to_values[model["y"]].data
    held[3] += 1
    assert_waic(fit.waic(model), stats.norm.logpdf(held, draws(fit, "mu")), 12)
    with model:
        pm.Normal("more", mu, 2, observed=Y[:4])
    assert_waic(fit.waic(model, var_name="more"), stats.norm.logpdf(Y[:4], draws(fit, "mu"), 2), 4)


def test_priors_that_are_called_normalised_integrate_to_one(pm):
    transforms = pm.distributions.transforms
    known_to = [
        lambda: pm.HalfStudentT("x", 5),
        lambda: pm.TruncatedNormal("x", 1, lower=0, upper=2),
        lambda: pm.Beta("x", 2, 3),
        lambda: pm.Dirichlet("x", np.array([1.0, 2, 3])),
        lambda: pm.ZeroSumNormal("x", shape=3),
    ]
    unknown = [
        lambda: pm.Normal("x", shape=2, transform=transforms.ordered),
        lambda: pm.Normal("x", default_transform=transforms.log),
        lambda: pm.Uniform("x", -1, 1, default_transform=transforms.Interval(0, 1)),
        lambda: pm.VonMises("x"),
        lambda: pm.HalfFlat("x"),
        lambda: pm.CustomDist("x", logp=lambda x: -(x**2)),
    ]
    for declare in known_to + unknown:
        with pm.Model() as model:
            declare()
        adapter = adapt(model, xr.Dataset(), [])
        assert adapter.normalised == (declare in known_to)
        if adapter.normalised:
            assert total_prior_mass(adapter) == pytest.approx(1, abs=2e-3)


def test_labelled_tensors(pm):
    dims = zoo.need("pymc.dims")
    with pm.Model(coords={"kind": range(3), "row": range(4)}) as model:
        effect = dims.ZeroSumNormal("effect", core_dims="kind")
        y = dims.as_xtensor(Y.reshape(4, 3), dims=("row", "kind"))
        dims.Normal("y", effect, dims.HalfNormal("sigma"), observed=y, dims=("row", "kind"))
    fit = azic.sample_tempered(model, 1.0, random_seed=0, sample_kwargs=SMALL)
    effect, sigma = (np.asarray(fit["posterior"][name]) for name in ("effect", "sigma"))
    ll = stats.norm.logpdf(Y.reshape(4, 3), effect[:, :, None], sigma[..., None, None])
    assert_waic(fit.waic(model), ll, 12)
    assert "'effect' was normalised" in fit.dic(model, point="median").attrs["notes"]


def test_likelihood_with_no_gradient(pm):
    tensor = zoo.need("pytensor.tensor")
    total = zoo.need("pytensor.compile.ops").wrap_py([tensor.dscalar], [tensor.dvector])(
        lambda b: stats.norm.logpdf(Y, b)
    )
    with pm.Model() as model:
        pm.Potential("y", total(pm.Normal("b", shape=1)[0]))
    fit = make_fit(posterior=groups_of(MEAN.fit())["posterior"])
    result = fit.wbic(model, var_name="y", random_seed=0, sample_kwargs={"chains": 1, "draws": 500})
    assert within_mcse(result, MEAN.wbic)


def test_imputed_values_are_not_parameters(pm):
    with pytest.warns(UserWarning, match="imputed"), pm.Model() as model:
        pm.Normal("y", pm.Normal("mu"), observed=np.where(np.arange(12) < 3, np.nan, Y))
    fit, case = zoo.sample(model, **SMALL), Gaussian(MEAN.X[3:], Y[3:], 1.0)
    result = fit.wbic(model, random_seed=0)
    assert result.n_parameters == 1 and within_mcse(result, case.wbic)
    with pytest.raises(ValueError, match=r"imputed 'y_unobserved'.*observed rows"):
        azic.bpic(fit, model)


def test_discrete_parameter(pm):
    with pm.Model() as model:
        pm.Normal("y", pm.Bernoulli("on", 0.5) * pm.Normal("mu"), observed=Y - 0.6)
    fit = zoo.sample(model, **SMALL)
    with pytest.raises(ValueError, match=r"'on' is discrete.*penalty='predictive'"):
        fit.dic(model)
    halves = [-Gaussian(MEAN.X, Y - 0.6, 1.0).free_energy, stats.norm.logpdf(Y - 0.6).sum()]
    assert within_mcse(
        azic.free_energy(fit, model, random_seed=0), -special.logsumexp(halves, b=0.5)
    )


def test_discrete_chains_do_not_run_a_script_again(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import pymc as pm, arviz_ic\n"
        "print('started', flush=True)\n"
        "with pm.Model() as model:\n"
        "    pm.Normal('y', pm.Bernoulli('on', 0.5), observed=[0.1, 0.9, 0.4, 0.7, 0.2])\n"
        "    fit = pm.sample(100, tune=100, chains=2, cores=1, quiet=True, progressbar=False)\n"
        "print(fit.wbic(model).attrs['criterion'])\n"
    )
    said = subprocess.run([sys.executable, script], capture_output=True, text=True)
    assert said.stdout.split() == ["started", "wbic"], said.stderr


def test_potential_must_be_assigned(pm):
    with pm.Model() as model:
        mu = pm.Normal("mu")
        pm.Normal("y", mu, observed=Y[:8])
        pm.Potential("rest", pm.logp(pm.Normal.dist(mu), Y[8:]))
    fit = zoo.sample(model, **SMALL)
    assert fit.dic(model, var_name="y").n_data_points == 8
    assert "'rest' is not data" in fit.dic(model, var_name="y").attrs["left_out"]
    for call in (
        azic.waic,
        azic.dic,
        azic.wbic,
        azic.free_energy,
        azic.bpic,
        lambda _, m: azic.sample_tempered(m, 0.5),
    ):
        with pytest.raises(ValueError, match=r"'rest' could belong.*var_name=\['y', 'rest'\]"):
            call(fit, model)
    assert within_mcse(
        fit.wbic(model, var_name=["y", "rest"], combine="concat", random_seed=0), MEAN.wbic
    )
    given_rest = MEAN.free_energy - Gaussian(MEAN.X[8:], Y[8:], 1.0).free_energy
    assert within_mcse(azic.free_energy(fit, model, var_name="y", random_seed=0), given_rest)


def test_no_mode_and_singular_hessian(pm):
    mu, tau, theta = known.schools(np.random.default_rng(0), (4, 200))
    posterior = {"mu": (S, mu), "tau": (S, tau), "theta": ((*S, "school"), theta)}
    fit = make_fit(
        posterior=posterior | {"z": ((*S, "school"), (theta - mu[..., None]) / tau[..., None])}
    )
    for centred, message in ((True, "no posterior mode"), (False, "singular")):
        with pm.Model() as model:
            mu, tau = pm.Flat("mu"), pm.HalfNormal("tau", 1 if not centred else 10)
            theta = (
                pm.Normal("theta", mu, tau, shape=8)
                if centred
                else mu + tau * pm.Normal("z", shape=8)
            )
            pm.Normal("y", theta, known.SCHOOL_ERRORS, observed=known.SCHOOL_EFFECTS)
        with pytest.raises(ValueError, match=message):
            azic.bpic(fit, model)


def test_imputed_counts_do_not_enter_the_deviance(pm):
    counts, rate = (
        np.array([1, 4, 2, np.nan]),
        np.random.default_rng(0).gamma(8, 1 / 4, (2, 200)),
    )
    with pytest.warns(UserWarning, match="imputed"), pm.Model() as model:
        pm.Poisson("y", pm.Exponential("rate", 1), observed=counts)
    imputed = np.random.default_rng(1).poisson(rate)[..., None]
    fit = make_fit(posterior={"rate": (S, rate), "y_unobserved": ((*S, "i"), imputed)})
    expected = -2 * stats.poisson.logpmf(counts[:3], rate.mean()).sum()
    assert fit.dic(model).deviance_plugin == pytest.approx(expected)


def test_minibatch_is_refused(pm):
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("b"), observed=pm.Minibatch(Y, batch_size=4), total_size=12)
    with pytest.raises(ValueError, match="minibatch"):
        without(MEAN.fit(), "log_likelihood").waic(model)


def test_free_energy_of_a_mixture():
    model, exact = tempering.mixture_model()
    assert within_mcse(azic.free_energy(zoo.sample(model, **SMALL), model, random_seed=0), exact)


def test_prior_whose_draws_overflow(pm):
    with pm.Model() as model:
        pm.Normal("y", 0, pm.math.sqrt(pm.InverseGamma("variance", 0.001, 0.001)), observed=Y)
    fit = zoo.sample(model, **SMALL)
    with pytest.raises(ValueError, match="overflow"):
        azic.free_energy(fit, model, estimator="stepping stones", random_seed=0)
    exact = -stats.multivariate_t(np.zeros(12), df=0.002).logpdf(Y)
    assert within_mcse(azic.free_energy(fit, model, random_seed=0), exact)
