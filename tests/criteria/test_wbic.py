"""WBIC from draws alone."""

import numpy as np
import pytest

import arviz_ic as azic
from tests.known import Gaussian, within_mcse
from tests.studies import wbic_without_model

CASE = Gaussian.regression()


@pytest.fixture(scope="module")
def fit():
    return CASE.fit()


class TestWbic:
    def test_ordinary_draws_are_extrapolated_or_refused(self):
        case = Gaussian.regression(n=500)
        result = case.fit().wbic()
        assert result.attrs["estimator"] == "extrapolated" and result.wbic_bound <= 2
        assert within_mcse(result, case.wbic) and "elpd" not in result and "elpd_loo" in result
        assert "half the parameter count is 1.5" in result.ic.summary()
        with pytest.raises(ValueError, match=r"fit\.wbic\(model\)"):
            Gaussian.regression(prior_sd=0.1, size=3).fit().wbic()

    def test_no_answer_from_ordinary_draws_is_far_off(self):
        study = wbic_without_model
        easy = [(f, 300, 3) for f in (study.gaussian, study.unknown_noise, study.poisson)]
        hard = [(study.unknown_noise, 25, 21), (study.tight_prior, 30, 3), (study.schools, 8, 10)]
        hard += [
            (study.intercepts, 60, 20),
            (study.spare_component, 100, 2),
            (study.rare_counts, 200, 4),
        ]
        table = study.study(easy + hard)
        assert not table.bad.any() and table[table.easy].answered.all()

    def test_nearby_temperatures_are_reweighted(self):
        for factor in (0.8, 1.15):
            beta = factor * CASE.beta
            result = CASE.fit(beta=beta).wbic(sampled_beta=beta)
            assert result.attrs["estimator"] == "reweighted" and within_mcse(result, CASE.wbic)
        with pytest.raises(ValueError, match="cannot stand in"):
            CASE.fit(beta=0.002).wbic(sampled_beta=0.002)

    def test_twice_wbic_stays_near_bic(self):
        gaps = []
        for n in (30, 300, 3000):
            case = Gaussian.regression(n)
            best = case.pointwise(np.linalg.lstsq(case.X, case.y)[0]).sum()
            result = case.fit(beta=case.beta).wbic(sampled_beta=case.beta)
            gaps.append(2 * float(result.wbic) - (-2 * best + case.d * np.log(n)))
        assert np.abs(gaps).max() < 1

    def test_refusals(self, fit):
        with pytest.raises(ValueError, match="at least 3"):
            fit.isel(row=[0, 1]).wbic()
        with pytest.raises(ValueError, match="cannot be sampled"):
            fit.wbic(CASE.function)
        with pytest.raises(ValueError, match="positive number"):
            fit.wbic(sampled_beta=0)
        with pytest.raises(TypeError, match="derivatives"):
            azic.bpic(fit, CASE.function)
