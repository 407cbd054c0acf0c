"""Calls on stored draws beside ArviZ 0.23, which must be installed, and the floors that they keep.

It takes about seven minutes. Name some parts to run only those.
"""

import argparse
import subprocess
import sys
import tempfile
import warnings
from functools import partial
from itertools import islice
from pathlib import Path

import arviz as az
import numpy as np
import pandas as pd
from matplotlib import pyplot

import arviz_ic as azic
from arviz_ic.comparison.weights import METHODS
from arviz_ic.engine.running import default_threads
from benchmarks.shapes import (
    SHAPES,
    WRITERS,
    extra_memory,
    fit_of,
    in_turns,
    normal,
    read_once,
    seconds,
    show,
)

# Times faster than az.waic, az.loo, and the two together
FLOORS = {
    "4,000 x 10,000": {"waic(loo=False)": 7, "loo": 22, "waic()": 24},
    "4,000 x 20,000": {"waic(loo=False)": 7, "loo": 22, "waic()": 24},
    "100,000 x 100": {"waic(loo=False)": 3, "waic()": 10},
    "float32, 10,000": {"waic()": 20},
    "transposed, 10,000": {"waic()": 20},
    "20,000 in 200 groups": {"waic()": 15},
    "padded, 10,000": {"waic()": 15},
}
MOST_BEHIND = 3  # milliseconds, behind any peer


def verdict(holds, claim):
    print("holds " if holds else "MISSED", claim, flush=True)


def against_peers(pairs):
    """Given (our time, the peer's) by name, list the calls that are under twice as fast."""
    for name, (ours, peer) in pairs.items():
        if ours > peer / 2:
            claim = f"{name}: {peer / ours:.1f}x, {ours - peer:+.1f} ms (at most +{MOST_BEHIND})"
            verdict(ours - peer <= MOST_BEHIND, claim)


def files(folder):
    fit, rows, used = fit_of(normal(1000, 10_000)), {}, {}
    for label, write in WRITERS.items():
        write(fit, path := str(folder / f"{len(rows)}.nc"))
        rows[label] = in_turns(
            lambda p=path: az.from_netcdf(p).log_likelihood.load(),
            partial(read_once, path),
            partial(azic.waic, path),
            fit.waic,
        )
        used[label], allowed = extra_memory(fit, {}, path)
    columns = ["ArviZ loads it", "netCDF4 reads it", "waic(path)", "waic() in memory"]
    show(pd.DataFrame(rows, columns).T.assign(MB=used))
    verdict(max(used.values()) <= allowed, f"the memory bound of {allowed:.0f} MB")
    for label, (load, read, ours, in_memory) in rows.items():
        if label.startswith("compressed"):
            verdict(ours <= 0.7 * load, f"{label}: {ours / load:.2f} of ArviZ's load (at most 0.7)")
        elif label == "chunked by draw":
            reads = (ours - in_memory) / read
            verdict(reads <= 2.5, f"{label}: the in-memory time + {reads:.1f} reads (at most 2.5)")


def _times(shape):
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
    return dict(zip(calls, in_turns(*calls.values()), strict=True))


def criteria(folder):
    t = pd.DataFrame({shape: _times(shape) for shape in SHAPES}).T
    peers = {"waic(loo=False)": t["az.waic"], "loo": t["az.loo"]}
    peers["waic()"] = t["az.waic"] + t["az.loo"]
    ratios = pd.DataFrame({call: peer / t[call] for call, peer in peers.items()})
    show(t)
    show(ratios)
    for shape, floors in FLOORS.items():
        for call, floor in floors.items():
            ratio = ratios[call][shape]
            verdict(ratio >= floor, f"{call}, {shape}: {ratio:.1f}x (at least {floor})")
    against_peers({f"{c}, {s}": (t[c][s], peers[c][s]) for c in peers for s in SHAPES})


def _python(*arguments):
    command = [sys.executable, *arguments]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def _plots(fits):
    """Beside plot_khat, plot_compare and plot_elpd, alone and up to the finished picture."""

    def plotted(drawn, plot, *arguments):
        figure = plot(*arguments).figure
        if drawn:
            figure.canvas.draw()
        pyplot.close(figure)

    ours = {name: azic.loo(fit) for name, fit in fits.items()}
    theirs = {name: az.loo(fit, pointwise=True, reff=1.0) for name, fit in fits.items()}
    first = next(iter(fits))
    pairs = {
        "plot of a result": ((ours[first].ic.plot,), (az.plot_khat, theirs[first])),
        "plot of a table": ((azic.compare(ours).ic.plot,), (az.plot_compare, az.compare(theirs))),
        "plot_difference": ((azic.plot_difference, ours), (az.plot_elpd, theirs)),
    }
    return {
        name + ", drawn" * drawn: in_turns(*(partial(plotted, drawn, *x) for x in pair))
        for name, pair in pairs.items()
        for drawn in (False, True)
    }


def interfaces(folder):
    """Beside az.waic and az.loo together. The second fit has rough tails and an odd shape."""
    rng = np.random.default_rng(0)
    heavy = -np.abs(rng.normal(size=(3, 700, 60, 1)) * 0.3 + rng.standard_t(4, size=(60, 111)))
    fits = {
        "eight schools": az.load_arviz_data("non_centered_eight"),
        "2,100 x 60 x 111": fit_of(heavy, ("chain", "draw", "subject", "trial")),
    }
    both = "az.waic(fit), az.loo(fit, reff=1)"
    rows, pairs = {}, {}
    for label, fit in fits.items():
        path = fit.to_netcdf(str(folder / f"route{len(rows)}.nc"))
        script = f"import arviz as az; fit = az.from_netcdf({path!r}); {both}"
        in_memory = partial(exec, both, {"az": az, "fit": fit})
        routes = {
            "ArviZ": [
                in_memory,
                in_memory,
                partial(exec, script, {}),
                partial(_python, "-c", script),
            ]
        }
        for name in ("waic", "loo", "dic"):
            function = getattr(azic, name)
            command = partial(_python, "-m", "arviz_ic.interface.cli", name, path)
            method = getattr(fit, name) if name in ("waic", "dic") else None
            routes[name] = [method, partial(function, fit), partial(function, path), command]
        for name, calls in routes.items():
            rows[f"{name}, {label}"] = [1000 * seconds(x, 0.3) if x else np.nan for x in calls]
        ways = ["method", "function", "path", "command line"]
        for way, *times in zip(ways, rows[f"waic, {label}"], rows[f"ArviZ, {label}"], strict=True):
            pairs[f"waic, {label}, {way}"] = times
    show(pd.DataFrame(rows, ways).T)
    against_peers(pairs)


def others(folder):
    noise = np.random.default_rng(0).normal(size=(20, 100_000))
    many = {f"m{k}": fit_of(normal(5, 100_000) + 0.1 * noise[k]) for k in range(20)}
    eight = {name: az.load_arviz_data(name) for name in ("centered_eight", "non_centered_eight")}
    rows = {
        "compare, eight schools fits": in_turns(*(partial(m.compare, eight) for m in (azic, az)))
    }
    for label, fits in {"2 x 8": eight, "20 x 100,000": many}.items():
        ours = {name: fit.waic() for name, fit in fits.items()}
        theirs = {name: az.waic(fit, pointwise=True) for name, fit in fits.items()}
        for method in METHODS:
            rows[f"compare, {label} results, {method}"] = in_turns(
                partial(azic.compare, ours, method=method),
                partial(az.compare, theirs, ic="waic", method=method),
            )
    for label, fits in {"2 x 8": eight, "2 x 100,000": dict(islice(many.items(), 2))}.items():
        rows |= {f"{plot}, {label}": times for plot, times in _plots(fits).items()}
    save = partial(azic.save, ours["m0"], folder / "result.nc")
    saving, loading = in_turns(save, partial(azic.load, folder / "result.nc"))
    rows["save, 100,000 observations"] = saving, np.nan
    rows["load, 100,000 observations"] = loading, np.nan
    clock = "import time, arviz; t = time.time(); import arviz_ic; print(time.time() - t)"
    rows["import, after ArviZ"] = 1000 * min(float(_python("-c", clock)) for _ in range(2)), np.nan
    show(pd.DataFrame(rows, ["arviz-ic", "ArviZ 0.23"]).T)
    against_peers(rows)


def memory(folder):
    extremes = {
        "1,000,000 x 40": lambda: (fit_of(normal(250_000, 40)), {}),
        "40 x 1,000,000": lambda: (fit_of(normal(10, 1_000_000)), {}),
    }
    rows = {shape: extra_memory(*make()[:2]) for shape, make in (SHAPES | extremes).items()}
    show(pd.DataFrame(rows, ["Extra MB", "Allowed MB"]).T)
    verdict(all(used <= allowed for used, allowed in rows.values()), "the memory bound")


def growth(folder):
    def call(draws, n, groups=None):
        choice = {} if groups is None else {"group_by": np.arange(n) % groups}
        return partial(fit_of(normal(draws, n)).waic, **choice)

    for label, (small, large) in {
        "observations": ((1000, 2000), (1000, 20_000)),
        "draws": ((1000, 2000), (10_000, 2000)),
        "observations, to a million": ((10, 100_000), (10, 1_000_000)),
        "draws, to a million": ((25_000, 100), (250_000, 100)),
        "groups of 10": ((1000, 2000, 200), (1000, 20_000, 2000)),
    }.items():
        before, after = in_turns(call(*small), call(*large))
        verdict(after <= 12 * before, f"10x the {label}: {after / before:.1f}x (at most 12)")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (files, criteria, interfaces, others, memory, growth)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts), help=", ".join(parts))
    warnings.simplefilter("ignore")
    print(f"Milliseconds. ArviZ {az.__version__}; arviz-ic on {default_threads()} threads.")
    with tempfile.TemporaryDirectory() as name:
        for part in parser.parse_args().parts:
            print(f"\n## {part}")
            parts[part](Path(name))
