"""A fit on disk gives its own numbers, or the true reason why it cannot."""

import contextlib
import os
import shutil
import signal
import sys
from unittest import mock

import h5py
import netCDF4
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import arviz_ic as azic
from tests.known import Gaussian, groups_of, log_likelihood, plain_waic

LL, OTHER = log_likelihood(6, draws=100), log_likelihood(6, draws=100, seed=1)
LL_ONLY = "/log_likelihood"


def tree(ll=LL, **groups):
    likelihood = xr.Dataset({"y": (("chain", "draw", "obs"), ll)}, {"obs": list("abcdef")})
    return xr.DataTree.from_dict({"log_likelihood": likelihood, **groups})


def is_right(result, ll=LL):
    return result.elpd_i.values == pytest.approx(plain_waic(ll)[0])


@pytest.mark.parametrize("replace", [os.replace, shutil.copyfile])
def test_a_replaced_file_gives_the_new_numbers_while_the_old_is_open(replace, tmp_path):
    for name, ll in (("fit", LL), ("new", OTHER)):
        packed = {LL_ONLY: {"y": {"zlib": True}}}
        tree(ll).to_netcdf(tmp_path / name, engine="netcdf4", encoding=packed)
    with xr.open_datatree(tmp_path / "fit", engine="netcdf4") as old:
        assert is_right(azic.waic(old)) and is_right(azic.waic(tmp_path / "fit"))
        replace(tmp_path / "new", tmp_path / "fit")
        assert is_right(azic.waic(tmp_path / "fit"), OTHER)


@pytest.mark.usefixtures("interruptible")
@pytest.mark.parametrize("opened", [False, True])
def test_ctrl_c_inside_netcdf4_stops_the_scan(opened, tmp_path):
    """netCDF4 reads inside several bare `except:` clauses. Here Ctrl-C always lands in one."""
    tree().to_netcdf(tmp_path / "fit", engine="netcdf4")

    def swallowing(index, shape, *rest, **options):
        if shape == LL.shape:
            with contextlib.suppress(BaseException):
                signal.raise_signal(signal.SIGINT)
        return netCDF4.utils._StartCountStride(index, shape, *rest, **options)

    with (
        xr.open_datatree(tmp_path / "fit", engine="netcdf4") as fit,
        mock.patch("netCDF4._netCDF4._StartCountStride", swallowing),
        pytest.raises(KeyboardInterrupt),
    ):
        azic.waic(fit if opened else tmp_path / "fit")
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    assert is_right(azic.waic(tmp_path / "fit"))


def test_a_locked_file_is_called_locked(tmp_path):
    tree().to_netcdf(tmp_path / "fit", engine="h5netcdf")
    with h5py.File(tmp_path / "fit", "a"), pytest.raises(ValueError, match="locked by a program"):
        azic.waic(tmp_path / "fit")
    with h5py.File(tmp_path / "fit", "r"):
        assert is_right(azic.waic(tmp_path / "fit"))


@pytest.mark.parametrize("group", ["log_likelihood", "observed_data"])
def test_lzf_is_named_and_its_fix_works(group, tmp_path):
    ll = LL.round(1)  # HDF5 skips a filter that does not shrink the values
    fit = tree(ll, observed_data=xr.Dataset({"y": ("obs", np.full(6, 0.5))}))
    packed = {f"/{group}": {"y": {"compression": "lzf"}}}
    fit.to_netcdf(tmp_path / "fit", engine="h5netcdf", encoding=packed)
    with pytest.raises(ValueError, match=r"such as LZF.*engine='h5netcdf'"):
        azic.waic(tmp_path / "fit")
    with xr.open_datatree(tmp_path / "fit", engine="h5netcdf") as opened:
        assert is_right(azic.waic(opened), ll)


def test_no_permission_is_called_that(tmp_path):
    tree().to_netcdf(tmp_path / "fit")
    with (
        mock.patch("pathlib.Path.open", side_effect=PermissionError(13, "Permission denied")),
        pytest.raises(ValueError, match="no permission"),
    ):
        azic.waic(tmp_path / "fit")


@pytest.mark.parametrize("save", ["to_netcdf", "to_zarr"])
def test_units_do_not_turn_numbers_into_times(save, tmp_path):
    fit = tree(
        constant_data=xr.Dataset({"t": ("obs", np.arange(6), {"units": "days since diagnosis"})}),
        observed_data=xr.Dataset({"y": ("obs", np.arange(6.0), {"units": "days"})}),
    )
    for name in ("log_likelihood", "observed_data"):
        fit[name].coords["day"] = ("obs", pd.date_range("2020", periods=6, unit="ns"))
        fit[name].coords["wait"] = ("obs", np.arange(6).astype("m8[h]").astype("m8[ns]"))
    getattr(fit, save)(tmp_path / "fit")
    xr.testing.assert_identical(azic.waic(tmp_path / "fit"), azic.waic(fit))


def test_a_classic_file_that_was_cut_short_is_refused(tmp_path):
    tree()["log_likelihood"].to_dataset().to_netcdf(tmp_path / "fit", format="NETCDF3_64BIT")
    assert is_right(azic.waic(tmp_path / "fit"))
    os.truncate(tmp_path / "fit", LL.nbytes * 3 // 4)
    with pytest.raises(ValueError, match="cut short"):
        azic.waic(tmp_path / "fit")


@pytest.mark.filterwarnings("ignore:Consolidated metadata")
class TestZarr:
    @pytest.mark.parametrize(("version", "chunk"), [(2, "0.0.1"), (3, "c/0/0/1")])
    def test_a_lost_chunk_is_refused(self, version, chunk, tmp_path):
        store, chunks = tmp_path / "fit.zarr", {LL_ONLY: {"y": {"chunks": (4, 100, 2)}}}
        tree().to_zarr(store, encoding=chunks, zarr_format=version)
        assert is_right(azic.waic(store))
        (store / "log_likelihood/y" / chunk).unlink()
        for fit in (store, *(xr.open_datatree(store, engine="zarr", chunks=c) for c in (None, {}))):
            with pytest.raises(ValueError, match=r"fit\.zarr' lacks 1 of the 3 chunks of 'y'"):
                azic.waic(fit)

    def test_padding_is_scored_once_it_is_written(self, tmp_path):
        padded = np.where(np.arange(6) < 4, LL, np.nan)
        chunks = {LL_ONLY: {"y": {"chunks": (4, 100, 2)}}}
        tree(padded).to_zarr(tmp_path, encoding=chunks, write_empty_chunks=True)
        assert float(azic.waic(tmp_path).elpd) == pytest.approx(plain_waic(LL[..., :4])[0].sum())

    def test_constants_may_lack_chunks_but_parameters_may_not(self, tmp_path):
        case = Gaussian.regression(10)
        fit = xr.DataTree.from_dict(groups_of(case.fit(draws=100)))
        fit["posterior/unused"] = fit["posterior/b"] * np.nan
        fit["sample_stats/diverging"] = fit["sample_stats/lp"] > 1
        fit.to_zarr(tmp_path, encoding={"/posterior": {"b": {"chunks": (1, 100, 3)}}})
        assert azic.waic(tmp_path).waic == azic.waic(fit).waic
        (tmp_path / "posterior/b/c/2/0/0").unlink()
        with pytest.raises(ValueError, match="1 of the 4 chunks of 'b' in posterior"):
            azic.dic(tmp_path, case.function)


@pytest.mark.parametrize("stream", [None, object()])
def test_scoring_needs_no_standard_error_stream(stream):
    with mock.patch.object(sys, "stderr", stream):
        assert is_right(azic.waic(LL))
