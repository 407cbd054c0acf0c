"""One outlier at an edge of the support: WAIC and PSIS-LOO agree, and both are far off."""

import numpy as np
import pytest
from scipy import special, stats

import arviz_ic as azic
from tests import known, zoo

SIZE = (4, 500)


class OneParameter:
    """A flat prior on a grid of `theta`. The outlier is the last observation."""

    def __init__(self, log_density, y, grid):
        self.log_density, self.y, self.grid = log_density, np.array(y), grid
        self.ll = log_density(self.y, grid[:, None])

    def fit(self):
        mass = special.softmax(self.ll.sum(axis=1))
        rows = np.random.default_rng(0).choice(len(mass), SIZE, p=mass)
        return known.make_fit(
            posterior={"theta": (("chain", "draw"), self.grid[rows])},
            log_likelihood={"y": (("chain", "draw", "row"), self.ll[rows])},
        )

    def function(self, point):
        return self.log_density(self.y, point["theta"].values)

    @property
    def looic(self):
        rest = [np.delete(self.ll, i, axis=1).sum(axis=1) for i in range(len(self.y))]
        return -2 * np.sum(special.logsumexp(self.ll.sum(axis=1)) - special.logsumexp(rest, axis=1))


def uniform(*largest):
    y, grid = [*np.linspace(0.02, 1, 30 - len(largest)), *largest], np.linspace(1e-3, 5, 20_000)
    return OneParameter(lambda y, theta: stats.uniform.logpdf(y, 0, theta), y, grid)


def binomial(largest):
    y = [*[4, 5, 6, 6, 7] * 5, 6, 6, 5, 7, largest]
    return OneParameter(lambda y, n: stats.binom.logpmf(y, n, 0.6), y, np.arange(1, 60))


CASES = {
    "uniform": uniform(2.0),
    "shifted exponential": OneParameter(
        stats.expon.logpdf, [*np.linspace(1, 3, 29), 0.0], np.linspace(-2, 2, 20_000)
    ),
    "binomial": binomial(14),
}


@pytest.mark.parametrize("name", CASES)
def test_the_model_shows_what_the_draws_cannot(name):
    case = CASES[name]
    fit = case.fit()
    assert azic.loo(fit).looic < case.looic - 20
    results = [azic.waic(fit, case.function, loo=False), azic.dic(fit, case.function)]
    results += [azic.loo(fit, case.function), azic.waic(fit, case.function)]
    for result in results:
        assert result.warning and "holds the posterior there: '29'." in result.attrs["reasons"]
    assert result.n_high_k == 1 and result.attrs["cross_check"] != "agrees"


def test_each_edge_of_a_regression_is_found():
    """Two observations bound a line from above, with an exponential error."""
    rng, x = np.random.default_rng(0), np.array([-1.0, 1, *np.linspace(-0.5, 0.5, 20)])
    y = np.array([0, 0, *np.linspace(2, 4, 20)])
    left, right = -rng.exponential(2 / y.size, (2, *SIZE))  # the line's ends
    posterior = {"a": (left + right) / 2, "b": (right - left) / 2}
    fit = known.make_fit(posterior={k: (("chain", "draw"), v) for k, v in posterior.items()})
    result = azic.waic(fit, lambda p: stats.expon.logpdf(y, float(p["a"]) + float(p["b"]) * x))
    assert result.n_high_k == 2 and "'0'" in result.attrs["reasons"]


def test_two_observations_hold_an_edge_for_each_other():
    case = uniform(2.0, 2.0)
    result = azic.waic(case.fit(), case.function)
    assert not result.warning and known.within_mcse(result, case.looic, slack=0.1)


@pytest.mark.parametrize("backend", ["pymc", pytest.param("numpyro", marks=pytest.mark.backends)])
def test_a_librarys_model_shows_it_unless_the_prior_ends_there_too(backend):
    case = CASES["uniform"]

    def model(lowest):
        if backend == "pymc":
            pm = zoo.need("pymc")
            with pm.Model() as made:
                pm.Uniform("y", 0, pm.Uniform("theta", lowest, 5), observed=case.y)
            return made
        numpyro = zoo.need("numpyro")

        def made():
            theta = numpyro.sample("theta", numpyro.distributions.Uniform(lowest, 5))
            bounded = numpyro.distributions.Uniform(0, theta, validate_args=True)
            numpyro.sample("y", bounded, obs=zoo.need("jax").numpy.array(case.y))

        return azic.NumPyroModel(made)

    reasons = azic.waic(case.fit(), model(0.0)).attrs["reasons"]
    assert "holds the posterior there: '29'." in reasons and "variational" not in reasons
    assert not azic.waic(case.fit(), model(2.0)).warning


@pytest.mark.backends
def test_loo_refits_such_an_observation():
    pm, case = zoo.need("pymc"), binomial(10)
    with pm.Model() as model:
        pm.Binomial("y", pm.DiscreteUniform("theta", 1, 59), 0.6, observed=case.y)
    result = azic.loo(case.fit(), model, sample_kwargs={"draws": 1000})
    assert result.estimated_by[29] == "refit" and result.n_high_k == 0
    assert known.within_mcse(result, case.looic) and not known.within_mcse(
        azic.loo(case.fit()), case.looic
    )


@pytest.mark.backends
def test_loo_stays_doubtful_where_no_refit_reaches_it():
    pm, case = zoo.need("pymc"), CASES["uniform"]
    with pm.Model() as model:
        pm.Uniform("y", 0, pm.Uniform("theta", 0, 5), observed=case.y)
    result = azic.loo(case.fit(), model)
    assert result.n_high_k == 1 and "Refits did not settle" in result.attrs["reasons"]


def test_rates_and_shares_that_pile_up_at_their_bounds_are_no_alarm():
    rng, y = np.random.default_rng(0), np.array([0, 0, 1, 2, 10, 10])
    shares = rng.beta(y + 1, 11 - y, (*SIZE, y.size))

    def function(point):
        p = point["p"].values
        return np.where((p < 0) | (p > 1), -np.inf, stats.binom.logpmf(y, 10, p))

    fit = known.make_fit(posterior={"p": (("chain", "draw", "row"), shares)})
    assert "impossible" not in azic.waic(fit, function).attrs["reasons"]


@pytest.mark.backends
@pytest.mark.parametrize("make", [zoo.hierarchical, zoo.constrained])
def test_ordinary_models_raise_neither_this_doubt_nor_steins(make):
    model = make("pymc")
    fit = known.without(zoo.sample(model, draws=500, tune=300, chains=2), "sample_stats")
    reasons = azic.waic(fit, model).attrs["reasons"]
    assert "impossible" not in reasons and "variational" not in reasons
