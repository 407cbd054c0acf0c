"""From two real PyMC fits of the stack loss data to a saved table, and back."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import arviz_ic as azic
from tests import zoo
from tests.known import within_mcse

DATA = pd.read_csv(Path(__file__).parents[1] / "notebooks" / "data" / "stackloss.csv")
BETA = 1 / np.log(len(DATA))


def regression(columns, beta=None):
    pm, x = zoo.need("pymc"), DATA[columns]
    with pm.Model(coords={"day": DATA.index, "predictor": columns}) as model:
        slopes = pm.Normal("slopes", 0, 10, dims="predictor")
        mean = pm.Normal("level", 15, 10) + ((x - x.mean()) / x.std()).to_numpy() @ slopes
        y = DATA["stack.loss"].to_numpy(float)
        loss = pm.Normal("loss", mean, pm.HalfNormal("sigma", 10), observed=y, dims="day")
        if beta:
            pm.Potential("tempering", (beta - 1) * pm.logp(loss, y).sum())
    return model


def test_fit_score_compare_save_load(tmp_path):
    columns = {"air and water": ["Air.Flow", "Water.Temp"], "acid": ["Acid.Conc."]}
    results = {"waic": {}, "dic": {}, "wbic": {}}
    for name, predictors in columns.items():
        model = regression(predictors)
        fit = zoo.sample(model, draws=500, tune=400)
        tempered = zoo.sample(regression(predictors, BETA), draws=500, tune=400)
        results["waic"][name], results["dic"][name] = fit.waic(), fit.dic()
        results["wbic"][name] = tempered.wbic(sampled_beta=BETA)

    by_hand = results["wbic"]["acid"]
    one_call = fit.wbic(model, random_seed=0)
    assert within_mcse(one_call, float(by_hand.wbic), slack=3 * float(by_hand.wbic_mcse))
    assert 2 < fit.dic(model).p < 3.5  # three parameters
    again = azic.sample_tempered(model, BETA, data=fit, random_seed=0).wbic()
    assert float(again.wbic) == pytest.approx(float(one_call.wbic))

    for scores in results.values():
        table = azic.compare(scores)
        assert list(table.index) == list(columns) == list(table.rank_loo.sort_values().index)
        azic.save(table, tmp_path / "table.nc")
        pd.testing.assert_frame_equal(azic.load(tmp_path / "table.nc"), table, check_exact=True)
        for result in scores.values():
            azic.save(result, tmp_path / "result.nc")
            xr.testing.assert_identical(azic.load(tmp_path / "result.nc"), result)
