"""The comparison table of results of one criterion."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy import special

from arviz_ic.comparison.alignment import Scored, align
from arviz_ic.comparison.verdicts import data_notes, verdicts
from arviz_ic.comparison.weights import METHODS, pseudo_bma
from arviz_ic.kernels import Array
from arviz_ic.results.builder import lines, provenance
from arviz_ic.results.criterion import CRITERIA, heading
from arviz_ic.results.estimate import standard_error

Results = Mapping[str, xr.Dataset]


def tabulate(results: Results, method: str | None, check_data: bool) -> pd.DataFrame:
    criterion = common_criterion(results)
    variable = CRITERIA[criterion].variable
    # Ties go by name, so that nothing depends on the order in which the models were given.
    names = sorted(results, key=lambda name: (float(results[name].variables[variable].data), name))
    results = {name: results[name] for name in names}
    places = align({name: Scored.of_result(r) for name, r in results.items()}, check_data)

    def column(key: str) -> Array:
        return np.array([r.variables[key].data if key in r else np.nan for r in results.values()])

    value, mcse = column(variable), column(f"{variable}_mcse")
    columns: dict[str, Any] = {"rank": np.arange(len(names)), variable: value}
    notes = data_notes(results, check_data)
    if "elpd" in results[names[0]]:
        elpd, pointwise = column("elpd"), all("elpd_i" in r for r in results.values())
        dse = weights = np.full(len(names), np.nan)
        if pointwise:
            method = method or "stacking"
            elpd_i = np.empty((len(names), places[names[0]].size))
            for row, (name, result) in zip(elpd_i, results.items(), strict=True):
                result.variables["elpd_i"].values.take(places[name], out=row, mode="clip")
            dse = np.array([0.0, *(standard_error(row - elpd_i[0]) for row in elpd_i[1:])])
            weights = METHODS[method](elpd_i)
        elif method in (None, "pseudo-BMA"):
            method, weights = "pseudo-BMA", pseudo_bma(elpd[:, None])
            notes.append("With one total per draw there is no se or dse.")
        else:
            raise ValueError(f"{method} needs pointwise values. Use method='pseudo-BMA'.")
        columns |= {
            f"{variable}_se": column(f"{variable}_se"),
            "elpd": elpd,
            "p": column("p"),
            "elpd_diff": elpd - elpd[0],
            "se": column("se"),
            "dse": dse,
            "mcse": mcse / 2,
            "p_worse": _p_worse(elpd[0] - elpd, dse),
            "weight": weights,
        }
    else:
        columns |= {f"{variable}_diff": value - value[0], "mcse": mcse}
        if criterion == "free_energy":
            method, columns["weight"] = "posterior probability", special.softmax(-value)

    elpd_loo = column("elpd_loo")
    columns["warning"] = column("warning").astype(bool)
    known = np.isfinite(elpd_loo).all()
    columns["rank_loo"] = np.argsort(np.argsort(-elpd_loo, kind="stable")) if known else np.nan
    table = pd.DataFrame(columns, index=names)
    reasons = [
        f"{name!r}: {reason}"
        for name, result in results.items()
        for reason in result.attrs["reasons"].splitlines()
    ]
    estimators = ", ".join(sorted({result.attrs["estimator"] for result in results.values()}))
    table.attrs = provenance(criterion, estimators) | {
        "point": results[names[0]].attrs.get("point", ""),
        "method": method or "",
        "n_data_points": int(column("n_data_points").max()),
        "reasons": lines(reasons),
        "notes": lines(verdicts(table, criterion) + notes),
    }
    return headed(table)


def headed(table: pd.DataFrame) -> pd.DataFrame:
    """Name DIC's penalty in the table's corner, where every printout shows it."""
    table.columns.name = heading(table.attrs) if table.attrs["criterion"] == "dic" else None
    return table


def common_criterion(results: Results) -> str:
    # WBIC's estimators all aim at one number; DIC's penalties do not.
    kinds = {
        heading(r.attrs) if r.attrs["criterion"] == "dic" else r.attrs["criterion"]: name
        for name, r in results.items()
    }
    if len(kinds) > 1:
        found = "; ".join(f"{name!r} has {kind}" for kind, name in kinds.items())
        raise ValueError(
            f"Cannot rank different criteria or penalties together: {found}. Score every model "
            "with the same call, or pass the fits: azic.compare(fits, ic=...)."
        )
    return next(iter(results.values())).attrs["criterion"]


def _p_worse(gap: Array, dse: Array) -> Array:
    with np.errstate(all="ignore"):
        p = np.where(gap == 0, 0.5, special.ndtr(gap / dse))
    p[0] = np.nan
    return p
