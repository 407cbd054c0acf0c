"""Every library samples prior x exp(sum of weight x log-likelihood), against closed forms."""

import contextlib
import functools
import signal
import threading
import time

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import arviz_ic as azic
from arviz_ic.likelihood.observations import observations_of
from arviz_ic.likelihood.scan import scan_of
from arviz_ic.methods.sampling.refits import Refits
from arviz_ic.results.diagnostics import mcse
from tests import zoo
from tests.known import Gaussian, make_fit, within_mcse
from tests.models.shared import S
from tests.studies import hard_tempering

pytestmark = pytest.mark.backends
LIBRARIES = (*zoo.BACKENDS, "bambi")
CASE = Gaussian.regression(n=60, d=3)
# Fitted as exp(b) under a standard normal prior. The first value is the one that binds.
EDGY = np.array([3.0, 0.9, 0.5, 0.2, 0.7, 0.4, 0.8, 0.1])


@contextlib.contextmanager
def refits_of(fit, model, sample_kwargs=None, **choice):
    with observations_of(fit, model, choice) as observations:
        yield Refits(scan_of(observations, loo=False), 0, sample_kwargs)


def regression(library, case):
    """The model, exact draws from it, and the name of its coefficients."""
    if library != "bambi":
        return zoo.linear(library, case), case.fit(), "b"
    bambi, b = zoo.need("bambi"), case.fit()["posterior"]["b"].values
    data = pd.DataFrame({"y": case.y} | {f"x{i}": x for i, x in enumerate(case.X.T)})
    priors = {"c(x0, x1, x2)": bambi.Prior("Normal", mu=0, sigma=case.prior_sd), "sigma": 1.0}
    model = bambi.Model("y ~ 0 + c(x0, x1, x2)", data, priors=priors)
    model.build()
    return model, make_fit(posterior={"c(x0, x1, x2)": ((*S, "i"), b)}), "c(x0, x1, x2)"


shared_regression = functools.cache(lambda library: regression(library, CASE))


def assert_mean(trace, expected):
    assert abs(trace.mean() - expected) < 4 * mcse(trace.reshape(4, -1))


def assert_posterior(b, case, weights):
    root = np.sqrt(np.broadcast_to(weights, case.n))
    mean, cov = Gaussian(case.X * root[:, None], case.y * root, case.prior_sd).posterior()
    for z in np.linalg.solve(np.linalg.cholesky(cov), (b - mean).T):
        assert_mean(z, 0)
        assert_mean(z**2, 1)


@pytest.mark.parametrize("library", LIBRARIES)
def test_weights_give_the_closed_form(library):
    model, fit, name = shared_regression(library)
    mixed = np.resize([0, 0, 0, 1, 0.3, 0, 0.01], CASE.n)
    with refits_of(fit, model) as refits:
        for weights in (1.0, 0.2, 0.0, mixed, 1.0 * (np.arange(CASE.n) >= 55)):
            run = refits.run(weights)
            assert_posterior(run.points[name], CASE, weights)
        expected = CASE.pointwise(run.points[name].astype(float)) @ mixed
        assert refits.log_likelihood(run, mixed).ravel() == pytest.approx(expected, rel=1e-4)

        z, cells = refits.model.unconstrain(run.points), refits.cell_weights(mixed)
        expected += stats.norm.logpdf(run.points[name], 0, CASE.prior_sd).sum(axis=1)
        assert np.ptp(refits.model.log_density(z, cells) - expected) < 0.01


@pytest.mark.parametrize("library", LIBRARIES)
def test_a_group_has_one_weight(library):
    model, fit, name = shared_regression(library)
    groups, weights = np.arange(CASE.n) % 3, np.array([0, 1, 0.5])
    with refits_of(fit, model, group_by=groups) as refits:
        assert_posterior(refits.run(weights).points[name], CASE, weights[groups])


@pytest.mark.parametrize("library", LIBRARIES)
def test_changed_data_are_sampled(library):
    case, weights = Gaussian.regression(n=60, d=3), np.resize([0, 1, 0.3], 60)
    model, fit, name = regression(library, case)
    with refits_of(fit, model) as refits:
        refits.run(weights, draws=10)
    case.X[:, 1] *= -2  # in place, which NumPyro's and Stan's arguments see
    other, fit, _ = regression(library, case)
    if library == "pymc":
        zoo.need("pymc").set_data({"X": case.X}, model=model)
    with refits_of(fit, other if library == "bambi" else model) as refits:
        assert_posterior(refits.run(weights).points[name], case, weights)


def edgy(library, kind):
    """Where exp(b) is below a value, its log density is -inf ("bound") or NaN ("shift")."""
    if library == "stan":
        data = {"N": len(EDGY), "y": EDGY, "shifted": int(kind == "shift")}
        return azic.StanModel(zoo.program("edgy"), data)
    if library == "numpyro":
        numpyro, jnp = zoo.need("numpyro"), zoo.need("jax.numpy")

        def model():
            edge = jnp.exp(numpyro.sample("b", numpyro.distributions.Normal()))
            bound = jnp.where(edge > EDGY, -jnp.log(edge), -jnp.inf)
            numpyro.factor("y", bound if kind == "bound" else -jnp.sqrt(edge - EDGY))

        return azic.NumPyroModel(model)
    pm = zoo.need("pymc")
    if library == "bambi":
        bambi = zoo.need("bambi")

        def distribution(name, mu, **kwargs):
            def logp(y, edge):
                return (
                    pm.logp(pm.Uniform.dist(0, edge), y)
                    if kind == "bound"
                    else -((edge - y) ** 0.5)
                )

            return pm.CustomDist(name, mu, logp=logp, **kwargs)

        likelihood = bambi.Likelihood("Edgy", params=["mu"], parent="mu", dist=distribution)
        model = bambi.Model(
            "y ~ 1",
            pd.DataFrame({"y": EDGY}),
            family=bambi.Family("edgy", likelihood, "log"),
            priors={"Intercept": bambi.Prior("Normal", mu=0, sigma=1)},
        )
        model.set_alias({"Intercept": "b"})
        return model
    with pm.Model() as model:
        edge = pm.math.exp(pm.Normal("b"))
        if kind == "bound":
            pm.Uniform("y", 0, edge, observed=EDGY)
        else:
            pm.Potential("y", -pm.math.sqrt(edge - EDGY))
    return model


@pytest.mark.parametrize("kind", ["bound", "shift"])
@pytest.mark.parametrize("library", LIBRARIES)
def test_a_term_of_weight_zero_may_be_infinite(library, kind):
    def posterior(y):
        b = np.log(y.max()) + (np.arange(20_000) + 0.5) / 2000
        terms = -b * len(y) if kind == "bound" else -np.sqrt(np.exp(b) - y[:, None]).sum(axis=0)
        return b, special.softmax(terms - b**2 / 2)

    grid, mass = posterior(EDGY)
    fit = make_fit(posterior={"b": (S, np.random.default_rng(0).choice(grid, (4, 100), p=mass))})
    left_out = np.arange(len(EDGY)) == 0
    choice = {} if library == "stan" else {"var_name": "y"}
    with refits_of(fit, edgy(library, kind), {"draws": 2000}, **choice) as refits:
        run = refits.run(1.0 * ~left_out)
        assert_mean(run.points["b"], np.dot(*posterior(EDGY[1:])))
        assert np.isfinite(refits.log_likelihood(run, 1.0 * ~left_out)).all()
        assert np.isfinite(refits.log_likelihood(run, 1.0 * left_out)).mean() < 0.1


@pytest.mark.parametrize("library", zoo.BACKENDS)
def test_each_chain_has_its_own_start(library):
    """Modes at -3 and 3 with a barrier between them"""
    y = np.full(50, 9.0)
    if library == "stan":
        model = azic.StanModel(zoo.program("squared"), {"N": 50, "y": y})
    elif library == "numpyro":
        sample, normal = zoo.need("numpyro").sample, zoo.need("numpyro").distributions.Normal
        model = azic.NumPyroModel(lambda: sample("y", normal(sample("b", normal()) ** 2), obs=y))
    else:
        pm = zoo.need("pymc")
        with pm.Model() as model:
            pm.Normal("y", pm.Normal("b") ** 2, observed=y)
    signs = np.array([[1], [-1], [-1], [1]])
    b = signs * np.random.default_rng(0).normal(3, 0.024, (4, 100))
    with refits_of(make_fit(posterior={"b": (S, b)}), model) as refits:
        assert (np.sign(refits.run(0.9, draws=50).points["b"]).reshape(4, 50) == signs).all()


@pytest.mark.usefixtures("interruptible")
@pytest.mark.parametrize("library", zoo.BACKENDS)
def test_ctrl_c_stops_the_chains(library):
    model, fit, _ = shared_regression(library)
    with refits_of(fit, model) as refits:
        refits.run(1.0, draws=10)
        threading.Timer(0.3, signal.pthread_kill, [threading.get_ident(), signal.SIGINT]).start()
        with pytest.raises(KeyboardInterrupt):
            refits.run(1.0, draws=1_000_000)
    used = time.process_time()
    time.sleep(0.3)
    assert time.process_time() - used < 0.1  # no chain is still running


@pytest.mark.parametrize("library", ["pymc", "numpyro"])
def test_wbic_is_calibrated_on_centred_intercepts(library):
    _, z, doubtful = hard_tempering.repeats(hard_tempering.Intercepts(), library, 10)
    assert abs(z.mean()) < 3 / np.sqrt(10) and z.std() < 1.7 and doubtful.sum() <= 1


@pytest.mark.parametrize("library", ["pymc", "numpyro"])
def test_a_spike_that_the_fit_missed_shows(library):
    case, harmless = hard_tempering.Spike(), hard_tempering.Spike(mean=1.2)
    result = case.fit(0).wbic(case.model(library), random_seed=0)
    assert "region that the fit missed" in result.attrs["reasons"]
    assert within_mcse(result, case.wbic, errors=1)
    result = harmless.fit(0).wbic(harmless.model(library), random_seed=0)
    assert within_mcse(result, harmless.wbic) and not result.warning
