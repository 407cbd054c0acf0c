"""Stan's output in any of its forms, as the groups of a fit."""

from contextlib import ExitStack
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from arviz_ic.data.readers.stan_csv import csv_paths, open_csv
from arviz_ic.data.readers.stan_file import Head
from arviz_ic.models import StanModel
from arviz_ic.models.capabilities import stan_style
from arviz_ic.models.stan import Files

# ArviZ's names for the statistics that it renames
STATISTICS = {"divergent": "diverging", "n_divergent": "diverging", "stepsize": "step_size"}
# The column that shows each approximation, which old versions did not write
MARKS = {"variational": "log_g", "laplace": "log_q", "pathfinder": "lp_approx"}


def read_stan(data: Any, cleanup: ExitStack) -> dict[str, Any] | None:
    """The fields of a Fit; None if `data` is not Stan's."""
    if isinstance(data, xr.Dataset):
        return _from_draws_xr(data) if {"stan_version", "model"} <= data.attrs.keys() else None
    if type(data).__module__.startswith("cmdstanpy.stanfit"):
        return _from_object(data, cleanup)
    paths = csv_paths(data)
    return _from_files(paths, cleanup)[0] if paths else None


def _from_object(fit: Any, cleanup: ExitStack) -> dict[str, Any]:
    runs = vars(fit).get("runset", fit)  # where CmdStanPy 1 keeps the files
    paths = [Path(path) for path in getattr(runs, "csv_files", None) or [runs.csv_file]]
    if not all(map(Path.exists, paths)) and hasattr(fit, "draws_xr"):  # unpickled, with its draws
        draws = fit.draws_xr()
        for name, x in (fit.method_variables() if hasattr(fit, "method_variables") else {}).items():
            draws[name] = ("chain", "draw"), x[-draws.sizes["draw"] :].T
        return _groups(draws)
    fields, head = _from_files(paths, cleanup)
    return fields | {"model": _model(head)}


def _from_draws_xr(draws: xr.Dataset) -> dict[str, Any]:
    if "draw" in draws.dims and (warm_up := draws.attrs.get("num_draws_warmup")):
        draws = draws.sel(draw=slice(warm_up, None))
    if len(draws) == 1 and len(draws.dims) > 2:  # the user has picked the variable out
        return {"log_likelihood": draws, "bare": True, "posterior": draws}
    return _groups(draws)


def _from_files(paths: list[Path], cleanup: ExitStack) -> tuple[dict[str, Any], Head]:
    draws, head = open_csv(paths, cleanup)
    if head.method == "generate_quantities":
        draws = _after_warm_up(draws, Path(head.settings.get("fitted_params", "")))
    if not head.settings and "stepsize__" in draws and np.ptp(draws["stepsize__"].values, 1).any():
        raise ValueError(
            f"{str(head.path)!r} has lost its comments, and its step size varies, as in warm-up. "
            "Use the file as Stan wrote it."
        )
    if "lp__" in draws and not draws["lp__"].values.any():  # a method that computes none
        draws = draws.drop_vars("lp__")
    if head.method in MARKS:
        draws[f"{MARKS[head.method]}__"] = np.nan
    version = ".".join(head.settings.get(f"stan_version_{k}", "0") for k in ("major", "minor"))
    return _groups(draws.assign_attrs(stan_version=version)), head


def _after_warm_up(quantities: xr.Dataset, fitted: Path) -> xr.Dataset:
    """Quantities are generated for every row of the fit's file, warm-up too."""
    if not fitted.is_file():
        return quantities
    with fitted.open("rb") as file:
        warm_up, draws = Head.read(fitted, file).counts()
    if draws is not None and quantities.sizes["draw"] < draws + warm_up:
        raise ValueError(
            f"The generated quantities are cut short: they have fewer rows than {str(fitted)!r}. "
            "Generate them again."
        )
    return quantities.isel(draw=slice(warm_up, None))


def _groups(draws: xr.Dataset) -> dict[str, Any]:
    names = list(map(str, draws.data_vars))
    statistics = {k: STATISTICS.get(k[:-2], k[:-2]) for k in names if k.endswith("__")}
    terms = list(filter(stan_style, names))
    return {
        "posterior": draws[[name for name in names if name not in [*statistics, *terms]]],
        "log_likelihood": draws[terms],
        "sample_stats": draws[list(statistics)].rename(statistics),
    }


def _model(head: Head) -> StanModel | None:
    """The program and data of a run, if their files are still there and have not changed.

    CmdStanPy records the program's name alone, and deletes the file that it makes of a dict.
    """
    settings = head.settings
    if head.method != "sample" or not {"start_datetime", "model", "file"} <= settings.keys():
        return None
    # The time is cut to whole seconds.
    started = (
        datetime.fromisoformat(settings["start_datetime"].replace(" UTC", "Z")).timestamp() + 1
    )
    data, name = Path(settings["file"]), settings["model"].removesuffix("_model")
    for folder in (data.parent, head.path.parent, head.path.parent.parent, Path()):
        files = Files(folder.resolve() / f"{name}.stan")
        if all(map(Path.is_file, used := (files.stan_file, files.exe_file, data))):
            written, built, filled = (path.stat().st_mtime for path in used)
            if written <= built <= started and filled <= started:
                return StanModel(files, data.resolve())
    return None
