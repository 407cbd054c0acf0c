"""Opens and reads the netCDF files and Zarr stores that hold fits."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import xarray as xr

from arviz_ic.errors import require


def open_groups(path: Path, cleanup: ExitStack) -> dict[str, xr.Dataset]:
    if not path.exists():
        raise ValueError(f"There is no file {str(path)!r}. Check the path.")
    engine = "netcdf4"
    if path.is_dir():
        engine = require("zarr", "zarr").__name__
    try:
        groups = xr.open_groups(path, engine=engine)
    except (OSError, ValueError, KeyError, RuntimeError) as error:
        raise ValueError(
            f"{str(path)!r} is not a readable netCDF file or Zarr store; it may be cut short or "
            f"of another kind ({getattr(error, 'strerror', None) or error}). Save the fit again "
            "with fit.to_netcdf(path)."
        ) from None
    for group in groups.values():
        cleanup.callback(group.close)
    return groups


@contextmanager
def reading(variable: xr.Variable) -> Iterator[None]:
    """Surrounds each read of a variable that is still on disk."""
    try:
        yield
    except (OSError, RuntimeError) as error:
        source = variable.encoding.get("source", "the fit's file")
        raise ValueError(
            f"Cannot read {source} ({error}); it may be damaged. Save the fit again."
        ) from None
