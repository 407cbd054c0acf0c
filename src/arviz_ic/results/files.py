"""Writes and reads the files that hold results and tables. The manual describes the format."""

import os
import shutil
import tempfile
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import xarray as xr

from arviz_ic.data.readers import netcdf
from arviz_ic.data.readers.files import unreadable
from arviz_ic.results.criterion import CRITERIA
from arviz_ic.results.kinds import MARKS, is_result
from arviz_ic.results.names import meanings
from arviz_ic.version import SCHEMA_VERSION

PathLike = str | os.PathLike[str]
FAILURES = (OSError, RuntimeError, ValueError)  # what netCDF4 and xarray raise for a bad file


def write(stored: xr.Dataset, path: PathLike) -> None:
    """Write beside the target and then rename, so that no failure costs the earlier file."""
    target = Path(path).expanduser().resolve()
    check_target(target, stored)
    try:
        with tempfile.TemporaryDirectory(prefix=".arviz-ic-", dir=target.parent) as folder:
            draft = Path(folder, "draft.nc")
            netcdf.write(stored, draft)
            with draft.open("rb+") as file:
                os.fsync(file)
            if target.exists():
                check_target(target, stored)  # it may have appeared meanwhile
                shutil.copymode(target, draft)
            draft.replace(target)
    except (OSError, RuntimeError) as error:
        raise OSError(
            f"Could not write {str(path)!r} ({getattr(error, 'strerror', None) or error}); any "
            "earlier file is intact. Check the disk's free space and the folder's permissions."
        ) from None


def check_target(target: Path, replacement: xr.Dataset | None = None) -> None:
    """Refuse a path unless it is certain that saving there loses nothing but an earlier answer."""
    if not target.parent.is_dir() or (target.exists() and not target.is_file()):
        raise ValueError(f"Cannot save to {str(target)!r}. Give a file name in an existing folder.")
    if target.exists() and (obstacle := _obstacle(target, replacement or xr.Dataset())):
        raise ValueError(
            f"{str(target)!r} {obstacle}, and would be lost. Choose another path, or delete that "
            "file first."
        )


def _obstacle(target: Path, replacement: xr.Dataset) -> str:
    status = target.stat()
    if not (status.st_mode & 0o222 and os.access(target, os.W_OK)):  # root may access anything
        return "is read-only"
    if status.st_size == 0:
        return ""
    try:
        with ExitStack() as cleanup:
            file = netcdf.File(target, cleanup)
            if not _is_ours(file):
                return "holds other netCDF data, perhaps a fit"
            stored = file.group()
    except BlockingIOError:
        return "is open in a program that is writing it"
    except FAILURES:
        return "cannot be read as a result or a table"
    criterion = CRITERIA.get(stored.attrs["criterion"])
    if criterion is None or stored.attrs["schema_version"] > SCHEMA_VERSION:
        return "was saved by a newer arviz-ic"
    known = meanings(criterion)
    for name, variable in stored.data_vars.items():
        own = name in known if is_result(stored) else variable.dims == ("model",)
        if not own and name not in replacement:
            return f"also holds the variable {str(name)!r}"
    return ""


def _is_ours(file: netcdf.File) -> bool:
    versioned = isinstance(file.attrs.get("schema_version"), np.integer)
    return versioned and "criterion" in file.attrs and not file.groups


def is_saved(path: PathLike) -> bool:
    """Whether a path holds a result or a table, rather than what may be a fit."""
    try:
        with ExitStack() as cleanup:
            return _is_ours(netcdf.File(Path(path).expanduser(), cleanup))
    except FAILURES:  # opening it as a fit will say what is wrong
        return False


def read(path: PathLike) -> xr.Dataset:
    """The whole file, in memory."""
    try:
        with ExitStack() as cleanup:
            stored = netcdf.File(Path(path).expanduser(), cleanup).group()
            ours = stored.attrs.keys() >= MARKS
            stored = stored.load() if ours else stored
    except FAILURES as error:
        raise unreadable(path, error) from None
    stored.set_close(None)
    stored.attrs = {
        k: v.item() if isinstance(v, np.generic) else v for k, v in stored.attrs.items()
    }
    version = stored.attrs.get("schema_version")
    if not ours or not isinstance(version, int):
        raise ValueError(
            f"{str(path)!r} was not saved by arviz-ic. If it is a fit, score it: azic.waic(path)."
        )
    if version > SCHEMA_VERSION:
        raise ValueError(
            f"{str(path)!r} has schema_version {version}, and this arviz-ic reads up to "
            f"{SCHEMA_VERSION}. Upgrade arviz-ic."
        )
    return stored.drop_encoding()
