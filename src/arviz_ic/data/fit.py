"""Opens a fit of either ArviZ generation, an array or a file as a plain set of groups."""

import os
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import arviz as az
import numpy as np
import xarray as xr

from arviz_ic.data.readers.files import open_groups
from arviz_ic.data.readers.numpyro import read_numpyro
from arviz_ic.data.readers.stan import read_stan
from arviz_ic.data.readers.stores import check_chunks

ARVIZ_0 = az.__version__.startswith("0.")
GROUPS = ("posterior", "log_likelihood", "sample_stats", "observed_data", "constant_data")
CONVERTERS = {"pyro": "from_pyro"}

AXES = (
    "Its axes must be (chain, draw, ...). If the draws come first, as in NumPyro, pass "
    "array[None]; for R's draws by chains, array.swapaxes(0, 1). Or name the axes: "
    "xr.DataArray(array, dims=['chain', 'draw', ...])."
)
_NOTHING = xr.Dataset()  # shared, as making one takes a while
MOST_UNLABELLED_CHAINS = 128  # a longer first axis is more likely the draws


@dataclass(frozen=True, kw_only=True)
class Fit:
    """The groups that matter here, empty where the fit lacks them."""

    posterior: xr.Dataset = field(default_factory=lambda: _NOTHING)
    log_likelihood: xr.Dataset = field(default_factory=lambda: _NOTHING)
    sample_stats: xr.Dataset = field(default_factory=lambda: _NOTHING)
    observed_data: xr.Dataset = field(default_factory=lambda: _NOTHING)
    constant_data: xr.Dataset = field(default_factory=lambda: _NOTHING)
    group_names: tuple[str, ...] = ()  # of all its groups, also those that are not read
    model: Any = None  # where a sampler's own object carries it
    bare: bool = False  # whether `log_likelihood` came with no group name to vouch for it
    unlabelled: bool = False  # whether its dims were taken by position


def open_fit(data: Any, cleanup: ExitStack) -> Fit:
    """Read whatever holds a fit. `cleanup` closes any file."""
    fit = _read(data, cleanup)
    check_chunks(data, {name: getattr(fit, name) for name in GROUPS})
    return fit


def _read(data: Any, cleanup: ExitStack) -> Fit:
    if parts := read_numpyro(data) or read_stan(data, cleanup):
        return Fit(**parts)
    if isinstance(data, str | os.PathLike):
        groups = open_groups(Path(data).expanduser(), cleanup)
        return _from_groups({name.strip("/"): group for name, group in groups.items()})
    if isinstance(data, xr.DataTree):
        groups = {name: data[name].to_dataset() for name in GROUPS if name in data.children}
        own_name = "" if data.is_root and data.name not in GROUPS else str(data.name)
        return _from_groups(groups or {own_name: data.to_dataset()}, data.children)
    if ARVIZ_0 and isinstance(data, az.InferenceData):
        groups = {name: data[name] for name in GROUPS if name in data.groups()}
        return _from_groups(groups, data.groups())
    if isinstance(data, xr.DataArray):
        data = data.to_dataset(name="log_likelihood" if data.name is None else data.name)
    return _from_groups({"": data}) if isinstance(data, xr.Dataset) else _from_array(data)


def as_fit(groups: Mapping[str, xr.Dataset]) -> Any:
    """The container that the installed ArviZ works with."""
    return az.InferenceData(**groups) if ARVIZ_0 else xr.DataTree.from_dict(dict(groups))


def _from_groups(groups: Mapping[str, xr.Dataset], unread: Iterable[str] = ()) -> Fit:
    """The group with no name is the root."""
    named: dict[str, Any] = {name: groups[name] for name in GROUPS if name in groups}
    if named or "" not in groups:
        return Fit(**named, group_names=(*groups, *unread))
    if "criterion" in groups[""].attrs and "draw_influence" in groups[""]:
        raise ValueError(
            "This is a result, not a fit. Read a saved one with azic.load(path), and rank "
            "several with azic.compare."
        )
    return Fit(log_likelihood=groups[""], bare=True)


def _from_array(data: Any) -> Fit:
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
    chains, draws = data.shape[:2]
    if chains > min(max(draws, 8), MOST_UNLABELLED_CHAINS):
        raise ValueError(
            f"An unlabelled array of shape {data.shape} would be {chains} chains of {draws} draws. "
            + AXES
        )
    dims = ["chain", "draw", *(f"dim_{axis}" for axis in range(data.ndim - 2))]
    values = data if hasattr(data, "dask") else np.asanyarray(data)
    return Fit(log_likelihood=xr.Dataset({"log_likelihood": (dims, values)}), unlabelled=True)
