"""The pieces of the bridge, on densities whose integrals are known."""

import numpy as np
import pytest
from scipy import special, stats

from arviz_ic.methods.evidence.integral import integral
from arviz_ic.methods.evidence.separable import separable_integral
from arviz_ic.methods.evidence.unseen import elsewhere, missed_spike
from tests.known import chain_noise


def bridged(log_density, z, rng, slopes=None):
    at_draws = log_density(z.reshape(-1, z.shape[2])).reshape(z.shape[:2])
    return integral(log_density, z, at_draws, rng, slopes)


def standard(z):
    return stats.norm.logpdf(z).sum(axis=1)


@pytest.mark.parametrize("rho", [0, 0.8])
def test_error_is_the_real_spread(rho):
    rng = np.random.default_rng(0)
    runs = [bridged(standard, chain_noise(rng, (2, 450, 4), rho), rng) for _ in range(50)]
    assert all(x.faithful for x in runs)
    assert 0.8 < np.sqrt(np.mean([(x.log_value / x.error) ** 2 for x in runs])) < 1.25


def test_the_density_s_values_refine_a_nearly_normal_proposal():
    rng = np.random.default_rng(0)
    draws = (np.log(rng.gamma(200, size=(4, 300, 5))) for _ in range(50))
    runs = [bridged(lambda z: (200 * z - np.exp(z)).sum(axis=1), z, rng) for z in draws]
    gaps = np.array([x.log_value for x in runs]) - 5 * special.gammaln(200)
    assert 0.75 < np.sqrt(np.mean((gaps / [x.error for x in runs]) ** 2)) < 1.25
    # Twenty moments from 400 draws would alone cost sqrt(20 / 400 / 2400) = 0.0046.
    assert gaps.std() < 0.0023


def test_warping_holds_up_on_many_skewed_coordinates():
    rng = np.random.default_rng(0)
    z = np.log(rng.exponential(size=(4, 600, 80)))
    found = bridged(lambda z: (z - np.exp(z)).sum(axis=1), z, rng)
    # The best normal loses 0.09 nats a coordinate, and would overlap by about 0.1.
    assert found.overlap > 0.4 and abs(found.log_value) < 3 * found.error
    assert found.by_chain == pytest.approx(np.zeros(4), abs=6 * found.error)


def test_gradients_give_a_correlated_normal_exactly():
    rng = np.random.default_rng(0)
    root = rng.normal(size=(60, 60))
    z, precision = rng.normal(size=(4, 90, 60)) @ root, np.linalg.inv(root.T @ root)
    density = stats.multivariate_normal(cov=root.T @ root).logpdf
    assert not bridged(density, z, rng).sound
    found = bridged(density, z, rng, slopes=-z @ precision)
    assert found.sound and abs(found.log_value) < 1e-3


def funnel(z):
    """A half-Cauchy scale and a normal mean, for 30 effects; the constants are dropped."""
    log_tau, mu, theta = z[:, 0], z[:, 1], z[:, 2:]
    effects = -(((theta - mu[:, None]) ** 2).sum(axis=1) * np.exp(-2 * log_tau)) / 2 - 30 * log_tau
    return log_tau - np.logaddexp(0, 2 * log_tau) - mu**2 / 50 + effects


def spiked(z):
    return special.logsumexp(stats.norm.logpdf(z[..., None], 0, [1e-3, 1]), axis=2, b=0.5).sum(1)


@pytest.mark.parametrize(
    ("log_density", "size", "exact"),
    [
        (funnel, 32, np.log(np.pi / 2 * 5) + 31 * np.log(2 * np.pi) / 2),
        (lambda z: -(z**2).sum(axis=1) / 2e6, 5, 5 * np.log(2e6 * np.pi) / 2),
        (lambda z: -np.log1p(z**2).sum(axis=1), 3, 3 * np.log(np.pi)),
        (lambda z: -np.abs(z).sum(axis=1), 3, 3 * np.log(2)),
        (lambda z: -(((z - 1) / 0.1) ** 4).sum(axis=1), 1, np.log(0.2 * special.gamma(1.25))),
        (spiked, 2, 0.0),
        (lambda z: -(z[:, 0] ** 2), 2, None),  # improper
        (lambda z: -np.log1p(np.abs(z[:, 0])), 1, None),  # improper, slowly
        (lambda z: -(z[:, 0] ** 2) - (z[:, 1] - z[:, 0] ** 2) ** 2, 2, None),
        (lambda z: -(z**2).sum(axis=1) - (np.diff(z) ** 2).sum(axis=1), 5, None),
    ],
)
def test_quadrature_is_right_or_declines(log_density, size, exact):
    rng = np.random.default_rng(0)
    draws = rng.normal(0.7, 0.05, (100, size))
    found = separable_integral(log_density, draws, np.arange(size) < 2, rng)
    assert found == (exact if exact is None else pytest.approx(exact, abs=0.005))


def test_a_spike_counts_only_if_the_draws_miss_it():
    rng = np.random.default_rng(0)
    slab = rng.normal(size=(4, 500, 2))
    both = slab * rng.choice([1e-3, 1], slab.shape)
    assert missed_spike(spiked, slab, slab[0, 0]) > 0.5
    assert missed_spike(spiked, both, both[0, 0]) == missed_spike(standard, slab, slab[0, 0]) == 0


def test_a_steep_flank_at_0_is_no_spike():
    z = np.log(np.random.default_rng(0).exponential(1 / 30, (4, 500, 1)))
    calls = []

    def log_density(z):
        calls.append(z)
        return (z - 30 * np.exp(z))[:, 0]

    assert missed_spike(log_density, z, z[0, 0]) == 0 and len(calls) == 1


def test_noise_in_many_dimensions_is_not_another_mode():
    known, chain = np.split(chain_noise(np.random.default_rng(0), (2, 250, 600), 0.7), 2)
    assert not elsewhere(chain[0], known[0]) and elsewhere(chain[0] + 1, known[0])
