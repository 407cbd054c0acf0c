"""What the tests of each library share."""

import numpy as np
import pytest

from tests.known import Gaussian, plain_waic

S = ("chain", "draw")
Y = np.random.default_rng(0).normal(1, 1, 12)
SMALL = {"draws": 200, "tune": 200, "chains": 2}
MEAN = Gaussian(np.ones((12, 1)), Y, prior_sd=1.0)


def draws(fit, name):
    return np.asarray(fit["posterior"][name], float)[..., None]


def assert_waic(result, ll, n):
    assert result.n_data_points == n
    assert result.elpd == pytest.approx(plain_waic(ll)[0].sum(), abs=1e-4)


def total_prior_mass(adapter):
    """By the midpoint rule over z, in one or two dimensions."""
    axis, step = np.linspace(-12, 12, 161, retstep=True)
    z = np.stack(np.meshgrid(*[axis] * adapter.size), axis=-1).reshape(-1, adapter.size)
    return np.exp(adapter.log_density(z, {})).sum() * step**adapter.size
