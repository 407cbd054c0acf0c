"""PSIS-LOO beside WAIC: its alarms and its verdict."""

import warnings
from unittest import mock

import numpy as np
import pytest

import arviz_ic as azic
from tests import known
from tests.known import Gaussian
from tests.studies import waic_verdict


@pytest.mark.slow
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


def test_a_high_k_on_even_weights_is_reported_and_raises_no_alarm():
    rng, high = np.random.default_rng(0), 0
    for _ in range(25):
        ll, exact = waic_verdict.positive_mean(rng)
        result = azic.waic(ll)
        assert not result.warning and result.n_high_k == 0
        assert known.within_mcse(result, exact, slack=0.1)
        assert ("harmless" in result.attrs["notes"]) == (result.pareto_k.max() > 0.7)
        high += bool(result.pareto_k.max() > 0.7)
    assert high >= 5


def test_the_observations_that_fail_are_counted():
    ll, rng = known.log_likelihood(6, draws=1000), np.random.default_rng(0)
    ll[..., 0] = -rng.exponential(1.2, ll.shape[:2])
    ll[..., 1] = -np.log1p(1e-7 * rng.pareto(1, ll.shape[:2]))  # as heavy, but tiny
    ll[..., 2], ll[0, 0, 2] = -1.0, -9.0  # no tail to fit, and one draw with much of the weight
    result = azic.loo(ll)
    assert (result.pareto_k[:2] > 0.7).all() and result.n_high_k == 2
    assert "1 of 6 observations: '0'" in result.attrs["reasons"]
    assert "fitted, for '2'" in result.attrs["reasons"]


def test_wbic_does_not_share_the_doubts_of_loo():
    case = Gaussian.regression(n=3, d=1, size=0.0)
    case.y[:] = -6, 0, 6
    fit = case.fit()
    result = fit.wbic()
    assert azic.loo(fit).warning and result.n_high_k > 0
    assert not result.warning and known.within_mcse(result, case.wbic)
    assert "For elpd_loo only: PSIS-LOO is unsure" in result.attrs["notes"]
