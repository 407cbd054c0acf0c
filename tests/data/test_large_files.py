"""Large variables take faster ways, and give what the netCDF library gives."""

import os
from contextlib import ExitStack
from unittest import mock

import h5py
import netCDF4
import numpy as np
import pytest
import xarray as xr

import arviz_ic as azic
from arviz_ic.data.readers import netcdf
from arviz_ic.engine import blocks, panels, spill
from tests.known import log_likelihood

LL = xr.DataArray(log_likelihood(23, draws=100), dims=("chain", "draw", "obs"), name="log_lik")
LL[..., 5] = np.nan
PACKED = {"zlib": True, "shuffle": False, "chunksizes": (3, 33, 7)}


@pytest.fixture(autouse=True)
def small_is_large():
    with (
        mock.patch.multiple(netcdf, LARGE=1000, LONG_ROW=10),
        mock.patch.multiple(blocks, BLOCK=2000),
        mock.patch.multiple(panels, PANEL=3000, SMALL_PANEL=5000),
    ):
        yield


@pytest.mark.parametrize("encoding", [{}, {"chunksizes": (1, 1, 23)}, {"chunksizes": (2, 9, 5)}])
def test_many_rows_are_read_whole(encoding, tmp_path):
    LL.to_netcdf(tmp_path / "a.nc", engine="netcdf4", encoding={"log_lik": encoding})
    with (
        mock.patch.object(netcdf, "MANY_ROWS", 100),
        mock.patch.object(panels, "Slabs", wraps=panels.Slabs) as slabs,
    ):
        xr.testing.assert_allclose(azic.waic(tmp_path / "a.nc"), azic.waic(LL))
    slabs.assert_called_once()


def saved(path, array=LL, **encoding):
    array.to_netcdf(path, engine="netcdf4", encoding={"log_lik": PACKED | encoding})
    return path


def assert_as_the_library_reads(path, direct):
    expected = xr.load_dataarray(path, engine="netcdf4")
    with ExitStack() as cleanup:
        found = netcdf.File(path, cleanup).group()["log_lik"]
        assert (netcdf.ANY_THREAD in found.encoding) == direct
        for key in [(1, slice(3, 90, 40)), (..., [3, 1]), (0, 0, -1), slice(None, None, -2), ...]:
            np.testing.assert_array_equal(found.copy()[key].values, expected[key].values)
    for choice in ({"threads": 1}, {"threads": 2}, {"group_by": np.arange(23) % 4, "threads": 2}):
        xr.testing.assert_allclose(
            azic.waic(path, **choice), azic.waic(expected, **choice), rtol=1e-9, atol=1e-9
        )


@pytest.mark.parametrize(
    ("encoding", "direct"),
    [
        ({}, True),
        ({"shuffle": True}, True),
        ({"shuffle": True, "dtype": "f4", "chunksizes": (1, 2, 23)}, True),
        ({"_FillValue": -999.0, "scale_factor": 0.5, "add_offset": 3.0}, True),
        ({"dtype": "i4", "_FillValue": -999, "scale_factor": 1e-6}, False),
        ({"fletcher32": True}, False),
        ({"zlib": False, "chunksizes": None, "contiguous": True}, True),
        ({"zlib": False, "chunksizes": (1, 1, 23), "dtype": "f4"}, True),
        ({"zlib": False, "chunksizes": (3, 33, 23), "scale_factor": 0.5, "_FillValue": 9.0}, True),
        ({"zlib": False}, False),
    ],
)
def test_encodings(encoding, direct, tmp_path):
    assert_as_the_library_reads(saved(tmp_path / "fit", **encoding), direct)


def test_draws_last(tmp_path):
    assert_as_the_library_reads(saved(tmp_path / "fit", LL.T, chunksizes=(5, 40, 1)), True)


def test_uncompressed_cells_of_two_dims(tmp_path):
    square = xr.DataArray(log_likelihood(5, 6, draws=100), dims=(*LL.dims, "j"), name="log_lik")
    path = saved(tmp_path / "fit", square, zlib=False, chunksizes=(2, 7, 5, 6))
    with ExitStack() as cleanup:
        found = netcdf.File(path, cleanup).group()["log_lik"]
        assert netcdf.ANY_THREAD in found.encoding
        for key in [np.s_[..., 1:4, :], np.s_[1, :, 1:4, 2:5], np.s_[..., ::2, 3], np.s_[:, :, :0]]:
            np.testing.assert_array_equal(found.copy()[key].values, square[key].values)
    xr.testing.assert_allclose(azic.waic(path), azic.waic(square))


def test_an_uncompressed_file_that_is_cut_once_open_is_refused(tmp_path):
    path = saved(tmp_path / "fit", zlib=False, chunksizes=None, contiguous=True)
    with ExitStack() as cleanup:
        found = netcdf.File(path, cleanup).group()["log_lik"]
        os.truncate(path, path.stat().st_size // 2)
        with pytest.raises(ValueError, match="cut short"):
            azic.waic(found)


def test_the_classic_format(tmp_path):
    LL.to_netcdf(tmp_path / "fit", format="NETCDF3_64BIT", engine="netcdf4")
    assert_as_the_library_reads(tmp_path / "fit", False)


def test_a_chunk_that_hdf5_left_uncompressed(tmp_path):
    with h5py.File(saved(tmp_path / "fit"), "a") as file:
        raw = LL.values[:3, :33, 7:14] - 1
        file["log_lik"].id.write_direct_chunk((0, 0, 7), raw.tobytes(), filter_mask=1)
    assert_as_the_library_reads(tmp_path / "fit", True)


def unwritten(path, part, **encoding):
    with netcdf.TURN, netCDF4.Dataset(path, "w") as file:
        for dim, size in LL.sizes.items():
            file.createDimension(dim, size)
        stored = file.createVariable("log_lik", "f8", LL.dims, fill_value=np.nan, **encoding)
        stored[part] = LL.values[part]
    return path


def test_chunks_that_were_never_written(tmp_path):
    assert_as_the_library_reads(unwritten(tmp_path / "cells", np.s_[..., :14], **PACKED), False)
    with pytest.raises(ValueError, match="NaN"):
        azic.waic(unwritten(tmp_path / "draws", np.s_[:, :90], chunksizes=(1, 1, 23)))


@pytest.mark.parametrize("threads", [1, 2])
def test_a_damaged_chunk_is_refused(threads, tmp_path):
    with h5py.File(saved(tmp_path / "fit")) as file:
        chunk = file["log_lik"].id.get_chunk_info_by_coord((0, 33, 14))
    with (tmp_path / "fit").open("r+b") as file:
        file.seek(chunk.byte_offset + chunk.size // 2)
        file.write(bytes(8))
    with pytest.raises(ValueError, match="may be damaged"):
        azic.waic(tmp_path / "fit", threads=threads)


def test_a_file_that_is_replaced_once_open_is_not_mixed_with_the_new_one(tmp_path):
    with ExitStack() as cleanup:
        file = netcdf.File(saved(tmp_path / "fit"), cleanup)
        os.replace(saved(tmp_path / "new", LL - 1), tmp_path / "fit")
        np.testing.assert_array_equal(file.group()["log_lik"], LL)


def test_uncompressed_chunks_by_draw_need_no_temporary_file(tmp_path):
    path = saved(tmp_path / "fit", zlib=False, chunksizes=(1, 1, 23))
    with mock.patch.object(spill, "Spill", side_effect=AssertionError):
        xr.testing.assert_allclose(azic.waic(path), azic.waic(LL))
