"""A fit of 3.2 GB, in memory and as files. Needs Linux and ArviZ 0.23, and about five minutes."""

import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import arviz_ic as azic
from benchmarks.shapes import WRITERS, extra_memory, fit_of, normal, read_once, seconds, show

SCORE = """import sys, time, warnings, arviz_ic as azic
warnings.simplefilter("ignore")
start = time.perf_counter()
waic = float(azic.waic(sys.argv[1]).waic)
seconds = time.perf_counter() - start
peak = next(line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM"))
print(waic, seconds, int(peak) / 1000)"""

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    fit = fit_of(normal(1000, 100_000))
    expected = float(azic.waic(fit).waic)
    rows = {"in memory": (np.nan, seconds(fit.waic, 4), extra_memory(fit, {})[0])}
    for label, write in WRITERS.items():
        with tempfile.TemporaryDirectory() as folder:
            write(fit, path := str(Path(folder, "fit.nc")))
            reading = seconds(lambda path=path: read_once(path), 0)
            found = subprocess.check_output([sys.executable, "-c", SCORE, path], text=True)
        waic, scoring, resident = map(float, found.split())
        np.testing.assert_allclose(waic, expected, rtol=1e-10)
        rows[label] = reading, scoring, resident
    show(pd.DataFrame(rows, ["Seconds to read", "Seconds to score", "MB"]).T)
