import os
import pickle
import re
import resource
import signal
import subprocess
import sys
from unittest import mock

import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import arviz_ic as azic
from arviz_ic.interface.cli import main
from tests.known import Gaussian, groups_of, log_likelihood, make_fit
from tests.studies import threads

S = ("chain", "draw")
ARRAY = xr.DataArray(log_likelihood(4), dims=(*S, "obs"), name="y")
PAIRS = pd.MultiIndex.from_product([["a", "b"], [1, 2]], names=["site", "visit"])
AWKWARD = {
    "multiindex": ARRAY.assign_coords(xr.Coordinates.from_pandas_multiindex(PAIRS, "obs")),
    "strings": ARRAY.assign_coords(obs=["a/b", "with space", "日本語", ""]),
    "dates": ARRAY.assign_coords(obs=pd.date_range("2020-01-01 00:00:00.000000001", periods=4)),
    "zoned dates": ARRAY.assign_coords(obs=pd.date_range("2020", periods=4, tz="Asia/Tokyo")),
    "durations": ARRAY.assign_coords(obs=pd.to_timedelta([1, 2, 3, 4], "h")),
    "periods": ARRAY.assign_coords(obs=pd.period_range("2020", periods=4, freq="M")),
    "categories": ARRAY.assign_coords(obs=pd.CategoricalIndex(list("abcd"))),
    "intervals": ARRAY.assign_coords(obs=pd.interval_range(0, 4)),
    "mixed": ARRAY.assign_coords(
        obs=np.array([1, "a", None, 2.5], object), flag=("obs", [True] * 4)
    ),
    "names": ARRAY.rename(obs="mg/l 日本語 ").rename("a/b"),
    "attributes": ARRAY.assign_attrs(a=None, b=True).assign_coords(
        obs=("obs", range(4), {"c": None})
    ),
}


@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_labels_are_saved_whole(name, tmp_path):
    result, path = azic.waic(AWKWARD[name]), tmp_path / "my résultat 日本語.nc"
    result.to_netcdf(tmp_path / "plain.nc")
    azic.save(result, path)
    xr.testing.assert_identical(azic.load(path), result)
    with xr.open_dataset(path, decode_timedelta=True) as plain:
        assert plain["waic"] == result["waic"]
    assert azic.compare({"saved": path, "fresh": AWKWARD[name]}).dse.max() == 0


def test_labels_keep_their_meaning():
    levels = azic.waic(AWKWARD["multiindex"]).elpd_i.set_index(obs=["site", "visit"])
    assert levels.indexes["obs"].equals(PAIRS)
    assert azic.waic(AWKWARD["dates"]).indexes["obs"].equals(AWKWARD["dates"].indexes["obs"])
    assert azic.waic(AWKWARD["names"])["mg_l 日本語_"].attrs == {"long_name": "mg/l 日本語 "}


@pytest.mark.parametrize("ic", ["waic", "dic", "wbic"])
def test_tables_are_saved_whole(ic, tmp_path):
    fits = {
        name: Gaussian.regression(300).fit(seed)
        for seed, name in enumerate(["a/b", "=1+1", "日本語"])
    }
    table = azic.compare(fits, ic=ic)
    azic.save(table, tmp_path / "table.nc")
    loaded = azic.load(tmp_path / "table.nc")
    pd.testing.assert_frame_equal(loaded, table, check_exact=True)
    assert loaded.attrs == table.attrs and loaded.ic.summary() == table.ic.summary()


def test_threads_share_files(tmp_path):
    assert threads.run(tmp_path, seconds=2) >= 6 * threads.THREADS


def test_results_do_not_hold_the_data():
    case = Gaussian.regression()
    assert not any(np.isin(case.y, x.values).any() for x in case.fit().waic().variables.values())


class TestSaving:
    result = azic.waic(ARRAY)

    def test_interrupt_leaves_the_earlier_file(self, tmp_path):
        azic.save(self.result, tmp_path / "r.nc")
        with (
            mock.patch.object(os, "fsync", side_effect=KeyboardInterrupt),
            pytest.raises(KeyboardInterrupt),
        ):
            azic.save(azic.loo(ARRAY), tmp_path / "r.nc")
        assert azic.load(tmp_path / "r.nc").identical(self.result) and os.listdir(tmp_path) == [
            "r.nc"
        ]

    def test_full_disk_leaves_the_earlier_file(self, tmp_path):
        def small_disk():
            signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
            resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

        azic.save(self.result, tmp_path / "r.nc")
        command = [
            sys.executable,
            "-B",
            "-m",
            "arviz_ic.interface.cli",
            "loo",
            "centered_eight",
            "--out",
            "r.nc",
        ]
        run = subprocess.run(
            command, cwd=tmp_path, preexec_fn=small_disk, capture_output=True, text=True
        )
        assert (
            run.returncode == 1
            and "earlier file is intact" in run.stderr
            and "Traceback" not in run.stderr
        )
        assert azic.load(tmp_path / "r.nc").identical(self.result) and os.listdir(tmp_path) == [
            "r.nc"
        ]

    def test_a_fit_is_never_overwritten(self, tmp_path):
        Gaussian.regression().fit().to_netcdf(tmp_path / "fit.nc")
        with pytest.raises(ValueError, match="would be lost"):
            azic.save(self.result, tmp_path / "fit.nc")
        with pytest.raises(ValueError, match="existing folder"):
            azic.save(self.result, tmp_path / "no" / "r.nc")
        with pytest.raises(TypeError, match="result or a table"):
            azic.save(ARRAY.to_dataset(), tmp_path / "r.nc")

    def test_only_our_own_files_are_replaced(self, tmp_path):
        fit = xr.DataTree.from_dict({"log_likelihood": ARRAY.to_dataset()})
        fit.to_netcdf(tmp_path / "appended")
        ARRAY.to_netcdf(tmp_path / "bare appended")
        for name in ("appended", "bare appended"):
            self.result.to_netcdf(tmp_path / name, mode="a")
        for name in ("locked fit", "cut"):
            fit.to_netcdf(tmp_path / name)
        os.truncate(tmp_path / "cut", 3000)
        (tmp_path / "pickle").write_bytes(pickle.dumps(ARRAY))
        (tmp_path / "csv").write_text("a,b\n1,2\n")
        (tmp_path / "link").symlink_to("csv")
        for name in ("read-only", "locked result"):
            azic.save(self.result, tmp_path / name)
        (tmp_path / "read-only").chmod(0o444)
        self.result.assign_attrs(schema_version=99).to_netcdf(tmp_path / "newer")
        causes = {
            "appended": "other netCDF data",
            "bare appended": "also holds the variable 'y'",
            "read-only": "is read-only",
            "newer": "newer arviz-ic",
            **dict.fromkeys(["locked fit", "locked result"], "writing it"),
            **dict.fromkeys(["cut", "pickle", "csv", "link"], "cannot be read as a result"),
        }
        with h5py.File(tmp_path / "locked fit", "a"), h5py.File(tmp_path / "locked result", "a"):
            for name, cause in causes.items():
                before = (tmp_path / name).read_bytes()
                with pytest.raises(ValueError, match=f"{cause}.*would be lost"):
                    azic.save(self.result, tmp_path / name)
                assert (tmp_path / name).read_bytes() == before
        assert azic.compare({"fit": tmp_path / "appended"}, ic="loo").attrs["criterion"] == "loo"

    def test_what_may_be_replaced(self, tmp_path):
        path, noted = tmp_path / "r.nc", self.result.assign(note=1)
        path.touch(0o600)
        for value in (azic.compare({"a": self.result}), self.result, noted, noted):
            azic.save(value, path)
        assert azic.load(path).identical(noted) and path.stat().st_mode & 0o777 == 0o600
        assert azic.load(path).attrs["schema_version"] == 2

    def test_an_open_result_is_replaced(self, tmp_path):
        azic.save(self.result, tmp_path / "r.nc")
        with xr.open_dataset(tmp_path / "r.nc") as old:
            azic.save(old, tmp_path / "copy.nc")
            azic.save(azic.loo(ARRAY), tmp_path / "r.nc")
            assert azic.load(tmp_path / "r.nc").identical(azic.loo(ARRAY))
        assert azic.load(tmp_path / "copy.nc").identical(self.result)


@pytest.fixture
def bad_files(tmp_path):
    result = azic.waic(ARRAY)
    result.assign_attrs(schema_version=99).to_netcdf(tmp_path / "newer")
    xr.Dataset({"rain": ("day", [1.0])}).to_netcdf(tmp_path / "foreign")
    result.to_netcdf(tmp_path / "cut")
    os.truncate(tmp_path / "cut", 3000)
    (tmp_path / "text").write_text("a,b\n1,2\n")
    (tmp_path / "empty").touch()
    (tmp_path / "folder").mkdir()
    return tmp_path


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("missing", "no file"),
        ("newer", "Upgrade"),
        ("foreign", "not saved by arviz-ic"),
        *((name, "not a readable") for name in ("cut", "text", "empty", "folder")),
    ],
)
def test_bad_files(bad_files, name, message, capsys):
    with pytest.raises(ValueError, match=message):
        azic.load(bad_files / name)
    for command in ("waic", "compare"):
        assert main([command, str(bad_files / name)]) == 1
        (line,) = capsys.readouterr().err.splitlines()
        as_fit = {"newer": "is a result" if command == "waic" else message, "foreign": "'draw'"}
        assert as_fit.get(name, message) in line


def test_a_fit_reads_the_same_however_it_was_saved(tmp_path):
    fit = Gaussian.regression().fit(draws=200)
    tree = xr.DataTree.from_dict(groups_of(fit))
    fit.to_netcdf(tmp_path / "own")
    tree.to_netcdf(tmp_path / "h5", engine="h5netcdf")
    tree.to_netcdf(tmp_path / "nc4", engine="netcdf4")
    tree.to_zarr(tmp_path / "zarr")
    for name, group in groups_of(fit).items():  # as ArviZ 0.x writes
        group.to_netcdf(tmp_path / "by group", mode="a", group=name, engine="h5netcdf")
    for path in tmp_path.iterdir():
        xr.testing.assert_identical(azic.waic(path), fit.waic())
    fit["log_likelihood"]["y"].to_netcdf(tmp_path / "bare")
    assert azic.waic(str(tmp_path / "bare")).waic == fit.waic().waic


class TestCommand:
    def test_compare_bundled_fits(self, tmp_path, capsys):
        assert (
            main(
                ["compare", "centered_eight", "non_centered_eight", "--out", str(tmp_path / "t.nc")]
            )
            == 0
        )
        table = azic.load(tmp_path / "t.nc")
        assert capsys.readouterr().out == f"{table.ic.summary()}\n" and len(table) == 2

    @pytest.mark.parametrize("command", ["waic", "dic", "loo", "wbic"])
    def test_choice_of_observations(self, command, tmp_path, capsys):
        ll = {
            name: ((*S, "i", "j"), log_likelihood(6, 2, seed=seed))
            for seed, name in enumerate("abc")
        }
        fit, path = (
            make_fit(log_likelihood=xr.Dataset(ll, {"site": ("i", list("xyzxyz"))})),
            tmp_path / "f.nc",
        )
        fit.to_netcdf(path)
        assert main([command, str(path)]) == 1
        assert "--var-name 'a'" in capsys.readouterr().err
        flags = [
            "--var-name",
            "a",
            "--var-name",
            "b",
            "--combine",
            "sum",
            "--sum-dims",
            "j",
            "--group-by",
            "site",
        ]
        assert main([command, str(path), *flags, "--threads", "1"]) == 0
        expected = getattr(azic, command)(
            fit, var_name=["a", "b"], combine="sum", sum_dims="j", group_by="site"
        )
        assert capsys.readouterr().out == f"{expected.ic.summary()}\n"

    def test_same_file_names_in_two_folders(self, tmp_path, capsys):
        for folder in "ab":
            (tmp_path / folder).mkdir()
            ARRAY.to_netcdf(tmp_path / folder / "[red].nc")
        assert main(["compare", *map(str, tmp_path.glob("*/*.nc")), "--ic", "loo"]) == 0
        assert "b/[red].nc" in capsys.readouterr().out

    def test_a_flag_of_another_criterion(self, capsys):
        assert main(["compare", "centered_eight", "--ic", "loo", "--penalty", "variance"]) == 1
        assert "Unknown option 'penalty'" in capsys.readouterr().err

    def test_missing(self, tmp_path, capsys):
        y, path = {"y": ("obs", [0.5, np.nan, 1.5, 2.5])}, str(tmp_path / "f.nc")
        make_fit(log_likelihood=ARRAY.to_dataset(), observed_data=y).to_netcdf(path)
        assert main(["waic", path]) == 1
        assert re.search("--missing .drop.", capsys.readouterr().err)
        for choice, n in (("drop", 3), ("keep", 4)):
            assert main(["waic", path, "--missing", choice, "--no-loo"]) == 0
            assert f"n = {n}," in capsys.readouterr().out
            assert main(["compare", path, "--missing", choice, "--reference", "f"]) == 0
            assert f"on {n} observations" in capsys.readouterr().out

    def test_out_never_replaces_an_input(self, tmp_path, capsys):
        azic.save(azic.waic(ARRAY), path := str(tmp_path / "r.nc"))
        assert main(["compare", path, "--out", path]) == 1
        assert "would replace the input" in capsys.readouterr().err and "elpd_i" in azic.load(path)
