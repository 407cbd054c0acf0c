"""`save` and `load`, which turn a table into a Dataset and back. results/files.py does the rest."""

import pandas as pd
import xarray as xr

from arviz_ic.comparison.ranking import with_record
from arviz_ic.comparison.table import current, headed
from arviz_ic.results import files
from arviz_ic.results.files import PathLike
from arviz_ic.results.kinds import is_result, is_table, whole_result


def save(result_or_table: xr.Dataset | pd.DataFrame, path: PathLike) -> None:
    """Write a result or a comparison table to a netCDF4 file.

    Parameters
    ----------
    result_or_table : Dataset or DataFrame
        A table that was sorted, filtered or renamed is saved with notes on the rows it has now.
    path : str or path
        An existing file is replaced only if it is empty, or holds a result or a table and
        nothing else; and then only by a complete new one.

    Examples
    --------
    >>> result = azic.waic(az.load_arviz_data("non_centered_eight"))
    >>> azic.save(result, "waic.nc")
    >>> azic.load("waic.nc").identical(result)
    True
    """
    value = result_or_table
    if is_result(value):
        files.write(whole_result(value), path)
    elif is_table(value):
        table = current(value)
        columns = {name: ("model", column.to_numpy()) for name, column in table.items()}
        files.write(xr.Dataset(columns, {"model": table.index.to_numpy(object)}, table.attrs), path)
    else:
        raise TypeError(
            f"save takes a result or a table from arviz-ic, not this {type(value).__name__}. "
            "Save a fit with fit.to_netcdf(path)."
        )


def load(path: PathLike) -> xr.Dataset | pd.DataFrame:
    """Read what :func:`save` wrote, in this release or an earlier one.

    Parameters
    ----------
    path : str or path

    Returns
    -------
    Dataset or DataFrame
        A result or a table, wholly in memory.

    Examples
    --------
    >>> azic.save(azic.compare({"only": az.load_arviz_data("non_centered_eight")}), "table.nc")
    >>> list(azic.load("table.nc").index)
    ['only']
    """
    stored = files.read(path)
    if is_result(stored):
        return stored
    if "model" not in stored.indexes or any(x.dims != ("model",) for x in stored.values()):
        raise ValueError(
            f"{str(path)!r} holds more or less than a table. Read it with xr.open_dataset."
        )
    columns = {name: column.values for name, column in stored.items()}
    table = pd.DataFrame(columns, index=stored["model"].values.tolist())
    table.attrs = dict(stored.attrs)
    return headed(with_record(table))
