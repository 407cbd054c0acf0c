"""The fits that people really have."""

import datetime

import arviz as az
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import arviz_ic as azic
from tests.known import log_likelihood, make_fit, plain_waic

S = ("chain", "draw")
LL = log_likelihood(10)
ARRAY = xr.DataArray(LL, dims=(*S, "obs"), name="y")
ARRAY = ARRAY.assign_coords({dim: np.arange(size) for dim, size in ARRAY.sizes.items()})


def assert_scores(result, ll):
    """`ll` holds just the observations that should count."""
    elpd_i, p_i = plain_waic(ll)
    assert result.n_data_points == elpd_i.size
    assert float(result.elpd) == pytest.approx(elpd_i.sum(), rel=1e-11)
    assert float(result.p) == pytest.approx(p_i.sum(), rel=1e-9)
    assert float(result.se) == pytest.approx(np.sqrt(elpd_i.size * elpd_i.var(ddof=1)), rel=1e-6)


class TestFinding:
    def test_missing_log_likelihood(self):
        fit = make_fit(posterior={"b": (S, LL[..., 0]), "lp": (S, LL[..., 1])})
        with pytest.raises(ValueError, match=r"(?s)PyMC.*Bambi.*NumPyro.*Stan"):
            fit.waic()
        result = fit.waic(lambda point: float(point["b"]) * np.arange(1, 4))
        assert_scores(result, LL[..., :1] * np.arange(1, 4))

    def test_log_lik_left_in_the_posterior(self):
        posterior = {"log_lik": ((*S, "i"), LL), "y_rep": ((*S, "i"), -LL), "lp": (S, LL[..., 0])}
        result = make_fit(posterior=posterior, observed_data={"y": ("j", np.arange(10))}).waic()
        assert_scores(result, LL)
        assert "found in posterior" in result.ic.summary() and result.attrs["fingerprint"]

    def test_neither_lp_nor_predictions_are_taken_for_it(self):
        posterior = {"y_rep": ((*S, "i"), LL)}
        fit = make_fit(posterior=posterior, log_likelihood={"lp": (S, LL[..., 0])})
        for options in ({}, {"var_name": "lp"}, {"var_name": "y_rep"}):
            with pytest.raises(ValueError, match="no pointwise log-likelihood"):
                fit.dic(**options)

    def test_factor_is_never_data_unasked(self):
        ll = {"y": ((*S, "i"), LL), "penalty": (S, LL[..., 0])}
        observed = {"y": ("i", np.arange(10)), "penalty": ("empty", np.zeros(0))}
        fit = make_fit(log_likelihood=ll, observed_data=observed)
        assert_scores(fit.waic(), LL)
        assert_scores(fit.waic(combine="concat"), LL)
        assert fit.waic(var_name=["y", "penalty"], combine="concat").n_data_points == 11
        with pytest.raises(ValueError, match="prior or to the likelihood"):
            fit.wbic()
        with pytest.raises(ValueError, match=r"may be a factor.*var_name=\['y'\]"):
            make_fit(log_likelihood=ll).waic(combine="concat")

    def test_totals(self):
        totals = ARRAY.sum("obs")
        result = azic.dic(totals)
        assert float(result.dic) == pytest.approx(float(azic.dic(LL).dic))
        assert np.isnan(result.se) and "standard error" not in result.ic.summary()
        for call in (azic.waic, azic.loo):
            with pytest.raises(ValueError, match="needs pointwise"):
                call(totals)
        with pytest.raises(ValueError, match="n_obs="):
            azic.wbic(totals)
        wbic = azic.wbic(totals, n_obs=10, sampled_beta=1 / np.log(10))
        assert float(wbic.wbic) == pytest.approx(-float(totals.mean())) and wbic.n_data_points == 10

    @pytest.mark.parametrize(
        ("data", "message"),
        [
            (LL[0], r"array\[None\].*dims=\['chain', 'draw'\]"),
            (xr.DataArray(LL), "no 'draw' dim"),
            ({"y": LL}, "Cannot score a dict"),
            (LL.astype(complex), "not real numbers"),
            (LL[..., :0], "no observations"),
            (LL * 0, "no observations"),
            (LL[:1, :1], "at least two"),
            (azic.waic(LL), "a result, not a fit"),
        ],
    )
    def test_refusals(self, data, message):
        with pytest.raises((ValueError, TypeError), match=message):
            azic.waic(data)

    def test_an_empty_variable_beside_another_is_named(self):
        both = {"a": (("chain", "draw", "i"), LL[..., :0]), "b": (("chain", "draw", "j"), LL)}
        with pytest.raises(ValueError, match="'a' has no observations"):
            azic.waic(xr.Dataset(both), combine="concat")


class TestChoosing:
    two = make_fit(
        log_likelihood={
            "a": ((*S, "i"), LL),
            "b": ((*S, "j"), LL[..., :7] - 1),
            "j": list("tuvwxyz"),
        }
    )

    def test_several_variables_need_a_choice(self):
        with pytest.raises(ValueError, match=r"'a', 'b'.*var_name='a'.*combine='concat'"):
            self.two.waic()
        with pytest.raises(ValueError, match="from 'a', 'b'; got 'c'"):
            self.two.waic(var_name="c")
        assert_scores(self.two.waic(var_name="a"), LL)

    def test_concat(self):
        result = self.two.waic(combine="concat")
        assert_scores(result, np.dstack([LL, LL[..., :7] - 1]))
        cell = result.elpd_i.sel(observation="b[u]")
        assert (cell.source, cell.label) == ("b", "u")
        assert cell == pytest.approx(plain_waic(LL)[0][1] - 1)

    def test_sum_is_never_an_outer_product(self):
        parts = {
            name: log_likelihood(129, seed=seed, draws=50) for seed, name in enumerate("abcde")
        }
        fit = make_fit(log_likelihood={k: ((*S, f"{k}_dim_0"), v) for k, v in parts.items()})
        assert_scores(fit.waic(combine="sum"), sum(parts.values()))
        with pytest.raises(ValueError, match="same units"):
            self.two.waic(combine="sum")

    def test_sum_goes_by_label(self):
        ll = {"a": ((*S, "i"), LL[..., :3]), "b": ((*S, "j"), LL[..., 3:6]), "i": list("xyz")}
        result = make_fit(log_likelihood=ll | {"j": list("zyx")}).waic(combine="sum")
        assert_scores(result, LL[..., :3] + LL[..., 5:2:-1])
        with pytest.raises(ValueError, match="other labels"):
            make_fit(log_likelihood=ll | {"j": list("xyw")}).waic(combine="sum")

    def test_sum_dims(self):
        ll = log_likelihood(20, 3)
        array = xr.DataArray(ll, dims=(*S, "subject", "trial"))
        assert_scores(azic.waic(array), ll)
        assert "n = 60, one per subject x trial" in azic.waic(array).ic.summary()
        result = azic.waic(array, sum_dims="trial")
        assert_scores(result, ll.sum(axis=-1))
        assert "n = 20, one per subject" in result.ic.summary()
        with pytest.raises(ValueError, match=r"choose from.*subject"):
            azic.waic(array, sum_dims="draw")

    def test_group_by(self):
        ll, rng = log_likelihood(60), np.random.default_rng(0)
        groups = rng.permutation(np.repeat(list("abcdef"), [2, 5, 8, 10, 15, 20]))
        rows = [f"r{i}" for i in range(60)]
        array = xr.DataArray(ll, {"obs": rows, "site": ("obs", groups)}, (*S, "obs"), "y")
        fit = make_fit(
            log_likelihood=array.to_dataset(), constant_data={"code": ("obs", groups), "obs": rows}
        )
        sums = np.stack([ll[..., groups == g].sum(axis=-1) for g in "abcdef"], axis=-1)
        shuffled = pd.Series(groups, rows).sample(frac=1, random_state=0)
        for labels in (
            "site",
            "code",
            groups,
            list(groups),
            pd.Categorical(groups),
            shuffled,
            array.site[::-1],
        ):
            result = fit.waic(group_by=labels)
            assert_scores(result, sums)
            assert result.elpd_i.values == pytest.approx(plain_waic(sums)[0])
        assert "n = 6, one per group; from y; summed within groups" in result.ic.summary()
        assert fit.wbic(group_by="site", sampled_beta=1 / np.log(6)).beta == 1 / np.log(6)
        for labels, message in (
            ("county", "Choose from"),
            (groups[:9], "do not fit"),
            ([None] * 60, "no label"),
        ):
            with pytest.raises(ValueError, match=message):
                fit.waic(group_by=labels)

    def test_shuffled_row_numbers_are_ambiguous(self):
        groups = pd.Series(np.arange(10) // 2)
        assert_scores(azic.waic(ARRAY, group_by=groups), LL[..., ::2] + LL[..., 1::2])
        with pytest.raises(ValueError, match=r"to_numpy.*sort_index"):
            azic.waic(ARRAY, group_by=groups.sample(frac=1, random_state=0))

    def test_groups_span_other_dims_and_variables(self):
        ll = log_likelihood(4, 3)
        coords = {"site": ("subject", list("abab"))}
        data = xr.Dataset(
            {"y": ((*S, "subject", "trial"), ll), "z": ((*S, "subject"), LL[..., :4])}, coords
        )
        both = ll.sum(axis=-1) + LL[..., :4]
        for options in ({"combine": "concat"}, {"combine": "sum", "sum_dims": "trial"}):
            assert_scores(
                azic.waic(data, group_by="site", **options), both[..., :2] + both[..., 2:]
            )


def read_only(ll):
    ll = ll.copy()
    ll.flags.writeable = False
    return ll


FORMS = {
    "transposed": ARRAY.transpose("obs", "draw", "chain"),
    "stacked": ARRAY.stack(sample=S),
    "stacked by draw": ARRAY.stack(sample=("draw", "chain")),
    "stacked and saved": ARRAY.stack(sample=S).reset_index("sample"),
    "extracted": az.extract(make_fit(log_likelihood=ARRAY.to_dataset()), group="log_likelihood"),
    "fortran": np.asfortranarray(LL),
    "read-only": read_only(LL),
    "big-endian": LL.astype(">f8"),
    "masked": np.ma.masked_invalid(LL),
    "dates": ARRAY.assign_coords(obs=pd.date_range("2020", periods=10)),
    "days": ARRAY.assign_coords(obs=[datetime.date(2020, 1, day + 1) for day in range(10)]),
    "strings": ARRAY.assign_coords(obs=list("abcdefghij"), chain=list("wxyz")),
    "repeated labels": ARRAY.assign_coords(obs=list("aabbccddee")),
    "dim named like a result": ARRAY.rename(obs="p"),
    "warmup": make_fit(
        log_likelihood=ARRAY.to_dataset(), warmup_log_likelihood=ARRAY.to_dataset() * 9
    ),
    "one group": make_fit(log_likelihood=ARRAY.to_dataset())["log_likelihood"],
    "tree": xr.DataTree.from_dict({"log_likelihood": ARRAY.to_dataset()}),
}


class TestForms:
    @pytest.mark.parametrize("name", FORMS)
    def test_same_answer_as_the_plain_form(self, name):
        result, plain = azic.waic(FORMS[name]), azic.waic(LL)
        for key in plain:
            assert result[key].values == pytest.approx(plain[key].values, rel=1e-9, abs=1e-9), key

    def test_fewer_or_coarser_draws(self):
        assert_scores(azic.waic(ARRAY.isel(chain=2)), LL[2:3])
        assert_scores(azic.waic(ARRAY.isel(draw=slice(100, None, 3))), LL[:, 100::3])
        assert_scores(azic.waic(LL.astype(np.float32)), LL.astype(np.float32))
        rows = np.random.default_rng(0).choice(2000, 300, replace=False)
        assert_scores(
            azic.waic(ARRAY.stack(sample=S).isel(sample=rows)), LL.reshape(1, -1, 10)[:, rows]
        )

    def test_log_likelihood_of_a_thinned_posterior(self):
        def model(point):
            return float(point["b"]) * np.arange(1, 4)

        b = ARRAY.isel(obs=0, drop=True)
        thinned = (b * xr.DataArray(np.arange(1, 4), dims="i")).isel(draw=slice(None, None, 5))
        result = make_fit(posterior={"b": b}, log_likelihood={"y": thinned}).dic(model)
        assert result.deviance_plugin == pytest.approx(-12 * LL[:, ::5, 0].mean())

    def test_observations_may_be_called_samples(self):
        fit = make_fit(posterior={"mean": ((*S, "sample"), LL)})
        assert_scores(fit.waic(lambda point: -(point["mean"] ** 2)), -(LL**2))

    def test_a_partly_stored_log_likelihood_is_completed(self):
        def model(point):
            return {"a": point["b"].values[:6], "c": point["b"].values[6:]}

        fit = make_fit(
            posterior={"b": ((*S, "i"), LL)}, log_likelihood={"a": ((*S, "j"), LL[..., :6])}
        )
        with pytest.raises(ValueError, match="several log-likelihood variables"):
            fit.dic(model)
        assert_scores(fit.waic(model, var_name="a"), LL[..., :6])
        assert_scores(fit.waic(model, combine="concat"), LL)

    def test_ragged_statistics_of_an_smc_fit(self):
        stats = {
            "beta": (("run", "stage"), [[0.1, 1]]),
            "lp": ("run", [1.0]),
            "diverging": ("run", [None]),
        }
        assert_scores(make_fit(log_likelihood=ARRAY.to_dataset(), sample_stats=stats).waic(), LL)


class TestValues:
    @pytest.mark.parametrize("filler", [np.nan, 0.0, "observed"])
    def test_absent_cells(self, filler):
        ll, y = log_likelihood(5, 4), np.ones((5, 4))
        absent = np.arange(4) >= np.array([4, 2, 3, 0, 1])[:, None]
        kept, sums = ll[..., ~absent], np.where(absent, 0, ll).sum(axis=-1)[..., [0, 1, 2, 4]]
        if filler == "observed":
            y[absent], ll[0, 0, absent] = np.nan, -np.inf
        else:
            ll[..., absent] = filler
        dims, choice = ("subject", "trial"), {"missing": "drop"} if filler == "observed" else {}
        fit = make_fit(log_likelihood={"y": ((*S, *dims), ll)}, observed_data={"y": (dims, y)})
        result = fit.waic(**choice)
        assert_scores(result, kept)
        assert (np.isnan(result.elpd_i.values) == absent).all() and not result.warning
        assert "10 absent" in result.ic.summary()
        assert fit.wbic(sampled_beta=0.4, **choice).beta == 1 / np.log(10)
        assert fit.dic(**choice).dic == pytest.approx(float(azic.dic(kept).dic))
        assert_scores(fit.waic(sum_dims="trial", **choice), sums)

    def test_data_with_no_log_likelihood_is_refused(self):
        ll = np.where(np.arange(10) < 3, np.nan, LL)  # as when censored cases are forgotten
        fit = make_fit(
            log_likelihood={"y": ((*S, "i"), ll)}, observed_data={"y": ("i", np.arange(10))}
        )
        with pytest.raises(ValueError, match=r"3 cells.*censored.*missing='drop'"):
            fit.waic()
        assert_scores(fit.waic(missing="drop"), LL[..., 3:])

    @pytest.mark.parametrize("options", [{}, {"group_by": [0, 1] * 5}])
    @pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf, -1e300])
    def test_non_finite_values(self, value, options):
        array = ARRAY.copy().assign_coords(obs=list("abcdefghij"))
        array[1, 10:13, 4] = value
        with pytest.raises(ValueError, match=r"'y' is .*3 value.* 1 cell.*\(obs\) = e\."):
            azic.waic(array, **options)

    @pytest.mark.parametrize("padded", [False, True])
    def test_short_chain(self, padded):
        ll = np.where(padded & (np.arange(10) == 0), np.nan, LL)
        ll[2, 320:] = np.nan
        with pytest.raises(ValueError, match=r"Chain 2 .* cut short.*isel\(draw=slice\(320\)\)"):
            azic.waic(ll)

    def test_constant_column(self):
        result = azic.waic(np.where(np.arange(10) == 3, -0.7, LL))
        assert result.p_i[3] == 0 and result.elpd_i[3] == -0.7 == result.elpd_loo_i[3]
        assert np.isnan(result.pareto_k[3]) and not result.warning
        for call in (azic.waic, azic.loo, azic.dic):
            result = call(np.full((4, 200, 3), -1.1))
            assert float(result.elpd) == pytest.approx(-3.3) and not result.warning

    @pytest.mark.parametrize("share", [0.3, 0.02, 0.004])
    def test_floored_likelihood_is_no_heavy_tail(self, share):
        ll = -np.random.default_rng(0).exponential(1.5, (4, 1000, 3))
        result = azic.loo(np.maximum(ll, np.quantile(ll, share)))
        assert np.isfinite(result.looic) and "Pareto" not in result.attrs["reasons"]

    def test_a_stuck_sampler_is_no_upper_bound(self):
        ll = -np.random.default_rng(0).exponential(1.5, (4, 1000, 1))
        ll[0, 50:58] = ll.min() - 1
        assert "Pareto k is above" in azic.loo(ll).attrs["reasons"]

    @pytest.mark.parametrize(
        ("level", "spread"), [(-1e5, 1), (-1, 1e-8), (-1e5, 1e-8), (-1e5, 1e4)]
    )
    def test_extreme_scales(self, level, spread):
        ll = level + spread * np.random.default_rng(0).normal(size=(4, 500, 6))
        result = azic.waic(ll)
        assert result.p_i.values == pytest.approx(
            (ll - level).var(axis=(0, 1), ddof=1), rel=1e-9, abs=0
        )
        assert float(result.elpd) == pytest.approx(plain_waic(ll)[0].sum(), rel=1e-12)
        assert result.warning or spread <= 1
        for result in (azic.waic(ll), azic.loo(ll), azic.dic(ll)):
            numbers = result.drop_vars("pareto_k")
            assert all(np.isfinite(x).all() for x in numbers.values()) and result.ic.summary()

    def test_short_runs_say_what_is_unavailable(self):
        assert "R-hat is unavailable" in azic.waic(LL[:1]).ic.summary()
        assert "Pareto k is unavailable" in azic.waic(LL[:1, :20]).ic.summary()
        for call in (azic.waic, azic.loo, azic.dic):
            for draws in (1, 3):
                assert "Monte Carlo error are unavailable" in call(LL[:, :draws]).attrs["reasons"]

    @pytest.mark.parametrize("distance", [1, 2000])
    def test_stuck_chain_is_named(self, distance):
        ll = LL.copy()
        ll[2] -= distance
        for call in (azic.waic, azic.loo, azic.dic):
            result = call(ll)
            assert (
                "chain 2 lies furthest" in result.attrs["reasons"]
                and "imputations" in result.attrs["reasons"]
            )
            assert np.isfinite(result.by_chain).all() and result.by_chain.values.argmax() == 2

    def test_divergences_are_named(self):
        diverging = np.zeros((4, 500), bool)
        diverging[1, :7] = True
        fit = make_fit(
            log_likelihood=ARRAY.to_dataset(), sample_stats={"diverging": (S, diverging)}
        )
        assert fit.waic().warning and "7 in chain 1" in fit.waic().attrs["reasons"]
