"""Summaries, plots, ArviZ's own functions, and the examples in the docs."""

import doctest
import inspect
import pickle
import pydoc
import re
import subprocess
import sys
from pathlib import Path
from unittest import mock

import arviz as az
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats

import arviz_ic as azic
from arviz_ic.interface.rounding import with_errors
from tests import zoo
from tests.known import ARVIZ_0, Gaussian, log_likelihood

ROOT = Path(__file__).parents[2]
NAMES = ["<b>x</b>", "[red]", "$a_1", r"$\frac$", "_hidden", "\x1b[31m"]
RESULTS = {
    name: azic.waic(
        xr.DataArray(log_likelihood(6, seed=seed), {"obs": NAMES}, ("chain", "draw", "obs"))
    )
    for seed, name in enumerate(NAMES)
}
TABLE = azic.compare(RESULTS)


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def test_digits_follow_the_error():
    assert (
        with_errors(61.48386, 2.866, 0.123) == "61.5 (standard error 2.9, Monte Carlo error 0.12)"
    )
    assert with_errors(1004.91, 41.0) == "1005 (standard error 41)"
    assert with_errors(30.9432, mcse=0.097) == "30.94 (Monte Carlo error 0.10)"


def test_names_stay_text():
    text, html = TABLE.ic.summary(), TABLE.ic.summary()._repr_html_()
    assert all(name in text for name in NAMES[:-1]) and "\x1b" not in text + html
    assert "<b>" not in html and "&lt;b&gt;x&lt;/b&gt;" in html
    result = azic.waic(
        xr.DataArray(log_likelihood(3), dims=("chain", "draw", "<i>"), name="<script>")
    )
    assert (
        "<i>" not in result.ic.summary()._repr_html_()
        and "&lt;script" in result.ic.summary().markup
    )


def test_other_objects_keep_their_ic():
    frame = pd.DataFrame({"ic": [1]})
    frame.ic = 2
    assert not hasattr(pd.DataFrame({"waic": [1.0]}), "ic")
    assert frame.ic.tolist() == [2] and xr.Dataset({"ic": 3}).ic == 3


@pytest.mark.parametrize("name", ["dic", "waic", "wbic"])
def test_a_variable_wins_over_a_method(name):
    ocean = xr.DataTree.from_dict({"surface": xr.Dataset({name: 2.1}), f"deep/{name}": None})
    assert getattr(ocean["surface"], name) == 2.1
    assert getattr(ocean["deep"], name) is ocean["deep"][name]


def test_methods_show_their_options_and_leave_no_trace():
    fit = Gaussian.regression(10).fit(draws=100)
    options = list(inspect.signature(azic.waic).parameters)
    assert list(inspect.signature(fit.waic).parameters) == options[1:]
    shown = pydoc.plain(pydoc.render_doc(fit.waic))
    assert "var_name:" in shown and "**choice" not in shown and "PSIS-LOO cross-check" in shown
    result = fit.waic()
    assert "WAIC" in result.ic.summary() and "WAIC" in TABLE.ic.summary()
    assert b"arviz_ic." not in pickle.dumps((fit, result, TABLE))


def legend(ax):
    return [text.get_text().strip() for text in ax.get_legend().get_texts()]


def test_the_pointwise_plot_names_what_the_warning_names():
    ll = log_likelihood(30)
    ll[..., 7] -= np.random.default_rng(0).exponential(1.0, ll.shape[:2])
    ll[..., 20] = -1.0
    ll[0, 0, 20] = -9  # one draw takes the weight, and there is no tail to fit
    result = azic.loo(
        xr.DataArray(ll, {"obs": [f"o{i}" for i in range(30)]}, ("chain", "draw", "obs"))
    )
    assert set(re.findall(r"'(o\d+)'", result.attrs["reasons"])) == {"o7", "o20"}
    ax = result.ic.plot()
    assert set(legend(ax)[1:]) == {"o7", "o20"} and "1 with no k" in ax.get_xlabel()
    for line in ax.lines[2:]:
        assert ax.get_xlim()[0] < line.get_xdata()[0] < ax.get_xlim()[1]
        assert line.get_ydata()[0] == result.p_i.sel(obs=line.get_label().strip())


def test_no_legend_lists_what_cannot_be_seen():
    assert legend(azic.compare({"a": RESULTS["[red]"]}).ic.plot())[-1] == "standard error"
    ll = log_likelihood(6)
    far = azic.compare({"a": ll, "b": ll - 500})
    assert legend(far.ic.plot()) == ["estimate"]
    noisy = azic.compare({"a": ll[:2, :10], "b": log_likelihood(6, seed=1)})
    assert len({"Monte Carlo error", "standard error"} & set(legend(noisy.ic.plot()))) == 2


def test_comparison_plot():
    table = azic.compare({name: RESULTS[name] for name in NAMES[:-1]})
    given = plt.subplots()[1]
    assert table.ic.plot(ax=given) is given
    given.figure.canvas.draw()  # fails if a name is read as mathematics
    assert [label.get_text() for label in given.get_yticklabels()] == list(table.index)
    (points,) = (line for line in given.lines if line.get_label() == "estimate")
    assert points.get_xdata() == pytest.approx(table.waic.to_numpy())
    assert "lower is better" in given.get_xlabel()


@pytest.mark.parametrize("kind", ["pointwise", "chains", "running"])
def test_result_plots(kind):
    result = RESULTS["[red]"]
    ax = result.ic.plot(kind)
    ax.figure.canvas.draw()
    assert "lower is better" in ax.get_ylabel()
    heights = [line.get_ydata() for line in ax.lines]
    if kind == "running":
        assert heights[-1][-1] == pytest.approx(float(result.waic))
    else:
        assert any(
            np.array_equal(y, result.p_i if kind == "pointwise" else result.by_chain)
            for y in heights
        )
    with pytest.raises(ValueError, match="has the plots"):
        result.ic.plot("path")


def test_difference_plot_pairs_by_label():
    a, b = RESULTS["[red]"], RESULTS["$a_1"]
    ax = azic.plot_difference({"$a": a, "$b": b.isel(obs=slice(None, None, -1))})
    ax.figure.canvas.draw()
    assert sorted(ax.lines[1].get_ydata()) == pytest.approx(sorted((a.elpd_i - b.elpd_i).values))


def test_missing_extra_shows_the_install_command():
    with (
        mock.patch.dict(sys.modules, {"matplotlib.pyplot": None}),
        pytest.raises(ImportError, match=r"\.\[plots\]"),
    ):
        TABLE.ic.plot()


def test_import_loads_no_back_end():
    """ArviZ may load them itself, so watch our own import statements rather than sys.modules."""
    code = """
import builtins
plain = builtins.__import__
def watched(name, globals=None, *rest, **more):
    if (globals or {}).get("__name__", "").startswith("arviz_ic"):
        print(name.partition(".")[0])
    return plain(name, globals, *rest, **more)
builtins.__import__ = watched
import arviz_ic
"""
    imported = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    needed = {"arviz", "arviz_ic", "numpy", "pandas", "scipy", "threadpoolctl", "xarray"}
    assert imported - sys.stdlib_module_names == needed


@pytest.mark.parametrize("ic", ["waic", "loo"])
def test_arviz_compare_and_plots_take_our_results(ic):
    fits = {name: log_likelihood(9, seed=seed) for seed, name in enumerate("ab")}
    for ll in fits.values():
        ll[..., 4] = np.nan
    results = {name: getattr(azic, ic)(ll) for name, ll in fits.items()}
    converted, ours = (
        {name: azic.to_arviz(result) for name, result in results.items()},
        azic.compare(results),
    )
    assert f"elpd_{ic}" in str(converted["a"])
    theirs = az.compare(converted, **({} if ARVIZ_0 else {"round_to": "none"}))
    table = azic.to_arviz(ours)
    for column in (f"elpd_{ic}" if ARVIZ_0 else "elpd", "elpd_diff", "weight"):
        assert theirs[column].to_numpy(float) == pytest.approx(table[column].to_numpy(), abs=1e-3)
    az.plot_compare(table)
    assert is_drawn(table[f"elpd_{ic}" if ARVIZ_0 else "elpd_diff"], axis=0)
    if ic == "loo":
        az.plot_khat(converted["a"])
        assert is_drawn(results["a"].pareto_k.dropna("dim_0"), axis=1)


def is_drawn(values, axis):
    """Whether the newest figure has a point at each of these values."""
    ax = plt.gcf().axes[0]
    points = [x.get_xydata() for x in ax.lines] + [x.get_offsets() for x in ax.collections]
    return np.isclose(np.concatenate(points)[:, [axis]], np.asarray(values)).any(axis=0).all()


def test_arviz_never_gets_another_criterion_as_an_elpd():
    fit = Gaussian.regression(300).fit()
    for value in (fit.wbic(), fit.dic(), azic.compare({"a": fit.wbic()})):
        with pytest.raises(ValueError, match="as if it were"):
            azic.to_arviz(value)


FUNCTIONS = [name for name in azic.__all__ if inspect.isfunction(getattr(azic, name))]
WRAPPERS = {"NumPyroModel": lambda: zoo.need("numpyro"), "StanModel": zoo.cmdstan}


@pytest.mark.parametrize(
    "name", [*FUNCTIONS, *(pytest.param(name, marks=pytest.mark.backends) for name in WRAPPERS)]
)
def test_docstring_examples(name, tmp_path, monkeypatch):
    if name in WRAPPERS:
        WRAPPERS[name]()
    monkeypatch.chdir(tmp_path)
    (test,) = doctest.DocTestFinder().find(
        getattr(azic, name), globs={"az": az, "azic": azic, "np": np, "stats": stats}
    )
    outcome = doctest.DocTestRunner().run(test)
    assert outcome.attempted and not outcome.failed


@pytest.mark.parametrize(
    "page",
    [p for p in [ROOT / "README.md", *ROOT.glob("docs/*.md")] if ">>>" in p.read_text()],
    ids=lambda p: p.name,
)
def test_manual_examples(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "notebooks").symlink_to(ROOT / "notebooks")  # the examples run from a clone
    text = page.read_text().replace("```", "\n")  # a closing fence is no expected output
    test = doctest.DocTestParser().get_doctest(text, {}, page.name, str(page), 0)
    assert not doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(test).failed
