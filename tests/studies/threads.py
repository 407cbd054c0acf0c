"""Eight threads save, load, score and compare the same few paths. Every answer must be right."""

import itertools
import tempfile
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import xarray as xr

import arviz_ic as azic
from tests.known import log_likelihood, make_fit, plain_waic
from tests.studies import quiet

THREADS, FITS = 8, 3


def run(folder, seconds):
    """The number of calls that were made and checked."""
    elpd, labels = [], {"site": [f"site {i}" for i in range(20)]}
    for seed in range(FITS):
        ll = log_likelihood(20, seed=seed, draws=100)
        make_fit(
            log_likelihood={"y": (("chain", "draw", "site"), ll), **labels},
            observed_data={"y": ("site", np.linspace(0, 1, 20)), **labels},
        ).to_netcdf(folder / f"fit{seed}.nc")
        elpd.append(plain_waic(ll)[0].sum())
    lazy, end = xr.open_datatree(folder / "fit0.nc", engine="netcdf4"), time.monotonic() + seconds

    def work(thread):
        own, shared = folder / f"own{thread}.nc", folder / "shared.nc"
        for turn in itertools.count(1):
            seed = (thread + turn) % FITS
            result = azic.waic(folder / f"fit{seed}.nc")
            azic.save(result, own)
            azic.save(result, shared)
            assert np.isclose(result.elpd, elpd[seed]) and azic.load(own).identical(result)
            assert np.isclose(float(azic.load(shared).elpd), elpd).any()
            table = azic.compare({"own": own, "path": folder / "fit1.nc", "lazy": lazy})
            assert np.allclose(table.elpd[["own", "path", "lazy"]], [elpd[seed], elpd[1], elpd[0]])
            if time.monotonic() > end:
                return 6 * turn

    def ours():
        return [rule for rule in warnings.filters if rule[2] is azic.ReliabilityWarning]

    before = ours()
    with lazy, ThreadPoolExecutor(THREADS) as pool:
        calls = sum(pool.map(work, range(THREADS)))
    assert ours() == before
    return calls


if __name__ == "__main__":
    quiet()
    with tempfile.TemporaryDirectory() as scratch:
        print(f"{run(Path(scratch), 60)} calls from {THREADS} threads, all right")
