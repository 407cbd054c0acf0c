"""What is particular to PyMC, Bambi and NumPyro, on real fits."""

import contextlib
import json
from unittest import mock

import arviz as az
import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import arviz_ic as azic
from tests import known, zoo
from tests.known import Gaussian, groups_of, make_fit, plain_waic, within_mcse, without
from tests.references.loo_cases import HERE
from tests.studies import bpic_bias, reduced_rank, tempering

pytestmark = pytest.mark.backends
S = ("chain", "draw")
Y = np.random.default_rng(0).normal(1, 1, 12)
SMALL = {"draws": 200, "tune": 200, "chains": 2}
MEAN = Gaussian(np.ones((12, 1)), Y, prior_sd=1.0)


@pytest.fixture
def pm():
    return zoo.need("pymc")


@pytest.fixture
def numpyro():
    return zoo.need("numpyro")


def draws(fit, name):
    return np.asarray(fit["posterior"][name], float)[..., None]


def assert_waic(result, ll, n):
    assert result.n_data_points == n
    assert result.elpd == pytest.approx(plain_waic(ll)[0].sum(), abs=1e-4)


class TestPyMC:
    @pytest.mark.parametrize("name", ["pumps", "beetles"])
    def test_dic_agrees_with_jags(self, pm, name):
        reference = json.loads((HERE / "jags.json").read_text())[name]
        data = {key: np.array(values) for key, values in reference["data"].items()}
        with pm.Model() as model:
            if name == "pumps":
                theta = pm.Gamma(
                    "theta", pm.Exponential("shape", 1), pm.Gamma("rate", 2, 1), shape=10
                )
                pm.Poisson("y", theta * data["hours"], observed=data["y"])
            else:
                b = pm.Normal("b", 0, 100, shape=2)
                pm.Binomial("y", data["n"], logit_p=b[0] + b[1] * data["dose"], observed=data["y"])
        result = zoo.sample(model, tune=500).dic(model)
        assert within_mcse(result, reference["dic"])
        for key in ("deviance_mean", "p"):  # each has half of DIC's error
            assert result[key] == pytest.approx(reference[key], abs=1.5 * float(result.dic_mcse))

    @pytest.mark.filterwarnings("ignore:Data in")
    def test_imputed_data_and_two_likelihoods(self, pm):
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

    def test_multivariate_truncated_and_censored(self, pm):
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

    def test_changed_data_and_one_compilation(self, pm):
        case = Gaussian.regression()
        model = zoo.linear("pymc", case)
        fit, variables = zoo.sample(model, **SMALL), dict(model.named_vars)
        with mock.patch.object(pm, "compile", side_effect=pm.compile) as compiler:
            fit.dic(model)
        assert compiler.call_count == 1
        fit.wbic(model, sample_kwargs=SMALL)
        assert dict(model.named_vars) == variables and not model.potentials
        pm.set_data({"X": case.X[::-1]}, model=model)
        for given in (fit, without(fit, "log_likelihood")):
            with pytest.raises(ValueError, match="set_data"):
                given.dic(model)

    def test_discrete_parameter(self, pm):
        with pm.Model() as model:
            pm.Normal("y", pm.Bernoulli("on", 0.5) * pm.Normal("mu"), observed=Y - 0.6)
        fit = zoo.sample(model, **SMALL)
        with pytest.raises(ValueError, match=r"'on' is discrete.*penalty='predictive'"):
            fit.dic(model)
        halves = [-Gaussian(MEAN.X, Y - 0.6, 1.0).free_energy, stats.norm.logpdf(Y - 0.6).sum()]
        assert within_mcse(
            azic.free_energy(fit, model, random_seed=0), -special.logsumexp(halves, b=0.5)
        )

    def test_potential_must_be_assigned(self, pm):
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

    def test_no_mode_and_singular_hessian(self, pm):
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

    def test_imputed_counts_do_not_enter_the_deviance(self, pm):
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

    def test_minibatch_is_refused(self, pm):
        with pm.Model() as model:
            pm.Normal("y", pm.Normal("b"), observed=pm.Minibatch(Y, batch_size=4), total_size=12)
        with pytest.raises(ValueError, match="minibatch"):
            without(MEAN.fit(), "log_likelihood").waic(model)

    def test_free_energy_of_a_mixture(self):
        model, exact = tempering.mixture_model()
        assert within_mcse(
            azic.free_energy(zoo.sample(model, **SMALL), model, random_seed=0), exact
        )

    def test_prior_whose_draws_overflow(self, pm):
        with pm.Model() as model:
            pm.Normal("y", 0, pm.math.sqrt(pm.InverseGamma("variance", 0.001, 0.001)), observed=Y)
        fit, exact = zoo.sample(model, **SMALL), -stats.multivariate_t(0 * Y, df=0.002).logpdf(Y)
        assert within_mcse(azic.free_energy(fit, model, random_seed=0), exact)
        with pytest.raises(ValueError, match="overflow"):
            azic.free_energy(fit, model, estimator="stepping stones", random_seed=0)


class TestOtherLibraries:
    @pytest.mark.parametrize("noncentered", [True, False])
    def test_bambi(self, noncentered):
        rng, group = np.random.default_rng(0), np.repeat(np.arange(8), 5)
        x, kind = rng.normal(3, 1, 40), np.arange(40) % 3
        y = zoo.GROUPED.ravel() + x
        data = pd.DataFrame({"y": y, "x": x, "g": group.astype(str), "kind": kind.astype(str)})
        model = zoo.need("bambi").Model("y ~ x + kind + (1 | g)", data, noncentered=noncentered)
        fit = model.fit(cores=1, random_seed=0, progressbar=False, **SMALL)
        computed = fit.dic(model)
        with pytest.raises(ValueError, match=r"model\.backend\.model"):
            make_fit(posterior=groups_of(fit)["posterior"].drop_attrs()).dic(model)
        model.compute_log_likelihood(fit)
        result = fit.dic(model)
        assert result.dic == pytest.approx(float(computed.dic)) and result.n_data_points == 40

        def pointwise(p):
            fixed = p["Intercept"].values + p["x"].values * x + np.append(0, p["kind"])[kind]
            return stats.norm.logpdf(y, fixed + p["1|g"].values[group], p["sigma"].values)

        posterior = groups_of(fit)["posterior"]
        mean = posterior.mean(S)
        if noncentered:
            mean["1|g"] = (posterior["1|g"] / posterior["1|g_sigma"]).mean(S) * mean["1|g_sigma"]
        assert result.deviance_plugin == pytest.approx(-2 * pointwise(mean).sum())
        assert fit.dic(model, point=mean).dic == pytest.approx(float(result.dic))
        tempered = azic.sample_tempered(
            model, 1 / np.log(40), data=fit, random_seed=0, sample_kwargs=SMALL
        )
        first = {
            name: group.isel(chain=0, draw=0, missing_dims="ignore")
            for name, group in groups_of(tempered).items()
        }
        assert first["log_likelihood"]["y"].values == pytest.approx(pointwise(first["posterior"]))
        assert fit.wbic(model, random_seed=0, sample_kwargs=SMALL).wbic == pytest.approx(
            float(tempered.wbic().wbic)
        )

    def test_bambi_has_the_closed_forms(self):
        bambi, case = zoo.need("bambi"), Gaussian.regression(100, 2, 0.1, size=2.0)
        priors = {name: bambi.Prior("Normal", mu=0, sigma=0.1) for name in ("Intercept", "x")}
        data = pd.DataFrame({"y": case.y, "x": case.X[:, 1]})
        model = bambi.Model("y ~ x", data, priors=priors | {"sigma": 1.0}, center_predictors=False)
        fit = model.fit(cores=1, random_seed=0, progressbar=False, **SMALL)
        assert within_mcse(fit.wbic(model, random_seed=0), case.wbic)
        assert within_mcse(azic.free_energy(fit, model, random_seed=0), case.free_energy)

    def test_numpyro_mask_and_factor(self, numpyro):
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

    def test_numpyro_is_checked_by_its_deterministics(self, numpyro):
        def model(x, weight=None):
            mean = numpyro.deterministic(
                "mean", x * numpyro.sample("b", numpyro.distributions.Normal())
            )
            with numpyro.handlers.scale(scale=weight) if weight else contextlib.nullcontext():
                numpyro.sample("y", numpyro.distributions.Normal(mean), obs=Y)

        b, x = np.random.default_rng(0).normal(size=(2, 50)), np.linspace(0, 1, 12)
        fit = make_fit(posterior={"b": (S, b), "mean": ((*S, "row"), b[..., None] * x)})
        assert_waic(
            fit.waic(azic.NumPyroModel(model, x)), stats.norm.logpdf(Y, b[..., None] * x), 12
        )
        with pytest.raises(ValueError, match="'mean' differs"):
            fit.waic(azic.NumPyroModel(model, 0.7 * x))
        with pytest.raises(ValueError, match=r"handlers\.scale"):
            fit.waic(azic.NumPyroModel(model, x, 2.0))
        assert (
            "nothing but its data"
            in make_fit(posterior={"b": (S, b)}).waic(azic.NumPyroModel(model, x)).attrs["notes"]
        )

    def test_numpyro_scan(self, numpyro):
        from numpyro.contrib.control_flow import scan

        def model():
            rho = numpyro.sample("rho", numpyro.distributions.Uniform(-1, 1))
            normal = numpyro.distributions.Normal
            scan(lambda last, y: (numpyro.sample("y", normal(rho * last), obs=y), None), 0.0, Y)

        model = azic.NumPyroModel(model)
        fit, grid = zoo.sample(model, **SMALL), np.linspace(-1, 1, 2001)[:, None]
        total = stats.norm.logpdf(Y, grid * np.append(0, Y[:-1])).sum(axis=1)
        assert 0 < fit.dic(model).p < 1.2
        assert within_mcse(
            fit.wbic(model, random_seed=0), -special.softmax(total / np.log(12)) @ total
        )

    def test_numpyro_enumerated_sites_are_summed_out(self, numpyro):
        def model():
            b, dist = numpyro.sample("b", numpyro.distributions.Normal()), numpyro.distributions
            with numpyro.plate("rows", 12):
                numpyro.sample(
                    "y", dist.Normal(b * numpyro.sample("k", dist.Bernoulli(0.5))), obs=Y
                )

        b = np.random.default_rng(0).normal(size=(2, 50))
        ll = np.log((stats.norm.pdf(Y) + stats.norm.pdf(Y, b[..., None])) / 2)
        assert_waic(make_fit(posterior={"b": (S, b)}).waic(azic.NumPyroModel(model)), ll, 12)

    def test_stan_output_as_arviz_converts_it(self):
        model = zoo.hierarchical("stan")
        run = model.cmdstan_model.sample(model.data, iter_sampling=100, seed=0, show_progress=False)
        ll = run.stan_variable("log_lik")[None]
        assert_waic(az.from_cmdstanpy(run).waic(), ll, 40)
        renamed = az.from_cmdstanpy(run, log_likelihood={"y": "log_lik"})
        assert renamed.dic(model).dic == az.from_cmdstanpy(run).dic(model).dic
        assert_waic(azic.waic(run), ll, 40)

    @pytest.mark.parametrize("noise", [1, 2])
    def test_bpic_estimates_the_bias(self, noise):
        b, p_d = bpic_bias.estimates("numpyro", noise, 8)
        truth = bpic_bias.true_bias(noise, 2000)
        assert b == pytest.approx(truth, rel=0.1) and (noise == 1 or p_d < truth / 2)

    def test_reduced_rank_regression(self):
        one, three = (reduced_rank.score(0, rank, draws=400) for rank in (1, 3))
        assert one.wbic < three.wbic and one.learning_coefficient == pytest.approx(2.5, rel=0.2)
        assert three.learning_coefficient < three.n_parameters / 2 - 3
