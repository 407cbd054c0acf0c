"""Matplotlib plots. Each takes optional axes and returns the axes that it drew on."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from arviz_ic.comparison.alignment import Scored, align
from arviz_ic.comparison.table import common_criterion
from arviz_ic.data.layout import Layout
from arviz_ic.errors import listing, require
from arviz_ic.interface.summary import printable
from arviz_ic.kernels import Array
from arviz_ic.results.criterion import CRITERIA, heading
from arviz_ic.results.files import is_result

NAMED = ("s", "^", "D", "v", "P")  # markers for the observations that are named in the legend
GREY = "0.55"


def plot_table(table: pd.DataFrame, ax: Any = None) -> Any:
    criterion, rows = table.attrs["criterion"], np.arange(len(table))
    name = CRITERIA[criterion].variable
    ax = _axes(ax, height=1.9 + 0.4 * len(table))
    value, to_scale = table[name].to_numpy(), 2 if "elpd" in table else 1
    ax.axvline(value[0], color=GREY, linestyle=":", linewidth=1)
    if "se" in table and table["se"].notna().any():
        style = {"fmt": "none", "elinewidth": 1.2}
        ax.errorbar(value, rows, xerr=2 * table["se"], color="C0", label="standard error", **style)
        ax.errorbar(
            value[1:],
            rows[1:] + 0.3,
            xerr=2 * table["dse"].iloc[1:],
            fmt="^",
            color=GREY,
            markersize=4,
            label="standard error of the difference",
        )
    errors = to_scale * table["mcse"]
    ax.errorbar(value, rows, xerr=errors, fmt="none", color="C1", lw=7, label="Monte Carlo error")
    for flag, face, label in ((False, "C0", "estimate"), (True, "white", "doubtful estimate")):
        if (chosen := table["warning"].to_numpy() == flag).any():
            style = {"color": "C0", "markerfacecolor": face, "markersize": 5, "zorder": 3}
            ax.plot(value[chosen], rows[chosen], "o", label=label, **style)
    ax.set_yticks(rows, [_short(model) for model in table.index], parse_math=False)
    ax.locator_params(axis="x", nbins=5)
    ax.set(ylim=(len(table) - 0.3, -0.6), xlabel=_label(criterion), title=heading(table.attrs))
    return _finish(ax)


def plot_result(result: xr.Dataset, kind: str | None, ax: Any = None) -> Any:
    kinds = {"path": _path} if "rung_beta" in result else {}
    kinds |= {"pointwise": _pointwise} if "p_i" in result and "pareto_k" in result else {}
    kinds |= {"chains": _chains} | ({} if "rung_beta" in result else {"running": _running})
    if kind is not None and kind not in kinds:
        raise ValueError(
            f"This result has the plots {listing(kinds)}, not {kind!r}. 'pointwise' needs WAIC, "
            "LOO or DIC with loo=True, and 'path' needs azic.free_energy."
        )
    ax = _axes(ax)
    kinds[kind or next(iter(kinds))](result, ax)
    ax.set_title(heading(result.attrs))
    return _finish(ax)


def plot_difference(
    results: Mapping[str, xr.Dataset], ax: Any = None, check_data: bool = True
) -> Any:
    """Plot where the first of two models predicts better than the second; return the axes.

    Parameters
    ----------
    results : mapping
        From two names to their WAIC, LOO or DIC results. Observations are paired as in
        :func:`compare`.
    """
    if len(results) != 2 or not all(is_result(r) and "elpd_i" in r for r in results.values()):
        raise ValueError("Pass two pointwise results: {'a': a.waic(), 'b': b.waic()}.")
    common_criterion(results)
    (a, first), (b, second) = results.items()
    places = align({name: Scored.of_result(r) for name, r in results.items()}, check_data)
    difference = (
        first["elpd_i"].values.ravel()[places[a]] - second["elpd_i"].values.ravel()[places[b]]
    )
    ax = _axes(ax)
    ax.axhline(0, color=GREY, linewidth=1)
    _scatter(ax, places[a], difference, np.abs(difference), first, places[a])
    ax.xaxis.get_major_locator().set_params(integer=True)
    ax.set(
        xlabel="Observation, by position",
        ylabel="elpd_i, first - second\n(higher favours the first)",
    )
    ax.set_title(f"First: {_short(a)}\nSecond: {_short(b)}", parse_math=False)
    return _finish(ax)


def _pointwise(result: xr.Dataset, ax: Any) -> None:
    k, p = result["pareto_k"].values.ravel(), result["p_i"].values.ravel()
    (cells,) = np.nonzero(np.isfinite(k))
    limit = result.attrs["good_k"]
    ax.axvline(limit, color="C3", linestyle="--", linewidth=1, label=f"k = {limit:.2f}, the limit")
    _scatter(ax, k[cells], p[cells], np.maximum(k / limit, p / 0.4)[cells], result, cells)
    unfitted = np.count_nonzero(np.isnan(k) & np.isfinite(p))
    missing = f"\n{unfitted} observations have no k and are not shown" if unfitted else ""
    ax.set(xlabel=f"Pareto k (lower is better){missing}", ylabel="Penalty p_i (lower is better)")


def _chains(result: xr.Dataset, ax: Any) -> None:
    chains = np.arange(result.sizes["chain"])
    error = _pooled(result, ax) * np.sqrt(len(chains))
    label = "one chain, with its expected Monte Carlo error"
    ax.errorbar(chains, result["by_chain"], yerr=error, fmt="o", label=label)
    step = len(chains) // 20 + 1
    ax.set_xticks(chains[::step], result["chain"].values[::step].astype(str), parse_math=False)
    ax.set(xlim=(-0.5, len(chains) - 0.5), xlabel="Chain")


def _running(result: xr.Dataset, ax: Any) -> None:
    """To first order, the estimate from some draws is the whole plus their mean influence."""
    _pooled(result, ax)
    draws = np.arange(1, result.sizes["draw"] + 1)
    value = float(result[CRITERIA[result.attrs["criterion"]].variable])
    running = value + result["draw_influence"].values.cumsum(axis=1) / draws
    shown = slice(len(draws) // 20, None)  # the first few swing too widely to show the rest
    lines = ax.plot(draws[shown], running[:, shown].T, color="C0", alpha=0.45, linewidth=1)
    lines[0].set_label("each chain so far")
    ax.plot(draws[shown], running.mean(axis=0)[shown], color="black", label="all chains so far")
    ax.set_xlabel("Draws per chain")


def _pooled(result: xr.Dataset, ax: Any) -> float:
    criterion = result.attrs["criterion"]
    value, error = (float(result[CRITERIA[criterion].variable + end]) for end in ("", "_mcse"))
    ax.axhline(value, color=GREY, linewidth=1)
    ax.axhspan(value - error, value + error, color="C1", alpha=0.25, label="Monte Carlo error")
    ax.set_ylabel(_label(criterion).replace(" (", "\n("))
    ax.ticklabel_format(axis="y", useOffset=False)
    return error


def _path(result: xr.Dataset, ax: Any) -> None:
    beta, mean = result["rung_beta"].values[1:], result["rung_mean"].values[1:]
    ax.loglog(beta, mean, ".-", label="tempered mean of -log-likelihood")
    if mean.min() <= 0 or mean.max() < 10 * mean.min():
        ax.set_yscale("symlog" if np.ptp(mean) > 1000 else "linear")
    value = float(result["free_energy"])
    ax.axhline(value, color=GREY, label=f"free energy, {value:.1f}")
    if "wbic" in result:
        label = f"WBIC, {float(result['wbic']):.1f}, at 1 / log n"
        ax.plot(result["beta"], result["wbic"], "D", color="C1", label=label)
    ax.set(xlabel="Inverse temperature (prior on the left)", ylabel="Nats (lower is better)")


def _scatter(ax: Any, x: Array, y: Array, badness: Array, result: xr.Dataset, cells: Array) -> None:
    many = len(x) > 2000
    ax.plot(x, y, ".", color="C0", markersize=2 if many else 6, alpha=0.6, rasterized=many)
    worst = np.argsort(-badness)[: len(NAMED)]
    names = Layout.of(result["elpd_i"]).names(cells[worst])
    for number, (place, name) in enumerate(zip(worst, names, strict=True)):
        # The space keeps Matplotlib from hiding a label that starts with an underscore.
        style = {"color": f"C{number + 1}", "markerfacecolor": "none", "markersize": 9}
        ax.plot(x[place], y[place], NAMED[number], label=f" {_short(name)}", **style)


def _axes(ax: Any, height: float = 4.6) -> Any:
    if ax is not None:
        return ax
    pyplot = require("matplotlib.pyplot", "plots")
    return pyplot.subplots(figsize=(7.5, height), layout="constrained")[1]


def _finish(ax: Any) -> Any:
    """Put the legend under the axis label, where it covers nothing."""
    from matplotlib.transforms import offset_copy

    drop = 24 + 13 * len(ax.get_xlabel().splitlines())
    below = offset_copy(ax.transAxes, ax.figure, y=-drop, units="points")
    place = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "bbox_transform": below}
    for text in ax.legend(ncols=2, frameon=False, fontsize="small", **place).get_texts():
        text.set_parse_math(False)
    return ax


def _label(criterion: str) -> str:
    return f"{CRITERIA[criterion].title} ({CRITERIA[criterion].scale}; lower is better)"


def _short(name: object, most: int = 36) -> str:
    text = printable(" ".join(str(name).split()))
    return text if len(text) <= most else f"{text[: most // 2 - 1]}…{text[-most // 2 :]}"
