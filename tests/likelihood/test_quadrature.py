"""The numerical parts of integrating effects out, against closed forms."""

import numpy as np
import pytest
from scipy import special, stats

from arviz_ic.likelihood.dependence import dependence
from arviz_ic.likelihood.integration.quadrature import TOLERANCE, Quadrature

POINTS, UNITS = 6, 40
RNG = np.random.default_rng(0)
CENTRES = RNG.normal(size=(POINTS, UNITS))


def integrals(log_integrand, start, spread):
    def quietly(rows, x):
        with np.errstate(all="ignore"):
            return log_integrand(rows, x)

    quadrature = Quadrature(quietly, batch=500)
    frames = quadrature.locate(start, np.full(start.shape[1:], spread))
    return quadrature.refine(frames, quadrature.first_rule(frames))


def two_modes(x):
    return np.logaddexp(stats.norm.logpdf(x), stats.norm.logpdf(x, 12, 2) - 2) - np.log1p(np.e**-2)


@pytest.mark.parametrize(
    "log_density",
    [
        pytest.param(lambda x: stats.norm.logpdf(x, 0, 1e-5), id="narrow"),
        pytest.param(lambda x: stats.norm.logpdf(x, 30, 200), id="wide"),
        pytest.param(lambda x: 0.2 * x - np.exp(x) - special.gammaln(0.2), id="skewed"),
        pytest.param(lambda x: stats.t.logpdf(x, 2), id="heavy tails"),
        pytest.param(stats.laplace.logpdf, id="kink"),
        pytest.param(two_modes, id="two modes"),
    ],
)
def test_densities_integrate_to_one(log_density):
    start = (CENTRES + RNG.normal(size=CENTRES.shape))[..., None]
    values, gaps = integrals(lambda rows, x: log_density(x[..., 0] - CENTRES[rows]), start, 1.0)
    assert gaps.max() <= TOLERANCE and np.abs(values.sum(axis=1)).max() < 0.005


def test_three_correlated_effects_take_few_nodes():
    normal, calls = stats.multivariate_normal([1, -2, 0], 0.999 + 0.001 * np.eye(3)), []
    quadrature = Quadrature(lambda _, x: calls.append(len(x)) or normal.logpdf(x), batch=500)
    values, _ = quadrature.refine(
        quadrature.locate(normal.rvs((POINTS, UNITS), random_state=0), np.ones((UNITS, 3)))
    )
    assert np.abs(values).max() < 1e-9 and sum(calls) <= POINTS * (2 * 13 + 2**3 + 3**3)


def test_an_endless_integral_shows_in_the_gap():
    assert integrals(lambda _, x: 0 * x[..., 0], CENTRES[..., None], 1.0)[1].min() > 1


@pytest.mark.parametrize("inputs", [7, 3000])
def test_dependence_is_found_exactly(inputs):
    reads = RNG.integers(inputs, size=(500, 3))
    found = dependence(lambda x: x[:, reads].prod(axis=2), np.ones(inputs), np.full(inputs, 2), 3)
    expected = np.zeros((500, inputs), bool)
    np.put_along_axis(expected, reads, True, axis=1)
    assert np.array_equal(found.toarray(), expected)
    assert dependence(lambda x: x.cumsum(axis=1), np.zeros(inputs), np.ones(inputs), 3) is None
