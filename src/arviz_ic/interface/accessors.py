"""Puts `.dic()`, `.waic()` and `.wbic()` on fits, and `.ic` on results and tables.

xarray's own registration caches an accessor on the object, after which the user's pickles would
need this package. Nothing here keeps state on the object.
"""

from collections.abc import Callable
from types import MethodType
from typing import Any

import arviz as az
import pandas as pd
import xarray as xr

from arviz_ic.data.fit import ARVIZ_0
from arviz_ic.interface import plots, rounding, summary
from arviz_ic.interface.text import Summary
from arviz_ic.results.criterion import CRITERIA
from arviz_ic.results.kinds import is_result, is_table, whole_result

METHODS = ("dic", "waic", "wbic")  # the other criteria are functions only


class FitMethod:
    """``fit.waic`` and the like: the criterion's own function, bound to the fit."""

    def __init__(self, name: str) -> None:
        self.name, self.function = name, CRITERIA[name].function

    def __get__(self, fit: Any, owner: type) -> Any:
        if fit is None:
            return self.function
        if isinstance(fit, xr.DataTree) and self._is_taken(fit):
            raise AttributeError(self.name)  # xarray then looks among the tree's contents
        return MethodType(self.function, fit)

    def _is_taken(self, tree: xr.DataTree) -> bool:
        """A variable always wins, and so does a child or an attr of a tree that is not a fit."""
        is_fit = "posterior" in tree.children or "log_likelihood" in tree.children
        others = self.name in tree.children or self.name in tree.attrs
        return self.name in tree.data_vars or self.name in tree.coords or (others and not is_fit)


class ResultAccessor:
    """``result.ic``"""

    def __init__(self, result: xr.Dataset) -> None:
        self._result = result

    def summary(self) -> Summary:
        """The result in plain words: a string that shows as HTML in a notebook."""
        return summary.of_result(whole_result(self._result))

    def plot(self, kind: str | None = None, ax: Any = None) -> Any:
        """Draw on ``ax``, or on new axes, and return them.

        ``kind`` is "pointwise" (penalty against Pareto k, or else each elpd), "chains", "running"
        (the value as the draws come in) or "path" (the free energy's temperatures). The default
        suits the result.
        """
        return plots.plot_result(whole_result(self._result), kind, ax)


class TableAccessor:
    """``table.ic``. The table may have been sorted, filtered or renamed."""

    def __init__(self, table: pd.DataFrame) -> None:
        self._table = table

    def summary(self) -> Summary:
        """The rounded table and its verdicts: a string that shows as HTML in a notebook."""
        return summary.of_table(self._table)

    def rounded(self) -> pd.DataFrame:
        """A plain DataFrame, with each row rounded to the digits that its own errors support."""
        return rounding.rounded(self._table)

    def plot(self, ax: Any = None) -> Any:
        """Draw each model's estimate, errors and difference from the reference; return the axes."""
        return plots.plot_table(self._table, ax)


class Offer:
    """Gives an accessor to our objects only, so that others keep a variable or column `ic`."""

    def __init__(self, accessor: type, applies: Callable[[Any], bool]) -> None:
        self.accessor, self.applies = accessor, applies

    def __get__(self, instance: Any, owner: type) -> Any:
        if instance is None:
            return self.accessor
        if not self.applies(instance):
            raise AttributeError("ic")
        return self.accessor(instance)


def register() -> None:
    for container in (xr.DataTree, az.InferenceData) if ARVIZ_0 else (xr.DataTree,):
        for name in METHODS:
            setattr(container, name, FitMethod(name))
    for owner, accessor, applies in (
        (xr.Dataset, ResultAccessor, is_result),
        (pd.DataFrame, TableAccessor, is_table),
    ):
        setattr(owner, "ic", Offer(accessor, applies))  # noqa: B010
