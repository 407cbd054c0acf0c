"""PSIS-LOO beside WAIC: its alarms and its verdict."""

import warnings
from unittest import mock

import numpy as np
import pytest

import arviz_ic as azic
from tests import known
from tests.known import Gaussian
from tests.studies import waic_verdict


def test_waic_verdict_follows_exact_loo():
    families = (waic_verdict.regression, waic_verdict.intercepts, waic_verdict.poisson)
    table = waic_verdict.study(dict.fromkeys(families, 12) | {waic_verdict.logistic: 3})
    rates = table.groupby("waic", observed=True).fired.mean()
    assert rates["close"] <= 0.05 and rates["off"] >= 0.95


def test_failed_cross_check_names_the_observation_and_warns_once():
    case = Gaussian.regression(n=20)
    case.y[7] += 20
    with pytest.warns(
        azic.ReliabilityWarning, match="comes from '7'. Do not report WAIC"
    ) as caught:
        result = case.fit().waic()
    assert len(caught) == 1 and caught[0].filename == __file__
    assert result.warning and result.attrs["cross_check"] == "disagrees"


def test_agreement_means_nothing_when_loo_is_blind():
    ll = known.log_likelihood(5, draws=1000)
    ll[..., 0] -= np.random.default_rng(0).exponential(1.5, ll.shape[:2])
    with mock.patch("arviz_ic.criteria.waic.SMALLEST_TOLERANCE", 100):
        result = azic.waic(ll)
    assert result.pareto_k[0] > 1 and result.attrs["cross_check"] == "inconclusive"


def test_large_penalties_warn_only_without_the_cross_check():
    case = Gaussian.regression(n=40)
    case.y[3] += 4
    fit = case.fit()
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        checked = fit.waic()
    assert checked.p_i.max() > 0.4 and "'3'" in checked.attrs["notes"]
    assert fit.waic(loo=False).warning and "pareto_k" not in fit.waic(loo=False)
