"""Each criterion against closed forms and published tables, from exact draws."""

import pickle

import arviz as az
import numpy as np
import pytest
import xarray as xr
from scipy import stats

import arviz_ic as azic
from arviz_ic.results import diagnostics
from tests import known
from tests.known import Gaussian, make_fit, within_mcse
from tests.studies import monte_carlo_error

CASES = {
    "weak": Gaussian.regression(),
    "tight": Gaussian.regression(prior_sd=0.15),
    "intercepts": Gaussian.intercepts(each=10),
}
CASE = CASES["weak"]
CALLS = {
    "waic": lambda fit: fit.waic(),
    "looic": azic.loo,
    "dic": lambda fit: fit.dic(),
    "dic predictive": lambda fit: fit.dic(penalty="predictive"),
    "dic plugin": lambda fit: fit.dic(CASE.function),
    "wbic": lambda fit: fit.wbic(sampled_beta=CASE.beta),
}


@pytest.fixture(scope="module")
def fit():
    return CASE.fit()


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_closed_forms(case):
    fit = case.fit(rho=0.3)
    assert within_mcse(fit.waic(), case.waic)
    assert within_mcse(azic.loo(fit), case.looic)
    for penalty in ("plugin", "variance", "predictive"):
        assert within_mcse(fit.dic(case.function, penalty=penalty), case.dic(penalty))
    result = case.fit(beta=case.beta).wbic(sampled_beta=case.beta)
    assert within_mcse(result, case.wbic)
    learning = case.beta**2 * case.moments(case.beta)[1]
    assert abs(result.learning_coefficient - learning) < 3 * result.learning_coefficient_mcse


@pytest.mark.parametrize("name", CALLS)
def test_every_result_has_one_shape(fit, name, tmp_path):
    result, variable = CALLS[name](fit), name.split()[0]
    for group, untouched in known.groups_of(CASE.fit()).items():
        assert known.groups_of(fit)[group].identical(untouched)
    assert b"arviz_ic" not in pickle.dumps(fit)
    assert result.identical(CALLS[name](fit))
    assert "lower is better" in result[variable].long_name
    assert result.draw_influence.dims == ("chain", "draw")
    assert abs(result.draw_influence.mean()) < 1e-9
    assert result.r_hat < 1.01 and result.ess > 1000 and not result.warning
    if variable != "wbic":
        assert result[variable] == -2 * result.elpd and result[f"{variable}_se"] == 2 * result.se
        assert "higher is better" in result.elpd.long_name
    assert "lower is better" in result.ic.summary()
    assert b"arviz_ic." not in pickle.dumps(result)
    result.to_netcdf(tmp_path / "plain.nc")


@pytest.mark.parametrize("name", CALLS)
def test_by_chain_and_influence_track_the_criterion(fit, name):
    result, variable = CALLS[name](fit), name.split()[0]
    alone = [float(CALLS[name](fit.isel(chain=[chain]))[variable]) for chain in range(4)]
    if variable != "looic":  # LOO keeps the pooled weights; see test_properties.py
        assert result.by_chain.values == pytest.approx(alone, abs=1e-8)
    first_order = result[variable] + result.draw_influence.mean("draw")
    assert first_order.values == pytest.approx(alone, abs=0.1 * np.ptp(alone) + 0.01)


@pytest.mark.slow
@pytest.mark.parametrize("rho", [0, 0.5])
def test_monte_carlo_error_is_the_real_spread(rho):
    case = Gaussian.regression(n=30, d=2, prior_sd=0.4)
    for name, ratio in monte_carlo_error.ratios(case, rho, repeats=200, draws=200).items():
        assert 0.8 < ratio < 1.25, name


class TestDic:
    def test_identity_and_pointwise_sums(self, fit):
        result = fit.dic(CASE.function)
        assert result.deviance_mean + result.p == pytest.approx(float(result.dic))
        assert result.deviance_plugin + 2 * result.p == pytest.approx(float(result.dic))
        assert fit.dic().p == pytest.approx(float(result.p_variance))

    def test_eight_schools_table(self):
        """Gelman et al., Bayesian Data Analysis, 3rd edition, table 7.1."""
        y, sd, size = known.SCHOOL_EFFECTS, known.SCHOOL_ERRORS, (4, 20_000)
        rng, precision = np.random.default_rng(0), np.sum(sd**-2)
        mu, tau, theta = (x.reshape(*size, -1) for x in known.schools(rng, size))
        pooled = rng.normal(y @ sd**-2 / precision, precision**-0.5, (*size, 1))
        columns = [
            ({"theta": rng.normal(y, sd, (*size, 8))}, [54.6, 8.0, 70.6, 2.5, 4.0, 68.2]),
            ({"theta": pooled}, [59.4, 1.0, 61.4, 0.6, 0.7, 61.2]),
            ({"theta": theta}, [57.4, 2.8, 63.0, 1.0, 1.3, 61.8]),
            ({"mu": mu, "tau": tau, "z": (theta - mu) / tau}, [57.8, 2.5, 62.7, 1.0, 1.3, 61.8]),
        ]

        def model(p):
            return stats.norm.logpdf(
                y, p["theta"] if "theta" in p else p["mu"] + p["tau"] * p["z"], sd
            )

        for draws, expected in columns:
            fit = make_fit(
                posterior={k: (("chain", "draw", f"{k}_dim"), v) for k, v in draws.items()},
                log_likelihood={"y": (("chain", "draw", "school"), model(draws))},
            )
            dic, waic = fit.dic(lambda p: model({k: p[k].values for k in p})), fit.waic()
            found = [
                dic.deviance_plugin,
                dic.p,
                dic.dic,
                fit.dic(penalty="predictive").p,
                waic.p,
                waic.waic,
            ]
            assert np.array(found) == pytest.approx(expected, abs=0.25 + float(dic.dic_mcse))

    def test_tends_to_aic(self):
        gaps = []
        for n in (10, 100, 3000):
            case = Gaussian.regression(n, 4, prior_sd=1.0)
            result = case.fit().dic(case.function, loo=False)
            best = case.pointwise(np.linalg.lstsq(case.X, case.y)[0]).sum()
            gaps.append(abs(float(result.dic) - (-2 * best + 2 * case.d)))
        assert gaps[-1] < min(gaps[0], 3 * result.dic_mcse)
        assert result.p == pytest.approx(4, abs=0.15)

    def test_given_and_median_points(self, fit):
        for point in ("median", xr.Dataset({"b": ("coefficient", np.ones(3))}), {"b": [1, 1, 1]}):
            at = (
                np.median(fit["posterior"]["b"], axis=(0, 1))
                if isinstance(point, str)
                else np.ones(3)
            )
            result = fit.dic(CASE.function, point=point)
            assert result.deviance_plugin == pytest.approx(-2 * CASE.pointwise(at).sum())

    def test_evaluations_do_not_grow_with_the_draws(self):
        counts = []
        for draws in (500, 5000):
            calls = []
            CASE.fit(draws=draws).dic(lambda p, calls=calls: calls.append(1) or CASE.function(p))
            counts.append(len(calls))
        assert counts[0] == counts[1] < 100

    def test_negative_penalty_is_kept_and_flagged(self):
        rng = np.random.default_rng(0)
        y, b = rng.normal(4, 1, 30), rng.normal(2, 0.05, (4, 200)) * [[1], [-1], [1], [-1]]
        fit = make_fit(posterior={"b": (("chain", "draw"), b)})
        result = fit.dic(lambda p: stats.norm.logpdf(y, float(p["b"]) ** 2))
        assert result.p < -100 and "label switching" in result.attrs["reasons"]

    def test_variance_penalty_overshoots_under_informative_priors(self):
        case = Gaussian.intercepts(85, 2)
        case.prior_sd = 0.3
        fit = case.fit()
        assert "fit.dic(model)" in fit.dic().attrs["reasons"]
        assert fit.dic().attrs["cross_check"] == "disagrees"
        assert "far apart" in fit.dic(case.function).attrs["reasons"]
        assert "variance penalty" in fit.dic().ic.summary()

    def test_only_parameters_that_the_function_reads_count(self, fit):
        groups = known.groups_of(fit)
        groups["posterior"] = groups["posterior"].assign(
            k=(("chain", "draw"), np.arange(4000).reshape(4, -1) % 2)
        )
        assert make_fit(**groups).dic(CASE.function).dic == fit.dic(CASE.function).dic
        with pytest.raises(ValueError, match=r"'k' is discrete.*penalty='variance'"):
            make_fit(posterior=groups["posterior"]).dic(lambda p: CASE.function(p) - float(p["k"]))

    @pytest.mark.parametrize(
        ("options", "message"),
        [
            ({"penalty": "plugin"}, r"fit\.dic\(model\)"),
            ({"penalty": "pd"}, "penalty must be"),
            ({"point": "median"}, "Only the plug-in"),
            ({"model": CASE.function, "point": "mode"}, "no prior"),
            ({"model": CASE.function, "point": "max"}, "point must be"),
            ({"model": CASE.function, "point": "given"}, "point must be"),
            ({"model": CASE.function, "point": {"c": 1}}, "parameter 'b'"),
            ({"model": CASE.function, "point": {"b": [1, 1]}}, "one value per label"),
            ({"model": CASE.function, "point": {"b": [1, np.inf, 1]}}, "support in 'b'"),
            ({"model": Gaussian.regression(seed=1).function}, "does not reproduce"),
            ({"model": lambda p: p["missing"]}, "model function failed"),
            ({"model": "model.stan"}, "not a model"),
            ({"scale": "deviance"}, "Unknown option 'scale'"),
            ({"reff": 0}, "reff"),
        ],
    )
    def test_refusals(self, fit, options, message):
        with pytest.raises((ValueError, TypeError), match=message):
            fit.dic(**options)


@pytest.mark.parametrize("draws", [5, 200, 201])
def test_r_hat_and_ess_are_arviz_own(draws):
    trace = known.chain_noise(np.random.default_rng(0), (4, draws), 0.7).round(1) * [
        [1],
        [1],
        [1],
        [2],
    ]
    assert diagnostics.r_hat(trace) == pytest.approx(float(az.rhat(trace)), abs=1e-3)
    assert diagnostics.r_hat(trace.round()) == pytest.approx(
        float(az.rhat(trace.round())), abs=1e-3
    )
    assert diagnostics.ess(1e-20 * trace) == pytest.approx(float(az.ess(trace, method="mean")))


@pytest.mark.parametrize("stuck", [0, 3])
def test_a_chain_stuck_far_away_leaves_the_others_by_chain_right(stuck):
    ll = known.log_likelihood(60)
    ll[stuck] -= 1e8
    alone = [float(azic.waic(chain[None], loo=False).waic) for chain in ll]
    assert azic.waic(ll).by_chain.values == pytest.approx(alone, rel=1e-7)
