"""Opens a fit of either ArviZ generation, an array or a file as a plain set of groups."""

import os
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import arviz as az
import numpy as np
import xarray as xr

from arviz_ic.data.files import open_groups

ARVIZ_0 = az.__version__.startswith("0.")
GROUPS = ("posterior", "log_likelihood", "sample_stats", "observed_data", "constant_data")
CONVERTERS = {"numpyro": "from_numpyro", "cmdstanpy": "from_cmdstanpy", "pyro": "from_pyro"}

Fit = dict[str, xr.Dataset]


def open_fit(data: Any, cleanup: ExitStack) -> Fit:
    """The groups that matter here, empty where the fit lacks them. `cleanup` closes any file."""
    if isinstance(data, str | os.PathLike):
        found = _from_file(Path(data).expanduser(), cleanup)
    elif isinstance(data, xr.DataTree):
        found = {name: data[name].to_dataset() for name in GROUPS if name in data.children}
        found = found or {"log_likelihood" if data.is_root else str(data.name): data.to_dataset()}
    elif ARVIZ_0 and isinstance(data, az.InferenceData):
        found = {name: data[name] for name in GROUPS if name in data.groups()}
    else:
        found = {"log_likelihood": _as_dataset(data)}
    if any("criterion" in group.attrs for group in found.values() if "draw_influence" in group):
        raise ValueError(
            "This is a result, not a fit. Read a saved one with azic.load(path), and rank "
            "several with azic.compare."
        )
    return dict.fromkeys(GROUPS, _NOTHING) | found


def as_fit(groups: Mapping[str, xr.Dataset]) -> Any:
    """The container that the installed ArviZ works with."""
    return az.InferenceData(**groups) if ARVIZ_0 else xr.DataTree.from_dict(dict(groups))


def _from_file(path: Path, cleanup: ExitStack) -> Fit:
    groups = open_groups(path, cleanup)
    found = {name: groups[f"/{name}"] for name in GROUPS if f"/{name}" in groups}
    return found or {"log_likelihood": groups["/"]}


def _as_dataset(data: Any) -> xr.Dataset:
    if isinstance(data, xr.Dataset):
        return data
    if isinstance(data, xr.DataArray):
        return data.to_dataset(name="log_likelihood" if data.name is None else data.name)
    if not (hasattr(data, "shape") and hasattr(data, "dtype")):
        converter = CONVERTERS.get(type(data).__module__.partition(".")[0])
        raise TypeError(
            f"Cannot score a {type(data).__name__}. "
            + (f"Convert it first: az.{converter}(fit). " if converter else "")
            + "Pass an InferenceData or DataTree, a log-likelihood Dataset or DataArray, "
            "a (chain, draw, ...) array, or a path."
        )
    if data.ndim < 3:
        raise ValueError(
            f"An unlabelled array of shape {data.shape} is ambiguous. If it is draws by "
            "observations, as in R, pass array[None]. If it holds one total per chain and draw, "
            "pass xr.DataArray(array, dims=['chain', 'draw'])."
        )
    dims = ["chain", "draw", *(f"dim_{axis}" for axis in range(data.ndim - 2))]
    values = data if hasattr(data, "dask") else np.asanyarray(data)
    return xr.Dataset({"log_likelihood": (dims, values)})


_NOTHING = xr.Dataset()
