"""Matplotlib plots. Each takes optional axes and returns the axes that it drew on."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from arviz_ic.comparison.alignment import Scored, align, confirmed
from arviz_ic.comparison.ranking import ranking_of
from arviz_ic.comparison.table import common_criterion
from arviz_ic.criteria.waic import LARGE_PENALTY
from arviz_ic.data.layout import Layout
from arviz_ic.errors import listing
from arviz_ic.interface.drawing import axes, axis_label, bars, finish, scatter, short
from arviz_ic.kernels import Array
from arviz_ic.methods.cross_validation.repair import PSIS
from arviz_ic.results.criterion import criterion_of, heading
from arviz_ic.results.kinds import is_result, whole_result

WORST = 5  # how many are named where no warning names any
THINNEST = 0.008  # of the axis; an error bar shorter than this hides behind its point
GREY = "0.55"


def plot_table(table: pd.DataFrame, ax: Any = None) -> Any:
    ranking = ranking_of(table)
    name, base = ranking.criterion.variable, ranking.compared[ranking.reference]

    def column(key: str) -> Array:
        return np.array([row.cells.get(key, np.nan) for row in ranking.shown])

    value, rows = column(name), np.arange(len(ranking.shown))
    se, dse, mcse = ((2 if ranking.predictive else 1) * column(x) for x in ("se", "dse", "mcse"))
    reach = np.fmax.reduce([se, dse, mcse], initial=0)
    thinnest = THINNEST * np.ptp([value - reach, value + reach])
    ax = axes(ax, height=1.9 + 0.4 * len(rows))
    ax.axvline(base.cells[name], color=GREY, linestyle=":", linewidth=1)
    for flag, face, label in ((False, "C0", "estimate"), (True, "white", "doubtful estimate")):
        if (chosen := column("warning") == flag).any():
            style = {"color": "C0", "markerfacecolor": face, "markersize": 5, "zorder": 3}
            ax.plot(value[chosen], rows[chosen], "o", label=label, **style)
    if (se > thinnest).any():
        bars(ax, value, rows, se, color="C0", linewidth=1.2, label="standard error")
    if (dse > thinnest).any():
        label = f"standard error of the difference from {short(base.name, 20)}"
        bars(ax, value, rows + 0.3, dse, color=GREY, linewidth=1.2, label=label)
    if (mcse > thinnest).any():
        bars(ax, value, rows, mcse, color="C1", linewidth=7, label="Monte Carlo error")
    ax.set_yticks(rows, [short(row.name) for row in ranking.shown], parse_math=False)
    ax.locator_params(axis="x", nbins=4)  # the numbers can be long
    ax.set(ylim=(len(rows) - 0.3, -0.6), xlabel=axis_label(ranking.criterion))
    return finish(ax, heading(table.attrs))


def plot_result(result: xr.Dataset, kind: str | None, ax: Any = None) -> Any:
    kinds = {"path": _path} if "rung_beta" in result else {}
    kinds |= {"pointwise": _pointwise} if "elpd_i" in result else {}
    kinds |= {"chains": _chains} | ({} if "rung_beta" in result else {"running": _running})
    if kind is not None and kind not in kinds:
        raise ValueError(
            f"This result has the plots {listing(kinds)}, not {kind!r}. 'pointwise' needs an elpd "
            "for each observation, and 'path' azic.free_energy(fit, model, "
            "estimator='stepping stones'), since a bridge has no path."
        )
    ax = axes(ax)
    kinds[kind or next(iter(kinds))](result, ax)
    return finish(ax, heading(result.attrs))


def plot_difference(
    results: Mapping[str, xr.Dataset], ax: Any = None, check_data: bool = True
) -> Any:
    """Plot where the first of two models predicts better than the second.

    Parameters
    ----------
    results : mapping
        From two names to their results, each with ``elpd_i``.
    ax : matplotlib Axes, optional
    check_data : bool
        As for :func:`compare`, which pairs the observations in the same way.

    Returns
    -------
    matplotlib Axes

    Examples
    --------
    >>> names = ["centered_eight", "non_centered_eight"]
    >>> ax = azic.plot_difference({name: az.load_arviz_data(name).waic() for name in names})
    >>> ax.get_xlabel()
    'Observation, by position'
    """
    if len(results) != 2 or not all(is_result(r) and "elpd_i" in r for r in results.values()):
        raise ValueError("Pass two pointwise results: {'a': a.waic(), 'b': b.waic()}.")
    scored = {name: Scored.of_result(whole_result(result)) for name, result in results.items()}
    common_criterion(results)
    (a, first), (b, second), places = *results.items(), align(scored, check_data)
    if not confirmed(scored[a], scored[b]):
        raise ValueError(
            f"The observations of {a!r} and {b!r} are laid out differently, and no labels or "
            "observed values confirm which is which. Lay them out alike, or label them alike."
        )
    cells = np.arange(first["elpd_i"].size)[places[a]]
    difference = first["elpd_i"].values.ravel()[cells] - second["elpd_i"].values.ravel()[places[b]]
    ax = axes(ax)
    ax.axhline(0, color=GREY, linewidth=1)
    scatter(ax, cells, difference, _worst(first, cells, np.abs(difference)))
    ax.xaxis.get_major_locator().set_params(integer=True)
    ax.set(
        xlabel="Observation, by position",
        ylabel="elpd_i, first - second\n(higher favours the first)",
    )
    return finish(ax, f"First: {short(a)}\nSecond: {short(b)}")


def _pointwise(result: xr.Dataset, ax: Any) -> None:
    (cells,) = np.nonzero(~np.isnan(result["elpd_i"].values.ravel()))
    if "pareto_k" not in result or "p_i" not in result:
        elpd = result["elpd_i"].values.ravel()[cells]
        scatter(ax, cells, elpd, _warned(result, cells, -elpd) or _worst(result, cells, -elpd))
        ax.xaxis.get_major_locator().set_params(integer=True)
        ax.set(xlabel="Observation, by position", ylabel="elpd_i (higher is better)")
        return
    k, p = (result[name].values.ravel()[cells] for name in ("pareto_k", "p_i"))
    limit, fitted = result.attrs["good_k"], np.isfinite(k)
    ax.axvline(limit, color="C3", linestyle="--", linewidth=1, label=f"k = {limit:.2f}, the limit")
    edge = k[fitted].max(initial=limit) + 0.15
    badness = np.fmax(k / limit, p / LARGE_PENALTY)
    k = np.where(fitted, k, edge)
    scatter(ax, k, p, _warned(result, cells, badness) or _worst(result, cells, badness))
    if (
        "estimated_by" in result
        and (cured := result["estimated_by"].values.ravel()[cells] != PSIS).any()
    ):
        ax.plot(k[cured], p[cured], "x", color="black", markersize=5, label="repaired")
    apart = f"\nAt the right edge: {np.sum(~fitted)} with no k" if not fitted.all() else ""
    ax.set(xlabel=f"Pareto k (lower is better){apart}", ylabel="Penalty p_i (lower is better)")


def _worst(result: xr.Dataset, cells: Array, badness: Array, most: int = WORST) -> dict[int, str]:
    """The places and names of the worst observations, the worst first."""
    worst = np.argpartition(-badness, min(most, cells.size) - 1)[:most]
    order = worst[np.argsort(-badness[worst])]
    return dict(zip(order.tolist(), Layout.of(result["elpd_i"]).names(cells[order]), strict=True))


def _warned(result: xr.Dataset, cells: Array, badness: Array) -> dict[int, str]:
    """Those that the warning names."""
    if not (reasons := result.attrs["reasons"]):
        return {}
    everyone = _worst(result, cells, badness, cells.size)
    return {place: name for place, name in everyone.items() if repr(name) in reasons}


def _chains(result: xr.Dataset, ax: Any) -> None:
    chains = np.arange(result.sizes["chain"])
    error = _pooled(result, ax) * np.sqrt(len(chains))
    label = "one chain, with its expected Monte Carlo error"
    seen = error > THINNEST * np.ptp(result["by_chain"].values)
    ax.errorbar(
        chains, result["by_chain"], yerr=error, fmt="o", label=label if seen else "one chain"
    )
    step = len(chains) // 20 + 1
    ax.set_xticks(chains[::step], result["chain"].values[::step].astype(str), parse_math=False)
    ax.set(xlim=(-0.5, len(chains) - 0.5), xlabel="Chain")


def _running(result: xr.Dataset, ax: Any) -> None:
    """To first order, the estimate from some draws is the whole plus their mean influence."""
    _pooled(result, ax)
    draws = np.arange(1, result.sizes["draw"] + 1)
    value = float(result[criterion_of(result.attrs).variable])
    running = value + result["draw_influence"].values.cumsum(axis=1) / draws
    shown = slice(len(draws) // 20, None)  # the first few swing too widely to show the rest
    lines = ax.plot(draws[shown], running[:, shown].T, color="C0", alpha=0.45, linewidth=1)
    lines[0].set_label("each chain so far")
    ax.plot(draws[shown], running.mean(axis=0)[shown], color="black", label="all chains so far")
    ax.set_xlabel("Draws per chain")


def _pooled(result: xr.Dataset, ax: Any) -> float:
    criterion = criterion_of(result.attrs)
    value, error = (float(result[criterion.variable + end]) for end in ("", "_mcse"))
    ax.axhline(value, color=GREY, linewidth=1)
    if error > THINNEST / 4 * np.ptp(result["by_chain"].values):  # a band shows sooner than a bar
        ax.axhspan(value - error, value + error, color="C1", alpha=0.25, label="Monte Carlo error")
    ax.set_ylabel(axis_label(criterion).replace(" (", "\n("))
    ax.ticklabel_format(axis="y", useOffset=False)
    return error


def _path(result: xr.Dataset, ax: Any) -> None:
    beta, mean = result["rung_beta"].values[1:], result["rung_mean"].values[1:]
    ax.loglog(beta, mean, ".-", label="tempered mean of -log-likelihood")
    if mean.min() <= 0 or mean.max() < 10 * mean.min():
        ax.set_yscale("symlog" if np.ptp(mean) > 1000 else "linear")
    value = float(result["free_energy"])
    ax.axhline(value, color=GREY, label=f"free energy, {value:.1f}")
    if "wbic" in result and "beta" in result:
        label = f"WBIC, {float(result['wbic']):.1f}, at 1 / log n"
        ax.plot(result["beta"], result["wbic"], "D", color="C1", label=label)
    ax.set(xlabel="Inverse temperature (prior on the left)", ylabel="Nats (lower is better)")
