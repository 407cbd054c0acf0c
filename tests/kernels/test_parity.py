"""WAIC, PSIS-LOO and stacking against R's loo."""

import json

import arviz as az
import numpy as np
import pytest
from scipy import special

import arviz_ic as azic
from arviz_ic.comparison.weights import stacking
from tests.known import ARVIZ_0
from tests.references import loo_cases

R = json.loads((loo_cases.HERE / "loo.json").read_text())
CASES = loo_cases.cases()


def like_r(value):
    return pytest.approx(value, rel=1e-9, abs=1e-9)


@pytest.mark.parametrize("name", CASES)
def test_scores_equal_r(name):
    expected, waic, loo = R["scores"][name], azic.waic(CASES[name]), azic.loo(CASES[name])
    for key in ("waic", "se", "p", "elpd_i", "elpd_loo", "elpd_loo_i", "p_loo"):
        assert waic[key].values.tolist() == like_r(expected[key]), key
    assert [loo.elpd, loo.se, loo.p] == like_r(
        [expected[k] for k in ("elpd_loo", "se_loo", "p_loo")]
    )
    for ours, key in ((waic, "pareto_k"), (azic.loo(CASES[name], reff=0.3), "k_at_low_reff")):
        k = np.array(expected[key], float)  # R's infinite k is stored as null
        np.testing.assert_allclose(ours.pareto_k, k, rtol=1e-9, atol=1e-9)


def test_centered_eight():
    result = az.load_arviz_data("centered_eight").waic()
    found = [result.waic, result.se, result.p, result.elpd_loo, result.pareto_k.max()]
    expected = [61.44587842, 1.43457502, 0.90390281, -30.76471685, 0.75741231]
    if ARVIZ_0:  # the generations ship different draws
        expected = [61.48386365, 1.43330157, 0.90640298, -30.78639528, 0.71900744]
    assert [float(x) for x in found] == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize(("name", "elpd"), loo_cases.stacking_cases().items())
def test_stacking_reaches_r(name, elpd):
    def objective(weights):
        return special.logsumexp(elpd.T, b=weights, axis=1).sum()

    assert objective(stacking(elpd)) >= objective(R["stacking"][name]) - 1e-10
