"""Puts `.dic()`, `.waic()` and `.wbic()` on fits, and `.ic` on results and tables.

xarray's own registration caches an accessor on the object, after which the user's pickles would
need this package. Nothing here keeps state on the object.
"""

from collections.abc import Callable
from typing import Any

import arviz as az
import pandas as pd
import xarray as xr

from arviz_ic.criteria.dic import dic
from arviz_ic.criteria.waic import waic
from arviz_ic.criteria.wbic import wbic
from arviz_ic.data.fit import ARVIZ_0
from arviz_ic.interface import plots, summary
from arviz_ic.interface.netcdf import is_table
from arviz_ic.results.criterion import CRITERIA
from arviz_ic.results.files import is_result


class ResultAccessor:
    """``result.ic``"""

    def __init__(self, result: xr.Dataset) -> None:
        self.result = result

    def summary(self) -> summary.Summary:
        """The result in plain words: a string that shows as HTML in a notebook."""
        return summary.of_result(self.result)

    def plot(self, kind: str | None = None, ax: Any = None) -> Any:
        """Draw on ``ax``, or on new axes, and return them.

        ``kind`` is "pointwise" (penalty against Pareto k), "chains", "running" (the value as the
        draws come in) or "path" (the free energy's temperatures). The default suits the result.
        """
        return plots.plot_result(self.result, kind, ax)


class TableAccessor:
    """``table.ic``"""

    def __init__(self, table: pd.DataFrame) -> None:
        self.table = table

    def summary(self) -> summary.Summary:
        """The rounded table and its verdicts: a string that shows as HTML in a notebook."""
        return summary.of_table(self.table)

    def plot(self, ax: Any = None) -> Any:
        """Draw each model's estimate, errors and difference from the best; return the axes."""
        return plots.plot_table(self.table, ax)


class _Offer:
    """Gives an accessor to our objects only, so that others keep a variable or column `ic`."""

    def __init__(self, accessor: type, applies: Callable[[Any], bool]) -> None:
        self.accessor, self.applies = accessor, applies

    def __get__(self, instance: Any, owner: type) -> Any:
        if instance is None:
            return self.accessor
        if not self.applies(instance):
            raise AttributeError("ic")
        return self.accessor(instance)


def _is_whole_table(table: pd.DataFrame) -> bool:
    if not is_table(table):
        return False
    needed = {CRITERIA[table.attrs["criterion"]].variable, "mcse", "warning"}
    return needed | ({"se", "dse"} if "elpd" in table else set()) <= set(table)


def register() -> None:
    for container in (xr.DataTree, az.InferenceData) if ARVIZ_0 else (xr.DataTree,):
        for criterion in (dic, waic, wbic):
            setattr(container, criterion.__name__, criterion)
    for owner, accessor, applies in (
        (xr.Dataset, ResultAccessor, is_result),
        (pd.DataFrame, TableAccessor, _is_whole_table),
    ):
        setattr(owner, "ic", _Offer(accessor, applies))  # noqa: B010
