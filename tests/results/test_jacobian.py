import numpy as np
import pandas as pd
import pytest
import xarray as xr

import arviz_ic as azic
from tests.known import Gaussian, groups_of, make_fit

LOGS = Gaussian.regression(300, 2)
Y, FIT = np.exp(LOGS.y), LOGS.fit()
GROUPS = groups_of(FIT)
LOGNORMAL = make_fit(
    **GROUPS
    | {
        "log_likelihood": GROUPS["log_likelihood"] - xr.DataArray(np.log(Y), dims="row"),
        "observed_data": {"y": ("row", Y)},
    }
)


@pytest.mark.parametrize("choice", [{}, {"group_by": np.arange(300) // 2}])
@pytest.mark.parametrize("call", [azic.waic, azic.loo, azic.dic, azic.wbic])
def test_equals_the_model_of_the_original_outcome(call, choice):
    result = call(FIT, log_jacobian=-np.log(Y), **choice)
    xr.testing.assert_allclose(result, call(LOGNORMAL, **choice), rtol=1e-6, atol=1e-6)


def test_the_model_checks_still_pass():
    result = FIT.dic(LOGS.function, log_jacobian=pd.Series(-np.log(Y)))
    expected = LOGNORMAL.dic(lambda point: LOGS.function(point) - np.log(Y))
    xr.testing.assert_allclose(result, expected, rtol=1e-6, atol=1e-6)


def test_in_a_comparison():
    fits = {"log y": FIT, "y": LOGNORMAL}
    table = azic.compare(fits, log_jacobian={"log y": -np.log(Y)})
    assert table.elpd_diff.abs().max() < 1e-9 and table.dse.max() < 1e-9
    with pytest.raises(ValueError, match="by the model's name"):
        azic.compare(fits, log_jacobian=-np.log(Y))


@pytest.mark.parametrize(
    ("given", "message"),
    [(np.zeros(7), "do not fit"), (0.5, "do not fit"), (np.full(300, -np.inf), "not finite")],
)
def test_refusals(given, message):
    with pytest.raises(ValueError, match=message):
        FIT.waic(log_jacobian=given)


@pytest.mark.parametrize("cells", [(), (150,)])
def test_multivariate_outcomes(cells):
    values = GROUPS["log_likelihood"]["y"].values.reshape(4, 1000, *cells, -1).sum(axis=-1)
    ll = xr.DataArray(values, dims=["chain", "draw", "pair"][: values.ndim])
    shifted = azic.dic(ll, log_jacobian=-np.log(Y).reshape(*cells, -1))
    assert shifted.dic == pytest.approx(float(azic.dic(ll).dic) + 2 * np.log(Y).sum())
