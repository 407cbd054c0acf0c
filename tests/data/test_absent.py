"""No cell is dropped, grouped or paired on a guess."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import special, stats

import arviz_ic as azic
from tests import zoo
from tests.data.test_inputs import LL, S, assert_scores
from tests.known import log_likelihood, make_fit

RNG = np.random.default_rng(0)
LIFETIME = RNG.exponential(1, 100)
CENSORED = LIFETIME > 1
TIME = np.minimum(LIFETIME, 1)
RATE = RNG.gamma(1 + np.sum(~CENSORED), 1 / (1 + TIME.sum()), (4, 500, 1))
SURVIVAL = ~CENSORED * np.log(RATE) - RATE * TIME
CODED = np.where(CENSORED, np.nan, TIME)


def fit_of(ll, y, name="y", **posterior):
    return make_fit(
        log_likelihood={name: ((*S, "i"), ll)},
        observed_data={"y": ("i", y)},
        **({"posterior": {k: (S, x) for k, x in posterior.items()}} if posterior else {}),
    )


@pytest.mark.parametrize("call", [azic.waic, azic.loo, azic.dic, azic.wbic])
def test_censored_and_imputed_look_alike(call):
    with pytest.raises(
        ValueError, match=rf"{CENSORED.sum()} cells.*missing='drop'.*missing='keep'"
    ):
        call(fit_of(SURVIVAL, CODED))


def test_missing_settles_them():
    fit = fit_of(SURVIVAL, CODED)
    kept, dropped = fit.waic(missing="keep"), fit.waic(missing="drop")
    assert_scores(kept, SURVIVAL)
    assert_scores(dropped, SURVIVAL[..., ~CENSORED])
    assert not kept.attrs["left_out"] and f"{CENSORED.sum()} cells" in dropped.attrs["left_out"]
    with pytest.raises(ValueError, match="'drop' or 'keep'"):
        fit.waic(missing=True)


def test_the_model_tells_that_censored_cases_are_data():
    pm = zoo.need("pymc")
    with pm.Model() as model:
        pm.Censored("y", pm.Exponential.dist(pm.Exponential("rate", 1)), None, 1, observed=TIME)
    assert_scores(fit_of(SURVIVAL, CODED, rate=RATE[..., 0]).waic(model), SURVIVAL)


@pytest.mark.parametrize("missing", [None, "drop", "keep"])
def test_a_guessed_pairing_never_removes_a_cell(missing):
    result = fit_of(SURVIVAL, CODED, "log_lik").waic(missing=missing)
    assert_scores(result, SURVIVAL)
    assert "'y' is NaN in" in result.attrs["notes"]


class TestSureOutcomes:
    x = np.append(RNG.normal(size=17), [900, -900, 1000])
    y = (RNG.random(20) < special.expit(2 * x)).astype(int)
    slope = RNG.normal(2, 0.1, (4, 500))
    ll = special.log_expit((2 * y - 1) * slope[..., None] * x)
    fits = {"steep": fit_of(ll, y, b=slope), "flat": fit_of(np.minimum(ll, -0.1), y)}  # noqa: RUF012

    def test_the_refusal_names_the_cause(self):
        with pytest.raises(ValueError, match=r"(?s)exactly 0.*missing='keep'"):
            azic.compare(self.fits)
        assert azic.compare(self.fits, missing="keep").attrs["n_data_points"] == 20
        assert_scores(self.fits["steep"].waic(missing="keep"), self.ll)

    def test_the_model_tells_them_from_a_mask(self):
        pm, masked = zoo.need("pymc"), np.arange(20) < 2
        with pm.Model() as model:
            pm.Binomial("y", 1 - masked, logit_p=pm.Normal("b") * self.x, observed=self.y * ~masked)
        fit = fit_of(self.ll * ~masked, self.y * ~masked, b=self.slope)
        assert_scores(fit.waic(model), self.ll[..., 2:])


def test_labels_of_rows_that_the_model_dropped_are_refused():
    rows = pd.DataFrame({"site": np.arange(12) // 2, "x": [np.nan, np.nan, *range(10)]})
    fit = make_fit(log_likelihood={"y": ((*S, "i"), LL)}, constant_data={"site": ("i", rows.site)})
    for labels in (
        rows.site,
        rows.site.to_numpy(),
        rows.site.to_xarray().rename(index="i"),
        "site",
    ):
        with pytest.raises(ValueError, match=r"do not fit.*drop their labels too"):
            fit.waic(group_by=labels)
    pairs = LL[..., ::2] + LL[..., 1::2]
    assert_scores(fit.waic(group_by=rows.dropna().site), pairs)
    by_label = xr.DataArray(LL, {"i": rows.dropna().index}, (*S, "i"))
    assert_scores(azic.waic(by_label, group_by=rows.site), pairs)


class TestFittingTheObservedValues:
    def test_broadcast(self):
        y, mean = RNG.normal(size=30), RNG.normal(0, 0.2, (4, 100, 30, 1))
        fit = make_fit(
            log_likelihood={"y": ((*S, "i", "j"), stats.norm.logpdf(y, mean))},
            observed_data={"y": ("i", y)},
        )
        with pytest.raises(ValueError, match=r"\(30, 30\).*\(30,\).*broadcast"):
            fit.waic()

    @pytest.mark.parametrize("rows", [40, 80, 120])
    def test_test_rows(self, rows):
        fit = make_fit(
            log_likelihood={"y": ((*S, "i"), log_likelihood(rows))},
            observed_data={"y": ("i", RNG.normal(size=60))},
        )
        with pytest.raises(ValueError, match=r"azic\.holdout"):
            azic.loo(fit)

    def test_a_selection_by_label_says_what_it_left_out(self):
        fit = make_fit(
            log_likelihood={"y": ((*S, "i"), LL[..., :3]), "i": list("abd")},
            observed_data={"y": ("i", np.arange(4.0)), "i": list("abcd")},
        )
        assert_scores(fit.waic(), LL[..., :3])
        assert "1 observed values" in fit.waic().attrs["left_out"]


def test_a_factor_with_a_value_for_each_case_needs_a_choice():
    fit = make_fit(
        log_likelihood={
            "y": ((*S, "i"), SURVIVAL[..., ~CENSORED]),
            "censored": ((*S, "j"), SURVIVAL[..., CENSORED]),
        },
        observed_data={"y": ("i", TIME[~CENSORED]), "censored": ("empty", np.zeros(0))},
    )
    with pytest.raises(ValueError, match=r"var_name=\['y', 'censored'\], combine='concat'"):
        fit.waic()
    assert_scores(fit.waic(var_name=["y", "censored"], combine="concat"), SURVIVAL)
    table = azic.compare({"a": fit, "b": fit}, var_name="y")
    assert "'censored' is not data" in table.attrs["notes"]
