"""Every route to the kernels gives the in-memory answer, within its memory."""

import errno
import io
import os
import shutil
import tempfile
import tracemalloc
from unittest import mock

import numpy as np
import pytest
import xarray as xr
from threadpoolctl import threadpool_info, threadpool_limits

import arviz_ic as azic
from arviz_ic.engine import blocks, graph, panels, running, scoring, scratch, spill, summation
from arviz_ic.likelihood.observations import observations_of
from arviz_ic.likelihood.scan import scan_of
from arviz_ic.models import points
from tests.known import Gaussian, log_likelihood, make_fit, without
from tests.studies import cluster

S = ("chain", "draw")
LL = log_likelihood(30, 4, draws=100)
LL[:, :, 5, 2:], LL[:, :, 7] = np.nan, 0
ARRAY = xr.DataArray(LL, {"site": ("i", np.arange(30) % 7)}, (*S, "i", "j"), "y")
CHOICES = [{}, {"sum_dims": "j"}, {"group_by": "site"}]
CHUNKS = [(1, 1, 30, 4), (4, 100, 3, 4), (1, 33, 7, 3), (3, 33, 17, 3)]


@pytest.fixture
def small_budgets():
    with (
        mock.patch.multiple(blocks, BLOCK=2000),
        mock.patch.multiple(panels, PANEL=5000, SMALL_PANEL=5000),
        mock.patch.multiple(spill, TILE=500),
        mock.patch.multiple(scratch, IN_MEMORY=1000),
        mock.patch.multiple(graph, PANEL=3000),
        mock.patch.multiple(points, BATCH=3000),
    ):
        yield


def assert_same(data, array=ARRAY):
    for choice in CHOICES:
        for call in (azic.waic, azic.dic):
            xr.testing.assert_allclose(
                call(data, **choice), call(array, **choice), rtol=1e-9, atol=1e-9
            )


@pytest.mark.slow
@pytest.mark.parametrize("chunks", CHUNKS)
def test_files_and_dask(chunks, tmp_path, small_budgets):
    ARRAY.to_netcdf(tmp_path / "a.nc", encoding={"y": {"zlib": True, "chunksizes": chunks}})
    ARRAY.to_dataset().to_zarr(tmp_path / "a.zarr", encoding={"y": {"chunks": chunks}})
    assert_same(tmp_path / "a.nc")
    assert_same(tmp_path / "a.zarr")
    assert_same(ARRAY.chunk(dict(zip(ARRAY.dims, chunks, strict=True))))


def test_lazy_views_stay_lazy(tmp_path, small_budgets):
    turned = ARRAY.transpose("j", "draw", "i", "chain")
    turned.to_netcdf(tmp_path / "a.nc")
    with xr.open_dataarray(tmp_path / "a.nc") as lazy:
        for view in ({}, {"draw": slice(10, None, 2)}, {"chain": 1}):
            assert_same(lazy.isel(view), turned.isel(view))
        assert not lazy.variable._in_memory


def test_lazy_beside_dask_and_in_memory(tmp_path):
    ARRAY.to_netcdf(tmp_path / "a.nc")
    expected = azic.waic(xr.Dataset(dict.fromkeys("yzw", ARRAY)), combine="sum")
    with xr.open_dataset(tmp_path / "a.nc") as lazy:
        result = azic.waic(lazy.assign(z=ARRAY.chunk(i=9), w=ARRAY), combine="sum")
    xr.testing.assert_allclose(result, expected)


@pytest.mark.parametrize("choice", CHOICES)
def test_bad_values_are_located_on_every_route(choice, tmp_path, small_budgets):
    bad = ARRAY.copy()
    bad[3, 40:45, 20, 1] = np.nan
    bad.to_netcdf(tmp_path / "a.nc", encoding={"y": {"chunksizes": CHUNKS[0]}})
    for data in (bad, tmp_path / "a.nc", bad.chunk(draw=30)):
        with pytest.raises(ValueError, match=r"5 value.*\(i, j\) = 20, 1\."):
            azic.waic(data, **choice)


def test_a_computed_log_likelihood_is_evaluated_once(small_budgets):
    case, calls = Gaussian.regression(), []

    def model(point):
        calls.append(1)
        return {"a": case.function(point)[:60], "b": case.function(point)[60:]}

    fit = case.fit(draws=100)
    result = without(fit, "log_likelihood").dic(model, penalty="variance", combine="concat")
    assert result.elpd_i.values == pytest.approx(fit.dic().elpd_i.values)
    assert 400 < len(calls) - 20 < 410  # 20 look for an edge just beyond the draws


def test_many_columns_take_one_evaluation(small_budgets):
    case, model = Gaussian.regression(), mock.Mock()
    model.side_effect, fit, groups = case.function, case.fit(draws=100), np.arange(100) % 40
    ll = fit["log_likelihood"]["y"].values.reshape(400, 100)
    which = np.random.default_rng(0).permutation(40)[:33]
    with observations_of(fit, lambda point: model(point), {"group_by": groups}) as observations:
        scan = scan_of(observations, loo=False)
        model.reset_mock()
        columns = list(scan.columns(observations.bound.draws, which))
        assert not list(scan.columns(observations.bound.draws, which[:0]))
    assert model.call_count == 400
    np.testing.assert_allclose(columns, [ll[:, groups == g].sum(axis=1) for g in which])


@pytest.mark.parametrize("error", [KeyboardInterrupt, ZeroDivisionError])
def test_temporary_files_go_on_error(error, tmp_path, small_budgets, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    case, calls = Gaussian.regression(), []

    def model(point):
        calls.append(1)
        if len(calls) > 300:
            raise error
        return case.function(point)

    with (
        mock.patch.object(
            scratch.Scratch, "write", autospec=True, side_effect=scratch.Scratch.write
        ) as write,
        pytest.raises(error),
    ):
        without(case.fit(), "log_likelihood").waic(model)
    assert write.call_args.args[0].file.closed and not os.listdir(tmp_path)


def test_full_temporary_disk(tmp_path, small_budgets):
    ARRAY.to_netcdf(tmp_path / "a.nc", encoding={"y": {"zlib": True, "chunksizes": CHUNKS[0]}})
    full = OSError(errno.ENOSPC, "No space left on device")
    for failure in (
        mock.patch.object(shutil, "disk_usage", return_value=mock.Mock(free=10)),
        mock.patch.object(tempfile.SpooledTemporaryFile, "write", side_effect=full),
    ):
        for data, choice in ((ARRAY, {"sum_dims": "j"}), (tmp_path / "a.nc", {})):
            with failure, pytest.raises(OSError, match=r"temporary space.*TMPDIR"):
                azic.waic(data, **choice)


@pytest.mark.parametrize("choice", [{}, {"sum_dims": "j"}])
@pytest.mark.parametrize(
    ("draws", "n", "scale"),
    [(1000, 6000, 1), (1000, 1200, 1e4), (25_000, 50, 1), (50_000, 50, 1e4), (100_000, 8, 1)],
)
def test_memory_does_not_follow_the_input(choice, draws, n, scale):
    values = scale * log_likelihood(1, 2, draws=draws)
    array = xr.DataArray(np.broadcast_to(values, (4, draws, n, 2)), dims=ARRAY.dims)
    tracemalloc.start()
    azic.waic(array, threads=8, **choice)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 64e6 + 0.1 * array.nbytes


@pytest.mark.parametrize(("draws", "n"), [(250_000, 40), (10, 1_000_000)])
def test_memory_at_a_million_draws_or_observations(draws, n):
    values = np.broadcast_to(log_likelihood(1, draws=draws), (4, draws, n))
    tracemalloc.start()
    result = azic.waic(values, threads=8)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 64e6 + 0.1 * values.nbytes + result.nbytes


@pytest.mark.parametrize("chunks", [None, (1, 50, 500), (1, 500, 2500), (1, 1, 5000)], ids=str)
def test_memory_for_a_file(chunks, tmp_path):
    encoding = {"zlib": True, "complevel": 1, "chunksizes": chunks} if chunks else {}
    values = np.broadcast_to(log_likelihood(1, draws=1000), (4, 1000, 5000))
    xr.DataArray(values, dims=(*S, "i"), name="y").to_netcdf(
        tmp_path / "a", encoding={"y": encoding}
    )
    tracemalloc.start()
    azic.waic(tmp_path / "a", threads=8)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 64e6 + 0.1 * values.nbytes


@pytest.mark.slow
def test_cluster_survives_the_loss_of_a_worker():
    assert cluster.run(n=6000, memory_limit="1GB", kill=True)["difference"] < 1e-9


def test_threads_default_to_the_cpus_allowed():
    with mock.patch.object(os, "sched_getaffinity", return_value={5}, create=True):
        assert running.default_threads() == 1
    for cpus, threads in ((3, 3), (64, 8)):
        with mock.patch("joblib.cpu_count", return_value=cpus):
            assert running.default_threads() == threads
    with pytest.raises(ValueError, match="threads must be"):
        azic.waic(ARRAY, threads=0)


def blas_threads():
    return min(pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas")


@pytest.mark.parametrize("route", [scoring, summation])
def test_blas_is_serial_while_blocks_are_worked_on(route, monkeypatch):
    seen, screen = set(), route.screen
    monkeypatch.setattr(route, "screen", lambda *a: seen.add(blas_threads()) or screen(*a))
    with threadpool_limits(2, "blas"):
        azic.waic(ARRAY, sum_dims="j")
        assert (seen, blas_threads()) == ({1}, 2)


def test_blas_gets_its_threads_back_when_calls_overlap():
    first, second = running.serial_blas(), running.serial_blas()
    with threadpool_limits(2, "blas"):
        first.__enter__(), second.__enter__(), first.__exit__(None, None, None)
        assert blas_threads() == 1
        second.__exit__(None, None, None)
        assert blas_threads() == 2


@pytest.mark.parametrize("loo", [False, True])
def test_wide_blocks_with_absent_and_constant_cells(loo):
    ll = log_likelihood(120, draws=101)
    ll[..., 3], ll[..., 4] = -0.1, -1e5 + 1e-8 * ll[..., 4]
    padded = np.concatenate([ll, np.full_like(ll, np.nan), np.zeros_like(ll)], axis=-1)
    order = np.arange(360).reshape(3, -1).T.ravel()
    result = azic.waic(padded.take(order, axis=-1), loo=loo)
    assert result.n_absent == 240
    expected = (ll - ll[0, 0]).var(axis=(0, 1), ddof=1)
    assert result.p_i.values[::3] == pytest.approx(expected, rel=1e-9, abs=0)
    assert result.draw_influence.values == pytest.approx(azic.waic(ll).draw_influence.values)


@pytest.mark.parametrize("terminal", [True, False])
def test_progress_shows_on_a_terminal_only(terminal, monkeypatch):
    stream = io.StringIO()
    stream.isatty = lambda: terminal
    monkeypatch.setattr("sys.stderr", stream)
    monkeypatch.setattr(running, "DELAY", 0)
    make_fit(log_likelihood=ARRAY.to_dataset()).waic()
    assert ("Scoring" in stream.getvalue()) == terminal


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("shuffled", [False, True])
def test_large_groups(dtype, shuffled):
    ll = log_likelihood(90, draws=100).astype(dtype, order="C")
    groups = np.arange(90) % 3 if shuffled else np.arange(90) // 30
    for absent in ([], [4]):
        ll[..., absent] = 0
        sums = np.stack([ll[..., groups == g].sum(axis=2, dtype=float) for g in range(3)], axis=2)
        result = azic.waic(ll, group_by=groups)
        assert result.elpd_i.values == pytest.approx(azic.waic(sums).elpd_i.values, rel=1e-12)
        assert result.n_absent == len(absent)
    ll[..., 4] = -1
    for value, fault in ((np.nan, "NaN in some draws"), (-np.inf, "infinite")):
        ll[2, 7, 11] = value
        with pytest.raises(ValueError, match=rf"{fault}.*= 11\."):
            azic.waic(ll, group_by=groups)
