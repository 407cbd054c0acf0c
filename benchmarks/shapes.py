"""The inputs that are timed, and the clock."""

import time

import arviz as az
import numpy as np
import xarray as xr

from tests.known import make_fit

S = ("chain", "draw")


def seconds(call, budget=1.0):
    """The median of warm calls. A call of over 2.5 seconds may be timed once, cold."""
    times = []
    while sum(times) < (max(budget, 2.5) if len(times) < 2 else budget) and len(times) < 200:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return float(np.median(times[1:] or times))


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
    "4,000 x 50,000": lambda: _plain(fit_of(normal(1000, 50_000))),
    "100,000 x 100": lambda: _plain(fit_of(normal(25_000, 100))),
    "2 chains, 10,000": lambda: _plain(fit_of(normal(1000, 10_000).reshape(2, 2000, -1))),
    "float32, 10,000": lambda: _plain(fit_of(normal(1000, 10_000).astype(np.float32))),
    "transposed, 10,000": lambda: _plain(
        fit_of(normal(1000, 10_000).transpose(2, 0, 1).copy(), ("obs", *S))
    ),
    "20,000 in 200 groups": _grouped,
    "padded, 10,000": _padded,
}
