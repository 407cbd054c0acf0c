"""WBIC from draws alone."""

import numpy as np
import pytest
from scipy import stats

import arviz_ic as azic
from tests.known import Gaussian, groups_of, make_fit, within_mcse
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
        assert not result.warning and result.wbic_at_stake <= 2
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
        assert not table.bad.any() and (table[table.easy].outcome != "refused").all()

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
        with pytest.raises(TypeError, match="cannot be sampled"):
            fit.wbic(CASE.function)
        with pytest.raises(ValueError, match="positive number"):
            fit.wbic(sampled_beta=0)
        with pytest.raises(TypeError, match="derivatives"):
            azic.bpic(fit, CASE.function)


def mean_of(log_prior, n=100, distance=7.0, centre=0.0, seed=0):
    """A normal mean at `distance` posterior sd from its prior's centre: both fits, and WBIC."""
    draws, ll, lp, exact, _ = wbic_without_model.separate_means(
        np.random.default_rng(seed), n, 1, lambda x, _: (log_prior(x), 0), lambda: distance, centre
    )
    return wbic_without_model.fit_of(draws, ll, lp), wbic_without_model.fit_of(draws, ll), exact


def covers(result, exact):
    """Doubtful, truly wrong, and by no more than it says."""
    return result.warning and 2 < abs(result.wbic - exact) < result.wbic_at_stake


def spike_and_slab(x):
    return np.logaddexp(stats.norm.logpdf(x, 0, 0.1), stats.norm.logpdf(x, 0, 100))


class TestBeyondTheDraws:
    @pytest.mark.parametrize("centre", [0.0, 30.0])
    def test_a_convex_log_prior_is_refused_wherever_it_peaks(self, centre):
        fit, _, _ = mean_of(lambda x: stats.cauchy.logpdf(x, 0, 0.1), centre=centre)
        with pytest.raises(ValueError, match=r"log prior is convex in 'b\[0\]'.*wbic\(model\)"):
            fit.wbic()

    def test_a_peak_that_no_log_density_shows_is_doubtful(self):
        _, bare, exact = mean_of(lambda x: stats.cauchy.logpdf(x, 0, 0.1))
        assert covers(bare.wbic(), exact)

    def test_a_spike_is_doubtful_with_the_size_at_stake(self):
        *fits, exact = mean_of(spike_and_slab)
        for result in (fit.wbic() for fit in fits):
            assert covers(result, exact) and "'b[0]' has a spike at 0" in result.attrs["reasons"]
            assert f"about {float(result.wbic_at_stake):.1f} nats" in result.attrs["reasons"]

    @pytest.mark.parametrize("distance", [1.0, 15.0])
    @pytest.mark.parametrize("log_prior", [lambda x: stats.cauchy.logpdf(x, 0, 25), np.zeros_like])
    def test_0_among_the_draws_or_out_of_reach_is_no_doubt(self, log_prior, distance):
        *fits, exact = mean_of(log_prior, distance=distance)
        for result in (fit.wbic() for fit in fits):
            assert not result.warning and within_mcse(result, exact, slack=0.2)

    def test_a_scale_is_not_taken_to_be_near_0(self):
        rng, y = np.random.default_rng(0), stats.norm.ppf(np.linspace(0.02, 0.98, 25))
        sigma = np.sqrt(y @ y / rng.chisquare(25, (4, 1000, 1)))
        ll = stats.norm.logpdf(y, 0, sigma)
        assert 5 < sigma.mean() / sigma.std() < 8
        assert not wbic_without_model.fit_of(sigma, ll, ll.sum(axis=-1)).wbic().warning

    def test_bounds_that_no_log_density_shows_are_doubtful(self):
        def uniform(x, _):
            return np.where(np.abs(x) < 3.5, 0, -np.inf), 0

        draws, ll, _, exact, _ = wbic_without_model.separate_means(
            np.random.default_rng(0), 900, 3, uniform, lambda: 0.0, centre=20.0
        )
        result = wbic_without_model.fit_of(draws, ll).wbic(loo=False)
        assert covers(result, exact) and "is bounded" in result.attrs["reasons"]

    def test_reweighting_is_doubtful_too(self):
        # Whether the weights pass their own checks at this n is a matter of luck.
        cases = [mean_of(spike_and_slab, n=12, distance=5.5, seed=seed) for seed in range(12)]
        results = [(fit.wbic(), exact) for fit, _, exact in cases]
        reweighted = [pair for pair in results if pair[0].attrs["estimator"] == "reweighted"]
        assert reweighted and all(covers(*pair) for pair in reweighted)

    def test_change_points_and_small_components_are_never_silently_off(self):
        study = wbic_without_model
        table = study.study([(study.change_point, 300, 3)] * 8 + [(study.small_component, 100, 2)])
        assert table.off.any() and not table.bad.any()

    def test_a_mean_for_each_observation_is_not_a_parameter(self):
        case = Gaussian.regression(n=500)
        groups = groups_of(case.fit())
        mean = groups["posterior"].b.values @ case.X.T
        groups["posterior"] = groups["posterior"].assign(mu=(("chain", "draw", "row"), mean))
        assert not make_fit(**groups).wbic(loo=False).warning

    def test_a_peak_that_draws_the_posterior_towards_it_is_no_less_at_stake(self):
        *fits, exact = mean_of(lambda x: stats.cauchy.logpdf(x, 0, 0.01), n=6, distance=5.3)
        assert all(covers(fit.wbic(), exact) for fit in fits)
