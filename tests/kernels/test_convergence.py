"""ESS and R-hat against ArviZ's."""

import arviz as az
import numpy as np
import pytest

from arviz_ic.results import diagnostics
from tests.known import chain_noise


@pytest.mark.parametrize("draws", [4, 5, 6, 8, 11, 14, 50, 53, 56, 1001])
@pytest.mark.parametrize("correlation", [-0.8, 0.0, 0.7, 0.99])
def test_equal_to_arviz(draws, correlation):
    rng = np.random.default_rng(draws)
    for chains, digits, shift in [(1, 5, 0), (2, 0, 0), (3, 1, 0), (4, 5, 0), (4, 5, 3), (9, 2, 0)]:
        # Whole numbers, so that the ties of the folded draws do not depend on rounding
        noise = chain_noise(rng, (chains, draws), correlation)
        trace = np.round(10**digits * noise)
        trace[0] += shift * 10**digits
        assert diagnostics.ess(trace) == pytest.approx(float(az.ess(trace, method="mean")), 1e-9)
        if chains > 1:
            with np.errstate(all="ignore"):  # ArviZ divides 0 by 0 if all folded draws tie
                expected = float(az.rhat(trace))
            assert diagnostics.r_hat(trace) == pytest.approx(expected, 1e-9, nan_ok=True)


def test_chains_that_never_move():
    stuck = np.arange(4.0)[:, None].repeat(100, axis=1)
    assert diagnostics.r_hat(stuck) == np.inf
    assert diagnostics.ess(stuck) == pytest.approx(float(az.ess(stuck, method="mean")))
    assert np.isnan(diagnostics.r_hat(0 * stuck)) and diagnostics.ess(0 * stuck) == 400
