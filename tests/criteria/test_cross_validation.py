"""Repaired LOO, K-fold and leave-future-out against closed forms, with real refits."""

import functools
from dataclasses import replace
from unittest import mock

import arviz as az
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import arviz_ic as azic
from arviz_ic.kernels import generalised_pareto
from arviz_ic.methods.sampling.refits import Refits
from tests import zoo
from tests.known import ARVIZ_0, Gaussian, groups_of, make_fit, within_mcse
from tests.studies import loo_repair

N, D = 60, 3  # the contract tests' shape, so that compiled code is shared
ROWS = np.arange(N)
each_backend = pytest.mark.parametrize(
    "backend",
    [pytest.param(b, marks=() if b == "pymc" else pytest.mark.backends) for b in zoo.BACKENDS],
)
PLAIN = Gaussian.regression(N, D)


def changed(y=(), x=()):
    """The plain case, with (row, shift) pairs for the outcome and for a predictor."""
    case = replace(PLAIN, X=PLAIN.X.copy(), y=PLAIN.y.copy())
    for row, shift in y:
        case.y[row] += shift
    for row, shift in x:
        case.X[row, 1] += shift
    return case


MILD = changed(y=[(50, 14)], x=[(50, 3)])
GROSS = changed(y=[(50, 140)], x=[(50, 25)])


def predictive(case, row, seen):
    """log p(y[row] | y[seen]), as a ratio of marginal likelihoods."""

    def evidence(rows):
        return -replace(case, X=case.X[rows], y=case.y[rows]).free_energy

    return evidence(seen | np.isin(np.arange(case.n), row)) - evidence(seen)


@functools.cache
def _pymc_model():
    pm = zoo.need("pymc")
    with pm.Model() as model:
        b = pm.Normal("b", 0, PLAIN.prior_sd, shape=D)
        pm.Normal("y", pm.Data("X", PLAIN.X) @ b, observed=pm.Data("outcome", PLAIN.y))
    return model


def model_of(case, backend="pymc"):
    if backend != "pymc":
        return zoo.linear(backend, case)
    zoo.need("pymc").set_data({"X": case.X, "outcome": case.y}, model=_pymc_model())
    return _pymc_model()


def no_refits():
    return mock.patch.object(Refits, "run", side_effect=AssertionError("refitted"))


class TestRepair:
    @each_backend
    @pytest.mark.parametrize(("case", "how"), [(MILD, "moment matching"), (GROSS, "refit")])
    def test_equals_exact_loo(self, backend, case, how):
        fit, model = case.fit(), model_of(case, backend)
        plain, result = azic.loo(fit), azic.loo(fit, model)
        assert plain.warning and not within_mcse(plain, case.looic, errors=0, slack=1)
        assert not result.warning and within_mcse(result, case.looic, slack=0.2)
        assert result.estimated_by[50] == how and result.estimated_by[0] == "psis"
        assert result.pareto_k.equals(plain.pareto_k) and result.n_high_k == 0
        assert abs(result.by_chain.mean() - result.looic) < result.looic_mcse / 2
        assert "was repaired" in result.ic.summary()

    @pytest.mark.slow
    def test_repeats_without_a_seed_and_its_error_is_the_real_spread(self):
        model = model_of(GROSS)
        assert azic.loo(GROSS.fit(), model).identical(azic.loo(GROSS.fit(), model))
        results = [azic.loo(GROSS.fit(seed), model, random_seed=seed) for seed in range(8)]
        z = [float((x.looic - GROSS.looic) / x.looic_mcse) for x in results]
        assert 0.4 < np.sqrt(np.mean(np.square(z))) < 1.7

    def test_costs_nothing_where_k_is_fine(self):
        with mock.patch.object(Refits, "__init__", side_effect=AssertionError):
            result = azic.loo(PLAIN.fit(), model_of(PLAIN))
        assert result.looic == azic.loo(PLAIN.fit()).looic

    def test_a_k_that_is_low_by_chance_hides_nothing(self):
        lucky = mock.patch.object(
            generalised_pareto, "fit", lambda x: (np.full(x.shape[1], 0.6), x.mean(axis=0))
        )
        with lucky:
            plain, result = azic.loo(GROSS.fit()), azic.loo(GROSS.fit(), model_of(GROSS))
        assert not plain.warning and not within_mcse(plain, GROSS.looic, slack=1)
        assert within_mcse(result, GROSS.looic, slack=0.5)

    def test_over_budget_it_spends_nothing(self):
        fit, model = GROSS.fit(), model_of(GROSS)
        with no_refits():
            result = azic.loo(fit, model, max_refits=0)
        assert result.warning and result.estimated_by[50] == "psis"
        assert "times as long as the fit: azic.loo(fit, model, max_refits=1)." in result.reasons
        with pytest.raises(ValueError, match="max_refits must be"):
            azic.loo(fit, model, max_refits=-1)

    def test_every_warning_ends_in_a_call(self):
        fit, model = GROSS.fit(), model_of(GROSS)
        for result in (
            azic.loo(fit),
            azic.loo(fit, model, repair=False),
            fit.waic(),
            fit.dic(model),
        ):
            (reason,) = (x for x in result.reasons.splitlines() if "Pareto k is above" in x)
            assert reason.endswith("azic.loo(fit, model).")
        assert "plain function cannot be refitted" in azic.loo(fit, GROSS.function).reasons
        assert "group_by=...)" in azic.loo(fit, group_by=ROWS // 2).reasons

    def test_groups(self):
        exact = sum(predictive(GROSS, ROWS[g == ROWS // 5], g != ROWS // 5) for g in range(12))
        result = azic.loo(GROSS.fit(), model_of(GROSS), group_by=ROWS // 5)
        assert within_mcse(result, -2 * exact, slack=0.2) and not result.warning

    @pytest.mark.parametrize("call", [azic.waic, azic.dic])
    def test_the_verdict_says_which_was_wrong(self, call):
        result = call(GROSS.fit(), model_of(GROSS), repair=True)
        assert result.cross_check == "disagrees" and "Pareto" not in result.reasons
        assert f"{call.__name__.upper()} is wrong" in result.reasons
        assert "PSIS-LOO was off too" in result.reasons
        assert -2 * result.elpd_loo == pytest.approx(GROSS.looic, abs=3)

    def test_tables_files_and_plots(self, tmp_path):
        other = replace(GROSS, prior_sd=0.5)
        fits = {"wide": GROSS.fit(), "tight": other.fit()}
        models = {"wide": model_of(GROSS), "tight": other.function}
        table = azic.compare(fits, ic="loo", models=models)
        assert table.warning.to_dict() == {"wide": False, "tight": True}
        result = azic.loo(fits["wide"], models["wide"])
        azic.save(result, tmp_path / "loo.nc")
        xr.testing.assert_identical(azic.load(tmp_path / "loo.nc"), result)
        (marks,) = (x for x in result.ic.plot().lines if x.get_label() == "repaired")
        assert float(result.pareto_k[50]) in marks.get_xdata()

    @pytest.mark.backends
    def test_with_real_samplers(self):
        cases = [(loo_repair.outlier, 30, 30), (loo_repair.leverage, 30, 25)]
        cases.append((loo_repair.wide, 30, 20))
        table = pd.DataFrame(loo_repair.study(cases, draws=2000))  # so that the fits' R-hat is fine
        assert not table.bad.any() and not table.doubtful.any() and table.psis.max() > 10


class TestKfold:
    @each_backend
    @pytest.mark.parametrize("case", [PLAIN, GROSS], ids=["plain", "outlier"])
    def test_closed_form(self, backend, case):
        result = azic.kfold(case.fit(), model_of(case, backend), folds=4)
        fold = result.fold.values
        exact = np.array([predictive(case, row, fold != fold[row]) for row in ROWS])
        assert within_mcse(result, -2 * exact.sum()) and not result.warning
        assert np.bincount(fold.astype(int)).tolist() == [15] * 4
        assert (result.estimated_by[50] == "ladder") == (case is GROSS)

    def test_folds_by_label_and_whole_groups(self):
        groups, site = groups_of(PLAIN.fit()), np.array(list("cab"))[ROWS // 20]
        groups["log_likelihood"] = groups["log_likelihood"].assign_coords(site=("row", site))
        fit, model = make_fit(**groups), model_of(PLAIN)
        assert azic.kfold(fit, model, folds="site").identical(azic.kfold(fit, model, folds=site))
        by_row = azic.kfold(fit, model, folds="site", group_by=ROWS // 2)
        assert by_row.identical(azic.kfold(fit, model, folds=site[::2], group_by=ROWS // 2))
        exact = sum(predictive(PLAIN, [i, i + 1], site != site[i]) for i in ROWS[::2])
        assert within_mcse(by_row, -2 * exact)
        for options, message in (
            ({"folds": "site", "group_by": ROWS % 2}, "would split the group"),
            ({"folds": 1}, "at least 2 folds"),
            ({"folds": site[:7]}, "folds has labels of shape"),
            ({"folds": "county"}, "folds='county' is neither"),
        ):
            with no_refits(), pytest.raises(ValueError, match=message):
                azic.kfold(fit, model, **options)
        by_site = azic.kfold(fit, model, folds="site")
        for folds, message in ((3, "variants of one"), (ROWS % 3, "other folds")):
            with pytest.raises(ValueError, match=message):
                azic.compare({"a": by_site, "b": azic.kfold(fit, model, folds=folds)})
        with pytest.raises(TypeError, match="cannot be sampled or refitted"):
            azic.kfold(fit, PLAIN.function)


def one_step_ahead(case, first, time=None):
    time = np.arange(case.n) if time is None else time
    return -2 * sum(predictive(case, row, time < t) for row, t in enumerate(time) if t >= first)


class TestLfo:
    @each_backend
    @pytest.mark.parametrize("series", ["regression", "outlier", "autoregression"])
    def test_closed_form(self, backend, series):
        case = MILD if series == "outlier" else PLAIN
        if series == "autoregression":
            y = np.random.default_rng(0).normal(size=N + 2)
            for t in range(2, N + 2):
                y[t] += 1 + 0.6 * y[t - 1] - 0.2 * y[t - 2]
            case = Gaussian(np.column_stack([np.ones(N), y[1:-1], y[:-2]]), y[2:])
        result = azic.lfo(case.fit(), model_of(case, backend), min_observations=20)
        assert within_mcse(result, one_step_ahead(case, 20)) and not result.warning
        assert result.n_data_points == 40 and np.isnan(result.elpd_i[:20]).all()
        assert result.n_refits < 15

    @pytest.mark.backends
    @pytest.mark.parametrize("backend", zoo.BACKENDS)
    def test_latent_random_walk(self, backend):
        rng, steps = np.random.default_rng(0), np.tri(16)
        case = Gaussian(steps, steps @ rng.normal(0, 0.5, 16) + rng.normal(size=16), 0.5)
        result = azic.lfo(case.fit(), zoo.linear(backend, case), min_observations=6)
        assert within_mcse(result, one_step_ahead(case, 6)) and not result.warning

    def test_groups_with_text_labels_keep_their_order(self):
        months = np.repeat(["Jan", "Feb", "Mar", "Apr"], 15)
        result = azic.lfo(PLAIN.fit(), model_of(PLAIN), min_observations=2, group_by=months)
        exact = [predictive(PLAIN, ROWS[t == ROWS // 15], t > ROWS // 15) for t in (2, 3)]
        assert within_mcse(result, -2 * sum(exact)) and np.isnan(result.elpd_i.sel(group="Feb"))

    def test_the_future_never_stays_in_the_model(self):
        groups = groups_of(PLAIN.fit())
        groups["log_likelihood"] = groups["log_likelihood"].assign_coords(row=ROWS)
        early, labelled = make_fit(**groups).isel(row=slice(40)), zoo.linear("pymc", PLAIN)
        with no_refits(), pytest.raises(ValueError, match="holds only some"):
            azic.lfo(early, labelled, min_observations=20)

    def test_time_from_a_coordinate(self):
        time = np.random.default_rng(0).permutation(N) // 3
        groups, dates = groups_of(PLAIN.fit()), pd.Timestamp("2020") + pd.to_timedelta(time, "D")
        groups["log_likelihood"] = groups["log_likelihood"].assign_coords(day=("row", dates))
        fit, model = make_fit(**groups), model_of(PLAIN)
        result = azic.lfo(fit, model, min_observations=8, dim="day")
        assert within_mcse(result, one_step_ahead(PLAIN, 8, time))
        with pytest.raises(ValueError, match="below the 20 time points"):
            azic.lfo(fit, model, min_observations=20, dim="day")
        unordered = groups["log_likelihood"].assign_coords(row=2 * ROWS[::-1])
        with pytest.raises(ValueError, match="not in order"):
            azic.lfo(
                make_fit(**groups | {"log_likelihood": unordered, "observed_data": {}}),
                model,
                min_observations=8,
            )


@pytest.mark.parametrize(
    ("ic", "options"), [("kfold", {"folds": 3}), ("lfo", {"min_observations": 40})]
)
def test_results_go_everywhere(ic, options, tmp_path):
    fit, model = PLAIN.fit(), model_of(PLAIN)
    result = getattr(azic, ic)(fit, model, **options)
    assert result[ic] == -2 * result.elpd == pytest.approx(-2 * np.nansum(result.elpd_i))
    assert result.by_chain.mean() == pytest.approx(float(result[ic]))
    azic.save(result, tmp_path / "r.nc")
    xr.testing.assert_identical(azic.load(tmp_path / "r.nc"), result)
    table = azic.compare({"a": tmp_path / "r.nc", "b": fit}, ic=ic, models={"b": model}, **options)
    assert table.dse.max() == 0 and "cross-validation" in table.ic.summary()
    assert (
        "lower is better" in result.ic.summary()
        and "lower is better" in table.ic.plot().get_xlabel()
    )
    assert list(result.ic.plot("chains").lines[1].get_ydata()) == pytest.approx(
        result.by_chain.values
    )


class TestHoldout:
    NEW = Gaussian.regression(N, D, seed=5)
    BOTH = Gaussian(np.vstack([PLAIN.X, NEW.X]), np.append(PLAIN.y, NEW.y))

    def exact(self, rows):
        return -2 * sum(predictive(self.BOTH, N + row, np.arange(2 * N) < N) for row in rows)

    @each_backend
    def test_from_a_model_with_new_rows(self, backend):
        result = azic.holdout(PLAIN.fit(), model_of(self.NEW, backend))
        assert within_mcse(result, self.exact(ROWS)) and not result.warning
        with pytest.raises(ValueError, match="rows that were fitted"):
            azic.holdout(PLAIN.fit(), model_of(PLAIN, backend))

    def test_from_a_stored_log_likelihood(self):
        groups = groups_of(PLAIN.fit())
        with pytest.raises(ValueError, match="rows that were fitted"):
            azic.holdout(PLAIN.fit())
        ll = self.NEW.pointwise(groups["posterior"]["b"].values)[..., :40]
        groups["log_likelihood"] = {"y": (("chain", "draw", "row"), ll)}
        assert within_mcse(azic.holdout(make_fit(**groups)), self.exact(ROWS[:40]))

    def test_new_groups_do_not_get_the_old_effects(self):
        pm, posterior = zoo.need("pymc"), groups_of(PLAIN.fit())["posterior"]
        with pm.Model(coords={"coefficient": list("xyz")}) as model:
            pm.Normal("y", pm.Normal("b", dims="coefficient"), observed=np.ones(3))
        fit = make_fit(posterior=posterior.assign_coords(coefficient=list("abc")))
        with pytest.raises(ValueError, match=r"other labels.*azic\.kfold"):
            azic.holdout(fit, model)

    def test_an_outlier_is_doubtful(self):
        result = azic.holdout(PLAIN.fit(), GROSS.function)
        assert "'50'" in result.reasons and "azic.kfold" in result.reasons


@pytest.mark.backends
def test_arviz_says_why_it_cannot_moment_match_our_result():
    fit, model = MILD.fit(), zoo.linear("pymc", MILD)
    converted = azic.to_arviz(azic.loo(fit))
    assert converted.warning and converted.pareto_k[50] > 0.7
    if not ARVIZ_0:  # which has no moment matching
        with pytest.raises(ValueError, match=r"importance weights.*azic\.loo\(fit, model\)"):
            az.loo_moment_match(fit, converted, model=model)
