"""One sampled variable in the engine's order, (chain, draw, *cells), however it was stored."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from xarray.core.indexing import ExplicitlyIndexed

from arviz_ic.data.layout import Layout, match, plain
from arviz_ic.data.readers.files import reading
from arviz_ic.data.readers.netcdf import ANY_THREAD
from arviz_ic.engine.terms import Box, Reader, boxes
from arviz_ic.errors import listing
from arviz_ic.kernels import Array

SAMPLE_DIMS = ("chain", "draw")
CHAIN_LIKE = r"chain|walker|^runs?$"


@dataclass(frozen=True)
class Draws:
    name: str
    values: Any  # a NumPy array, a dask array or a Reader
    samples: Layout
    cells: Layout

    @classmethod
    def of(cls, array: xr.DataArray) -> Draws:
        """View an array without copying it, and without reading it if it is lazy."""
        if array.dtype.kind not in "biuf":
            raise TypeError(
                f"{str(array.name)!r} holds {array.dtype} values, not real numbers. "
                "Convert it with .astype(float), or choose another variable with var_name=."
            )
        array = _with_sample_dims(array)
        coords = array.coords.variables
        samples = Layout(
            {dim: array.sizes.get(dim, 1) for dim in SAMPLE_DIMS},
            {
                dim: plain(pd.Index(np.atleast_1d(coords[dim].values)))
                for dim in SAMPLE_DIMS
                if dim in coords and coords[dim].size == array.sizes.get(dim, 1)
            },
        )
        cells = Layout.of(array, without=SAMPLE_DIMS)
        return cls(str(array.name), _in_order(array.variable), samples, cells)

    def at(self, samples: Layout) -> Array | None:
        """The values at another variable's chains and draws; None if it lacks some."""
        places = match(self.samples, samples, prefix=True)
        if places is None:
            return None
        values = np.asarray(self.values[(slice(None),) * len(self.values.shape)])
        if np.array_equal(places, self.samples.numbers()):
            return values
        return values[np.unravel_index(places, self.samples.shape)]

    def corner(self, draws: int, cells: int) -> Array:
        """The first few draws of the first few cells, as (chain, draw, cell)."""
        chains, length, *shape = self.values.shape
        box = (
            slice(0, chains),
            slice(0, min(draws, length)),
            *next(boxes(shape, [1] * len(shape), cells)),
        )
        values = np.asarray(self.values[box], float)
        return values.reshape(*values.shape[:2], -1)

    def draw(self, chain: int, draw: int) -> Array:
        """The cells of one draw, by position."""
        box = (slice(chain, chain + 1), slice(draw, draw + 1))
        return np.asarray(self.values[box + (slice(None),) * len(self.cells.sizes)])[0, 0]


def _with_sample_dims(array: xr.DataArray) -> xr.DataArray:
    """Find the draws and the chains, so that neither is taken for observations."""
    if set(SAMPLE_DIMS) <= set(array.dims):
        return array
    for name in SAMPLE_DIMS:
        spelt = [dim for dim in array.dims if str(dim).lower() in (name, f"{name}s")]
        if name not in array.coords and name not in array.dims and spelt:
            array = array.rename({spelt[0]: name})
    if "draw" not in array.dims:
        return _unstacked(array)
    if "chain" not in array.dims and "chain" not in array.coords:
        suspects = [dim for dim in array.dims if re.search(CHAIN_LIKE, str(dim).lower())]
        if suspects:
            raise ValueError(
                f"{str(array.name)!r} has no 'chain' dim, and {suspects[0]!r} could be the chains "
                f"or observations. Say which: .rename({{{suspects[0]!r}: 'chain'}}), or "
                ".expand_dims('chain') for a single chain."
            )
    return array


def _array(variable: xr.Variable) -> Any:
    """A dask array as it is, and anything else, such as NumPyro's JAX arrays, as NumPy."""
    return variable.values if variable.chunks is None else variable.data


def _in_order(variable: xr.Variable) -> Any:
    dims = [*SAMPLE_DIMS, *(dim for dim in variable.dims if dim not in SAMPLE_DIMS)]

    def ordered(part: xr.Variable) -> Any:
        data = _array(part).transpose([part.dims.index(dim) for dim in dims if dim in part.dims])
        return data if "chain" in part.dims else data[None]

    # xarray has no public test for "still on disk"
    if not isinstance(variable._data, ExplicitlyIndexed) or variable._in_memory:
        return ordered(variable)

    def read(box: Box) -> Array:
        edges = dict(zip(dims, box, strict=True))
        with reading(variable):
            return ordered(variable.isel(edges, missing_dims="ignore"))

    chunks = variable.encoding.get("preferred_chunks", {})
    return Reader(
        read,
        tuple(variable.sizes.get(dim, 1) for dim in dims),
        tuple(chunks.get(dim, 1) for dim in dims),
        any_thread=ANY_THREAD in variable.encoding,
        precision=np.float32 if variable.dtype == np.float32 else float,
    )


def _unstacked(array: xr.DataArray) -> xr.DataArray:
    """Split a stacked dim into chain and draw. Unlike xarray's unstack, this is mostly a view."""
    coords = array.coords.variables
    stacked = coords["draw"].dims if "draw" in coords else ()
    dim = next((dim for dim in (*stacked, "sample", "__sample__") if dim in array.dims), None)
    if dim is None:
        raise ValueError(
            f"{str(array.name)!r} has no 'draw' dim; its dims are {listing(array.dims)}. "
            "Name the dims that the sampler made, as in .rename(iteration='draw', run='chain')."
        )
    size = array.sizes[dim]
    chain, draw = (
        np.broadcast_to(coords[name].values if name in coords else default, size)
        for name, default in (("chain", 0), ("draw", np.arange(size)))
    )
    order = np.lexsort((draw, chain))
    chains, draws = np.unique(chain), np.unique(draw)
    if chains.size * draws.size != size:  # a random subset: all that is left is one long chain
        chains, draws = chains[:1], np.arange(size)
    data = np.moveaxis(_array(array.variable), array.dims.index(dim), 0)
    data = data if (np.diff(order) > 0).all() else data[order]
    others = {name: c for name, c in array.coords.items() if dim not in c.dims and c.dims}
    return xr.DataArray(
        data.reshape(chains.size, draws.size, *data.shape[1:]),
        dims=[*SAMPLE_DIMS, *(other for other in array.dims if other != dim)],
        coords={**others, "chain": chains, "draw": draws},
        name=array.name,
    )
