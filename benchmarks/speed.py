"""Every call beside its peers, in one run.

Run it under ArviZ 0.23. `--arviz1 PYTHON` adds the ArviZ 1.x of another environment that has
this package, and `--r` adds R's loo.
"""

import argparse
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import arviz as az
import numpy as np
import pandas as pd

import arviz_ic as azic
from arviz_ic.comparison.weights import METHODS
from arviz_ic.engine.running import default_threads
from benchmarks.shapes import SHAPES, fit_of, normal, seconds

R_CODE = """a <- commandArgs(TRUE); n <- as.numeric(a[2:3])
ll <- matrix(readBin(a[1], "double", prod(n)), n[1])
once <- function(f, k) system.time(for (i in 1:k) suppressWarnings(f()))[[3]] / k
time <- function(f) { t <- once(f, 1); if (t > 1) t else once(f, 3) }
cat(time(function() loo::waic(ll)), time(function() loo::loo(ll, r_eff = 1, cores = 1)))"""
ARVIZ_1_CODE = """import sys, warnings, arviz as az; from benchmarks.shapes import SHAPES, seconds
warnings.simplefilter("ignore"); peer = SHAPES[sys.argv[1]]()[2]
az.loo(az.load_arviz_data("centered_eight"))  # warm up
print(seconds(lambda: az.loo(peer(), reff=1.0, pointwise=True)))"""


def output(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def in_turns(*calls):
    """Taking turns spreads any slow spell of the machine over all the calls."""
    return np.median([[seconds(call, 1.2) for call in calls] for _ in range(3)], axis=0)


def criteria(shape, options, folder):
    fit, choice, peer = SHAPES[shape]()
    beta = 1 / np.log(int(fit.waic(loo=False, **choice).n_data_points))
    calls = {
        "waic(loo=False)": lambda: fit.waic(loo=False, **choice),
        "loo": lambda: azic.loo(fit, **choice),
        "waic()": lambda: fit.waic(**choice),
        "dic()": lambda: fit.dic(**choice),
        "wbic()": lambda: fit.wbic(sampled_beta=beta, **choice),
        "az.waic": lambda: az.waic(peer(), pointwise=True),
        "az.loo": lambda: az.loo(peer(), reff=1.0, pointwise=True),
    }
    row = dict(zip(calls, in_turns(*calls.values()), strict=True))
    if options.arviz1:
        row["1.x loo"] = float(output(options.arviz1, "-c", ARVIZ_1_CODE, shape).split()[-1])
    if options.r:
        (array,) = peer()["log_likelihood"].values()
        ll = array.transpose(..., "chain", "draw").values.astype(float)
        ll.tofile(folder / "ll")
        sizes = map(str, (ll[0].size, len(ll)))
        row["R waic"], row["R loo"] = map(
            float, output("Rscript", "-e", R_CODE, folder / "ll", *sizes).split()
        )
    return row


def comparisons(folder):
    rows, noise = {}, np.random.default_rng(0).normal(size=(20, 100_000))
    many = {f"m{k}": fit_of(normal(5, 100_000) + 0.1 * noise[k]) for k in range(20)}
    eight = {name: az.load_arviz_data(name) for name in ("centered_eight", "non_centered_eight")}
    rows["compare, eight schools fits"] = (
        seconds(lambda: azic.compare(eight)),
        seconds(lambda: az.compare(eight)),
    )
    for label, fits in {"2 x 8": eight, "20 x 100,000": many}.items():
        for name, fit in fits.items():
            azic.save(fit.waic(), folder / name)
        ours = {name: azic.load(folder / name) for name in fits}
        theirs = {name: az.waic(fit, pointwise=True) for name, fit in fits.items()}
        for method in METHODS:
            rows[f"compare, {label} results, {method}"] = (
                seconds(lambda m=method, r=ours: azic.compare(r, method=m), 2),
                seconds(lambda m=method, r=theirs: az.compare(r, ic="waic", method=m), 2),
            )
        result, path = ours[name], folder / name
        size = label.split(" x ")[1]
        rows[f"save, {size} observations"] = (
            seconds(lambda r=result, p=path: azic.save(r, p)),
            np.nan,
        )
        rows[f"load, {size} observations"] = seconds(lambda p=path: azic.load(p)), np.nan
    return rows


def processes(folder):
    clock = "import time, arviz; t = time.time(); import arviz_ic; print(time.time() - t)"
    rows = {
        "import, after ArviZ": (
            min(float(output(sys.executable, "-c", clock)) for _ in range(3)),
            np.nan,
        )
    }
    peer = "import sys, arviz as az; f = az.from_netcdf(sys.argv[1]); az.waic(f), az.loo(f, reff=1)"
    for shape in ("eight schools", "4,000 x 10,000"):
        path = SHAPES[shape]()[0].to_netcdf(str(folder / "fit.nc"))
        rows[f"arviz-ic waic FILE, {shape}"] = in_turns(
            lambda p=path: output(sys.executable, "-m", "arviz_ic.interface.cli", "waic", p),
            lambda p=path: output(sys.executable, "-c", peer, p),
        )
    return rows


def show(table):
    cells = table.map(lambda x: "" if np.isnan(x) else f"{x:,.0f}" if x >= 100 else f"{x:.1f}")
    rows = [["", *table], ["---"] * (table.shape[1] + 1), *cells.itertuples()]
    print(*("| " + " | ".join(row) + " |" for row in rows), "", sep="\n", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--arviz1", metavar="PYTHON")
    parser.add_argument("--r", action="store_true")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    print(f"Milliseconds. ArviZ {az.__version__}; arviz-ic on {default_threads()} threads.\n")
    with tempfile.TemporaryDirectory() as name:
        t = 1000 * pd.DataFrame({shape: criteria(shape, options, Path(name)) for shape in SHAPES}).T
        show(t)
        peers = {
            "waic(loo=False)": t["az.waic"],
            "loo": t["az.loo"],
            "waic()": t["az.waic"] + t["az.loo"],
        }
        show(
            pd.DataFrame({f"{call}: times faster": peer / t[call] for call, peer in peers.items()})
        )
        rows = comparisons(Path(name)) | processes(Path(name))
        show(1000 * pd.DataFrame(rows, index=["arviz-ic", "ArviZ 0.23"]).T)
