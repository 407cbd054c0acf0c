"""Decides what counts as one observation: `sum_dims`, then `combine`, then `group_by`."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from arviz_ic.data.draws import Draws
from arviz_ic.data.fit import Fit
from arviz_ic.data.layout import Layout, match, plain
from arviz_ic.errors import listing
from arviz_ic.kernels import Array

# The observations' layout and, for each variable, the observation that each cell belongs to
Arranged = tuple[Layout, list[Array]]


@dataclass(frozen=True)
class Units:
    """`layout` has a place for every observation. Those that keep a cell are `present`."""

    layout: Layout
    indexes: list[Array]  # for each variable, each cell's observation, or -1 if it is left out

    @classmethod
    def of(
        cls,
        variables: list[Draws],
        fit: Fit,
        combine: str | None,
        sum_dims: Sequence[str],
        group_by: Any,
    ) -> Units:
        layout, indexes = _arrange(variables, fit, combine, sum_dims, group_by)
        return cls(layout, [index.ravel() for index in indexes])

    def without(self, cells: Sequence[Array]) -> Units:
        if not any(map(np.any, cells)):
            return self
        pairs = zip(cells, self.indexes, strict=True)
        return Units(self.layout, [np.where(absent, -1, index) for absent, index in pairs])

    @cached_property
    def present(self) -> Array:
        cells = np.concatenate(self.indexes)
        return np.bincount(cells[cells >= 0], minlength=self.layout.size) > 0

    @cached_property
    def n(self) -> int:
        return int(np.count_nonzero(self.present))

    @property
    def absent_cells(self) -> int:
        return sum(int(np.count_nonzero(index < 0)) for index in self.indexes)

    def spread(self, values: Array, fill: Any = np.nan) -> Array:
        """Values of the present observations, in the layout's shape."""
        full = np.full(self.layout.size, fill, np.result_type(values, np.asarray(fill)))
        full[self.present] = values
        return full.reshape(self.layout.shape)

    def worst(self, badness: Array, among: Array) -> str:
        """Name the few worst of the present observations for which `among` holds."""
        (chosen,) = np.nonzero(among)
        named = chosen[np.argsort(-1.0 * badness[chosen], kind="stable")[:3]]
        names = listing(self.layout.names(np.flatnonzero(self.present)[named]))
        return names + (f" and {chosen.size - named.size} more" if chosen.size > named.size else "")


def _arrange(
    variables: list[Draws], fit: Fit, combine: str | None, sum_dims: Sequence[str], group_by: Any
) -> Arranged:
    if combine not in (None, "concat", "sum"):
        raise ValueError(f"combine must be 'concat' or 'sum', not {combine!r}.")
    dims = dict.fromkeys(dim for variable in variables for dim in variable.cells.sizes)
    if unknown := [dim for dim in sum_dims if dim not in dims]:
        raise ValueError(
            f"sum_dims names {listing(unknown)}; choose from the observation dims, {list(dims)}."
        )
    names = [variable.name for variable in variables]
    layouts = [variable.cells.without(sum_dims) for variable in variables]
    indexes = [
        _spread(xr.Variable(layout.sizes, layout.numbers()), variable.cells)
        for layout, variable in zip(layouts, variables, strict=True)
    ]
    if len(variables) == 1:
        layout = layouts[0]
    elif combine == "sum":
        layout, indexes = _sum(names, layouts, indexes)
        layouts = [layout]
    else:
        layout, indexes = _concat(names, layouts, indexes)
    if group_by is None:
        return layout, indexes

    parts = layouts if isinstance(group_by, str) else [layout]
    labels = np.concatenate([labels_of(group_by, part, fit) for part in parts])
    codes, groups = pd.factorize(labels, sort=True)
    if (codes < 0).any():
        raise ValueError(
            f"group_by has no label for {np.sum(codes < 0)} observations, such as "
            f"{listing(layout.names(np.flatnonzero(codes < 0)[:3]))}. Give each one a group."
        )
    dim = group_by if isinstance(group_by, str) else "group"
    grouped = Layout({dim: len(groups)}, {dim: plain(pd.Index(groups, tupleize_cols=False))})
    return grouped, [np.asarray(codes[index]) for index in indexes]


def _spread(variable: xr.Variable, layout: Layout) -> Array:
    return variable.set_dims(layout.sizes).values


def _sum(names: list[str], layouts: list[Layout], indexes: list[Array]) -> Arranged:
    shared = max(layouts, key=lambda layout: sum(map(layout.is_labelled, layout.sizes)))
    places = []
    for name, layout in zip(names, layouts, strict=True):
        fits = sorted(layout.shape) == sorted(shared.shape)
        place = match(shared, layout) if fits else None
        if place is None:
            raise ValueError(
                f"combine='sum' needs the same units in each variable, but {name!r} has "
                f"{'other labels' if fits else layout.sizes} where another has {shared.sizes}. "
                "Use combine='concat' if these are different observations, or sum_dims= to "
                "merge the extra dims."
            )
        places.append(place.ravel())
    return shared, [np.asarray(p[index]) for p, index in zip(places, indexes, strict=True)]


def _concat(names: list[str], layouts: list[Layout], indexes: list[Array]) -> Arranged:
    sizes = [layout.size for layout in layouts]
    sources = np.repeat(np.array(names, object), sizes)
    labels = [label for layout in layouts for label in layout.names(np.arange(layout.size))]
    both = [f"{source}[{label}]" for source, label in zip(sources, labels, strict=True)]
    coords = {"source": sources, "label": np.array(labels, object)}
    layout = Layout(
        {"observation": len(both)},
        {"observation": pd.Index(both)},
        {name: xr.Variable("observation", values) for name, values in coords.items()},
    )
    starts = np.cumsum([0, *sizes[:-1]])
    return layout, [np.asarray(i + start) for i, start in zip(indexes, starts, strict=True)]


def _coordinate(name: str, layout: Layout, fit: Fit) -> xr.DataArray:
    if name in layout.coords:
        return xr.DataArray(layout.coords[name])
    if name in layout.sizes:
        return xr.DataArray(layout.index(name).to_numpy(), dims=name)
    data = [fit.constant_data, fit.observed_data]
    for group in data:
        if name in group.variables:
            return group[name]
    known = [*layout.sizes, *layout.coords, *(other for group in data for other in group)]
    raise ValueError(
        f"group_by={name!r} is neither a coordinate of the observations nor in the fit's data. "
        f"Choose from {listing(known, 20)}, or pass one label per observation."
    )


def labels_of(given: Any, layout: Layout, fit: Fit) -> Array:
    """One label per observation, flat, from a coordinate's name or from the labels themselves."""
    if isinstance(given, str):
        given = _coordinate(given, layout, fit)
    if isinstance(given, pd.Series) and len(layout.sizes) == 1:
        (dim,) = layout.sizes
        index = layout.index(dim)
        if not index.equals(given.index) and index.isin(given.index).all():
            if not layout.is_labelled(dim) and len(given) == len(index):
                raise ValueError(
                    "group_by is a Series whose row numbers are in another order than the "
                    "observations'. Pass series.to_numpy() if its rows are in the order of the "
                    "data that were fitted, or series.sort_index() if its index numbers them."
                )
            given = xr.DataArray(given.to_numpy(), {dim: given.index})
    if not isinstance(given, xr.DataArray):
        given = xr.DataArray(np.asarray(given, None if hasattr(given, "dtype") else object))
        given = given.rename({dim: f"unnamed {dim}" for dim in given.dims})
    source = Layout.of(given)
    named = source.sizes.keys() <= layout.sizes.keys()
    target = layout.without(layout.sizes.keys() - source.sizes.keys()) if named else layout
    place = match(source, target) if given.ndim else None
    if place is None:
        raise ValueError(
            f"group_by has labels of shape {given.shape}, which do not fit the observations, "
            f"{layout.sizes}. Pass one label per observation, or a DataArray along one of "
            "those dims. If the model dropped or imputed rows, drop their labels too."
        )
    spread = _spread(xr.Variable(target.sizes, place), layout)
    return given.values.ravel()[spread.ravel()]
