from unittest import mock

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import special, stats

import arviz_ic as azic
from arviz_ic.comparison.weights import METHODS, stacking
from arviz_ic.engine.scanner import Scanner
from tests.known import Gaussian, log_likelihood, make_fit, plain_waic
from tests.references.format_1 import FOLDER

S = ("chain", "draw")
Y = np.random.default_rng(0).normal(size=12) + 5
LABELS = np.array(list("abcdefghijkl"))
ORDER = np.random.default_rng(1).permutation(12)
LL, OTHER = log_likelihood(12), log_likelihood(12, seed=1)


def fit(ll=LL, y=Y, labels=None, name="y", dim="obs"):
    coords = {} if labels is None else {dim: labels}
    observed = {} if y is None else {"observed_data": {name: (dim, y), **coords}}
    return make_fit(log_likelihood={name: ((*S, dim), ll), **coords}, **observed)


def test_table():
    table = azic.compare({"a": fit(), "b": fit(OTHER)})
    columns = "rank waic waic_se elpd p elpd_diff se dse mcse p_worse weight warning rank_loo"
    assert list(table) == [*columns.split(), "high_k"] and list(table["rank"]) == [0, 1]
    elpd_i = {"a": plain_waic(LL)[0], "b": plain_waic(OTHER)[0]}
    difference = elpd_i[table.index[1]] - elpd_i[table.index[0]]
    row = table.iloc[1]
    assert row.elpd_diff == pytest.approx(difference.sum()) and row.elpd_diff < 0
    assert row.dse == pytest.approx(np.sqrt(12) * difference.std(ddof=1))
    assert row.p_worse == pytest.approx(stats.norm.cdf(-row.elpd_diff / row.dse))
    assert table.mcse["a"] == fit().waic().waic_mcse / 2
    weights = azic.compare({"a": fit(), "b": fit(OTHER)}, method="pseudo-bma").weight
    assert weights.to_numpy() == pytest.approx(special.softmax(table.elpd.to_numpy()))


def test_bootstrapped_weights_match_a_plain_bayesian_bootstrap():
    elpd = np.array([plain_waic(LL)[0], plain_waic(OTHER)[0]])
    shares = np.random.default_rng(5).dirichlet(np.ones(12), 50_000)
    expected = special.softmax(12 * shares @ elpd.T, axis=1).mean(axis=0)
    assert METHODS["BB-pseudo-BMA"](elpd) == pytest.approx(expected, abs=0.03)


@pytest.mark.parametrize("ic", ["waic", "loo", "dic"])
def test_fits_results_and_files_give_one_table(ic, tmp_path):
    fits = {"a": fit(), "b": fit(OTHER[:2, :300])}  # the draws need not match
    results = {name: getattr(azic, ic)(value) for name, value in fits.items()}
    for name, result in results.items():
        azic.save(result, tmp_path / name)
    table = azic.compare(fits, ic=ic)
    for given in (results, {name: tmp_path / name for name in fits}, fits | {"a": results["a"]}):
        pd.testing.assert_frame_equal(azic.compare(given), table)
    assert ("variance penalty" in table.to_string()) == (ic == "dic")


def test_models_and_options_reach_the_criterion():
    cases = {d: Gaussian.regression(300, 3) for d in (2, 3)}
    cases[2].X = cases[2].X[:, :2]
    fits = {d: case.fit() for d, case in cases.items()}
    table = azic.compare(fits, ic="dic", models={d: case.function for d, case in cases.items()})
    assert list(table.index) == ["3", "2"] and table.p.to_numpy() == pytest.approx([3, 2], abs=0.2)
    assert "clearly ahead" in table.ic.summary()
    table = azic.compare(fits, ic="wbic")
    assert list(table) == ["rank", "wbic", "wbic_diff", "mcse", "warning", "rank_loo"]
    assert azic.compare(fits, loo=False).rank_loo.isna().all()


def test_totals_compare_without_dse():
    totals = {
        name: xr.DataArray(ll.sum(axis=-1), dims=S) for name, ll in {"a": LL, "b": OTHER}.items()
    }
    table = azic.compare(totals, ic="dic")
    assert table.dse.isna().all() and table.weight.sum() == pytest.approx(1) and table.ic.summary()


def test_one_total_compares_with_pointwise_values_of_the_same_data():
    def joint(y):
        return make_fit(log_likelihood={"y": (S, OTHER.sum(-1))}, observed_data={"y": ("obs", y)})

    assert (
        azic.compare({"joint": joint(Y), "pointwise": fit()}, ic="dic").attrs["n_data_points"] == 12
    )
    wbic = {"n_obs": 12, "sampled_beta": 1 / np.log(12), "ic": "wbic"}
    assert len(azic.compare({"joint": joint(Y), "pointwise": fit()}, **wbic)) == 2
    with pytest.raises(ValueError, match="values differ"):
        azic.compare({"joint": joint(Y + 1), "pointwise": fit()}, **wbic)


def test_lagged_and_trimmed_results_are_refused():
    with pytest.raises(ValueError, match="labels or shapes differ"):
        azic.compare({"a": fit(y=None), "b": fit(y=None, labels=np.arange(1, 13))})
    with pytest.raises(ValueError, match="totals no longer hold"):
        azic.compare({"a": fit().waic().isel(obs=slice(5))})


SAME = {
    "permuted labels": (fit(labels=LABELS), fit(LL[..., ORDER], Y[ORDER], LABELS[ORDER])),
    "permuted row numbers": (fit(), fit(LL[..., ORDER], Y[ORDER], ORDER)),
    "permuted, unchecked": (fit(y=None, labels=LABELS), fit(LL[..., ORDER], None, LABELS[ORDER])),
    "shuffled frame beside Stan": (fit(labels=ORDER), fit(name="log_lik", dim="i")),
    "labelled beside unlabelled": (fit(labels=LABELS), fit(name="log_lik", dim="i")),
    "counting from one": (fit(y=None, labels=np.arange(1, 13), dim="y_dim_0"), fit()),
    "other labels, same values": (fit(labels=LABELS), fit(labels=np.char.upper(LABELS))),
    "float32": (fit(), fit(y=Y.astype(np.float32))),
    "integers": (fit(y=Y.round()), fit(y=Y.round().astype(np.int8))),
    "padded beside flat": (fit(), fit(np.insert(LL, 3, np.nan, axis=2), np.insert(Y, 3, -999))),
    "masked beside padded": (
        fit(np.insert(LL, 3, 0, axis=2), np.insert(Y, 3, 0)),
        fit(np.insert(LL, 3, np.nan, axis=2), np.insert(Y, 3, np.nan)),
    ),
    "transposed": tuple(
        make_fit(
            log_likelihood=xr.Dataset({"y": ((*S, "i", "j"), LL.reshape(4, -1, 3, 4))}).transpose(
                ..., *dims
            ),
            observed_data={"y": (("i", "j"), Y.reshape(3, 4))},
        )
        for dims in ("ij", "ji")
    ),
}


@pytest.mark.parametrize("name", SAME)
def test_the_same_observations_are_paired(name):
    table = azic.compare(dict(zip("ab", SAME[name], strict=True)))
    assert table.dse.max() < 1e-12 and table.weight.tolist() == [0.5, 0.5]
    assert ("not checked" in table.ic.summary()) == (
        name in ("permuted, unchecked", "counting from one")
    )


DIFFERENT = {
    "values differ": fit(y=np.log(Y)),
    "12 and 11": fit(LL[..., :11], Y[:11]),
    "12 and 6": fit(LL[..., :6] * 2, Y[:6] + Y[6:]),  # counts against single trials
    "another order": fit(LL[..., ORDER], Y[ORDER]),
    "12 and 10": fit(*(np.where(np.arange(12) < 2, np.nan, x) for x in (LL, Y))),
}


@pytest.mark.parametrize("message", DIFFERENT)
def test_other_observations_are_refused_before_the_heavy_work(message):
    fits, pattern = {"a": fit(), "b": DIFFERENT[message]}, f"{message}.*Jacobian.*check_data=False"
    with (
        mock.patch.object(Scanner, "scan", side_effect=AssertionError),
        pytest.raises(ValueError, match=pattern),
    ):
        azic.compare(fits)
    with pytest.raises(ValueError, match=pattern):
        azic.compare({name: value.waic() for name, value in fits.items()})


def test_other_absent_cells_and_labels_are_refused():
    with pytest.raises(ValueError, match="different cells are absent"):
        azic.compare({str(i): fit(np.where(np.arange(12) == i, np.nan, LL), None) for i in (0, 1)})
    with pytest.raises(ValueError, match="labels or shapes differ"):
        azic.compare(
            {"a": fit(y=None, labels=LABELS), "b": fit(y=None, labels=np.char.upper(LABELS))}
        )
    with pytest.raises(ValueError, match="another order"):
        azic.compare({"a": fit(labels=LABELS), "b": fit(labels=LABELS[ORDER])})


def test_a_jacobian_makes_models_comparable():
    table = azic.compare({"y": fit(), "log y": fit(LL - np.log(Y), np.log(Y))}, check_data=False)
    assert table.elpd_diff["log y"] == pytest.approx(-np.log(Y).sum())
    assert "not checked" in table.ic.summary()


def test_counts_beside_densities_are_pointed_out():
    table = azic.compare({"poisson": fit(y=Y.astype(int)), "normal": fit(OTHER, Y // 1)})
    assert "Probabilities and densities" in table.attrs["notes"]


@pytest.mark.parametrize(
    ("given", "options", "message"),
    [
        ({"a": fit().waic(), "b": fit().dic()}, {}, "different criteria"),
        (
            {"a": fit().dic(), "b": fit().dic(penalty="predictive")},
            {},
            "variance.*predictive|predictive.*variance",
        ),
        ({"a": fit().waic()}, {"ic": "loo"}, "Leave ic out"),
        ({"a": fit().waic()}, {"var_name": "y"}, "finished results"),
        ({"a": fit()}, {"ic": "aic"}, "ic must be"),
        ({"a": fit()}, {"method": "bma"}, "method must be"),
        ({"a": fit()}, {"ic": "wbic", "method": "stacking"}, "Leave method out"),
        ({"a": FOLDER / "result-bpic.nc"}, {"method": "stacking"}, "Leave method out"),
        ({"a": FOLDER / "table-waic.nc"}, {}, "saved table"),
        ({"a": fit()}, {"models": {"b": len}}, "its keys"),
        ({"a": fit(), "b": fit(LL + np.inf)}, {}, "Model 'b': .*infinite"),
        ([fit()], {}, "dict of models"),
        (fit(), {}, "dict of models"),
        ({}, {}, "dict of models"),
    ],
)
def test_refusals(given, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        azic.compare(given, **options)


@pytest.mark.parametrize("seed", range(12))
def test_stacking_is_at_the_optimum(seed):
    rng = np.random.default_rng(seed)
    models, n = rng.choice([2, 10, 50]), rng.choice([5, 200, 3000])
    elpd = -800 + rng.choice([0.001, 1, 300]) * rng.standard_t(3, (models, n))
    elpd -= rng.choice([0, 0, 1e4], (models, 1))
    elpd = np.vstack([elpd, elpd[elpd.sum(axis=1).argmax()]])
    weights, density = stacking(elpd), np.exp(elpd - elpd.max(axis=0))
    assert (weights >= 0).all() and weights.sum() == pytest.approx(1)
    assert weights[-1] == weights[elpd.sum(axis=1).argmax()]
    # For a concave objective, the steepest slope towards any one model bounds the shortfall.
    assert (density @ (1 / (weights @ density))).max() / n - 1 < 1e-6


@pytest.mark.parametrize("method", METHODS)
def test_order_of_models_does_not_matter(method):
    results = {f"m{i}": fit(log_likelihood(12, seed=i % 4)).waic() for i in range(6)}
    tables = [
        azic.compare(dict(items), method=method)
        for items in (results.items(), reversed(results.items()))
    ]
    pd.testing.assert_frame_equal(*tables, check_exact=True)
    assert tables[0].weight["m0"] == pytest.approx(tables[0].weight["m4"])


def test_verdicts():
    table = azic.compare({"a": fit(), "b": fit(LL - 0.1 / 12)})
    assert table.weight.to_numpy() == pytest.approx([1, 0])
    assert "cannot be told apart" in table.attrs["notes"]
    assert "could swap" in azic.compare({"a": fit(), "b": fit(LL - 1e-4)}).attrs["notes"]
    heavy = LL - np.random.default_rng(0).exponential(0.8, LL.shape)
    first = fit(heavy).waic()
    between = float(first.elpd + first.elpd_loo) / 2
    second = fit(LL + (between - float(fit().waic().elpd)) / 12)
    with pytest.warns(azic.ReliabilityWarning, match="doubtful for 'a'") as caught:
        table = azic.compare({"a": fit(heavy), "b": second})
    assert "PSIS-LOO ranks the models otherwise" in table.attrs["notes"] and len(caught) == 1
