"""The inputs that are timed, the clock, and the table."""

import time
import tracemalloc

import arviz as az
import netCDF4
import numpy as np
import xarray as xr

import arviz_ic as azic
from tests.known import make_fit

S = ("chain", "draw")


def seconds(call, budget=1.0, patience=2.5):
    """The median of warm calls. One that outlasts the `patience` is timed once, cold."""
    times = []
    while sum(times) < (max(budget, patience) if len(times) < 2 else budget) and len(times) < 200:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return float(np.median(times[1:] or times))


def in_turns(*calls):
    """Milliseconds. Taking turns spreads any slow spell of the machine over all the calls."""
    return 1000 * np.median([[seconds(call, 0.3) for call in calls] for _ in range(3)], axis=0)


def extra_memory(fit, choice, path=None):
    """The megabytes that waic() takes at its peak, and those that it may take."""
    tracemalloc.start()
    result = azic.waic(path or fit, **choice)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6, 64 + (fit["log_likelihood"].nbytes / 10 + result.nbytes) / 1e6


def show(table):
    cells = table.map(lambda x: "" if np.isnan(x) else f"{x:,.0f}" if x >= 100 else f"{x:.1f}")
    rows = [["", *table], ["---"] * (table.shape[1] + 1), *cells.itertuples()]
    print("", *("| " + " | ".join(row) + " |" for row in rows), "", sep="\n", flush=True)


def read_once(path):
    """Read a file's log-likelihood in the order in which it is stored, and keep none of it."""
    with netCDF4.Dataset(path) as file:
        y = file["log_likelihood"]["y"]
        y.set_auto_mask(False)
        chains, draws, _ = (1, 1, 0) if y.chunking() == "contiguous" else y.chunking()
        draws *= max(100 // draws, 1)
        for chain in range(0, y.shape[0], chains):
            for draw in range(0, y.shape[1], draws):
                y[chain : chain + chains, draw : draw + draws]


def normal(draws, n, seed=0):
    """The log-likelihood of a three-coefficient regression."""
    rng = np.random.default_rng(seed)
    ll = rng.normal(size=(4, draws, 3)) / np.sqrt(n) @ rng.normal(size=(3, n))
    ll += rng.normal(size=n)
    np.square(ll, out=ll)
    ll *= -0.5
    ll -= 0.9
    return ll


def fit_of(ll, dims=(*S, "obs"), **coords):
    return make_fit(
        posterior={
            "b": (S, np.random.default_rng(0).normal(size=[ll.shape[dims.index(d)] for d in S]))
        },
        log_likelihood=xr.Dataset({"y": (dims, ll)}, coords),
    )


def _plain(fit):
    return fit, {}, lambda: fit


def _grouped():
    fit = fit_of(
        normal(1000, 20_000), site=("obs", np.random.default_rng(0).integers(200, size=20_000))
    )
    return (
        fit,
        {"group_by": "site"},
        lambda: fit_of(fit["log_likelihood"]["y"].groupby("site").sum().values),
    )


def _padded():
    ll = normal(1000, 10_000).reshape(4, 1000, 200, 50)
    present = np.arange(50) < np.random.default_rng(0).integers(25, 51, (200, 1))
    ll[..., ~present] = np.nan
    return fit_of(ll, (*S, "subject", "trial")), {}, lambda: fit_of(ll[..., present])


# Each gives our fit, our options, and the work that turns it into a fit that ArviZ can score.
SHAPES = {
    "eight schools": lambda: _plain(az.load_arviz_data("non_centered_eight")),
    "4,000 x 100": lambda: _plain(fit_of(normal(1000, 100))),
    "4,000 x 1,000": lambda: _plain(fit_of(normal(1000, 1000))),
    "4,000 x 10,000": lambda: _plain(fit_of(normal(1000, 10_000))),
    "4,000 x 20,000": lambda: _plain(fit_of(normal(1000, 20_000))),
    "100,000 x 100": lambda: _plain(fit_of(normal(25_000, 100))),
    "float32, 10,000": lambda: _plain(fit_of(normal(1000, 10_000).astype(np.float32))),
    "transposed, 10,000": lambda: _plain(
        fit_of(normal(1000, 10_000).transpose(2, 0, 1).copy(), ("obs", *S))
    ),
    "20,000 in 200 groups": _grouped,
    "padded, 10,000": _padded,
}


def _by_draw(fit, path):
    group = fit["log_likelihood"]
    chunks = {"y": {"chunksizes": (1, 1, group.sizes["obs"])}}
    group.to_netcdf(path, group="log_likelihood", engine="netcdf4", encoding=chunks)


# "compressed" is how ArviZ 0.23 saves by default.
WRITERS = {
    "uncompressed": lambda fit, path: fit.to_netcdf(path, compress=False),
    "compressed": lambda fit, path: fit.to_netcdf(path),
    "compressed by netCDF4": lambda fit, path: fit.to_netcdf(path, engine="netcdf4"),
    "chunked by draw": _by_draw,
}
