"""Results and tables in the forms that the installed ArviZ expects."""

import dataclasses
from typing import Any, NoReturn

import arviz as az
import numpy as np
import pandas as pd
import xarray as xr

from arviz_ic.comparison.ranking import ranking_of
from arviz_ic.comparison.table import current
from arviz_ic.data.fit import ARVIZ_0
from arviz_ic.results.kinds import is_result, is_table, whole_result


def to_arviz(result_or_table: xr.Dataset | pd.DataFrame) -> Any:
    """An ``ELPDData`` for ``az.compare`` and ``az.plot_khat``, or a table for ``az.plot_compare``.

    ArviZ can label WAIC and LOO truthfully; other criteria are refused. Its ``compare`` pairs
    observations by position and does not check them.

    Parameters
    ----------
    result_or_table : Dataset or DataFrame

    Returns
    -------
    ELPDData or DataFrame
        In the form of the installed ArviZ.

    Examples
    --------
    >>> azic.to_arviz(azic.loo(az.load_arviz_data("non_centered_eight"))).n_data_points
    8
    """
    value = result_or_table
    if not (is_result(value) or is_table(value)):
        raise TypeError("to_arviz takes a result, such as fit.waic(), or a table from compare.")
    value = current(value) if isinstance(value, pd.DataFrame) else whole_result(value)
    kind = value.attrs["criterion"]
    if kind not in ("waic", "loo"):
        raise ValueError(
            f"ArviZ would show {kind} as if it were WAIC or LOO. Use azic.compare and "
            "table.ic.plot() instead."
        )
    return _table(value, kind) if isinstance(value, pd.DataFrame) else _result(value, kind)


def _table(table: pd.DataFrame, kind: str) -> pd.DataFrame:
    ranking = ranking_of(table)  # ArviZ takes the first row for the best, and differs from it
    table = pd.DataFrame(
        [row.cells | {"dse": row.dse_from_best} for row in ranking.shown], table.index
    ).sort_values("rank")
    table = table[["rank", "elpd", "p", "elpd_diff", "weight", "se", "dse", "warning"]]
    table = table.astype({"rank": int, "warning": bool})
    table["elpd_diff"] = table["elpd"] - table["elpd"].iloc[0]
    if not ARVIZ_0:
        return table
    table = table.rename(columns={"elpd": f"elpd_{kind}", "p": f"p_{kind}"})
    return table.assign(elpd_diff=table["elpd_diff"].abs(), scale="log")


def _result(result: xr.Dataset, kind: str) -> Any:
    elpd_i, pareto_k = result["elpd_i"], result.get("pareto_k") if kind == "loo" else None
    if (absent := np.isnan(elpd_i.values)).any():  # ArviZ would turn these into NaN totals
        elpd_i = xr.DataArray(elpd_i.values[~absent], dims="observation")
        pareto_k = None if pareto_k is None else elpd_i.copy(data=pareto_k.values[~absent])
    fields = {
        "elpd": float(result["elpd"]),
        "se": float(result["se"]),
        "p": float(result["p"]),
        "n_samples": int(result["n_samples"]),
        "n_data_points": int(result["n_data_points"]),
        "warning": bool(result["warning"]),
        "elpd_i": elpd_i,
        "pareto_k": pareto_k,
        "scale": "log",
        "good_k": result.attrs["good_k"] if kind == "loo" else None,
    }
    if ARVIZ_0:
        names = {"elpd": f"elpd_{kind}", "p": f"p_{kind}", "elpd_i": f"{kind}_i"}
        series = {names.get(key, key): value for key, value in fields.items() if value is not None}
        return az.ELPDData(data=list(series.values()), index=list(series))
    if kind == "loo":
        fields["log_weights"] = NoWeights()
    if any(field.name == "kind" for field in dataclasses.fields(az.ELPDData)):  # to 1.3.2
        return az.ELPDData(kind=kind, **fields)
    return (az.ELPDDataLOO if kind == "loo" else ELPDDataWAIC)(**fields)


class NoWeights:
    """Stands where ArviZ keeps the importance weights, whose absence it does not check."""

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_"):  # as copy and pickle ask
            raise AttributeError(name)
        raise ValueError(
            "This needs LOO's importance weights, which are as large as the log-likelihood, and "
            "which results of arviz-ic do not keep. To repair a high Pareto k, call "
            "azic.loo(fit, model). For ArviZ's own functions, start from az.loo(fit)."
        )


if not ARVIZ_0:

    class ELPDDataWAIC(az.ELPDData):
        """Says that it is WAIC, so that ArviZ labels it so and does not mix it with LOO."""

        _kind = "waic"
