"""waic() beside the loo of ArviZ 1.x, which must be installed, and R's loo. About a minute."""

import subprocess
import tempfile
import warnings
from pathlib import Path

import arviz as az
import pandas as pd

import arviz_ic as azic
from benchmarks.shapes import SHAPES, seconds, show

R_CODE = """a <- commandArgs(TRUE); n <- as.numeric(a[2:3])
ll <- matrix(readBin(a[1], "double", prod(n)), n[1])
once <- function(f, k) system.time(for (i in 1:k) suppressWarnings(f()))[[3]] / k
time <- function(f) { t <- once(f, 1); if (t > 1) t else once(f, 3) }
cat(time(function() loo::waic(ll)), time(function() loo::loo(ll, r_eff = 1, cores = 1)))"""


def times(shape, path):
    fit = SHAPES[shape]()[0]
    ll = fit["log_likelihood"]["y"].transpose(..., "chain", "draw").values
    ll.tofile(path)
    command = ["Rscript", "-e", R_CODE, path, str(ll[0].size), str(len(ll))]
    return [
        seconds(lambda: azic.waic(fit)),
        seconds(lambda: az.loo(fit, reff=1.0, pointwise=True)),
        *map(float, subprocess.check_output(command, text=True).split()),
    ]


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as folder:
        shapes = ("4,000 x 100", "4,000 x 10,000", "100,000 x 100")
        rows = {shape: times(shape, Path(folder, "ll")) for shape in shapes}
    show(1000 * pd.DataFrame(rows, ["waic()", "ArviZ 1.x loo", "R waic", "R loo"]).T)
