"""Recognises results and tables, and results whose parts no longer belong together."""

import math
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from arviz_ic.results.criterion import criterion_of

MARKS = {"criterion", "schema_version"}  # the attrs that every result and table has


def is_result(value: object) -> bool:
    """Whether this is a result, or was made from one."""
    if not isinstance(value, xr.Dataset) or "n_data_points" in value.attrs:  # a table's attr
        return False
    return value.attrs.keys() >= MARKS or value.variables.keys() >= {"by_chain", "draw_influence"}


def is_table(value: object) -> bool:
    """Whether this is a table from `compare`, or was made from some."""
    return isinstance(value, pd.DataFrame) and (
        value.attrs.keys() >= MARKS or {"mcse", "warning", "rank_loo"} <= set(value.columns)
    )


def whole_result(result: xr.Dataset) -> xr.Dataset:
    """The result itself, unless an edit has left its totals describing something else."""
    if fault := _fault(result):
        raise ValueError(
            f"This result was changed after it was made: {fault}. Use it as it came, and "
            "select observations or add a Jacobian in the fit. Several results go in a dict to "
            "azic.compare; a changed one can be kept with .to_netcdf(path)."
        )
    return result


def _fault(result: xr.Dataset) -> str:
    if not result.attrs.keys() >= MARKS:
        return "its attrs are gone"
    name, variables = criterion_of(result.attrs).variable, result.variables
    needed: dict[str, Any] = {"by_chain": ("chain",), "draw_influence": ("chain", "draw")}
    scalars = [name, f"{name}_mcse", "n_data_points", "n_absent", "r_hat", "ess", "warning"]
    needed |= dict.fromkeys(scalars + (["elpd", "se"] if "elpd_i" in variables else []), ())
    for key, dims in needed.items():
        if key not in variables:
            return f"{key!r} is gone"
        if variables[key].dims != dims:
            return f"{key!r} has the dims {variables[key].dims}, as after where, sel or concat"
    if bool(variables["warning"].data) != bool(result.attrs["reasons"]):
        return "'warning' and the reasons for it disagree"
    if "elpd" not in variables:
        return ""
    elpd = float(variables["elpd"].data)
    if not math.isclose(variables[name].data, -2 * elpd, rel_tol=1e-9, abs_tol=1e-9):
        return f"{name!r} is not -2 elpd"
    if "elpd_i" in variables:
        values = variables["elpd_i"].values
        if math.isnan(total := values.sum()):  # there are absent cells
            values = values[~np.isnan(values)]
            total = values.sum()
        if values.size != variables["n_data_points"].data:
            return "observations were dropped, so its totals no longer hold"
        if not math.isclose(total, elpd, rel_tol=1e-9, abs_tol=1e-6):
            return "'elpd_i' does not add up to 'elpd'"
    return ""
