"""Checks that models scored the same observations, and pairs them up."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from arviz_ic.data.layout import Layout, match
from arviz_ic.data.units import Units
from arviz_ic.kernels import Array
from arviz_ic.likelihood.observations import Observations

Places = Array | slice
FIX = (
    "Score every model on the same observations, in the same units (var_name=, sum_dims=, "
    "group_by=; binomial counts are not Bernoulli trials). For a model of a transformed outcome, "
    "give its log Jacobian (for log y: log_jacobian=-np.log(y)). check_data=False skips the check "
    "of values and labels."
)


@dataclass(frozen=True)
class Scored:
    """What one model was scored on. `layout` is None if there are no pointwise values."""

    n: int
    fingerprint: list[str]  # hashes of the values in order, by label, in any order, in any grouping
    layout: Layout | None
    present: Array
    order: tuple[str, ...]  # what besides its shape decides where an observation stands
    left_out: list[str]  # sentences on the data that were not scored

    @classmethod
    def of_result(cls, result: xr.Dataset) -> Scored:
        n = int(result.variables["n_data_points"].data)
        for name in ("elpd_i", "elpd_loo_i"):
            if name in result.variables:
                values = result[name]
                present = ~np.isnan(values.values.ravel())
                return cls._of(n, Layout.of(values), present, result.attrs)
        return cls._of(n, None, np.ones(n, bool), result.attrs)

    @classmethod
    def of_fit(cls, observations: Observations, units: Units) -> Scored:
        layout = units.layout if units.layout.sizes else None
        return cls._of(units.n, layout, units.present, observations.attrs(units))

    @classmethod
    def _of(cls, n: int, layout: Layout | None, present: Array, attrs: Any) -> Scored:
        joined = attrs["var_name"] if attrs.get("combine") == "concat" else ""
        order = (joined, attrs.get("group_by", ""))
        return cls(
            n,
            attrs["fingerprint"].split(),
            layout,
            present,
            order,
            attrs.get("left_out", "").splitlines(),
        )

    @cached_property
    def places(self) -> Places:
        return slice(None) if self.present.all() else np.flatnonzero(self.present)

    @cached_property
    def labelled(self) -> bool:
        return self.layout is not None and any(map(self.layout.is_labelled, self.layout.sizes))


def align(models: Mapping[str, Scored], check_data: bool) -> dict[str, Places]:
    """For each model, the flat places of its present observations, in one common order."""
    names = sorted(models)
    by_labels = max(names, key=lambda n: (models[n].labelled, bool(models[n].fingerprint)))
    by_values = max(names, key=lambda n: (bool(models[n].fingerprint), models[n].labelled))
    for first in dict.fromkeys([by_values, by_labels]):
        places = {}
        for name in names:
            found = _pair(models[first], models[name], check_data)
            if isinstance(found, str):
                gaps = "".join(
                    f"In {x!r}: {why} " for x in (first, name) for why in models[x].left_out
                )
                raise ValueError(f"Cannot compare {first!r} with {name!r}: {found}. {gaps}{FIX}")
            places[name] = found
    return places


def refuse_other_folds(results: Mapping[str, xr.Dataset], places: Mapping[str, Places]) -> None:
    """Folds that were given by label are part of the question; random ones are not."""
    folds = {
        name: pd.factorize(result["fold"].values.ravel()[places[name]])[0]
        for name, result in results.items()
        if "fold" in result.variables and result.attrs["estimator"].endswith("by label")
    }
    for (a, ours), (b, theirs) in pairwise(folds.items()):
        if not np.array_equal(ours, theirs):
            raise ValueError(
                f"{a!r} and {b!r} were scored on other folds. Pass both the same folds=."
            )


def confirmed(a: Scored, b: Scored) -> bool:
    """Whether more than a guess says which observation of `a` is which of `b`, once aligned."""
    if a.layout is None or b.layout is None:
        return False
    if (
        a.fingerprint
        and b.fingerprint
        and any(a.fingerprint[v] == b.fingerprint[v] for v in (0, 1))
    ):
        return True
    if a.order == b.order:
        shapes = [[size for size in side.shape if size > 1] for side in (a.layout, b.layout)]
        if shapes[0] == shapes[1] or a.layout.sizes == b.layout.sizes:
            return True
    alike = a.labelled and b.labelled and len(a.layout.sizes) == len(b.layout.sizes)
    return alike and match(b.layout, a.layout) is not None


def _pair(a: Scored, b: Scored, check_data: bool) -> Places | str:
    """The places in `b` of the present observations of `a`, or what stands in the way."""
    one_total = any(side.layout is None and side.n == 1 for side in (a, b))
    if a.n != b.n and not one_total:
        return f"they have {a.n} and {b.n} observations"
    checked = check_data and bool(a.fingerprint and b.fingerprint)
    in_order, by_label, in_any_order, in_any_grouping = (
        not checked or a.fingerprint[view] == b.fingerprint[view] for view in range(4)
    )
    if a is b or a.layout is None or b.layout is None:
        return b.places if in_any_grouping else "their observed values differ"

    if (
        in_order
        and in_any_order
        and a.layout.same(b.layout)
        and np.array_equal(a.present, b.present)
    ):
        return a.places
    places = match(b.layout, a.layout) if a.layout.size == b.layout.size else None
    moved = places is not None and not np.array_equal(places, a.layout.numbers())
    if moved and not by_label and not (a.labelled and b.labelled):
        places, moved = None, False  # shuffled row numbers on one side, a plain count on the other
    if places is not None and not np.array_equal(b.present[places.ravel()], a.present):
        return "different cells are absent (NaN or masked)"
    if not in_any_order:
        return "their observed values differ"
    if not (by_label if moved else in_order):
        return "their observed values are in another order, and no labels say how to align them"
    if places is None and check_data and not checked:
        return "their labels or shapes differ, and no observed values confirm a pairing by position"
    return b.places if places is None else places.ravel()[a.present]
