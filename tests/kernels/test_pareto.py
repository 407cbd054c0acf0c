"""Smoothing one set of weights, against the step-by-step version."""

import numpy as np
import pytest

from arviz_ic.kernels.pareto import smooth_weights
from tests.known import plain_psis


@pytest.mark.parametrize("spread", [0.01, 1.0, 3.0])
def test_smoothed_weights_give_the_papers_loo(spread):
    ll = spread * np.random.default_rng(0).normal(size=(4, 500))
    weights, k = smooth_weights(-ll)
    assert [np.log(np.mean(weights * np.exp(ll))), k] == pytest.approx(plain_psis(ll)[:2], abs=1e-9)


def test_an_impossible_draw_has_no_weight():
    log_ratios = np.random.default_rng(0).normal(size=(4, 500))
    lowest = np.unravel_index(log_ratios.argmin(), log_ratios.shape)
    _, expected = smooth_weights(log_ratios)
    log_ratios[lowest] = -np.inf
    weights, k = smooth_weights(log_ratios)
    assert weights[lowest] == 0 and k == pytest.approx(expected)
