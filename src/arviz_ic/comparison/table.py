"""The comparison table of results of one criterion."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy import special

from arviz_ic.comparison import focus, remarks
from arviz_ic.comparison.alignment import Places, Scored, align, confirmed, refuse_other_folds
from arviz_ic.comparison.ranking import Ranking, Row, ranking_of
from arviz_ic.comparison.weights import METHODS, pseudo_bma
from arviz_ic.kernels import Array
from arviz_ic.results.builder import provenance
from arviz_ic.results.criterion import Criterion, criterion_of, heading

Results = Mapping[str, xr.Dataset]
NO_WEIGHTS = "{} has no elpd to compute weights from. Leave method out."


def tabulate(
    results: Results, method: str | None, check_data: bool, reference: str | None
) -> pd.DataFrame:
    criterion = common_criterion(results)
    variable = criterion.variable
    # Ties go by name, so that nothing depends on the order in which the models were given.
    names = sorted(results, key=lambda name: (float(results[name].variables[variable].data), name))
    results, base = (
        {name: results[name] for name in names},
        0 if reference is None else names.index(reference),
    )
    scored = {name: Scored.of_result(result) for name, result in results.items()}
    places = align(scored, check_data)
    refuse_other_folds(results, places)

    columns = {"rank": np.arange(len(names)), variable: _column(results, variable)}
    paired, dse_from_best = np.ones(len(names), bool), np.full(len(names), np.nan)
    if "elpd" in results[names[0]].variables:
        elpd_i, dse = _pointwise(results, places), dse_from_best
        if elpd_i is not None:
            paired = _paired(scored, 0)
            dse = dse_from_best = _difference_errors(elpd_i, 0, paired)
            dse = _difference_errors(elpd_i, base, _paired(scored, base)) if base else dse
        columns |= _elpd_columns(results, variable, base, dse)
        method, columns["weight"] = _weights(method, columns["elpd"], elpd_i, all(paired))
    elif method is not None:
        raise ValueError(NO_WEIGHTS.format(criterion.name))
    else:
        columns |= _own_scale_columns(results, variable, base)
        method = "posterior probability" if "weight" in columns else None
    columns |= _diagnostic_columns(results)

    cells = np.array(list(columns.values()), float).T.tolist()
    rows = [
        Row(
            name=name,
            cells=dict(zip(columns, cells[place], strict=True)),
            dse_from_best=float(dse_from_best[place]),
            paired=bool(paired[place]),
            reasons=result.attrs["reasons"].splitlines(),
            left_out=remarks.left_out(result),
            notes=[remarks.UNCHECKED] if check_data and not result.attrs["fingerprint"] else [],
        )
        for place, (name, result) in enumerate(results.items())
    ]
    caveats = remarks.caveats(results, check_data)
    ranking = Ranking(
        criterion=criterion, compared=rows, shown=rows, reference=base, caveats=caveats
    )
    estimators = ", ".join(sorted({result.attrs["estimator"] for result in results.values()}))
    table = pd.DataFrame(columns, index=names)
    best = results[names[0]].attrs | {"focus": focus.among(results[names[0]], results)}
    table.attrs = {
        **{key: best.get(key, "") for key in ("point", *criterion.alike)},
        **provenance(criterion.name, estimators),
        "method": method or "",
        "question": focus.question(results),
        "n_data_points": int(_column(results, "n_data_points").max()),
        **remarks.words(ranking),
        "record": ranking.record(),
    }
    return headed(table)


def current(table: pd.DataFrame) -> pd.DataFrame:
    """A copy whose attrs speak of the rows and names that the table has now."""
    ranking, table = ranking_of(table), table.copy()
    table.attrs |= remarks.words(ranking) | {"record": ranking.record()}
    return table


def headed(table: pd.DataFrame) -> pd.DataFrame:
    """Name a variant, such as DIC's penalty, in the corner, where every printout shows it."""
    table.columns.name = heading(table.attrs) if criterion_of(table.attrs).alike else None
    return table


def common_criterion(results: Results) -> Criterion:
    kinds: dict[tuple[Any, ...], str] = {}
    for name, result in results.items():
        criterion = criterion_of(result.attrs)
        attrs = result.attrs | {"focus": focus.among(result, results)}
        variant = {key: attrs.get(key, "") for key in criterion.alike}
        details = "".join(f", {key} {value!r}" for key, value in variant.items() if value)
        kinds[criterion.name, *variant.values()] = f"{name!r} has {criterion.name}{details}"
    if len(kinds) > 1:
        raise ValueError(
            "Cannot rank different criteria, or variants of one, together: "
            f"{'; '.join(kinds.values())}. Score every model with the same call, or pass the "
            "fits: azic.compare(fits, ic=...)." + focus.advice(results)
        )
    return criterion


def _column(results: Results, key: str) -> Array:
    variables = (result.variables for result in results.values())
    return np.array([own[key].data if key in own else np.nan for own in variables])


def _pointwise(results: Results, places: Mapping[str, Places]) -> Array | None:
    """elpd by (model, observation), if every result has it."""
    if not all("elpd_i" in result.variables for result in results.values()):
        return None
    return np.array([r.variables["elpd_i"].values.ravel()[places[n]] for n, r in results.items()])


def _paired(scored: Mapping[str, Scored], base: int) -> Array:
    models = list(scored.values())
    return np.array([confirmed(models[base], model) for model in models])


def _difference_errors(elpd_i: Array, base: int, paired: Array) -> Array:
    """The standard error of each model's difference from `base`: sqrt(n var) of its terms."""
    n, errors = elpd_i.shape[1], np.full(len(elpd_i), np.nan)
    for place in np.flatnonzero(paired & (n > 1)):
        difference = elpd_i[place] - elpd_i[base]
        difference -= difference.mean()
        errors[place] = math.sqrt(np.einsum("i,i", difference, difference) * n / (n - 1))
    errors[base] = 0.0
    return errors


def _elpd_columns(results: Results, variable: str, base: int, dse: Array) -> dict[str, Array]:
    elpd = _column(results, "elpd")
    gap = elpd[base] - elpd
    with np.errstate(all="ignore"):
        p_worse = np.where((gap == 0) & (dse == 0), 0.5, special.ndtr(gap / dse))
    p_worse[base] = np.nan
    return {
        f"{variable}_se": _column(results, f"{variable}_se"),
        "elpd": elpd,
        "p": _column(results, "p"),
        "elpd_diff": elpd - elpd[base],
        "se": _column(results, "se"),
        "dse": dse,
        "mcse": _column(results, f"{variable}_mcse") / 2,
        "p_worse": p_worse,
    }


def _weights(
    method: str | None, elpd: Array, elpd_i: Array | None, paired: bool
) -> tuple[str, Array]:
    if elpd_i is not None and paired:
        return method or "stacking", METHODS[method or "stacking"](elpd_i)
    if method not in (None, "pseudo-BMA"):
        lack = "pointwise values" if paired else "to know which observation is which in each model"
        raise ValueError(f"{method} needs {lack}. Use method='pseudo-BMA'.")
    return "pseudo-BMA", pseudo_bma(elpd[:, None])


def _own_scale_columns(results: Results, variable: str, base: int) -> dict[str, Array]:
    value, mcse = _column(results, variable), _column(results, f"{variable}_mcse")
    columns = {f"{variable}_diff": value - value[base], "mcse": mcse}
    if variable == "free_energy":  # only it is exact enough for probabilities
        error = np.hypot(mcse, mcse[base])
        with np.errstate(over="ignore", invalid="ignore"):
            factor = np.exp(value[base] - value)
            error = np.where(np.arange(len(value)) == base, 0.0, factor * error)
        columns |= {"bayes_factor": factor, "bayes_factor_mcse": error}
        columns["weight"] = special.softmax(-value)
    elif np.isfinite(free_energy := _column(results, "free_energy")).any():
        columns["free_energy"] = free_energy
    return columns


def _diagnostic_columns(results: Results) -> dict[str, Array]:
    elpd_loo = _column(results, "elpd_loo")
    ranks = np.argsort(np.argsort(-elpd_loo, kind="stable"))
    columns = {
        "warning": _column(results, "warning").astype(bool),
        "rank_loo": ranks if np.isfinite(elpd_loo).all() else np.full(len(ranks), np.nan),
    }
    if all("elpd" in result.variables for result in results.values()):
        columns["high_k"] = np.array([_high_k(result) for result in results.values()])
    return columns


def _high_k(result: xr.Dataset) -> float:
    if "n_high_k" in result.variables:  # which leaves out those that are harmless or repaired
        return int(result.variables["n_high_k"].data)
    if "pareto_k" not in result.variables:
        return math.nan
    return int(np.count_nonzero(result.variables["pareto_k"].values > result.attrs["good_k"]))
