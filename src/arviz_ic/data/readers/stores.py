"""Zarr stores, which read a lost chunk as its fill value without a word."""

import math
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from arviz_ic.data.readers.netcdf import decoding
from arviz_ic.errors import require
from arviz_ic.kernels import Array


def open_groups(path: Path) -> dict[str, xr.Dataset]:
    root = require("zarr", "zarr").open_group(path, mode="r")
    groups = {}
    for name, group in [("", root), *root.groups()]:
        times = decoding({key: array.attrs for key, array in group.arrays()})
        groups[f"/{name}"] = xr.open_dataset(
            path, engine="zarr", group=name, consolidated=False, **times
        )
    return groups


def check_chunks(data: Any, groups: Mapping[str, xr.Dataset]) -> None:
    """Refuse draws that lack chunks, if `data` is a store's path or was opened from one."""
    is_path = isinstance(data, str | os.PathLike)
    source = data if is_path else getattr(data, "encoding", {}).get("source")
    if not source or not os.path.isdir(store := Path(source).expanduser()):
        return
    for group, dataset in groups.items():
        for name, variable in dataset.data_vars.variables.items():
            if "draw" not in variable.dims or "preferred_chunks" not in variable.encoding:
                continue  # not draws, or computed since they were read
            folder = store / (group if (store / group).is_dir() else "") / str(name)
            lost = _absent_chunks(folder, variable.shape)
            # Zarr writes no chunk that is all fill value: a constant, or "no divergences".
            if lost.any() and group != "log_likelihood" and not str(name).startswith("log_lik"):
                samples = tuple(i for i, d in enumerate(variable.dims) if d in ("chain", "draw"))
                continuous = group == "posterior" and variable.dtype.kind == "f"
                lost &= continuous & ~lost.all(axis=samples, keepdims=True)
            if lost.any():
                raise ValueError(
                    f"The Zarr store {str(source)!r} lacks {lost.sum()} of the {lost.size} chunks "
                    f"of {str(name)!r} in {group}. Copy it again. If those chunks held only "
                    "padding, save the fit with to_zarr(path, write_empty_chunks=True)."
                )


def _absent_chunks(folder: Path, shape: tuple[int, ...]) -> Array:
    """Which chunks have no file; none, if the array has been renamed or cut since it was read."""
    array = require("zarr", "zarr").open_array(folder, mode="r") if folder.is_dir() else None
    if array is None or array.shape != shape:
        return np.zeros(0, bool)
    edges = zip(shape, array.shards or array.chunks, strict=True)
    grid = [math.ceil(size / edge) for size, edge in edges]
    files = (folder / array.metadata.encode_chunk_key(place) for place in np.ndindex(*grid))
    return np.array([not file.is_file() for file in files], bool).reshape(grid)
