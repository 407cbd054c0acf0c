"""What a table says, and that it keeps saying the truth when its rows are moved about."""

import threading
import warnings

import arviz as az
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats

import arviz_ic as azic
from tests.comparison.test_compare import LL, OTHER, S, Y, fit
from tests.known import ARVIZ_0, Gaussian, log_likelihood, make_fit, plain_psis, plain_waic
from tests.references.format_1 import FOLDER
from tests.studies import selection

GOOD, NEAR, POOR = (fit(LL - shift / 12).waic() for shift in (0, 1, 30))
THREE = azic.compare({"good": GOOD, "near": NEAR, "poor": POOR})


def notes(table):
    """The summary's notes, unwrapped."""
    text = table.ic.summary().partition("Notes:\n- ")[2].partition("\n\nDoubtful:")[0]
    return [" ".join(note.split()) for note in text.split("\n- ")]


def doubted(result):
    return result.assign(warning=True).assign_attrs(reasons="The chains diverged. Fit again.")


class TestDoubts:
    def test_a_poisson_gamma_model_does_not_beat_itself_as_a_negative_binomial(self):
        rng = np.random.default_rng(0)
        y, mean = rng.negative_binomial(1, 1 / 11, 60), rng.normal(10, 0.5, (4, 500, 1))
        rates = rng.gamma(1 + y, 1 / (1 + 1 / mean), (4, 500, 60))
        terms = {
            "marginal": stats.nbinom.logpmf(y, 1, 1 / (1 + mean)),
            "latent": stats.poisson.logpmf(y, rates),
        }
        with pytest.warns(
            azic.ReliabilityWarning, match="'latent', and so are any ranks and weights"
        ):
            table = azic.compare({name: fit(ll, y) for name, ll in terms.items()})
        assert table.elpd_diff["marginal"] < -30 and list(table.warning) == [True, False]
        assert notes(table)[0].startswith("No verdict can be given, because the score of 'latent'")
        assert "PSIS-LOO" in notes(table)[0] and "ahead" not in table.ic.summary()
        assert (
            "(1.00)" in table.ic.summary() and "weights rest on a doubtful" in table.attrs["notes"]
        )

    def test_a_negative_penalty_does_not_win(self):
        sign = np.array([1.0, -1, 1, -1])[:, None]
        mu = sign * np.random.default_rng(0).normal(2.2, 0.05, (4, 500))
        switching = make_fit(
            posterior={"mu": (S, mu)},
            log_likelihood={"y": ((*S, "obs"), stats.norm.logpdf(Y, mu[..., None] ** 2))},
            observed_data={"y": ("obs", Y)},
        )
        result = switching.dic(lambda point: stats.norm.logpdf(Y, float(point["mu"]) ** 2))
        sound = POOR.rename(waic="dic", waic_se="dic_se", waic_mcse="dic_mcse")
        sound.attrs = result.attrs | {"reasons": ""}
        table = azic.compare({"switching": result, "sound": sound})
        assert table.p.iloc[0] < -100 and table.index[0] == "switching"
        assert notes(table)[0].startswith("No verdict") and "ahead" not in table.ic.summary()

    def test_sound_models_are_still_judged(self):
        table = azic.compare({"good": GOOD, "near": doubted(fit(LL - 1).waic()), "poor": POOR})
        assert notes(table)[:2] == [
            "No verdict can be given on 'near', because the score of 'near' is doubtful. "
            "The chains diverged.",
            "'good' is clearly ahead of 'poor'.",
        ]


class TestBayesFactors:
    @staticmethod
    def scored(value, mcse=0.03):
        old = azic.load(FOLDER / "result-free_energy.nc").assign_attrs(reasons="")
        return old.assign(free_energy=value, free_energy_mcse=mcse, warning=False)

    @pytest.mark.parametrize(
        ("factor", "words"),
        [
            (2, "negligible"),
            (4, "positive"),
            (20, "positive to strong"),
            (50, "strong"),
            (400, "very strong"),
        ],
    )
    def test_words(self, factor, words):
        table = azic.compare({"a": self.scored(10.0), "b": self.scored(10 + np.log(factor), 0.04)})
        assert table.bayes_factor.tolist() == pytest.approx([1, 1 / factor])
        assert table.bayes_factor_mcse.tolist() == pytest.approx([0, 0.05 / factor])
        said = " ".join(notes(table))
        assert f"of 'a' over 'b' is {factor} (" in said and "clearly" not in said
        assert f"): {words} evidence on the scale of Kass and Raftery" in said
        assert ("cannot be told apart" in said) == (factor == 2)

    def test_none_is_claimed_for_a_doubtful_score(self):
        summary = azic.compare({"a": doubted(self.scored(0.0)), "b": self.scored(3.0)}).ic.summary()
        assert "(0.05)" in summary and "No verdict" in summary and "evidence" not in summary

    def test_beyond_a_float(self):
        results = {"a": self.scored(0.0), "b": self.scored(1000 * np.log(10))}
        assert " 1.0e-1000 " in azic.compare(results).ic.summary()
        table = azic.compare(results, reference="b")
        assert "is 1.0e1000 (" in table.attrs["notes"] and table.ic.rounded().bayes_factor["b"] == 1

    def test_wbic_defers_to_the_free_energy(self):
        result = Gaussian.regression(300).fit().wbic()
        first, second = (result.assign(wbic=x, free_energy=y) for x, y in ((5.0, 9.0), (7.0, 8.0)))
        table = azic.compare({"a": first, "b": second})
        assert table.free_energy.tolist() == [9, 8] and "is roughly 7.4" in table.attrs["notes"]
        assert (
            "The free energy ranks the models otherwise, in the order 'b', 'a'" in notes(table)[-1]
        )
        agreeing = azic.compare({"a": first, "b": second.assign(free_energy=11.0)})
        assert "otherwise" not in agreeing.attrs["notes"]


EDITED = {
    "does not add up": GOOD.assign(elpd_i=GOOD.elpd_i - 1),
    "not -2 elpd": GOOD.assign(elpd_i=GOOD.elpd_i - 1, elpd=GOOD.elpd - 12),
    "totals no longer hold": GOOD.isel(obs=slice(5)),
    r"dims \('chain', 'obs'\)": GOOD.where(GOOD.elpd_i > -1.5),
    r"dims \('model', 'chain'\)": xr.concat([GOOD, POOR], "model", data_vars="all"),
    "'by_chain' is gone": GOOD[["waic", "elpd_i"]],
    "attrs are gone": GOOD.drop_attrs(),
    "reasons for it disagree": doubted(GOOD).assign(warning=False),
}


@pytest.mark.parametrize("message", EDITED)
def test_edited_results_are_refused_everywhere(message, tmp_path):
    result = EDITED[message]
    for call in (
        result.ic.summary,
        result.ic.plot,
        lambda: azic.compare({"a": result, "b": POOR}),
        lambda: azic.plot_difference({"a": result, "b": POOR}),
        lambda: azic.save(result, tmp_path / "r.nc"),
        lambda: azic.to_arviz(result),
    ):
        with pytest.raises(ValueError, match=f"changed after it was made: .*{message}"):
            call()


class TestMovedRows:
    def test_sorted(self):
        table = THREE.iloc[::-1]
        assert notes(table) == notes(THREE)
        ax = table.ic.plot()
        assert ax.lines[0].get_xdata()[0] == float(GOOD.waic)
        assert [label.get_text() for label in ax.get_yticklabels()] == ["poor", "near", "good"]
        plt.close("all")
        assert list(azic.to_arviz(table).index) == ["good", "near", "poor"]

    def test_filtered(self):
        assert "'good' and 'near' cannot be told apart" in notes(THREE)[0]
        said = notes(THREE.drop("near"))
        assert said[0] == "'good' is clearly ahead of the other models."
        assert "Only 2 of the 3 models" in said[-1] and "near" not in " ".join(said)

    def test_swapped_names_take_their_doubts_along(self, tmp_path):
        table = azic.compare({"a": doubted(GOOD), "b": POOR}).rename({"a": "b", "b": "a"})
        assert "score of 'b' is doubtful" in notes(table)[0]
        azic.save(table, tmp_path / "t.nc")
        saved = xr.load_dataset(tmp_path / "t.nc").attrs
        assert saved["reasons"].startswith("'b': The chains") and "'a'" not in saved["notes"]

    def test_other_columns_and_rounding_change_no_verdict(self):
        for table in (
            THREE[["rank", "waic"]],
            THREE[[]],
            THREE.round(1),
            THREE.assign(rank=[1, 2, 3], by="me"),
        ):
            assert notes(table) == notes(THREE)
            assert list(table.ic.rounded()) == list(table)
        twins = azic.compare({"a": GOOD, "b": GOOD, "c": GOOD})[["waic"]].rename(str.upper)
        assert notes(twins)[0].startswith("'A' and 'B', 'C' cannot be told apart")

    @pytest.mark.parametrize(
        ("table", "message"),
        [
            (THREE.drop("good"), "'good', whose row was removed"),
            (THREE.iloc[:0], "'good', whose row was removed"),
            (THREE.assign(elpd_diff=THREE.elpd_diff * 9), "row 'near' is not as"),
            (THREE.assign(warning=True), "row 'good' is not as"),
            (THREE.where(THREE.elpd_diff > -5), "row 'poor' is not as"),
            (pd.concat([THREE, THREE]), "row 'good' is not as"),
            (pd.concat([THREE, azic.compare({"x": GOOD})]), "lost its attrs"),
        ],
    )
    def test_refused(self, table, message, tmp_path):
        for call in (
            table.ic.summary,
            table.ic.plot,
            table.ic.rounded,
            lambda: azic.save(table, tmp_path / "t"),
        ):
            with pytest.raises(ValueError, match=message):
                call()


class TestLayouts:
    """One survival model, with its censored cases in place, and gathered after the events."""

    censored = np.arange(12) % 3 == 0
    parts = make_fit(
        log_likelihood={
            "events": ((*S, "event"), LL[..., ~censored]),
            "survivors": ((*S, "survivor"), LL[..., censored]),
        },
        observed_data={"events": ("event", Y[~censored])},
    ).waic(var_name=["events", "survivors"], combine="concat")

    @pytest.mark.parametrize("check_data", [True, False])
    def test_no_dse_and_no_verdict(self, check_data):
        results = {"whole": fit(LL + 1).waic(), "parts": self.parts}
        table = azic.compare(results, check_data=check_data)
        assert table.elpd_diff["parts"] == pytest.approx(-12)
        assert table.loc["parts", ["dse", "p_worse"]].isna().all()
        assert table.attrs["method"] == "pseudo-BMA" and "ahead" not in table.ic.summary()
        assert notes(table)[0].startswith("No verdict can be given on 'parts' against 'whole'")
        with pytest.raises(ValueError, match="which observation is which"):
            azic.compare(results, method="stacking")
        with pytest.raises(ValueError, match="laid out differently"):
            azic.plot_difference(results)

    def test_like_layouts_keep_their_dse(self):
        assert azic.compare({"a": self.parts, "b": self.parts}).dse.tolist() == [0, 0]
        table = azic.compare({"a": fit(LL + 1), "b": POOR, "parts": self.parts})
        assert table.dse.isna().tolist() == [False, True, False]
        assert "'a' is clearly ahead of 'b'." in notes(table)

    def test_a_matrix_beside_a_vector(self):
        by_column = LL.reshape(4, -1, 4, 3).swapaxes(2, 3)
        assert azic.compare({"matrix": by_column, "vector": LL}).dse.isna().sum() == 1


def test_what_was_left_out_reaches_the_table():
    y = np.where(np.arange(12) < 2, np.nan, Y)
    results = {"a": fit(y=y).waic(missing="drop"), "b": fit(OTHER, y).waic(missing="drop")}
    (said,) = results["a"].attrs["left_out"].splitlines()
    assert f"Every model: {said}" in notes(azic.compare(results))
    table = azic.compare({"a": results["a"], "b": fit(OTHER[..., 2:], Y[2:])})
    assert table.attrs["left_out"] == f"'a': {said}" and f"'A': {said}" in notes(
        table.rename(str.upper)
    )


def test_a_warning_in_one_thread_is_not_held_back_by_a_comparison_in_another():
    inside, done = threading.Event(), threading.Event()
    case = Gaussian.regression(10)

    def waiting(point):
        inside.set()
        done.wait(30)
        return case.function(point)

    arguments = {"fits_or_results": {"a": case.fit()}, "models": {"a": waiting}}
    thread = threading.Thread(target=azic.compare, kwargs=arguments)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        thread.start()
        inside.wait(30)
        azic.waic(LL[:, :5])
        done.set()
        thread.join()
    assert any("WAIC is doubtful" in str(warning.message) for warning in caught)


def test_reference():
    terms = {"a": LL + 2, "base": OTHER, "c": OTHER - 0.01, "d": LL - 3}
    table = azic.compare({name: fit(ll) for name, ll in terms.items()}, reference="base")
    assert list(table.index) == list(terms) and table.attrs["reference"] == "base"
    for name in "ad":
        difference = plain_waic(terms[name])[0] - plain_waic(OTHER)[0]
        gap, dse = difference.sum(), np.sqrt(12) * difference.std(ddof=1)
        expected = [gap, dse, stats.norm.cdf(-gap / dse)]
        assert table.loc[name, ["elpd_diff", "dse", "p_worse"]].tolist() == pytest.approx(expected)
    assert notes(table)[0] == "'a' is clearly ahead of the other models."
    assert notes(table)[1].endswith("ahead of it, 'a'; level with it, 'c'; behind it, 'd'.")
    assert table.ic.plot().lines[0].get_xdata()[0] == table.waic["base"]
    plt.close("all")
    assert azic.to_arviz(table).dse["a"] == 0
    with pytest.raises(ValueError, match="'base', whose row was removed"):
        table.drop("base").ic.summary()
    with pytest.raises(ValueError, match="reference must be one of 'a'"):
        azic.compare({"a": GOOD}, reference="b")


def test_each_row_is_rounded_to_its_own_errors():
    wild = LL - 40 * np.arange(12)
    table = azic.compare({"good": GOOD, "wild": fit(wild), "other": fit(OTHER - 0.3)})
    rounded = table.ic.rounded()
    assert type(rounded) is pd.DataFrame and not rounded.attrs and 0.3 < table.se["good"] < 3
    assert rounded.se["good"] == round(table.se["good"], 1) != round(table.se["good"])
    for column in ("elpd", "se", "elpd_diff", "dse", "waic"):
        assert rounded[column]["wild"] == round(table[column]["wild"])
    row = next(line for line in table.ic.summary().splitlines() if line.startswith("wild"))
    assert f" {table.elpd['wild']:.0f} " in row


def test_high_k_is_counted():
    heavy = LL - np.random.default_rng(0).exponential(1.2, LL.shape) * (np.arange(12) < 3)
    count = sum(plain_psis(heavy[..., i])[1] > 0.7 for i in range(12))
    table = azic.compare({"heavy": fit(heavy), "light": fit()}, ic="loo")
    assert table.high_k.to_dict() == {"light": 0, "heavy": count} and count == 3
    assert "high_k" not in azic.compare({"a": fit()}, loo=False).ic.summary()


def test_a_decisive_p_worse_beside_a_tie_is_explained():
    assert THREE.p_worse["near"] == 1 and "cannot be told apart" in notes(THREE)[0]
    assert notes(THREE)[1].startswith("p_worse looks decisive for 'near' only because")
    assert "decisive" not in azic.compare({"a": GOOD, "b": fit(OTHER)}).attrs["notes"]


class TestSelection:
    def test_rates(self):
        judge = selection.remarked_on_exact_loo
        assert selection.share(judge, 1, 0.0, runs=30, seed=0) >= 0.9
        assert selection.share(judge, 1, 0.7, runs=30, seed=0) <= 0.1

    def test_in_a_table(self):
        def table(gains):
            shifted = (
                GOOD.assign(elpd_i=GOOD.elpd_i + g / 12, elpd=GOOD.elpd + g, waic=GOOD.waic - 2 * g)
                for g in gains
            )
            return azic.compare(dict(enumerate(shifted)), method="pseudo-BMA")

        noise = np.linspace(0, 0.3, 39).tolist()
        said = notes(table([4.8, *noise]))
        assert "lead of '0' is no more than selection" in said[0] and "clearly" not in " ".join(
            said
        )
        assert "clearly ahead" in notes(table([9, *noise]))[0]
        assert "clearly ahead" in notes(table([4.8, *noise[:5]]))[0]
        assert "clearly ahead" in notes(table(range(0, 400, 20)))[0]


class TestArviZ:
    def test_pointwise_loo(self):
        fits = {"a": fit(), "b": fit(OTHER)}
        theirs = {name: az.loo(value, pointwise=True, reff=1.0) for name, value in fits.items()}
        ours, columns = (
            azic.compare(fits, ic="loo"),
            ["looic", "elpd", "se", "p", "dse", "weight", "high_k"],
        )
        for given in theirs, theirs | {"a": fits["a"]}:
            table = azic.compare(given)
            pd.testing.assert_frame_equal(table[columns], ours[columns], atol=2e-3)
            assert np.isnan(table.mcse["b"]) and "not checked" in table.ic.summary()
            assert (
                table.ic.rounded().elpd["b"] == round(ours.elpd["b"], 1) and table.ic.plot().lines
            )
        plt.close("all")

    @pytest.mark.filterwarnings("ignore::UserWarning")
    def test_its_warnings_are_kept(self):
        heavy = LL + 5 - np.random.default_rng(0).exponential(1.2, LL.shape)
        table = azic.compare({"a": az.loo(fit(heavy), pointwise=True, reff=1.0), "b": fit()})
        assert table.warning.tolist() == [True, False] and table.high_k["a"] > 6
        assert "No verdict" in notes(table)[0] and "ArviZ's Pareto k is above" in notes(table)[0]

    def test_waic_and_other_scales(self):
        theirs = (
            az.waic(fit(), pointwise=True, scale="deviance") if ARVIZ_0 else azic.to_arviz(GOOD)
        )
        table = azic.compare({"theirs": theirs, "ours": GOOD})
        assert table.waic.to_numpy() == pytest.approx(float(GOOD.waic), abs=2e-3)

    def test_refusals(self):
        with pytest.raises(ValueError, match=r"Model 'a': .*pointwise=True"):
            azic.compare({"a": az.loo(fit(), pointwise=False, reff=1.0)})
        loo = az.loo(fit(), pointwise=True, reff=1.0)
        with pytest.raises(ValueError, match="different criteria"):
            azic.compare({"a": loo, "b": GOOD})
        with pytest.raises(ValueError, match="12 and 9 observations"):
            azic.compare({"a": loo, "b": log_likelihood(9)})
