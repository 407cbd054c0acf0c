"""Opens and reads the netCDF files and Zarr stores that hold fits."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import xarray as xr

from arviz_ic.data.readers import netcdf, stores


def open_groups(path: Path, cleanup: ExitStack) -> dict[str, xr.Dataset]:
    """The root as "/" and each group as "/name", with their values still on disk."""
    cleanup.enter_context(_netcdf_failures(path))
    try:
        if path.is_dir():
            return stores.open_groups(path)
        file = netcdf.File(path, cleanup)
        return {"/": file.group()} | {f"/{name}": file.group(name) for name in file.groups}
    except (OSError, ValueError, KeyError, RuntimeError) as error:
        raise unreadable(path, error) from None


def unreadable(source: object, error: Exception) -> ValueError:
    """Why a file cannot be read, and what to do about it."""
    name, cause = repr(str(source)), getattr(error, "strerror", None) or str(error)
    if isinstance(error, FileNotFoundError | NotADirectoryError) and not Path(str(source)).exists():
        return ValueError(f"There is no file {name}. Check the path.")
    if isinstance(error, BlockingIOError):
        return ValueError(f"{name} is locked by a program that is writing it. Close it there.")
    if isinstance(error, PermissionError):
        return ValueError(f"There is no permission to read {name}. Check its owner and mode.")
    if "filter" in cause.lower():
        return ValueError(
            f"{name} is compressed with a filter that the netCDF library lacks, such as LZF. "
            "Open it with xr.open_datatree(path, engine='h5netcdf'), and pass that."
        )
    return ValueError(
        f"{name} is not a readable netCDF file or Zarr store; it may be damaged, cut short or of "
        f"another kind ({cause}). Copy it again, or save it again."
    )


@contextmanager
def reading(variable: xr.Variable) -> Iterator[None]:
    """Surrounds each read of a variable that is still on disk, whoever opened its file."""
    try:
        with netcdf.uninterrupted():
            yield
    except (OSError, RuntimeError) as error:
        raise unreadable(variable.encoding.get("source", "the fit's file"), error) from None


@contextmanager
def _netcdf_failures(path: Path) -> Iterator[None]:
    """Any group may be read at any time while the file is open."""
    try:
        yield
    except RuntimeError as error:
        if not str(error).startswith("NetCDF:"):
            raise
        raise unreadable(path, error) from None
